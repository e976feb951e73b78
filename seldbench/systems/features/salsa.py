"""SALSA and SALSA-Lite: spectrograms with each bin's direction (Nguyen et al., arXiv:2110.00275 and 2111.08192)."""

from abc import abstractmethod
from typing import ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from seldbench.data.audio import CHANNELS, SAMPLE_RATE, SPEED_OF_SOUND
from seldbench.systems.features.base import (
    LEVELS,
    SPATIAL,
    SpectralFeatures,
    crossed,
    parts_of,
    power_of,
    to_decibels_,
    turned_foa,
)
from seldbench.systems.features.mel import mel_bank
from seldbench.systems.features.single_source import directional_bins, single_sources
from seldbench.systems.turns import Turns, picked

_HIGH_BINS_A_BAND = 8


class _Salsa(SpectralFeatures):
    channels: ClassVar[int] = 7
    level_channels: ClassVar[int] = CHANNELS
    spectral_channels: ClassVar[int] = 7

    window: PositiveInt = 512
    fft: int = Field(default=512, gt=0, le=4096, multiple_of=256)
    mel_bands: int | None = Field(default=None, gt=0, le=1024)  # average over these, in place of keeping the bins
    scale_directions: bool = False

    @property
    def bands(self) -> int:
        return self.mel_bands or self._linear_bands().shape[1]

    @property
    def scaled_channels(self) -> int:
        return self.channels if self.scale_directions else CHANNELS

    def extract(self, audio: Tensor) -> Tensor:
        bank = self._linear_bands()
        if self.mel_bands:
            bank = torch.from_numpy(mel_bank(self.fft, self.mel_bands, 0, SAMPLE_RATE / 2))
            bank = bank / bank.sum(0).clamp(min=1e-30)
        bank, bins, powers, kept = bank.to(audio), self._directional_bins(), [], []
        for block in self.spectra(audio):
            powers.append(power_of(block.real, block.imag) @ bank)
            kept.append(block[..., bins].clone())
        directions = self._directions(torch.cat(kept, dim=1)) @ bank[bins]
        return torch.cat([to_decibels_(torch.cat(powers, dim=1)), directions]).permute(1, 2, 0).contiguous()

    @abstractmethod
    def _linear_bands(self) -> Tensor:
        """Weights of bins by bands."""

    @abstractmethod
    def _directional_bins(self) -> slice: ...

    @abstractmethod
    def _directions(self, spectra: Tensor) -> Tensor:
        """Three channels for the same times and bins."""


class Salsa(_Salsa):
    """The levels of W, Y, Z, X in dB, then a unit vector along Y, Z, X where one source dominates, and else zero."""

    is_exportable: ClassVar[bool] = False

    def turned(self, features: Tensor, turns: Turns) -> Tensor:
        return turned_foa(features, turns)

    def for_mic(self) -> SalsaLite:
        return SalsaLite(**self.model_dump())

    def _linear_bands(self) -> Tensor:
        """A band for each bin up to 9 kHz, and one for every eight above."""
        bins, last = torch.eye(self.fft // 2 + 1), self._directional_bins().stop
        bins[-1] = 0
        return torch.cat([bins[:, 1 : last + 1], bins[:, last + 1 :].unflatten(1, (-1, _HIGH_BINS_A_BAND)).mean(2)], 1)

    def _directional_bins(self) -> slice:
        return directional_bins(self.fft)

    def _directions(self, spectra: Tensor) -> Tensor:
        directions = spectra.real.new_zeros(3, *spectra.shape[1:])
        for frames, bins, vectors in single_sources(spectra):
            directions[:, frames, bins] = vectors
        return directions


class SalsaLite(_Salsa):
    """The four capsules' levels in dB, then how much nearer each of the last three is than the first, in metres."""

    audio: ClassVar[str] = "mic"

    direction_hz: float = Field(default=2000, ge=500, le=9000)  # above this, phases wrap and are left at zero

    def turned(self, features: Tensor, turns: Turns) -> Tensor:
        """Exact wherever no phase wraps."""
        capsules = turns.capsules()
        leads = picked(torch.nn.functional.pad(features[..., SPATIAL], (1, 0)), capsules)
        return torch.cat([picked(features[..., LEVELS], capsules), leads[..., 1:] - leads[..., :1]], dim=-1)

    def _linear_bands(self) -> Tensor:
        return torch.eye(self.fft // 2 + 1)[:, directional_bins(self.fft)]

    def _directional_bins(self) -> slice:
        return directional_bins(self.fft, self.direction_hz)

    def _directions(self, spectra: Tensor) -> Tensor:
        bins = self._directional_bins()
        hertz = torch.arange(bins.start, bins.stop, device=spectra.device) * (SAMPLE_RATE / self.fft)
        in_phase, quadrature = crossed(*parts_of(spectra))
        # In silence the phase would hang on the signs of zeros.
        phases = torch.where((in_phase == 0) & (quadrature == 0), 0, torch.atan2(quadrature, in_phase))
        return phases * (SPEED_OF_SOUND / (2 * torch.pi * hertz))
