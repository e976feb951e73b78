"""A few numbers that stand for audio in a data set's fingerprint. Its last bit hardly moves them; an edit does."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.random import RandomState

from seldbench.data.audio import CHANNELS, FRAME_SAMPLES, Samples
from seldbench.geometry import Floats

# Records store what these give, so none of this may change.
_SIZE, _STEP, _EVERY, _PERIOD = 2, 0.05, 5, 1009
_ALIKE = 1e-3


class Sketcher:
    """Random sums of a clip's level, its brightness, and how its power is spread over the channels and over time."""

    def __init__(self) -> None:
        self._covariance, self._slopes = np.zeros((CHANNELS, CHANNELS)), 0.0
        self._powers: list[Samples] = []

    def add(self, block: Samples, mono: Samples) -> None:
        some, slopes = block.reshape(-1, CHANNELS)[::_EVERY], np.diff(mono)
        self._covariance += some.T @ some
        self._slopes += float(np.einsum("i,i", slopes, slopes))
        frames = mono.reshape(-1, FRAME_SAMPLES)
        self._powers.append(np.vecdot(frames, frames))

    def sketch(self) -> Floats:
        power, powers = self._covariance.trace(), np.concatenate(self._powers).astype(np.float64)
        if not (power and self._slopes):
            return np.zeros(_SIZE)
        # Rounding noise is white, and would outweigh the slopes of a dull sound.
        brightness = self._slopes + powers.sum() / 4
        in_time = np.bincount(np.arange(len(powers)) % _PERIOD, powers / powers.sum(), _PERIOD)
        return _weights() @ np.concatenate([np.log([power, brightness]), self._covariance.ravel() / power, in_time])


def are_alike(one: Floats, other: Floats) -> bool:
    return bool(np.abs(one - other).max() < _ALIKE)


def rounded(sketches: Sequence[Floats]) -> list[int]:
    """Of many clips together, since every number that is rounded may lie on a border."""
    signs = RandomState(1).standard_normal((len(sketches), _SIZE))
    return np.rint((signs * np.reshape(sketches, signs.shape)).sum(0) / _STEP).astype(int).tolist()


@cache
def _weights() -> Floats:
    return RandomState(0).standard_normal((_SIZE, 2 + CHANNELS**2 + _PERIOD))
