"""Four-channel audio files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from seldbench.data.containers import length_fault
from seldbench.data.conventions import converted
from seldbench.errors import InputError
from seldbench.events import FRAMES_PER_SECOND
from seldbench.paths import refuse_unreadable

SAMPLE_RATE = 24_000
CHANNELS = 4
FRAME_SAMPLES = SAMPLE_RATE // FRAMES_PER_SECOND
CLIP_FRAMES = 60 * FRAMES_PER_SECOND  # of the TAU data sets
SPEED_OF_SOUND = 343
# The last few cannot be read. They are found all the same, so that they are refused and not passed over.
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".bwf", ".w64", ".rf64", ".amb", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".caf"),
    *(".aif", ".aiff", ".aifc", ".au", ".snd", ".sph", ".m4a", ".aac", ".wv", ".wma", ".ac3", ".ape"),
)
_RATES = range(8000, 384_001)
_BLOCK = 100 * FRAME_SAMPLES
_AMBISONIC_CHANNELS = [(order + 1) ** 2 for order in range(1, 8)]

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class AudioFile:
    path: Path
    sound: soundfile.SoundFile
    channels: int  # that are read
    is_fuma: bool  # by its own account

    @property
    def rate(self) -> int:
        return int(self.sound.samplerate)

    @property
    def frames(self) -> int:
        """Of 100 ms, by its header."""
        return -(-self.sound.frames * FRAMES_PER_SECOND // self.rate)

    def blocks(self) -> Iterator[Samples]:
        """From the start, at our rate. What says that it is B-format comes as AmbiX."""
        return resampled(self._read(), self.rate)

    def _read(self) -> Iterator[Samples]:
        self.sound.seek(0)
        is_16_bit = self.sound.subtype == "PCM_16"
        size = min(_BLOCK, self.sound.frames)
        while len(block := self.sound.read(size, "int16" if is_16_bit else "float32", always_2d=True)):
            block = np.ascontiguousarray(block[:, : self.channels])
            # The same values as libsndfile's own conversion, several times sooner.
            block = np.multiply(block, np.float32(2**-15), dtype=np.float32) if is_16_bit else _finite(block, self.path)
            yield converted(block, "fuma") if self.is_fuma else block


def label_frames(samples: int) -> int:
    """How many 100 ms frames the samples reach into."""
    return -(-samples // FRAME_SAMPLES)


def read_audio(path: Path, audio: str | None = "foa", seconds: int | None = None) -> Samples:
    """Samples by channels, at our rate: all of them, or the first few seconds."""
    parts, wanted = [], seconds and seconds * SAMPLE_RATE
    with opened(path, audio) as file:
        for block in file.blocks():
            parts.append(block)
            if wanted and sum(map(len, parts)) >= wanted:
                break
    return np.concatenate(parts)[:wanted]


@contextmanager
def opened(path: Path, audio: str | None = "foa") -> Iterator[AudioFile]:
    """As FOA or MIC audio, or with whatever channels it has. Of higher-order ambisonics, the first order is read."""
    try:
        # soundfile cannot encode a name that is not UTF-8. On Windows there is none.
        with soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path)) as sound:
            with path.open("rb") as raw:
                if fault := length_fault(raw, log := sound.extra_info):
                    raise InputError(f"{path} {fault}")
            is_fuma = sound.channels >= CHANNELS and (path.suffix.lower() == ".amb" or "(Ambisonic B)" in log)
            if audio:
                check_channels(sound.channels, audio, is_fuma, path)
            check_rate(sound.samplerate, path)
            if not sound.frames:
                raise InputError(f"{path} holds no samples. Replace or remove it.")
            yield AudioFile(path, sound, CHANNELS if audio else sound.channels, is_fuma and bool(audio))
    except soundfile.LibsndfileError as error:
        refuse_unreadable(path)
        raise InputError(
            f"{path} cannot be read as audio ({error.error_string}) Check that it is whole, or save it as WAV or FLAC."
        ) from error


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


def checked_samples(samples: NDArray[Any], audio: str) -> Samples:
    if samples.dtype.kind != "f":
        raise InputError(f"The audio holds values of type {samples.dtype}. Give floats from -1 to 1.")
    # Channels by samples would otherwise pass for a few samples of a high order.
    if samples.ndim != 2 or not len(samples) or (samples.shape[1] != CHANNELS and len(samples) < samples.shape[1]):
        raise InputError(f"The audio has the shape {samples.shape}. Give samples by {CHANNELS} channels.")
    check_channels(samples.shape[1], audio, False, "The audio")
    return _finite(np.ascontiguousarray(samples[:, :CHANNELS], np.float32), "The audio")


def check_channels(channels: int, audio: str, is_fuma: bool, source: object) -> None:
    if is_fuma and audio != "foa":
        raise InputError(f"{source} is ambisonic B-format, but the MIC format is needed. Give the array's own signals.")
    if channels == CHANNELS or is_fuma or (audio == "foa" and channels in _AMBISONIC_CHANNELS):
        return
    if channels < CHANNELS:
        advice = "Directions cannot be found in mono or stereo; give first-order ambisonics or a tetrahedral array."
    elif audio == "foa":
        advice = "Ambisonics has 4, 9, 16 or a higher square. Encode surround sound or an array's capsules as AmbiX."
    else:
        advice = "Give the four capsules that lie where those of the MIC format do."
    raise InputError(f"{source} has {channels} channel(s), but {CHANNELS} are needed. {advice}")


def check_rate(rate: int, source: object) -> None:
    if rate not in _RATES:
        raise InputError(f"{source} is sampled at {rate} Hz. Give audio at {_RATES[0]} to {_RATES[-1]} Hz.")


def _finite(samples: Samples, source: object) -> Samples:
    if not np.isfinite(samples).all():
        raise InputError(f"{source} holds NaN or infinite samples. Replace the recording.")
    return samples
