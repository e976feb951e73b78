"""What each edition counts in a cell. docs/metrics.md gives the rules, whose oddities are kept on purpose."""

import numpy as np

from seldbench.errors import InputError
from seldbench.geometry import angle_between, angle_between_vectors
from seldbench.label_rows import MOST_METRES
from seldbench.scoring.matching import Counts, Matching
from seldbench.scoring.pairing import MAX_SOURCES, run_starts

THRESHOLD_DEGREES = 20
THRESHOLD_RELATIVE_DISTANCE = 1
EPSILON = 2.0**-52
# A mix-up of units makes predictions a hundred times too far; no working system is wrong by this much throughout.
_IMPLAUSIBLE_DISTANCE_RATIO = 30


def count_2020(matching: Matching) -> Counts:
    """A cell is one detection, however many sources it has, and their angles add up."""
    pairs, cell = matching.pairs(angle_between, ties_matter=False)
    frame_starts = run_starts(pairs.key)
    cell, costs = cell[frame_starts], np.add.reduceat(pairs.angle, frame_starts)
    frames = matching.per_cell(cell)
    errors = matching.per_cell(cell, costs) / np.maximum(frames, 1)
    heard, said, matched = matching.heard > 0, matching.said > 0, frames > 0
    hits = matched & (errors <= THRESHOLD_DEGREES)
    misses, false_alarms = heard & ~hits, said & ~heard
    cells = {"N_ref": heard, "N_sys": said, "TP": hits, "FP": false_alarms, "FN": misses, "M": matched, "angle": errors}
    return matching.counts(cells, misses, false_alarms)


def count_2022(matching: Matching) -> Counts:
    """Each reference slot that was ever paired in a cell is one match, judged by its mean angle."""
    pairs, cell = matching.pairs(angle_between)
    slots, match_of_pair, frames = np.unique(cell * MAX_SOURCES + pairs.slot, return_inverse=True, return_counts=True)
    cell, errors = slots // MAX_SOURCES, np.bincount(match_of_pair, pairs.angle) / frames
    matches, hits = matching.per_cell(cell), matching.per_cell(cell, errors <= THRESHOLD_DEGREES)
    heard, said = matching.heard, matching.said
    # With no frame in common, the official scorer counts the predictions as misses.
    apart = (heard > 0) & (said > 0) & (matches == 0)
    missing = np.where(apart, said, np.maximum(heard - said, 0))
    extra = np.where(apart, 0, np.maximum(said - heard, 0))
    far = matches - hits
    cells = {"N_ref": heard, "TP": hits, "FP": extra, "FP_far": far, "FN": missing, "M": matches}
    return matching.counts(cells | {"angle": matching.per_cell(cell, errors)}, missing, extra + far)


def count_2021(matching: Matching) -> Counts:
    """As 2022, but far matches are not kept apart from other false positives."""
    counts = count_2022(matching)
    counts["FP"] += counts.pop("FP_far")
    return counts


def count_2024(matching: Matching) -> Counts:
    """Each pair of a frame is one match, judged by its angle and its distance."""
    pairs, cell = matching.pairs(angle_between_vectors)
    centimetres, metres = matching.reference.events.distance, matching.prediction.events.distance
    assert centimetres is not None
    assert metres is not None
    true, guessed = centimetres[pairs.reference_row] / 100, metres[pairs.predicted_row]
    if len(true) and 0 < _IMPLAUSIBLE_DISTANCE_RATIO * np.median(true) < np.median(guessed):
        is_far = np.median(guessed) > MOST_METRES
        remedies = ["--ref-distance-unit m"] * bool(not is_far or np.median(true) < MOST_METRES / 100)
        remedies += ["--pred-distance-unit cm"] * bool(is_far)
        raise InputError(
            f"The median distance is {np.median(true):.3g} m in the references and {np.median(guessed):.3g} m in the "
            "predictions. Under dcase2024, references are in centimetres and predictions in metres. Give "
            + " and ".join(remedies)
            + ", or put the unit in the header, as in distance_m."
        )
    distance = np.abs(true - guessed)
    relative = distance / (true + EPSILON)
    near = (pairs.angle <= THRESHOLD_DEGREES) & (relative <= THRESHOLD_RELATIVE_DISTANCE)
    matches, hits = matching.per_cell(cell), matching.per_cell(cell, near)
    missing, extra, far = matching.heard - matches, matching.said - matches, matches - hits
    cells = {"N_ref": matching.heard, "TP": hits, "FP": extra, "FP_far": far, "FN": missing, "M": matches}
    errors = {"angle": pairs.angle, "distance": distance, "relative_distance": relative}
    cells |= {name: matching.per_cell(cell, values) for name, values in errors.items()}
    return matching.counts(cells, missing, extra + far)


def count_detection(matching: Matching) -> Counts:
    """Whether each class is present in each segment, wherever it is."""
    heard, said = matching.heard > 0, matching.said > 0
    return matching.counts({"N_ref": heard, "N_sys": said, "TP": heard & said}, heard & ~said, said & ~heard)
