"""Event lists, whose rows each last from an onset to an end, as the frames that they cover."""

import re

import numpy as np

from seldbench.errors import InputError
from seldbench.events import FRAMES_PER_SECOND, MAX_FRAMES
from seldbench.geometry import Integers
from seldbench.headers import Columns
from seldbench.tables import Table

_MAX_ROWS = 50_000_000
_ROUNDING = 1e-3  # of a frame


def spanned_frames(table: Table, columns: Columns) -> tuple[Integers, Integers]:
    """For each frame that an event reaches into: its row in the table, and the frame."""
    name = next(name for name in ("duration", "last", "offset") if name in columns)
    first, second = columns["onset"], columns[name]
    onset, end = table.column(first.index), table.column(second.index)
    unit = first.unit or second.unit or _unstated_unit(table, [first.index, second.index])
    onset, end = onset * unit, end * (second.unit or unit)
    if (second.unit or unit) == 1:
        if name == "offset":
            raise InputError(
                f"{table.source}: {table.header[second.index]!r} may be an event's last frame or the one after it. "
                "Head the column last_frame, or give a duration."
            )
        if (is_broken := end != np.floor(end)).any():
            raise table.fault(int(is_broken.argmax()), f"the {name} is no whole frame. Put its unit in the header.")
        end = end + (name == "last")
    end = onset + end if name == "duration" else end
    if not (is_valid := (onset >= 0) & (onset < end) & (end <= MAX_FRAMES)).all():
        raise table.fault(int(is_valid.argmin()), "an event must end after it starts, and lie within a week from 0.")
    starts = np.floor(onset + _ROUNDING)
    lengths = (np.ceil(end - _ROUNDING) - starts).clip(min=1).astype(np.int64)
    if lengths.sum() > _MAX_ROWS:
        raise InputError(f"{table.source}: its events cover over {_MAX_ROWS:,} frames. Check the unit of its times.")
    if (
        unit == 1
        and (lengths > 1).all()
        and np.count_nonzero(np.diff(np.unique(starts)) == 1) > max(2, len(starts) / 4)
    ):
        raise InputError(f"{table.source} seems to have a row for each frame, and its event's {name} too. Remove that.")
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, starts.astype(np.int64)[rows] + np.arange(len(rows)) - (lengths.cumsum() - lengths)[rows]


def _unstated_unit(table: Table, indices: list[int]) -> float:
    """Seconds are usual, but bare whole numbers may as well count frames, milliseconds or samples."""
    times, cells = table.values[:, indices], table.first_cells()
    if (times != np.floor(times)).any() or (cells and all(re.search(r"[.,]\d", cells[index]) for index in indices)):
        return FRAMES_PER_SECOND
    raise InputError(
        f"{table.source}: its times are whole numbers with no unit. Head them as onset_s, onset_ms or start_frame."
    )
