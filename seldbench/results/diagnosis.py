"""Where predictions go wrong, frame by frame. These views belong to no protocol, and no score depends on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seldbench.events import MAX_FRAMES, Events
from seldbench.geometry import Floats, Integers, angle_between, to_angles, to_vectors
from seldbench.scoring.pairing import Groups, Pairs, pair

CONFUSED_WITHIN = 45  # degrees
SECTOR_DEGREES = {"azimuth": 30, "elevation": 15}


@dataclass(frozen=True)
class Sector:
    """The reference rows whose azimuth or elevation is from `start` up to the next sector's."""

    start: int
    references: int
    found: int  # those that a prediction of their class was paired with
    quartiles: tuple[float, ...]  # of the angle to that prediction; none where nothing was found


@dataclass(frozen=True)
class Diagnosis:
    confusions: Integers  # rows by reference class and predicted class. On both axes, the last is none.
    sectors: dict[str, list[Sector]]


def diagnose(references: Sequence[Events], predictions: Sequence[Events], classes: int) -> Diagnosis:
    """In each frame, rows of one class are paired first. Those left over are a confusion if they lie close."""
    (heard, heard_at), (said, said_at) = _joined(references), _joined(predictions)
    alike = _paired(heard, heard_at * classes + heard.label, said, said_at * classes + said.label)
    missed, extra = (
        np.delete(np.arange(len(heard)), alike.reference_row),
        np.delete(np.arange(len(said)), alike.predicted_row),
    )
    unlike = _paired(heard[missed], heard_at[missed], said[extra], said_at[extra])
    is_near = unlike.angle <= CONFUSED_WITHIN
    mistaken, mistakes = missed[unlike.reference_row[is_near]], extra[unlike.predicted_row[is_near]]

    taken_for = np.full(len(heard), classes)
    taken_for[alike.reference_row], taken_for[mistaken] = said.label[alike.predicted_row], said.label[mistakes]
    confusions = np.zeros((classes + 1, classes + 1), dtype=np.int64)
    np.add.at(confusions, (heard.label, taken_for), 1)
    np.add.at(confusions[classes], said.label[np.setdiff1d(extra, mistakes)], 1)

    errors = np.full(len(heard), np.nan)
    errors[alike.reference_row] = alike.angle
    # Through vectors, since labels may count azimuth from 0 to 360. Rounding keeps a label on a border in place.
    azimuth, elevation = (each.round(6) for each in to_angles(to_vectors(heard.azimuth, heard.elevation)))
    # The highest elevation is often a round number, and would have a sector to itself.
    angles = {"azimuth": (azimuth + 180) % 360 - 180, "elevation": elevation.clip(max=elevation.max(initial=0) - 1e-6)}
    return Diagnosis(confusions, {name: _sectors(angles[name], errors, size) for name, size in SECTOR_DEGREES.items()})


def _joined(recordings: Sequence[Events]) -> tuple[Events, Integers]:
    """With each row's frame, counted so that no two recordings share one."""
    frames = [each.frame + index * MAX_FRAMES for index, each in enumerate(recordings)]
    return Events.concatenate(recordings), np.concatenate(frames)


def _paired(heard: Events, heard_keys: Integers, said: Events, said_keys: Integers) -> Pairs:
    return pair(Groups(heard, heard_keys), Groups(said, said_keys), angle_between, ties_matter=False)


def _sectors(angles: Floats, errors: Floats, size: int) -> list[Sector]:
    starts, sectors = angles // size * size, []
    for start in np.unique(starts):
        inside = errors[starts == start]
        found = inside[~np.isnan(inside)]
        quartiles = tuple(np.percentile(found, [25, 50, 75]).tolist()) if len(found) else ()
        sectors.append(Sector(int(start), len(inside), len(found), quartiles))
    return sectors
