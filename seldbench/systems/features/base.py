"""The contract of features, and the short-time spectra from which ours are made."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor
from torch.nn import functional

from seldbench.data.audio import CHANNELS, FRAME_SAMPLES, label_frames
from seldbench.geometry import Floats
from seldbench.systems.settings import Settings
from seldbench.systems.turns import Turns

LEVELS = slice(0, CHANNELS)
SPATIAL = slice(CHANNELS, None)
_LEAST_POWER = 1e-10
# A processor is fastest when a block's spectra stay in its cache; a GPU wants few, large launches.
_CPU_BLOCK_FRAMES, _GPU_BLOCK_FRAMES = 96, 8192


class Features(Settings):
    """A subclass also gives `bands`, as a setting or a property."""

    audio: ClassVar[str] = "foa"
    channels: ClassVar[int]
    is_exportable: ClassVar[bool] = True
    # What augmentation may do: so many of the first channels are levels in dB, and have frequency as their bands.
    level_channels: ClassVar[int] = 0
    spectral_channels: ClassVar[int] = 0

    hop: PositiveInt

    if TYPE_CHECKING:

        @property
        def bands(self) -> int: ...

    @model_validator(mode="after")
    def _fits_labels(self) -> Self:
        if FRAME_SAMPLES % self.hop:
            raise ValueError(f"hop must divide the {FRAME_SAMPLES} samples of a label frame")
        return self

    @property
    def frames_per_label(self) -> int:
        return FRAME_SAMPLES // self.hop

    @property
    def scaled_channels(self) -> int:
        """So many of the first channels are standardised."""
        return self.channels

    def overlaid(self, features: Tensor, others: Tensor) -> Tensor | None:
        """A batch with the sound of another added to it. Needed only for `overlay`."""
        return None

    def centres_hz(self) -> Floats | None:
        """Of the bands. Needed only for `pitch`."""
        return None

    @abstractmethod
    def extract(self, audio: Tensor) -> Tensor:
        """From samples by channels to time, band, channel, covering a whole number of label frames."""

    def turned(self, features: Tensor, turns: Turns) -> Tensor:
        """A batch of features as the turned sound fields would have given them. Needed only for `array_transforms`."""
        raise NotImplementedError


class SpectralFeatures(Features):
    window: PositiveInt = 1024
    fft: int = Field(default=1024, gt=0, le=4096, multiple_of=2)

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if self.window > self.fft:
            raise ValueError("window must be at most fft")
        return self

    def spectra(self, audio: Tensor) -> Iterator[Tensor]:
        """Blocks of channel, time, bin: centred Hann windows, with the ends reflected."""
        total, half, step = label_frames(len(audio)) * FRAME_SAMPLES, self.fft // 2, block_frames(audio) * self.hop
        margin = self.fft - self.window
        taper = functional.pad(torch.hann_window(self.window), (margin // 2, margin - margin // 2)).to(audio)
        # Padding and transposing a block at a time keeps those copies in the cache too.
        for first in range(0, total, step):
            end = min(first + step, total)
            start, stop = max(first - half, 0), min(end + half, total)
            samples = torch.stack(audio[start:stop].unbind(1))
            if missing := stop - start - samples.shape[1]:
                samples = functional.pad(samples, (0, missing))
            if stop - start < end - first + self.fft:
                samples = functional.pad(samples, (start - first + half, end + half - stop), mode="reflect")
            yield torch.fft.rfft(samples.unfold(1, self.fft, self.hop)[:, : (end - first) // self.hop] * taper)


def block_frames(values: Tensor) -> int:
    return _CPU_BLOCK_FRAMES if values.is_cpu else _GPU_BLOCK_FRAMES


def parts_of(spectra: Tensor) -> tuple[Tensor, Tensor]:
    """Real arithmetic on these is faster than complex, and can be exported."""
    return spectra.real.contiguous(), spectra.imag.contiguous()


def power_of(real: Tensor, imaginary: Tensor) -> Tensor:
    return (real * real).addcmul_(imaginary, imaginary)


def intensity_of(real: Tensor, imaginary: Tensor) -> Tensor:
    """The real part of the first channel's conjugate times each of the others."""
    return (real[0] * real[1:]).addcmul_(imaginary[0], imaginary[1:])


def crossed(real: Tensor, imaginary: Tensor) -> tuple[Tensor, Tensor]:
    """Both parts of that product."""
    return intensity_of(real, imaginary), (real[0] * imaginary[1:]).addcmul_(imaginary[0], real[1:], value=-1)


def to_decibels_(power: Tensor) -> Tensor:
    return power.clamp_(min=_LEAST_POWER).log10_().mul_(10)


def turned_foa(features: Tensor, turns: Turns) -> Tensor:
    """For the levels of W, Y, Z, X followed by a vector along Y, Z, X."""
    level_w, level_y, level_z, level_x, y, z, x = features.unbind(-1)
    level_x, level_y = turns.swapped(level_x, level_y)
    x, y, z = turns.moved(x, y, z)
    return torch.stack([level_w, level_y, level_z, level_x, y, z, x], dim=-1)
