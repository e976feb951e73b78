"""The DCASE CSV layouts: the one reader and the one writer of events."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from seldbench.errors import InputError, some_of, unknown_name
from seldbench.events import MAX_FRAMES, Events
from seldbench.geometry import to_angles
from seldbench.tables import Table, TextFile, read_tables

LAYOUTS = {
    "submission": ("frame", "class", "azimuth", "elevation"),
    "polar": ("frame", "class", "track", "azimuth", "elevation"),
    "cartesian": ("frame", "class", "track", "x", "y", "z"),
    "polar_distance": ("frame", "class", "track", "azimuth", "elevation", "distance"),
    "cartesian_distance": ("frame", "class", "track", "x", "y", "z", "distance"),
}
_HEADINGS = {
    "frame": "frames?",
    "class": "class(es)?|cls|label|category",
    "track": "track|source|src|instance",
    "azimuth": "az|azi|azim|azimuth",
    "elevation": "el|ele|elev|elevation",
    "distance": "dist|distance",
    "x": "x",
    "y": "y",
    "z": "z",
}
_MAX_ANGLE = 1e6
# Far above a unit vector, so that doubtful six-column files are asked about and never guessed.
_MAX_COORDINATE = 10


def read_events(paths: Sequence[TextFile], classes: int, layout: str | None = None) -> list[Events]:
    """The events of files that belong together, such as one system's predictions."""
    return to_events(read_tables(paths), classes, layout)


def write_events(path: Path, events: Events) -> None:
    path.write_bytes(events_text(events).encode())


def events_text(events: Events) -> str:
    """The `polar` layout, with the fewest digits that read back as the very same numbers."""
    text = "".join("{!r},{!r},{!r},{!r},{!r}\n".format(*row) for row in events.table().tolist())
    return text.replace(".0,", ",").replace(".0\n", "\n")


def to_events(tables: Sequence[Table], classes: int, layout: str | None = None) -> list[Events]:
    if layout is not None and layout not in LAYOUTS:
        raise unknown_name("format", layout, LAYOUTS)
    named = [_named_columns(table) for table in tables]
    unnamed_six = [
        table for table, names in zip(tables, named, strict=True) if not names and table.values.shape[1] == 6
    ]
    six = _six_column_layout(unnamed_six) if unnamed_six and not layout else "cartesian"
    by_width = {len(columns): name for name, columns in LAYOUTS.items()} | {6: six}
    events = []
    for table, names in zip(tables, named, strict=True):
        if not len(table.values):
            table, names = replace(table, values=np.empty((0, 6))), LAYOUTS["polar_distance"]
        elif not names:
            if table.padded and not layout:
                _refuse_lost_column(table)
            names = _layout_columns(table, layout or by_width.get(table.values.shape[1]))
        elif layout and not set(LAYOUTS[layout]) - {"track"} <= set(names):
            raise InputError(f"{table.source}: its header contradicts the format {layout!r}. Leave the format out.")
        events.append(_checked_events(table, names, classes))
    return events


def _column_name(heading: str) -> str:
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", heading).lower())
    matches = [name for name, pattern in _HEADINGS.items() if any(re.fullmatch(pattern, word) for word in words)]
    # "source azimuth" is an azimuth, and "source class" a class.
    matches = [name for name in matches if name != "track"] or matches
    return matches[0] if len(matches) == 1 else ""


