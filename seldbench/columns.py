"""Which of the DCASE layouts label files without a header have. Doubtful ones are asked about and never guessed."""

from collections.abc import Sequence

import numpy as np

from seldbench.errors import InputError, some_of
from seldbench.geometry import Floats
from seldbench.tables import Table

LAYOUTS = {
    "submission": ("frame", "class", "azimuth", "elevation"),
    "submission_distance": ("frame", "class", "azimuth", "elevation", "distance"),
    "polar": ("frame", "class", "track", "azimuth", "elevation"),
    "cartesian": ("frame", "class", "track", "x", "y", "z"),
    "polar_distance": ("frame", "class", "track", "azimuth", "elevation", "distance"),
    "cartesian_distance": ("frame", "class", "track", "x", "y", "z", "distance"),
}
_MAX_COORDINATE = 10  # far above a unit vector
_USUAL_TRACKS = 10


def layout_of(tables: Sequence[Table], needs_distance: bool) -> str:
    """Of files that belong together and have one width, by the values of them all."""
    width = tables[0].values.shape[1]
    for table in tables:
        if table.padded:
            _refuse_lost_column(table)
    if not 4 <= width <= 7:
        raise tables[0].fault(
            0, f"{width} columns fit no layout: a row needs a direction. Write frame, class, track, azimuth, elevation."
        )
    if width == 4:
        return "submission"
    last = np.concatenate([table.values[:, min(width - 3, 3) :][:, :3].T for table in tables], axis=1)
    if width == 5:
        fitting, readings = _of_five(last, needs_distance), ["polar", "submission_distance"]
    elif width == 6:
        readings = ["cartesian", "polar_distance"]
        fitting = [name for name, fits in zip(readings, (_are_coordinates, _are_placed), strict=True) if fits(last)]
    else:
        fitting, readings = ["cartesian_distance"] * _are_coordinates(last), ["cartesian_distance"]
    if len(fitting) != 1:
        options = " or ".join(f"{name} ({', '.join(LAYOUTS[name][2:])})" for name in readings)
        raise InputError(
            f"{some_of(table.source for table in tables)}: the values do not settle what the {width} columns are. Add "
            f"a header row, or give `score` the format (--ref-format or --pred-format) as {options}."
        )
    return fitting[0]


def _of_five(last: Floats, needs_distance: bool) -> list[str]:
    """The third column is a track up to 2023, and an azimuth in the submissions of 2024."""
    is_polar = _are_tracks(last[0], 2**31) and not (np.abs(last[2]) > 90).any()
    if not _are_placed(last) or (_are_tracks(last[0]) and (is_polar or not needs_distance)):
        return ["polar"]
    if _are_coordinates(last):
        return []
    return ["submission_distance"] + ["polar"] * (is_polar and not needs_distance)


def _are_tracks(column: Floats, limit: int = _USUAL_TRACKS) -> bool:
    return bool(((column >= -1) & (column < limit) & (column == np.floor(column))).all())


def _are_coordinates(columns: Floats) -> bool:
    return not (np.abs(columns) > _MAX_COORDINATE).any()


def _are_placed(columns: Floats) -> bool:
    """Whether they can be azimuth, elevation and distance."""
    return not ((np.abs(columns[1]) > 90) | (columns[2] < 0)).any()


def _refuse_lost_column(table: Table) -> None:
    """An empty last column may be padding, or elevations or z values that were lost."""
    width, rest = table.values.shape[1], table.values[:, 2:]
    if (width == 4 and _are_tracks(rest[:, 0])) or (width == 5 and (np.abs(rest[:, 1:]) <= 1).all()):
        raise table.fault(
            0, f"column {width + 1} is empty. Fill it in, or remove the separator at the end of each row."
        )
