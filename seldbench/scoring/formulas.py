"""From counts to metrics. Counts may have any leading axes, so that many resamples are worked out at once.

The last axis is the class, of length one once classes are pooled. An undefined value is NaN.
"""

import numpy as np

from seldbench.geometry import Floats
from seldbench.scoring.counting import EPSILON
from seldbench.scoring.matching import Counts

Metrics = dict[str, Floats]


def metrics_2020(counts: Counts) -> Metrics:
    return _with_seld(counts, _f_score(counts, "TP"), _f_score(counts, "M"))


def metrics_2021(counts: Counts) -> Metrics:
    """Serves 2022 too, where a far match has a counter of its own and twice the weight."""
    faults = counts.get("FP_far", 0) + (counts["FP"] + counts["FN"]) / 2
    recall = counts["M"] / (EPSILON + counts["M"] + counts["FN"])
    return _with_seld(counts, counts["TP"] / (EPSILON + counts["TP"] + faults), recall)


def metrics_2024(counts: Counts) -> Metrics:
    angle, distance, relative = (
        _mean_error(counts, name, np.nan) for name in ("angle", "distance", "relative_distance")
    )
    metrics = metrics_2021(counts)
    seld = mean_of_defined(np.stack([1 - metrics["F"], angle / 180, relative], axis=-1))
    return metrics | {"LE": angle, "SELD": seld, "DE": distance, "RDE": relative}


def metrics_detection(counts: Counts) -> Metrics:
    return {"ER": _error_rate(counts), "F": _f_score(counts, "TP")}


def seld_score[Value: (float, Floats)](error_rate: Value, f_score: Value, angle: Value, recall: Value) -> Value:
    return (error_rate + (1 - f_score) + angle / 180 + (1 - recall)) / 4


def mean_of_defined(values: Floats) -> Floats:
    """Over the last axis."""
    defined = (~np.isnan(values)).sum(axis=-1)
    return np.nansum(values, axis=-1) / np.where(defined, defined, np.nan)


def _error_rate(counts: Counts) -> Floats:
    """Always pooled over classes. Without references the official scorers divide by epsilon; we leave it undefined."""
    references = counts["N_ref"].sum(axis=-1, keepdims=True)
    return (counts["S"] + counts["D"] + counts["I"]) / np.where(references, references + EPSILON, np.nan)


def _f_score(counts: Counts, found: str) -> Floats:
    precision, recall = counts[found] / (counts["N_sys"] + EPSILON), counts[found] / (counts["N_ref"] + EPSILON)
    return 2 * precision * recall / (precision + recall + EPSILON)


def _mean_error(counts: Counts, total: str, unmatched: float) -> Floats:
    return np.where(counts["M"], counts[total] / (counts["M"] + EPSILON), unmatched)


def _with_seld(counts: Counts, f_score: Floats, recall: Floats) -> Metrics:
    error_rate, angle = _error_rate(counts), _mean_error(counts, "angle", 180)
    seld = seld_score(error_rate, f_score, angle, recall)
    return {"ER": error_rate, "F": f_score, "LE": angle, "LR": recall, "SELD": seld}
