"""Recognising a recording by its sound, whatever its name, file type, rate, level, start or length.

Its landmarks are the peaks of its spectrogram (after Wang, 2003). Three in a row make a key, by which copies are
looked up without comparing every pair of clips.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from seldbench.data.audio import SAMPLE_RATE, Samples
from seldbench.data.measuring import spectra_of
from seldbench.geometry import Integers

# Weights store landmarks, so none of this may change.
LANDMARK = np.dtype([("step", "<u4"), ("bin", "u1"), ("db", "i1")])
_RATE, _WINDOW, _HOP = 4000, 256, 64  # steps of 16 ms
_FIRST_BIN, _BANDS, _BAND_BINS = 12, 3, 36  # from 190 to 1,900 Hz
_REACH = 8  # a landmark is the greatest in its band for so many steps each way

_TAPER = np.hanning(_WINDOW).astype(np.float32)
_MOST_STEPS_APART = 127
_MOST_OWNERS = 200  # of a key that still tells clips apart
_FEWEST_KEYS, _FEWEST_SHARED, _FEWEST_BINS = 2, 8, 6
_FAINTEST_DB = -50  # of a landmark that counts towards those. A tone's fainter ones are its rounding errors.
# Of the landmarks' amplitude: where two clips overlap, and in all of one of them.
_LEAST_OVERLAP_SHARE, _LEAST_CLIP_SHARE = 0.55, 0.35

Landmarks = NDArray[np.void]


class LandmarkFinder:
    def __init__(self) -> None:
        self._resampler = soxr.ResampleStream(SAMPLE_RATE, _RATE, 1, quality="LQ")
        self._waiting = np.empty(0, np.float32)
        self._levels: list[Samples] = []
        self._bins: list[NDArray[np.uint8]] = []

    def add(self, mono: Samples, is_last: bool = False) -> None:
        samples = np.concatenate([self._waiting, self._resampler.resample_chunk(mono, last=is_last)])
        steps = max(0, (len(samples) - _WINDOW) // _HOP + 1)
        self._waiting = samples[steps * _HOP :]
        if steps:
            spectra = spectra_of(sliding_window_view(samples, _WINDOW)[::_HOP] * _TAPER)
            bands = np.abs(spectra[:, _FIRST_BIN : _FIRST_BIN + _BANDS * _BAND_BINS]).reshape(-1, _BAND_BINS)
            bins = bands.argmax(1)
            self._levels.append(bands[np.arange(len(bins)), bins].reshape(steps, _BANDS))
            self._bins.append(bins.astype(np.uint8).reshape(steps, _BANDS))

    def landmarks(self) -> Landmarks:
        """Band after band, and in each by time."""
        self.add(self._waiting[:0], is_last=True)
        edge = np.zeros((_REACH, _BANDS), np.float32)
        padded = np.concatenate([edge, *self._levels, edge]).T
        levels, greatest = padded[:, _REACH:-_REACH], padded
        for width in (1, 2, 4):
            greatest = np.maximum(greatest[:, :-width], greatest[:, width:])
        band, step = np.nonzero((levels > greatest[:, : -_REACH - 1]) & (levels >= greatest[:, _REACH + 1 :]))
        found = np.empty(len(step), LANDMARK)
        if len(step):
            found["step"], found["bin"] = step, band * _BAND_BINS + np.concatenate(self._bins)[step, band]
            found["db"] = (20 * np.log10(levels[band, step] / levels.max())).round().clip(min=-127)
        return found


def to_text(landmarks: Landmarks) -> str:
    return b64encode(zlib.compress(landmarks.tobytes())).decode()


def from_text(text: str) -> Landmarks:
    return np.frombuffer(zlib.decompress(b64decode(text)), LANDMARK)


def copies(clips: Sequence[Landmarks], among: Sequence[Landmarks]) -> dict[int, int]:
    """For each of the clips that shares much of its sound with one among the others, or it with the clip, that one."""
    found: dict[int, int] = {}
    for clip, other, shift in _candidates(clips, among):
        if clip not in found and _is_copy(clips[clip], among[other], shift):
            found[clip] = other
    return found


def _candidates(clips: Sequence[Landmarks], among: Sequence[Landmarks]) -> Iterator[list[int]]:
    """Pairs of clips that share several keys at about one shift in time, and that shift."""
    if not clips or not among:
        return
    (keys, owners, steps), (known, known_owners, known_steps) = _keys(clips), _keys(among)
    first = known.searchsorted(keys)
    counts = known.searchsorted(keys, "right") - first
    counts[counts > _MOST_OWNERS] = 0
    ours = np.repeat(np.arange(len(keys)), counts)
    theirs = np.arange(len(ours)) + np.repeat(first - (counts.cumsum() - counts), counts)
    votes = np.stack([owners[ours], known_owners[theirs], known_steps[theirs] - steps[ours]])
    votes = votes[:, np.lexsort(votes[::-1])]
    starts = np.flatnonzero((np.abs(np.diff(votes, prepend=-2)) > [[0], [0], [1]]).any(0))
    sizes = np.diff(starts, append=len(ours))
    for run in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= _FEWEST_KEYS)]:
        yield votes[:, starts[run] + sizes[run] // 2].tolist()


def _keys(clips: Sequence[Landmarks]) -> Integers:
    """Each clip's different keys, in their order, with the clip and the first step of each."""
    joined, owners = np.concatenate(clips), np.repeat(np.arange(len(clips)), list(map(len, clips)))
    steps, bins = joined["step"].astype(np.int64), joined["bin"].astype(np.int64)
    is_next = (np.diff(owners) == 0) & (np.diff(bins // _BAND_BINS) == 0)
    gaps = np.diff(steps).clip(0, _MOST_STEPS_APART)
    keys = bins[:-2] << 28 | bins[1:-1] << 21 | bins[2:] << 14 | gaps[:-1] << 7 | gaps[1:]
    table = np.stack([keys, owners[:-2], steps[:-2]])[:, is_next[:-1] & is_next[1:]]
    table = table[:, np.argsort(table[0], kind="stable")]
    return table[:, np.diff(table[:2], prepend=-1).any(0)]


def _is_copy(clip: Landmarks, other: Landmarks, shift: int) -> bool:
    """Loud landmarks count for more, so that a background which two scenes share does not make them one."""
    steps = clip["step"].astype(np.int64) + shift, other["step"].astype(np.int64)
    places = [each * 256 + it["bin"] for each, it in zip(steps, (clip, other), strict=True)]
    in_overlap, in_clip = [], []
    for side, landmarks in enumerate((clip, other)):
        is_shared = np.isin(places[side][:, None] + [-256, 0, 256], places[1 - side]).any(1)
        bins = landmarks["bin"][is_shared & (landmarks["db"] >= _FAINTEST_DB)]
        if len(bins) < _FEWEST_SHARED or len(np.unique(bins)) < _FEWEST_BINS:
            return False
        overlaps = (steps[side] >= steps[1 - side].min() - 1) & (steps[side] <= steps[1 - side].max() + 1)
        amplitudes = 10 ** (landmarks["db"] / 20)
        in_overlap.append(amplitudes[is_shared].sum() / amplitudes[overlaps].sum())
        in_clip.append(amplitudes[is_shared].sum() / amplitudes.sum())
    return min(in_overlap) >= _LEAST_OVERLAP_SHARE and max(in_clip) >= _LEAST_CLIP_SHARE
