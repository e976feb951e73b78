"""Four-channel audio files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from seldbench.errors import InputError
from seldbench.events import FRAMES_PER_SECOND

SAMPLE_RATE = 24_000
CHANNELS = 4
FRAME_SAMPLES = SAMPLE_RATE // FRAMES_PER_SECOND
MAX_HOURS = 2
SPEED_OF_SOUND = 343

Samples = NDArray[np.float32]


def label_frames(samples: int) -> int:
    """How many 100 ms frames the samples reach into."""
    return -(-samples // FRAME_SAMPLES)


def count_samples(path: Path) -> int:
    with _opened(path) as file:
        return int(file.frames)


def read_audio(path: Path) -> Samples:
    """Samples by channels."""
    with _opened(path) as file:
        if file.subtype == "PCM_16":
            # The same values as libsndfile's own conversion, several times sooner.
            return np.multiply(file.read(dtype="int16"), np.float32(2**-15), dtype=np.float32)
        return checked_samples(file.read(dtype="float32"), str(path))


def checked_samples(samples: NDArray[Any], source: str = "The audio") -> Samples:
    if samples.dtype.kind != "f":
        raise InputError(f"{source} holds values of type {samples.dtype}. Give floats from -1 to 1.")
    if samples.ndim != 2 or samples.shape[1] != CHANNELS or not len(samples):
        raise InputError(f"{source} has the shape {samples.shape}. Give samples by {CHANNELS} channels.")
    if not np.isfinite(samples).all():
        raise InputError(f"{source} holds NaN or infinite samples. Replace the recording.")
    return samples.astype(np.float32, order="C")


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            if file.channels != CHANNELS:
                raise InputError(f"{path} has {file.channels} channel(s). Both FOA and MIC have {CHANNELS}.")
            if file.samplerate != SAMPLE_RATE:
                raise InputError(f"{path} is sampled at {file.samplerate} Hz. Resample it to {SAMPLE_RATE} Hz.")
            if not 0 < file.frames <= MAX_HOURS * 3600 * SAMPLE_RATE:
                raise InputError(f"{path} is empty or longer than {MAX_HOURS} hours. Replace or split it.")
            yield file
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} cannot be read as audio ({error.error_string}) Check the file.") from error
