"""Log-mel spectra with spatial cues: intensity vectors for ambisonics, and GCC-PHAT for the microphone array."""

from abc import abstractmethod
from functools import cache
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from seldbench.data.audio import CHANNELS
from seldbench.geometry import Floats
from seldbench.systems.features.base import (
    LEVELS,
    SPATIAL,
    crossed,
    intensity_of,
    parts_of,
    power_of,
    to_decibels_,
    turned_foa,
)
from seldbench.systems.features.mel import MelBank, MelFeatures
from seldbench.systems.turns import Turns, picked

_PAIRS = list(combinations(range(CHANNELS), 2))


class LogMel(MelFeatures):
    level_channels: ClassVar[int] = CHANNELS

    range_db: PositiveFloat | None = None  # levels are floored this far below each channel's peak

    def extract(self, audio: Tensor) -> Tensor:
        bank = MelBank(self.fft, self.bands, self.low_hz, self.high_hz, audio)
        features = torch.cat([self._per_band(block, bank) for block in self.spectra(audio)], dim=1)
        levels = to_decibels_(features[LEVELS])
        if self.range_db is not None:
            levels.clamp_(min=levels.amax(dim=(1, 2), keepdim=True) - self.range_db)
        return features.permute(1, 2, 0).contiguous()

    @abstractmethod
    def _per_band(self, spectra: Tensor, bank: MelBank) -> Tensor:
        """The four powers and then the spatial channels, as channel, time, band."""


class LogMelIntensity(LogMel):
    """Seven channels: the levels of W, Y, Z, X in dB, then the intensity along Y, Z, X."""

    channels: ClassVar[int] = 7
    spectral_channels: ClassVar[int] = 7

    epsilon: PositiveFloat = 1e-8
    intensity_over: Literal["length", "energy"] = "length"  # what each bin's vector is divided by

    def turned(self, features: Tensor, turns: Turns) -> Tensor:
        return turned_foa(features, turns)

    def for_mic(self) -> LogMelGCC:
        return LogMelGCC(**self.model_dump(include=set(LogMel.model_fields)))

    def _per_band(self, spectra: Tensor, bank: MelBank) -> Tensor:
        real, imaginary = parts_of(spectra)
        power = power_of(real, imaginary)
        intensity = intensity_of(real, imaginary)
        y, z, x = intensity * intensity if self.intensity_over == "length" else power[1:]
        # Adding x and y first keeps the result the same, to the bit, when they are swapped.
        total = (x + y).add_(z)
        scale = total.sqrt_() if self.intensity_over == "length" else total.div_(3).add_(power[0])
        return bank(torch.cat([power, intensity.div_(scale.add_(self.epsilon))]))


class LogMelGCC(LogMel):
    """Ten channels: four levels in dB, then GCC-PHAT of the pairs 12, 13, 14, 23, 24, 34, with lags as their bands.

    Lag 0 is band `bands // 2`. A positive lag means that the pair's second channel hears the sound later.
    """

    audio: ClassVar[str] = "mic"
    channels: ClassVar[int] = CHANNELS + len(_PAIRS)
    spectral_channels: ClassVar[int] = CHANNELS

    def turned(self, features: Tensor, turns: Turns) -> Tensor:
        """Exact but for the most negative lag, whose mirror image is not stored."""
        capsules = turns.capsules()
        first, second = (torch.stack([capsules[:, pair[side]] for pair in _PAIRS], dim=1) for side in (0, 1))
        low, high = first.minimum(second), first.maximum(second)
        correlations = picked(features[..., SPATIAL], low * (5 - low) // 2 + high - 1)  # the pair's place in _PAIRS
        mirrored = correlations.flip(2).roll(1 - self.bands % 2, dims=2)
        correlations = torch.where((first > second)[:, None, None], mirrored, correlations)
        return torch.cat([picked(features[..., LEVELS], capsules), correlations], dim=-1)

    def _per_band(self, spectra: Tensor, bank: MelBank) -> Tensor:
        real, imaginary = parts_of(spectra)
        power = power_of(real, imaginary)
        scale = power.clamp(min=1e-30).rsqrt_()
        real, imaginary = real * scale, imaginary * scale
        pairs = [crossed(real[first:], imaginary[first:]) for first in range(CHANNELS - 1)]
        cosines, sines = (torch.from_numpy(each).to(power) for each in _lag_bases(self.fft, self.bands))
        in_phase, quadrature = (torch.cat(each) for each in zip(*pairs, strict=True))
        return torch.cat([bank(power), in_phase @ cosines - quadrature @ sines])


@cache
def _lag_bases(fft: int, lags: int) -> tuple[Floats, Floats]:
    """The inverse real FFT, for only the lags that are kept."""
    bins = np.arange(fft // 2 + 1)[:, None]
    phases = 2 * np.pi * bins * (np.arange(lags) - lags // 2) / fft
    weights = np.where(bins % (fft // 2), 2, 1) / fft
    return weights * np.cos(phases), weights * np.sin(phases)
