"""From a table whose columns are known to checked events."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from seldbench.events import MAX_FRAMES, Events
from seldbench.geometry import Floats, Integers, to_angles
from seldbench.headers import Columns
from seldbench.paths import name_key
from seldbench.spans import spanned_frames
from seldbench.tables import Table

PER_METRE = {"m": 1, "cm": 100}
MOST_METRES = 30  # as the median of some labels
_MAX_VALUE = 1e6
# An azimuth may count on past a turn. Half a degree more leaves room for rounding.
_ANGLE_RANGES = {"azimuth": (-720, 720), "elevation": (-90, 90), "colatitude": (0, 180)}
_FLAGS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Reading:
    """What is known of some files before they are read."""

    classes: int
    class_names: Sequence[str] = ()
    layout: str | None = None
    distance_unit: str | None = None  # of the files
    kept_unit: str = "cm"  # of the events' distances
    needs_distance: bool = False


def events_of(table: Table, columns: Columns, reading: Reading) -> Events:
    if "azimuth" not in columns or not columns.keys() & {"elevation", "colatitude"}:
        azimuth, elevation = to_angles(np.column_stack([_measured(table, columns, axis) for axis in "xyz"]))
    elif "elevation" in columns:
        azimuth, elevation = _measured(table, columns, "azimuth"), _measured(table, columns, "elevation")
    else:
        azimuth, elevation = _measured(table, columns, "azimuth"), 90 - _measured(table, columns, "colatitude")
    distance = _distances(table, columns, reading) if "distance" in columns else None
    remedy = f"The {reading.classes} classes count from 0; check the numbering and the number of classes."
    label = _whole(table, "class", _classes(table, columns["class"].index, reading), range(reading.classes), remedy)
    track = np.zeros_like(label)
    if "track" in columns:
        remedy = f"The columns were read as {', '.join(columns)}; add a header row if they are others."
        # Some systems write -1 for no track.
        track = _whole(table, "track", table.column(columns["track"].index), range(-1, 2**31), remedy)
    events = Events(label, label, track, azimuth, elevation, distance)
    if "frame" in columns:
        remedy = "Frames last 100 ms and count from 0, for at most a week."
        frame = _whole(table, "frame", table.column(columns["frame"].index), range(MAX_FRAMES), remedy)
        return replace(events, frame=frame)
    rows, frame = spanned_frames(table, columns)
    return replace(events[rows], frame=frame)[np.argsort(frame, kind="stable")]


def refuse_impossible_angles(table: Table, columns: Columns) -> None:
    for name, (least, most) in _ANGLE_RANGES.items():
        if name in columns:
            values, unit = table.values[:, columns[name].index], columns[name].unit or 1
            if least <= values.min(initial=0) * unit and values.max(initial=0) * unit <= most:
                continue
            angles = values * unit
            rule = (
                f"{'(from radians) ' * (unit != 1)}is not from {least} to {most} degrees. If the columns are swapped "
                "or hold something else, such as a colatitude or a distance, add a header row that names them."
            )
            _expect(table, name, angles, (angles > least - 0.5) & (angles < most + 0.5), rule)


def without_idle_rows(table: Table, columns: Columns, has_header: bool) -> Table:
    """Trackers write a row for every slot, with a flag or a zero vector where it holds no source."""
    is_idle = np.zeros(len(table.values), bool)
    if "active" in columns:
        flags = [_FLAGS.get(text.lower()) for text in table.texts(columns["active"].index)]
        if None in flags:
            raise table.fault(flags.index(None), "the activity is neither 0 nor 1. Apply a threshold first.")
        is_idle = ~np.array(flags)
    if "azimuth" not in columns:
        is_zero = ~table.values[:, [columns[axis].index for axis in "xyz"]].any(1)
        if is_zero.any() and (has_header or _has_slots(table.values[:, 0], is_zero)):
            is_idle |= is_zero
    return table.rows(np.flatnonzero(~is_idle)) if is_idle.any() else table


def _has_slots(frames: Floats, is_zero: NDArray[np.bool_]) -> bool:
    """A file in the organisers' layout that skips its silent frames has none. Their zero vector points to the front."""
    present, rows = np.unique_counts(frames)
    return bool(np.ptp(present) < len(present) or (rows[np.searchsorted(present, frames[is_zero])] > 1).any())


def _classes(table: Table, index: int, reading: Reading) -> Floats:
    if not (table.header and table.cells and np.isnan(table.values[:, index]).all()):
        return table.column(index)
    known, texts = {_spelling(name): number for number, name in enumerate(reading.class_names)}, table.texts(index)
    numbers = {text: known.get(_spelling(text)) for text in dict.fromkeys(texts)}
    for text in (text for text, number in numbers.items() if number is None):
        raise table.fault(
            texts.index(text),
            f"the class name {text[:40]!r} is not known. Write class numbers, or give `score` all the names in their "
            "order, as in --classes dog,door,speech.",
        )
    return np.array([numbers[text] for text in texts], float)


def _spelling(name: str) -> str:
    # An apostrophe keeps a name in our event lists from being a spreadsheet's formula.
    return re.sub(r"[\s_-]+", " ", name_key(name).removeprefix("'")).strip()


def _distances(table: Table, columns: Columns, reading: Reading) -> Floats:
    values = _measured(table, columns, "distance")
    # The submissions of 2024, which have no track, are in centimetres.
    is_submission = "track" not in columns and len(values) and np.median(values) > MOST_METRES
    unit = "m" if columns["distance"].unit else reading.distance_unit or ("cm" if is_submission else reading.kept_unit)
    return values if unit == reading.kept_unit else values * PER_METRE[reading.kept_unit] / PER_METRE[unit]


def _measured(table: Table, columns: Columns, name: str) -> Floats:
    values, unit = table.column(columns[name].index), columns[name].unit
    rule = "is not a finite number of at most a million. Mend or remove the row."
    _expect(table, name, values, np.abs(values) <= _MAX_VALUE, rule)
    return values * unit if unit else values


def _whole(table: Table, name: str, values: Floats, allowed: range, remedy: str) -> Integers:
    is_valid = (values >= allowed.start) & (values < allowed.stop) & (values == np.floor(values))
    _expect(table, name, values, is_valid, f"is not a whole number from {allowed.start} to {allowed[-1]}. {remedy}")
    return values.astype(np.int64)


def _expect(table: Table, name: str, values: Floats, is_valid: NDArray[np.bool_], rule: str) -> None:
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise table.fault(row, f"{name} {values[row]:.15g} {rule}")
