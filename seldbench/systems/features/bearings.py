"""One level, which no rotation changes, and two fields of vectors, which turn with the sound field."""

import math
from typing import ClassVar

import torch
from torch import Tensor

from seldbench.data.audio import SAMPLE_RATE
from seldbench.systems.features.base import intensity_of, parts_of, power_of
from seldbench.systems.features.mel import MelBank, MelFeatures
from seldbench.systems.turns import Turns

# A bin far below its frame's mean holds only rounding error. The floor is relative, so that gain changes nothing.
_FLOOR, _SILENCE = 1e-6, 1e-30
_LOG_PER_DB = math.log(10) / 10


class Bearings(MelFeatures):
    """Seven channels: the level of all four in dB, the mean x, y, z of a band's bins, and the same for direct sound.

    A bin's vector is its intensity over its energy, which has length 1 for a plane wave. It counts as direct sound
    as far as it is that long and its energy is rising, as it is before reflections arrive.
    """

    channels: ClassVar[int] = 7
    level_channels: ClassVar[int] = 1
    spectral_channels: ClassVar[int] = 7

    @property
    def scaled_channels(self) -> int:
        return 0

    def extract(self, audio: Tensor) -> Tensor:
        bank = MelBank(self.fft, self.bands, self.low_hz, self.high_hz, audio)
        bins, blocks, last = int(self.high_hz * self.fft / SAMPLE_RATE) + 2, [], None
        for spectra in self.spectra(audio):
            real, imaginary = parts_of(spectra[..., :bins])
            w, y, z, x = power_of(real, imaginary)
            energy = (x + y).add_(z).add_(w).div_(2)
            energy = energy + (energy.mean(-1, keepdim=True) * _FLOOR).clamp(min=_SILENCE)
            vectors = intensity_of(real, imaginary).div_(energy)
            before, last = torch.cat([energy[:1] if last is None else last, energy[:-1]]), energy[-1:]
            y, z, x = vectors * vectors
            directness = (x + y).add_(z).square_().mul_((1 - before / energy).relu_())
            blocks.append(bank(torch.cat([energy[None], vectors, vectors * directness])))
        # A band that is narrower than a bin may hold none.
        means = torch.cat(blocks, dim=1) / bank(audio.new_ones(1, bins)).clamp(min=_SILENCE)
        energy, y, z, x, direct_y, direct_z, direct_x = means
        return torch.stack([10 * energy.clamp(min=_SILENCE).log10(), x, y, z, direct_x, direct_y, direct_z], dim=-1)

    def turned(self, features: Tensor, turns: Turns) -> Tensor:
        level, *axes = features.unbind(-1)
        return torch.stack([level, *turns.moved(*axes[:3]), *turns.moved(*axes[3:])], dim=-1)

    def overlaid(self, features: Tensor, others: Tensor) -> Tensor:
        """Unrelated sounds add their energies, and each has its share of the vectors."""
        own, other = features[..., :1] * _LOG_PER_DB, others[..., :1] * _LOG_PER_DB
        vectors = features[..., 1:].lerp(others[..., 1:], (other - own).sigmoid())
        return torch.cat([own.logaddexp(other) / _LOG_PER_DB, vectors], dim=-1)
