"""What four channels sound like: ambisonics in some convention, an array's capsules, or neither.

In AmbiX, Y, Z and X together have the power of W, wherever the sound comes from. FuMa has twice that and N3D three
times. Real microphones and rooms give from half to over twice, so the ratio is also taken where sounds begin, before
the room answers, and directions help: sources lie mostly near the horizon, and FuMa read as AmbiX puts them overhead.
"""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from seldbench.data.conventions import TO_AMBIX, conversion
from seldbench.data.measuring import BIN_HZ, Spectra
from seldbench.geometry import Floats

_BANDS, _BAND_BINS, _FIRST_BIN = 8, 5, 300 // BIN_HZ
_FEWEST_EXCERPTS, _FEWEST_TILES = 4, 8
VARIED_SECONDS = 15
_ABOVE_FLOOR, _ONSET_RISE = 4, 6  # as factors of power
_LEAST_COHERENCE, _PLANE_WAVE = 0.08, 0.8  # independent noise has about 0.03
_DEAD, _SAME = 1e-4, 1e-5  # of a channel's power
_EXACT = 0.02
_NAMES = {"ambix": "WYZX", "n3d": "WYZX", "fuma": "WXYZ"}


class Tiles:
    """The channels' covariance in each excerpt and 500 Hz band, from 300 to 4,300 Hz."""

    def __init__(self, spectra: Spectra, seconds: float) -> None:
        self._seconds = seconds
        self._bins = spectra[..., _FIRST_BIN : _FIRST_BIN + _BANDS * _BAND_BINS]
        count, channels, windows, _ = self._bins.shape
        banded = self._bins.reshape(count, channels, windows, _BANDS, _BAND_BINS).transpose(0, 3, 1, 2, 4)
        banded = banded.reshape(count, _BANDS, channels, windows * _BAND_BINS)
        parts = banded.view(np.float32)
        self._covariances = (parts @ parts.mT).astype(np.float64)
        self._powers = powers = self._covariances.diagonal(axis1=-2, axis2=-1) + 1e-30
        self._totals, self._ratios = powers.sum(-1), powers[..., 1:].sum(-1) / powers[..., 0]
        self._coherences = (self._covariances[..., 0, 1:] ** 2).sum(-1) / (powers[..., 0] ** 2 * self._ratios)

    @property
    def has_sound(self) -> bool:
        """Enough to be judged."""
        return len(self._totals) >= _FEWEST_EXCERPTS

    def broken_channel(self, convention: str, saved_as: str | None = None) -> str | None:
        """A channel of the file that is silent or copies another, unless the sound field is exact and explains it."""
        if not self.has_sound:
            return None
        pooled, saved_as = self._covariances.sum((0, 1)), saved_as or convention
        if saved_as != convention:
            pooled = conversion(convention, saved_as) @ pooled @ conversion(convention, saved_as).T
        powers, pairs = pooled.diagonal(), combinations(range(len(pooled)), 2)
        fault, broken = "no sound", {*np.flatnonzero(powers < _DEAD * powers.max()).tolist()}
        if not broken:
            copies = (pair for pair in pairs if pooled[pair] ** 2 > (1 - _SAME) * powers[[*pair]].prod())
            fault, broken = "one and the same signal", {channel for pair in copies for channel in pair}
        # As a program makes it, a source in front has nothing on Y and Z, and W again on X.
        if not broken or (convention != "mic" and self._misfit(convention, self._totals) < _EXACT):
            return None
        letters = _NAMES.get(saved_as)
        names = [f"{at + 1} ({letters[at]})" if letters else f"{at + 1}" for at in sorted(broken)]
        return f"has {fault} on channel{'s' * (len(names) > 1)} {', '.join(names)}, so it cannot tell every direction"

    def likely_format(self) -> str | None:
        """Nothing where there is too little directed sound, or it is in doubt."""
        if not self.has_sound:
            return None
        # A recorder's own hiss is equal in all channels, as N3D's diffuse sound is.
        floors = np.sort(self._totals, axis=0)[len(self._totals) // 10]
        is_sound = (self._totals > _ABOVE_FLOOR * floors) | (self._coherences > _PLANE_WAVE)
        weights = self._totals**0.25 * is_sound
        if is_sound.sum() < _FEWEST_TILES or _median(self._coherences, weights**2) < _LEAST_COHERENCE:
            return None
        ratio, as_ambix = _median(self._ratios, weights), self._misfit("ambix", weights)
        if self._misfit("a-format", weights) < min(0.75, as_ambix - 0.3):
            return "a-format"
        # Long waves reach all the capsules of a small array alike.
        common = self._covariances[:, 0].sum((1, 2)) / (4 * self._totals[:, 0])
        if ratio > 1.7 and weights[:, 0].any() and _median(common, weights[:, 0]) > 0.8:
            return "mic"
        if ratio < 1.4:
            return "ambix"
        return self._louder_convention(ratio, weights)

    def _louder_convention(self, ratio: float, weights: Floats) -> str | None:
        at_onsets, overhead = self._onsets(ratio, _overhead(self._covariances[..., 0, 1:], weights))
        as_fuma, as_n3d = self._misfit("fuma", weights), self._misfit("n3d", weights)
        # One sound in one room can give any ratio, but hardly the same in every tile.
        is_varied = self._seconds >= VARIED_SECONDS
        is_overhead = overhead > (0.1 if as_n3d > 0.2 else 0.2 if is_varied else 0.35)
        if ratio > 1.8 and is_overhead and (is_varied or at_onsets > 1.65):
            return "fuma"
        if at_onsets > 2.3 and (is_varied or as_n3d < min(0.3, as_fuma) or (at_onsets > 3.3 and as_n3d < 0.45)):
            return "n3d"
        is_steady = as_fuma < 0.08 or (as_fuma < 0.23 and overhead > -0.15)
        return "fuma" if at_onsets > 1.8 and is_steady else None

    def _onsets(self, ratio: float, overhead: float) -> tuple[float, float]:
        """The most that the ratio can be where sounds begin, and `overhead` with their directions given half a say."""
        powers = self._bins.real**2 + self._bins.imag**2
        total = powers.sum(1)
        excerpt, window, tone = np.nonzero(total[:, 2:] > _ONSET_RISE * np.maximum(total[:, 1:-1], total[:, :-2]))
        if not len(excerpt):
            return ratio, overhead
        bins, powers = self._bins[excerpt, :, window + 2, tone], powers[excerpt, :, window + 2, tone]
        weights = np.sqrt(powers.sum(1), dtype=np.float64)
        doubt = 2 * np.linalg.norm(weights) / weights.sum()
        at_onsets = _median(powers[:, 1:].sum(1) / (powers[:, 0] + 1e-30), weights) * (1 + doubt)
        return min(ratio, at_onsets), (overhead + _overhead((bins[:, :1].conj() * bins[:, 1:]).real, weights)) / 2

    def _misfit(self, convention: str, weights: Floats) -> float:
        """The usual factor, as its logarithm, by which the ratio is off 1 when the channels are read in this way."""
        matrix = TO_AMBIX[convention]
        powers = ((self._covariances @ matrix.T) * matrix.T).sum(-2).clip(min=1e-30)
        return _median(np.abs(np.log(powers[..., 1:].sum(-1) / powers[..., 0])), weights)


def _overhead(flows: ArrayLike, weights: Floats) -> float:
    """How much more the sound comes from above or below than from the front or back, from -1 to 1."""
    squares = np.square(flows, dtype=np.float64)
    return float(np.average((squares[..., 1] - squares[..., 2]) / (squares.sum(-1) + 1e-100), weights=weights))


def _median(values: Floats, weights: Floats) -> float:
    order = values.argsort(axis=None)
    sums = weights.ravel()[order].cumsum()
    return float(values.ravel()[order[sums.searchsorted(sums[-1] / 2)]])
