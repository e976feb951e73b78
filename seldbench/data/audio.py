"""Four-channel audio files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from seldbench.errors import InputError
from seldbench.events import FRAMES_PER_SECOND
from seldbench.paths import refuse_unreadable

SAMPLE_RATE = 24_000
CHANNELS = 4
FRAME_SAMPLES = SAMPLE_RATE // FRAMES_PER_SECOND
CLIP_FRAMES = 60 * FRAMES_PER_SECOND  # of the TAU data sets
SPEED_OF_SOUND = 343
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".w64", ".rf64")
FUMA_SUFFIX = ".amb"  # such files are B-format by definition
_RATES = range(8000, 384_001)
_BLOCK = 100 * FRAME_SAMPLES
# What programs that write to a pipe put in a WAV header in place of its length.
_UNKNOWN_LENGTH = 0x7FFF0000

Samples = NDArray[np.float32]


def label_frames(samples: int) -> int:
    """How many 100 ms frames the samples reach into."""
    return -(-samples // FRAME_SAMPLES)


def read_audio(path: Path, channels: int | None = CHANNELS) -> Samples:
    """Samples by channels, at our rate."""
    with opened(path, channels) as file:
        first, *others = resampled(blocks(file, CLIP_FRAMES * FRAME_SAMPLES), file.samplerate)
        return np.concatenate([first, *others]) if others else first


@contextmanager
def opened(path: Path, channels: int | None = CHANNELS) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            if channels and file.channels != channels:
                raise InputError(
                    f"{path} has {file.channels} channel(s), but {channels} are needed. {_advice(file.channels)}"
                )
            check_rate(file.samplerate, path)
            if not file.frames:
                raise InputError(f"{path} holds no samples. Replace or remove it.")
            yield file
    except soundfile.LibsndfileError as error:
        refuse_unreadable(path)
        raise InputError(f"{path} cannot be read as audio ({error.error_string}) Check the file.") from error


def is_cut_short(file: soundfile.SoundFile) -> bool:
    """Whether a WAV file ends before its header says, which libsndfile only notes in its log."""
    sizes = re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
    return bool(sizes and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_LENGTH)


def blocks(file: soundfile.SoundFile, size: int = _BLOCK) -> Iterator[Samples]:
    """From the start, at the file's own rate."""
    file.seek(0)
    is_16_bit = file.subtype == "PCM_16"
    while len(block := file.read(size, "int16" if is_16_bit else "float32", always_2d=True)):
        # The same values as libsndfile's own conversion, several times sooner.
        yield np.multiply(block, np.float32(2**-15), dtype=np.float32) if is_16_bit else _finite(block, file.name)


def resampled(stream: Iterable[Samples], rate: float) -> Iterator[Samples]:
    if rate == SAMPLE_RATE:
        yield from stream
        return
    resampler = None
    for block in stream:
        resampler = resampler or soxr.ResampleStream(rate, SAMPLE_RATE, block.shape[1])
        yield resampler.resample_chunk(block)
    if resampler:
        yield resampler.resample_chunk(block[:0], last=True)


def from_fuma(samples: Samples) -> Samples:
    """From B-format's W, X, Y, Z, whose W is 3 dB down."""
    return np.ascontiguousarray(samples[:, [0, 2, 3, 1]]) * np.array([2**0.5, 1, 1, 1], dtype=np.float32)


def peak_of(stream: Iterable[Samples]) -> float:
    return max((float(max(block.max(initial=0), -block.min(initial=0))) for block in stream), default=0)


def checked_samples(samples: NDArray[Any]) -> Samples:
    if samples.dtype.kind != "f":
        raise InputError(f"The audio holds values of type {samples.dtype}. Give floats from -1 to 1.")
    if samples.ndim != 2 or samples.shape[1] != CHANNELS or not len(samples):
        raise InputError(f"The audio has the shape {samples.shape}. Give samples by {CHANNELS} channels.")
    return _finite(np.ascontiguousarray(samples, np.float32), "The audio")


def check_rate(rate: int, source: object) -> None:
    if rate not in _RATES:
        raise InputError(f"{source} is sampled at {rate} Hz. Give audio at {_RATES[0]} to {_RATES[-1]} Hz.")


def _finite(samples: Samples, source: object) -> Samples:
    if not np.isfinite(samples).all():
        raise InputError(f"{source} holds NaN or infinite samples. Replace the recording.")
    return samples


def _advice(channels: int) -> str:
    if channels < CHANNELS:
        return "Directions cannot be found in mono or stereo; give first-order ambisonics or a tetrahedral array."
    return "Of higher-order ambisonics, save the first four."
