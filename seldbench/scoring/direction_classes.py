"""Directions as classes on a 5° grid, and their mean average precision, which needs no threshold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seldbench.errors import InputError
from seldbench.events import Events
from seldbench.geometry import Floats
from seldbench.label_rows import Reading
from seldbench.scoring.inputs import Recording, checked_references
from seldbench.scoring.protocols import MAX_CLASSES

STEP = 5
AZIMUTHS = np.arange(-180, 180, STEP)
ELEVATIONS = np.arange(-45, 46, STEP)

Flags = NDArray[np.bool_]


def direction_classes(events: Events, frames: int) -> dict[str, Flags]:
    """For each frame, the nearest azimuth and elevation of every source. Azimuth wraps and elevation is clamped."""
    azimuth = np.floor((events.azimuth - AZIMUTHS[0]) / STEP + 0.5) % len(AZIMUTHS)
    elevation = np.floor((events.elevation - ELEVATIONS[0]) / STEP + 0.5).clip(0, len(ELEVATIONS) - 1)
    targets = {}
    for name, grid, nearest in (("azimuth", AZIMUTHS, azimuth), ("elevation", ELEVATIONS, elevation)):
        targets[name] = np.zeros((frames, len(grid)), dtype=bool)
        targets[name][events.frame, nearest.astype(np.int64)] = True
    return targets


def direction_precision(
    references: Sequence[Recording],
    *,
    azimuth: Sequence[ArrayLike] | None = None,
    elevation: Sequence[ArrayLike] | None = None,
    ref_format: str | None = None,
) -> dict[str, float]:
    """The mean average precision of whichever of the two is given, over the frames of all recordings.

    For each reference, `azimuth` holds scores of frames by 72 classes (-180° to 175°), and `elevation` of frames by
    19 (-45° to 45°).
    """
    numbered = {f"#{index}": each for index, each in enumerate(references)}
    recordings = checked_references(numbered, Reading(MAX_CLASSES, layout=ref_format))
    if not any(map(len, recordings.values())):
        raise InputError("The references hold no events, so there is no precision. Check them.")
    precisions = {}
    for name, grid, given in (("azimuth", AZIMUTHS, azimuth), ("elevation", ELEVATIONS, elevation)):
        if given is None:
            continue
        if len(given) != len(recordings):
            raise InputError(
                f"{len(given)} arrays of {name} scores came for {len(recordings)} references. Give one each."
            )
        scores, targets = [np.asarray(each, dtype=np.float64) for each in given], []
        for (number, events), values in zip(recordings.items(), scores, strict=True):
            frames = events.frame.max(initial=-1) + 1
            if values.shape[1:] != grid.shape or len(values) < frames or np.isnan(values).any():
                raise InputError(
                    f"The {name} scores of recording {number} have the shape {values.shape} or hold NaN. "
                    f"Give numbers for at least {frames} frames by {len(grid)} classes."
                )
            targets.append(direction_classes(events, len(values))[name])
        precisions[name] = mean_average_precision(np.concatenate(targets), np.concatenate(scores))
    return precisions


def mean_average_precision(targets: Flags, scores: Floats) -> float:
    """Of examples by classes, over the classes that occur. Precision is not interpolated, and tied scores share it."""
    precisions = []
    for present, values in zip(targets.T, scores.T, strict=True):
        if present.any():
            positives = np.sort(values[present])
            hits = len(positives) - np.searchsorted(positives, positives)
            precisions.append(np.mean(hits / (len(values) - np.searchsorted(np.sort(values), positives))))
    return float(np.mean(precisions))
