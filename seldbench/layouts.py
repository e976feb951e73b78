"""Label files: the one reader and the one writer of events."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import filterfalse
from pathlib import Path, PureWindowsPath

import numpy as np

from seldbench.columns import LAYOUTS, layout_of
from seldbench.errors import InputError, some_of, unknown_name
from seldbench.events import Events
from seldbench.headers import FILE_SUFFIX, Column, Columns, named_columns
from seldbench.label_rows import PER_METRE, Reading, events_of, refuse_impossible_angles, without_idle_rows
from seldbench.tables import Table, TextFile, read_tables
from seldbench.tidying import tidied


def read_events(paths: Sequence[TextFile], classes: int, class_names: Sequence[str] = ()) -> list[Events]:
    """The labels in files that belong together."""
    return to_events(read_tables(paths), Reading(classes, class_names))


def read_written(paths: Sequence[TextFile], classes: int) -> list[Events]:
    """Files that seldbench wrote. They are taken at their word, so that stored results outlast stricter checks."""
    return [
        events_of(table, _placed(table, "polar"), Reading(classes)) if len(table.values) else Events.none()
        for table in read_tables(paths)
    ]


def write_events(path: Path, events: Events) -> None:
    path.write_bytes(events_text(events).encode())


def events_text(events: Events) -> str:
    """The `polar` layout, with the fewest digits that read back as the very same numbers."""
    text = "".join("{!r},{!r},{!r},{!r},{!r}\n".format(*row) for row in events.table().tolist())
    return text.replace(".0,", ",").replace(".0\n", "\n")


def _are_uneven(recordings: Sequence[Events]) -> bool:
    """Radians are hardly ever whole tenths."""
    return not all(np.allclose(each, each.round(1)) for it in recordings for each in (it.azimuth, it.elevation))


def to_events(
    tables: Sequence[Table], reading: Reading, are_radians: Callable[[Sequence[Events]], bool] = _are_uneven
) -> list[Events]:
    """Of one recording each. `are_radians` decides for angles that are all small and have no stated unit."""
    if reading.layout is not None and reading.layout not in LAYOUTS:
        raise unknown_name("format", reading.layout, LAYOUTS)
    if reading.distance_unit is not None and reading.distance_unit not in PER_METRE:
        raise unknown_name("unit of distance", reading.distance_unit, PER_METRE)
    tables = list(map(tidied, tables))
    headers, by_width = list(map(named_columns, tables)), defaultdict(list)
    for table, header in zip(tables, headers, strict=True):
        if len(table.values) and not header:
            by_width[table.values.shape[1]].append(table)
    layouts = {width: reading.layout or layout_of(alike, reading.needs_distance) for width, alike in by_width.items()}
    found, unitless = [], []
    for table, header in zip(tables, headers, strict=True):
        if not len(table.values):
            found.append(Events.none(with_distance=True))
            continue
        _check_header(table, header, reading.layout)
        columns = header or _placed(table, layouts[table.values.shape[1]])
        table = without_idle_rows(table, columns, bool(header))
        found.append(events_of(table, columns, reading))
        refuse_impossible_angles(table, columns)
        if "azimuth" in columns and not (columns["azimuth"].unit or reading.layout):
            unitless.append(table.source)
    if unitless and all(map(_fits_radians, found)) and are_radians(found):
        raise InputError(
            f"{some_of(unitless)}: the angles seem to be in radians. Write them in degrees, or head them azimuth_rad "
            "and elevation_rad. If they are degrees, head them azimuth_deg, or give `score` the format."
        )
    return found


def by_recording(table: Table) -> dict[str, Table]:
    """The parts of a table that names each row's recording. Nothing for any other."""
    table = tidied(table)
    column = named_columns(table).get("recording")
    rows = defaultdict(list)
    for row, text in enumerate(table.texts(column.index) if column else ()):
        rows[text].append(row)
    parts = {FILE_SUFFIX.sub("", PureWindowsPath(text).name): table.rows(np.array(each)) for text, each in rows.items()}
    if any(map(FILE_SUFFIX.search, rows)):
        for text in filterfalse(FILE_SUFFIX.search, rows):
            raise table.fault(rows[text][0], f"{text[:40]!r} is no file's name, as the others are. Mend the row.")
    if len(parts) < len(rows):
        raise InputError(f"{table.source} has recordings that differ only in their folder or suffix. Rename them.")
    return parts


def _check_header(table: Table, header: Columns, layout: str | None) -> None:
    if header and layout and not set(LAYOUTS[layout]) - {"track"} <= header.keys():
        raise InputError(f"{table.source}: its header contradicts the format {layout!r}. Leave the format out.")
    if "recording" in header and len(names := by_recording(table)) > 1:
        raise InputError(
            f"{table.source} holds the rows of several recordings: {some_of(names)}. Save one file for each, or give "
            "`score` this file in place of its folder. If that column means something else, head it notes."
        )


def _placed(table: Table, layout: str) -> Columns:
    if len(LAYOUTS[layout]) != (width := table.values.shape[1]):
        raise table.fault(0, f"{width} columns, but the format {layout!r} has {', '.join(LAYOUTS[layout])}.")
    return {name: Column(index) for index, name in enumerate(LAYOUTS[layout])}


def _fits_radians(events: Events) -> bool:
    return np.abs(events.azimuth).max(initial=0) < 6.3 and np.abs(events.elevation).max(initial=0) < 3.15
