"""What a label file's header says that its columns hold, and in which units."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import degrees

import numpy as np

from seldbench.errors import InputError
from seldbench.events import FRAMES_PER_SECOND
from seldbench.tables import Table

_BESIDE = "prob|probability|score|conf|confidence|std|error|notes?|comments?|remarks?|onscreen"
# The first that fits a word of the heading wins: "source azimuth" is an azimuth, and "start frame" an onset.
_HEADINGS = {
    "": _BESIDE,
    "colatitude": "colat|colatitude|zenith|inclination|polar",
    "azimuth": "az|azi|azim|azimuth?",
    "elevation": "el|ele|elev|elevation",
    "distance": "dist|distance",
    **{axis: axis for axis in "xyz"},
    "last": "last",
    "offset": "offset|end|stop",
    "onset": "onset|start|begin|first",
    "duration": "duration|dur|length|len|(n|num)frames",
    "frame": "frames?|frm",
    "class": "class(es)?|cls|label|category",
    "active": "active|activity|present|detected",
    "recording": "file|filename|fname|recording|clip|wav|audio|path|scene|session|take|video",
    "track": "track|source|src|instance",
}
# As multiples of a degree, a metre and a frame.
_ANGLES = {"deg|degrees?": 1, "rads?|radians?": degrees(1)}
_LENGTHS = {"m|met(er|re)s?": 1, "cm|centimet(er|re)s?": 0.01, "mm|millimet(er|re)s?": 0.001, "ft|feet": 0.3048}
_TIMES = {"ms|msec|milliseconds?": FRAMES_PER_SECOND / 1000, "s|secs?|seconds?": FRAMES_PER_SECOND, "n?frames?": 1}
_SPANS = ("onset", "offset", "last", "duration")
_UNITS: dict[str, Mapping[str, float]] = {
    **dict.fromkeys(("azimuth", "elevation", "colatitude"), _ANGLES),
    **dict.fromkeys(_SPANS, _TIMES),
    "distance": _LENGTHS,
}
FILE_SUFFIX = re.compile(r"\.(wav|flac|ogg|opus|aiff?|caf|w64|rf64|amb|mp[34]|csv)$", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    index: int
    unit: float | None = None  # where the heading gives one


Columns = dict[str, Column]


def named_columns(table: Table) -> Columns:
    """Nothing where there is only a title. Columns that mean nothing to us are left out."""
    found, width = [column_name(heading) for heading in table.header], table.values.shape[1]
    names = [name for name in found if name]
    if not len(table.values):
        if len(names) < 2 and table.header:
            raise InputError(f"{table.source} holds text but no rows of numbers. A silent recording has an empty file.")
        return {}
    if len(found) == width and (columns := _completed(table, found)):
        _refuse_doubtful_columns(table, columns)
        return columns
    is_timed = len(found) == width and re.search("time|sec|onset|start|sample", table.header[0].lower())
    if not is_timed and (len({*names} - {"recording", "active"}) < 2 or 2 * len(names) < len(found)):
        return {}
    raise InputError(f"{table.source}: the header {', '.join(table.header)[:120]!r} {_lack(found, width)}.")


def _words(heading: str) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", heading).lower().replace("°", " deg")
    return re.findall("[a-z]+", re.sub(r"\b(n|num)[_ ]frames", r"nframes", spaced))


def is_unit(text: str) -> bool:
    return any(_unit(text, name) for name in ("azimuth", "distance", "onset")) and len(_words(text)) == 1


def column_name(heading: str) -> str:
    words = _words(heading)
    name = next((name for name, pattern in _HEADINGS.items() if any(re.fullmatch(pattern, word) for word in words)), "")
    # "frame time" and "frame (20 ms)" do not count our frames.
    is_other_time = {"time", "ms", "s", "sec", "seconds"} & {*words} and not re.search(r"100 ?ms|0[.,]1 ?s", heading)
    counts_samples = name in ("frame", *_SPANS) and {"sample", "samples"} & {*words}
    return "" if (name == "frame" and is_other_time) or counts_samples else name


def _unit(heading: str, name: str) -> float | None:
    units = _UNITS.get(name, {}).items()
    unit = next((unit for pattern, unit in units for word in _words(heading) if re.fullmatch(pattern, word)), None)
    is_clockwise = name == "azimuth" and re.search("(?<![a-z])(?<!counter.)(?<!anti.)(cw|clockwise)", heading.lower())
    return -(unit or 1) if is_clockwise else unit


def _completed(table: Table, found: list[str]) -> Columns:
    """Nothing unless they give a time, a class and a direction. Only a class or track is ever told by its place."""
    found, first = found.copy(), table.cells[0] if table.cells else ()
    for index, text in enumerate(first):
        if (
            FILE_SUFFIX.search(text)
            and "recording" not in found
            and not re.search(_BESIDE, table.header[index].lower())
        ):
            found[index] = "recording"
    if found.count("class") == 2:  # by number and by name
        found = ["" if name == "class" and np.isnan(table.values[0, at]) else name for at, name in enumerate(found)]
    events = [index for index, heading in enumerate(table.header) if "event" in _words(heading)]
    if "class" not in found and events and found[events[0]] in ("", "recording"):
        found[events[0]] = "class"
    for index, name in ((1, "class"), (2, "track")):
        if found[0] == "frame" and name not in found and found[index : index + 1] == [""] and len(found) > 2 + index:
            found[index] = name
    if "frame" in found and "onset" in found:  # a row for each frame, which also says when its event is
        found = ["" if name in _SPANS else name for name in found]
    named = [(name, index) for index, name in enumerate(found) if name]
    columns = {name: Column(index, _unit(table.header[index], name)) for name, index in reversed(named)}
    if "frame" in columns and columns.keys() & {*_SPANS}:
        columns["onset"] = replace(columns.pop("frame"), unit=1)
    is_timed = "frame" in columns or ("onset" in columns and columns.keys() & {*_SPANS[1:]})
    counted = [name for name, _ in named if name != "recording"]
    is_whole = is_timed and "class" in columns and _has_direction(found) and len(counted) == len({*counted})
    return columns if is_whole else {}


def _refuse_doubtful_columns(table: Table, columns: Columns) -> None:
    """Leaving out a column that names recordings, or says how long a row lasts, would change the events."""
    time, used = columns.get("frame") or columns["onset"], {column.index for column in columns.values()}
    for index, heading in enumerate(table.header):
        if index in used or column_name(heading) or re.search(f"{_BESIDE}|event|sound|index|time", heading.lower()):
            continue
        values, kinds = table.values[:, index], len({*table.texts(index)})
        is_text = np.isnan(values).all()
        if index < time.index and "recording" not in columns and 1 < kinds < len(values) + is_text:
            doubt = "may tell recordings apart. Head it filename"
        elif "frame" in columns and (values > 1).all() and 1 not in np.diff(np.unique(table.values[:, time.index])):
            doubt = "may say how long each row lasts. Head it duration or last_frame"
        else:
            continue
        raise InputError(f"{table.source}: the column {heading[:40]!r} {doubt} if it does, or else notes.")


def _has_direction(found: list[str]) -> bool:
    return {*"xyz"} <= {*found} or ("azimuth" in found and ("elevation" in found or "colatitude" in found))


def _lack(found: list[str], width: int) -> str:
    if len(found) == width and not _has_direction(found):
        return "names no direction. Give the columns azimuth and elevation, or x, y, z"
    return (
        f"does not fit its {width} columns or a known layout. Use frame, class, track, azimuth, elevation (or x, y, "
        "z), with frames of 100 ms, or onset and offset in place of frame"
    )
