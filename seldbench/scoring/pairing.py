"""Optimal one-to-one pairing of reference and predicted rows, for all frames at once."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, permutations, product
from math import perm

import numpy as np

from seldbench.errors import InputError
from seldbench.events import Events
from seldbench.geometry import Floats, Integers

MAX_SOURCES = 1000
_MOST_ASSIGNMENTS_TO_TRY = 360  # enough for real outputs, which then need no solver
_VALUES_AT_ONCE = 1 << 21
_TIE = 1e-9

# From the azimuths and elevations of two directions to the angle between them.
AngleFormula = Callable[[Floats, Floats, Floats, Floats], Floats]


def run_starts(ordered: Integers) -> Integers:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.diff(ordered, prepend=-1))


class Groups:
    """Rows grouped by a key, with the keys ascending and each group's rows in file order."""

    def __init__(self, events: Events, keys: Integers) -> None:
        self.events = events
        self.order = np.argsort(keys, kind="stable")
        ordered = keys[self.order]
        self.starts = run_starts(ordered)
        self.keys = ordered[self.starts]
        self.sizes = np.diff(self.starts, append=len(keys))

    def rows(self, groups: Integers, size: int) -> Integers:
        return self.order[self.starts[groups, None] + np.arange(size)]


@dataclass(frozen=True)
class Pairs:
    """Ordered by key and then by slot, which is the reference row's place in its group."""

    key: Integers
    slot: Integers
    reference_row: Integers
    predicted_row: Integers
    angle: Floats


def pair(reference: Groups, prediction: Groups, formula: AngleFormula, ties_matter: bool) -> Pairs:
    """For each key that both sides have, as many pairs as the smaller side has rows, with the least total angle."""
    place = np.searchsorted(prediction.keys, reference.keys)
    in_reference = np.flatnonzero(np.append(prediction.keys, -1)[place] == reference.keys)
    in_prediction = place[in_reference]
    heights, widths = reference.sizes[in_reference], prediction.sizes[in_prediction]
    if max(heights.max(initial=0), widths.max(initial=0)) > MAX_SOURCES:
        raise InputError(f"A frame has more than {MAX_SOURCES} rows of one class. Check the frame column.")
    counts = np.minimum(heights, widths)
    offsets, key = np.cumsum(counts) - counts, np.repeat(reference.keys[in_reference], counts)
    pairs = Pairs(key, np.empty_like(key), np.empty_like(key), np.empty_like(key), np.empty(len(key)))

    shapes = heights * (MAX_SOURCES + 1) + widths
    for shape in np.flatnonzero(np.bincount(shapes)).tolist():
        height, width = divmod(shape, MAX_SOURCES + 1)
        alike = np.flatnonzero(shapes == shape)
        step = _VALUES_AT_ONCE // max(height * width, _ways_to_try(height, width) * min(height, width))
        for part in np.split(alike, range(step, len(alike), step)):
            rows, columns = reference.rows(in_reference[part], height), prediction.rows(in_prediction[part], width)
            angles = formula(
                reference.events.azimuth[rows][:, :, None],
                reference.events.elevation[rows][:, :, None],
                prediction.events.azimuth[columns][:, None],
                prediction.events.elevation[columns][:, None],
            )
            slots, picks = _assignments(angles, ties_matter).swapaxes(0, 1)
            group, into = np.arange(len(part))[:, None], offsets[part, None] + np.arange(min(height, width))
            pairs.slot[into], pairs.angle[into] = slots, angles[group, slots, picks]
            pairs.reference_row[into], pairs.predicted_row[into] = rows[group, slots], columns[group, picks]
    return pairs


def _ways_to_try(height: int, width: int) -> int:
    """The assignments of a matrix, or 0 where they are too many to try."""
    ways = perm(max(height, width), min(height, width))
    return ways if ways <= max(_MOST_ASSIGNMENTS_TO_TRY, height, width) else 0


def _assignments(angles: Floats, ties_matter: bool) -> Integers:
    """For each matrix, its chosen rows (ascending) and their columns. Small ones are solved by trying every way."""
    count, height, width = angles.shape
    size = min(height, width)
    chosen, unsettled = np.zeros((count, 2, size), dtype=np.int64), np.arange(count)
    if height == width == 1:
        return chosen
    if _ways_to_try(height, width):
        ways = np.array(list(product(combinations(range(height), size), permutations(range(width), size))))
        totals = angles[:, ways[:, 0], ways[:, 1]].sum(axis=-1)
        chosen = ways[totals.argmin(axis=1)]
        if not ties_matter:
            return chosen
        unsettled = np.flatnonzero((totals <= totals.min(axis=1, keepdims=True) + _TIE).sum(axis=1) > 1)
    if len(unsettled):
        # The protocols break ties as this solver does. It is slow to import.
        from scipy.optimize import linear_sum_assignment

        chosen[unsettled] = [linear_sum_assignment(matrix) for matrix in angles[unsettled]]
    return chosen