def _named_columns(table: Table) -> tuple[str, ...]:
    """What the header calls each column, with "" for one to ignore. Nothing where there is only a title."""
    found = [_column_name(heading) for heading in table.header]
    names = tuple(name for name in found if name)
    if len(names) < 2 and not len(table.values) and table.header:
        raise InputError(f"{table.source} holds text but no rows of numbers. A silent recording has an empty file.")
    if len(names) < 2 or 2 * len(names) < len(found) or not len(table.values):
        return ()
    if any(re.search(r"\brad", heading.lower().replace("_", " ")) for heading in table.header):
        raise InputError(f"{table.source}: its header says that angles are in radians. Write them in degrees.")
    width = table.values.shape[1]
    complete = {"frame", "class"} <= set(names) and ({"azimuth", "elevation"} <= set(names) or set("xyz") <= set(names))
    if complete and len(set(names)) == len(names) and len(found) == width:
        return tuple(found)
    if len(found) == width:
        fitting = [
            columns
            for columns in LAYOUTS.values()
            if len(columns) == width and all(name in ("", known) for name, known in zip(found, columns, strict=True))
        ]
        if fitting and not re.search("time|sec|onset|start", table.header[0].lower()):
            return fitting[0] if len(fitting) == 1 else ()
    raise InputError(
        f"{table.source}: the header {', '.join(table.header)[:120]!r} does not fit its {width} columns or a known "
        "layout. Use frame, class, track, azimuth, elevation (or x, y, z), with frames of 100 ms."
    )


def _six_column_layout(tables: Sequence[Table]) -> str:
    last_three = np.concatenate([table.values[:, 3:] for table in tables])
    cartesian = not (np.abs(last_three) > _MAX_COORDINATE).any()
    polar = not ((last_three[:, 2] < 0) | (np.abs(last_three[:, 1]) > 90)).any()
    if cartesian == polar:
        doubt = "could be x, y, z or" if cartesian else "fit neither x, y, z nor"
        raise InputError(
            f"{some_of(table.source for table in tables)}: the last three of the six columns {doubt} azimuth, "
            "elevation, distance. Add a header row, or give `score` the format (--ref-format or --pred-format) as "
            "cartesian or polar_distance."
        )
    return "cartesian" if cartesian else "polar_distance"


def _refuse_lost_column(table: Table) -> None:
    """An empty last column may be padding, or elevations or z values that were lost."""
    width, rest = table.values.shape[1], table.values[:, 2:]
    if (width == 4 and np.isin(rest[:, 0], range(-1, 10)).all()) or (width == 5 and (np.abs(rest[:, 1:]) <= 1).all()):
        raise table.fault(
            0, f"column {width + 1} is empty. Fill it in, or remove the separator at the end of each row."
        )


def _layout_columns(table: Table, layout: str | None) -> tuple[str, ...]:
    width = table.values.shape[1]
    if layout is None:
        raise table.fault(0, f"{width} columns fit no layout. Write frame, class, track, azimuth, elevation.")
    if len(LAYOUTS[layout]) != width:
        raise table.fault(0, f"{width} columns, but the format {layout!r} has {', '.join(LAYOUTS[layout])}.")
    return LAYOUTS[layout]


def _checked_events(table: Table, names: tuple[str, ...], classes: int) -> Events:
    columns = {name: table.column(index) for index, name in enumerate(names) if name}
    columns.setdefault("track", np.zeros(len(table.values)))
    counted = {
        "frame": (0, MAX_FRAMES, "Frames last 100 ms and count from 0, for at most a week."),
        "class": (0, classes, f"The {classes} classes count from 0; check the numbering and the number of classes."),
        # Some systems write -1 for no track.
        "track": (-1, 2**31, f"The columns were read as {', '.join(columns)}; add a header row if they are others."),
    }
    for name, column in columns.items():
        if name in counted:
            least, limit, remedy = counted[name]
            valid = (column >= least) & (column < limit) & (column == np.floor(column))
            rule = f"is not a whole number from {least} to {limit - 1}. {remedy}"
        else:
            valid = np.abs(column) <= _MAX_ANGLE
            rule = "is not a finite number of at most a million. Mend or remove the row."
        if not valid.all():
            row = int(valid.argmin())
            raise table.fault(row, f"{name} {column[row]:.15g} {rule}")
    if "azimuth" in columns and "elevation" in columns:
        azimuth, elevation = columns["azimuth"], columns["elevation"]
    else:
        azimuth, elevation = to_angles(np.column_stack([columns[axis] for axis in "xyz"]))
    frame, label, track = (columns[name].astype(np.int64) for name in counted)
    return Events(frame, label, track, azimuth, elevation, columns.get("distance"))
