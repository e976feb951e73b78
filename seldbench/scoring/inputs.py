"""What may be scored (folders, files, arrays and events), brought to checked events with matching names."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.layouts import LAYOUTS, to_events
from seldbench.paths import exists, files_by_name, is_file, is_folder
from seldbench.tables import Table, read_tables

# A CSV file, events, or rows in one of the CSV layouts.
Recording = str | PathLike[str] | Events | ArrayLike
# A folder, one recording, or recordings by name.
Recordings = Recording | Mapping[str, Recording]

_UNNAMED = "recording"
_PICK_OR_ADD = "Give an empty one for a silent recording, or pick the recordings to score, as in --only 'fold1_*'."


def matched(
    reference: Recordings, prediction: Recordings, only: str = "*", remedy: str = _PICK_OR_ADD
) -> tuple[dict[str, Recording], dict[str, Recording]]:
    """Both sides under the references' names. Nothing is passed over in silence."""
    if _is_single(reference) and _is_single(prediction):
        name = Path(reference).stem if isinstance(reference, str | PathLike) else _UNNAMED
        return {name: reference}, {name: prediction}  # type: ignore[dict-item]
    references, predictions = _named(reference, "references", only), _named(prediction, "predictions", only)
    if unmatched := [_shown(*entry) for key, entry in predictions.items() if key not in references]:
        raise InputError(f"There is no reference for {some_of(unmatched)}. A prediction needs its reference's name.")
    if missing := [_shown(*entry) for key, entry in references.items() if key not in predictions]:
        raise InputError(f"There is no prediction for {some_of(missing)}. {remedy}")
    return dict(references.values()), {name: predictions[key][1] for key, (name, _) in references.items()}


def checked_events(
    recordings: Mapping[str, Recording], side: str, classes: int, layout: str | None, needs_distance: bool
) -> dict[str, Events]:
    paths = {name: Path(each) for name, each in recordings.items() if isinstance(each, str | PathLike)}
    files = dict(zip(paths, read_tables(list(paths.values())), strict=True))
    tables = [files.get(name) or _table(each, f"The {side} of {name!r}") for name, each in recordings.items()]
    events = to_events(tables, classes, layout)
    if needs_distance:
        _check_distances(tables, events, may_be_negative=side == "prediction")
    return dict(zip(recordings, events, strict=True))


def _is_single(recordings: Recordings) -> bool:
    return is_file(Path(recordings)) if isinstance(recordings, str | PathLike) else not isinstance(recordings, Mapping)


def _named(recordings: Recordings, side: str, only: str) -> dict[str, tuple[str, Recording]]:
    """Each with its own spelling of its name, under that name in lower case."""
    found: dict[str, tuple[str, Recording]]
    if isinstance(recordings, Mapping):
        found = {str(name).lower().removesuffix(".csv"): (str(name), each) for name, each in recordings.items()}
        if len(found) < len(recordings):
            raise InputError(f"Two of the {side} differ in name only by letter case or '.csv'. Rename one.")
        place = f"The {side} hold"
    elif isinstance(recordings, str | PathLike):
        path = Path(recordings)
        if not exists(path):
            raise InputError(f"{path} does not exist. Give a CSV file or a folder of them.")
        files = files_by_name(path, ".csv") if is_folder(path) else {path.stem.lower(): path}
        found, place = {key: (file.stem, file) for key, file in files.items()}, f"{path} holds"
    else:
        raise InputError(f"The {side} have no names to match. Give them as a dictionary from name to rows.")
    pattern = only.lower().removesuffix(".csv")
    if picked := {key: entry for key, entry in found.items() if fnmatchcase(key, pattern)}:
        return picked
    raise InputError(f"{place} no recording that matches {pattern}.csv. Check the path and the pattern.")


def _shown(name: str, recording: Recording) -> object:
    return recording if isinstance(recording, Path) else repr(name)


def _table(recording: Recording, title: str) -> Table:
    # A data frame's column names serve as a header.
    header = tuple(map(str, getattr(recording, "columns", ())))
    if isinstance(recording, Events):
        extra = [] if recording.distance is None else [recording.distance]
        header, recording = (
            LAYOUTS["polar_distance" if extra else "polar"],
            np.column_stack([recording.table(), *extra]),
        )
    try:
        values = np.asarray(recording, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{title} is not a table of numbers ({error}). Give rows of equal length.") from error
    if not values.size:
        return Table(title, np.empty((0, 0)), [])
    if values.ndim != 2:
        raise InputError(f"{title} has the shape {values.shape}. Give rows of frame, class, track, azimuth, elevation.")
    return Table(title, values, range(len(values)), header, row_name="row")


def _check_distances(tables: Sequence[Table], recordings: Sequence[Events], may_be_negative: bool) -> None:
    for table, events in zip(tables, recordings, strict=True):
        if events.distance is None:
            raise table.fault(0, "there is no distance, which dcase2024 needs. Add it, or use --protocol dcase2022.")
        if not may_be_negative and (events.distance < 0).any():
            raise table.fault(int((events.distance < 0).argmax()), "the distance is negative. Mend or remove the row.")
