"""The mel filter bank: Slaney's scale and area normalisation, as librosa has by default."""

from functools import cache
from typing import Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, model_validator
from torch import Tensor

from seldbench.data.audio import SAMPLE_RATE
from seldbench.geometry import Floats
from seldbench.systems.features.base import SpectralFeatures

# The scale is linear below the knee and logarithmic above it.
_KNEE_HZ, _KNEE_MEL = 1000, 15
_LOG_STEP = np.log(6.4) / 27


class MelFeatures(SpectralFeatures):
    bands: int = Field(gt=0, le=1024)
    low_hz: NonNegativeFloat = 0
    high_hz: float = Field(default=SAMPLE_RATE / 2, le=SAMPLE_RATE / 2)

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.low_hz >= self.high_hz or self.bands > self.fft:
            raise ValueError("low_hz must be below high_hz, and bands at most fft")
        return self

    def centres_hz(self) -> Floats:
        return _edges(self.bands, self.low_hz, self.high_hz)[1:-1]


def mel_bank(fft: int, bands: int, low_hz: float, high_hz: float) -> Floats:
    """Weights of bins by bands."""
    edges = _edges(bands, low_hz, high_hz)
    lower, centre, upper = edges[:-2], edges[1:-1], edges[2:]
    bins = np.fft.rfftfreq(fft, 1 / SAMPLE_RATE)[:, None]
    triangles = np.minimum((bins - lower) / (centre - lower), (upper - bins) / (upper - centre))
    return triangles.clip(min=0) * 2 / (upper - lower)


class MelBank:
    """A band weighs few bins, so the bank is applied as a few narrow blocks along its diagonal."""

    def __init__(self, fft: int, bands: int, low_hz: float, high_hz: float, like: Tensor) -> None:
        blocks = _diagonal_blocks(fft, bands, low_hz, high_hz)
        self._blocks = [(bins, torch.from_numpy(weights).to(like)) for bins, weights in blocks]

    def __call__(self, by_bin: Tensor) -> Tensor:
        return torch.cat([by_bin[..., bins] @ weights for bins, weights in self._blocks], dim=-1)


@cache
def _diagonal_blocks(fft: int, bands: int, low_hz: float, high_hz: float) -> list[tuple[slice, Floats]]:
    blocks = []
    for weights in np.array_split(mel_bank(fft, bands, low_hz, high_hz), min(max(bands // 16, 1), 4), axis=1):
        used = np.flatnonzero(weights.any(1))
        bins = slice(int(used[0]), int(used[-1]) + 1) if len(used) else slice(1)
        blocks.append((bins, weights[bins].copy()))
    return blocks


def _edges(bands: int, low_hz: float, high_hz: float) -> Floats:
    return _to_hz(np.linspace(_to_mel(low_hz), _to_mel(high_hz), bands + 2))


def _to_mel(hz: float) -> float:
    return hz * _KNEE_MEL / _KNEE_HZ if hz < _KNEE_HZ else _KNEE_MEL + np.log(hz / _KNEE_HZ) / _LOG_STEP


def _to_hz(mels: Floats) -> Floats:
    return np.where(mels < _KNEE_MEL, mels * _KNEE_HZ / _KNEE_MEL, _KNEE_HZ * np.exp((mels - _KNEE_MEL) * _LOG_STEP))
