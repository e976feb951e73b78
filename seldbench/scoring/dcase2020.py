"""The DCASE 2020 Task 3 metrics, as the organisers' scorer computes them. docs/metrics.md gives the rules.

The protocol is frozen, oddities included: a changed rule needs a new name.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from seldbench.events import MAX_FRAMES, Events
from seldbench.geometry import Floats, Integers
from seldbench.scoring.pairing import paired_angles

THRESHOLD_DEGREES = 20
CLIP_FRAMES = 600
BLOCK_FRAMES = 10
_BLOCKS = MAX_FRAMES // BLOCK_FRAMES
_EPSILON = 2.0**-52


def scored_frames(reference: Events) -> int:
    """The clips of 2020 last 60 s and the official scorer stops there. A longer reference is scored whole."""
    return MAX_FRAMES if (reference.frame >= CLIP_FRAMES).any() else CLIP_FRAMES


def count(references: Sequence[Events], predictions: Sequence[Events], classes: int) -> dict[str, Floats | Integers]:
    """Each counter, as an array over the recordings. A cell is one class in one block of one recording."""
    reference, reference_keys = _keyed(references, classes)
    prediction, prediction_keys = _keyed(predictions, classes)
    reference_cells = np.unique(reference_keys // BLOCK_FRAMES)
    prediction_cells = np.unique(prediction_keys // BLOCK_FRAMES)

    common_frames, costs = paired_angles(reference, reference_keys, prediction, prediction_keys)
    matched, cell_of_frame, frames = np.unique(common_frames // BLOCK_FRAMES, return_inverse=True, return_counts=True)
    errors = np.bincount(cell_of_frame, costs) / frames
    hits = matched[errors <= THRESHOLD_DEGREES]
    misses = np.setdiff1d(reference_cells, hits, assume_unique=True)
    false_alarms = np.setdiff1d(prediction_cells, reference_cells, assume_unique=True)

    blocks, block_of_fault = np.unique(np.concatenate([misses, false_alarms]) // classes, return_inverse=True)
    missed = np.bincount(block_of_fault[: len(misses)], minlength=len(blocks))
    invented = np.bincount(block_of_fault[len(misses) :], minlength=len(blocks))
    substituted = np.minimum(missed, invented)

    def total(cells: Integers, weights: ArrayLike | None = None) -> Floats | Integers:
        return np.bincount(cells // (classes * _BLOCKS), weights, minlength=len(references))

    return {
        "N_ref": total(reference_cells),
        "N_sys": total(prediction_cells),
        "TP": total(hits),
        "FP": total(false_alarms),
        "FN": total(misses),
        "S": total(np.repeat(blocks * classes, substituted)),
        "D": total(np.repeat(blocks * classes, missed - substituted)),
        "I": total(np.repeat(blocks * classes, invented - substituted)),
        "M": total(matched),
        "angle": total(matched, errors),
    }


def metrics(totals: Mapping[str, float]) -> dict[str, float]:
    def f_score(found: float) -> float:
        precision, recall = found / (totals["N_sys"] + _EPSILON), found / (totals["N_ref"] + _EPSILON)
        return 2 * precision * recall / (precision + recall + _EPSILON)

    error_rate = (totals["S"] + totals["D"] + totals["I"]) / (totals["N_ref"] + _EPSILON)
    angle = totals["angle"] / (totals["M"] + _EPSILON) if totals["M"] else 180.0
    located, detected = f_score(totals["TP"]), f_score(totals["M"])
    seld = (error_rate + (1 - located) + angle / 180 + (1 - detected)) / 4
    return {"ER": error_rate, "F": located, "LE": angle, "LR": detected, "SELD": seld}


def _keyed(recordings: Sequence[Events], classes: int) -> tuple[Events, Integers]:
    """All rows, and for each a number that orders them by recording, block, class and frame."""
    events = Events.concatenate(recordings)
    recording = np.repeat(np.arange(len(recordings)), [len(part) for part in recordings])
    block, frame_in_block = np.divmod(events.frame, BLOCK_FRAMES)
    return events, ((recording * _BLOCKS + block) * classes + events.label) * BLOCK_FRAMES + frame_in_block
