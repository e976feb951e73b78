"""Optimal one-to-one pairing of reference and predicted rows, for all frames at once."""

from itertools import permutations
from math import perm

import numpy as np

from seldbench.errors import InputError
from seldbench.events import Events
from seldbench.geometry import Floats, Integers, angle_between

MAX_SOURCES = 1000
_MOST_ASSIGNMENTS_TO_TRY = 24
_ANGLES_AT_ONCE = 1 << 20


def paired_angles(
    reference: Events, reference_keys: Integers, prediction: Events, prediction_keys: Integers
) -> tuple[Integers, Floats]:
    """The keys that both sides have, ascending, and for each the least total angle of a pairing of its rows."""
    reference_order, reference_groups, reference_starts, reference_sizes = _groups(reference_keys)
    prediction_order, prediction_groups, prediction_starts, prediction_sizes = _groups(prediction_keys)
    keys, in_reference, in_prediction = np.intersect1d(
        reference_groups, prediction_groups, assume_unique=True, return_indices=True
    )
    heights, widths = reference_sizes[in_reference], prediction_sizes[in_prediction]
    if max(heights.max(initial=0), widths.max(initial=0)) > MAX_SOURCES:
        raise InputError(f"A frame has more than {MAX_SOURCES} rows of one class. Check the frame column.")
    shapes = heights * (MAX_SOURCES + 1) + widths
    totals = np.empty(len(keys))
    for shape in np.unique(shapes).tolist():
        height, width = divmod(shape, MAX_SOURCES + 1)
        alike = np.flatnonzero(shapes == shape)
        step = _ANGLES_AT_ONCE // (height * width)
        for part in np.split(alike, range(step, len(alike), step)):
            rows = reference_order[reference_starts[in_reference[part], None] + np.arange(height)][:, :, None]
            columns = prediction_order[prediction_starts[in_prediction[part], None] + np.arange(width)][:, None, :]
            angles = angle_between(
                reference.azimuth[rows],
                reference.elevation[rows],
                prediction.azimuth[columns],
                prediction.elevation[columns],
            )
            totals[part] = _least_totals(angles)
    return keys, totals


def _groups(keys: Integers) -> tuple[Integers, Integers, Integers, Integers]:
    """The order that sorts the keys; then the distinct keys, where each starts in that order, and how many it has."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    return order, ordered[starts], starts, np.diff(starts, append=len(keys))


def _least_totals(angles: Floats) -> Floats:
    if angles.shape[1] > angles.shape[2]:
        angles = angles.swapaxes(1, 2)
    _, fewer, more = angles.shape
    if fewer == 1:
        return angles.min(axis=(1, 2))
    if perm(more, fewer) <= _MOST_ASSIGNMENTS_TO_TRY:
        assignments = np.array(list(permutations(range(more), fewer)))
        return angles[:, np.arange(fewer), assignments].sum(axis=-1).min(axis=-1)
    from scipy.optimize import linear_sum_assignment  # slow to import, and rarely needed

    return np.array([matrix[linear_sum_assignment(matrix)].sum() for matrix in angles])
