"""What may be scored (folders, files, arrays and events), brought to checked events with matching names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from seldbench.editions import EDITIONS, edition_of
from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.geometry import angle_between
from seldbench.label_rows import Reading
from seldbench.layouts import by_recording, to_events
from seldbench.paths import exists, files_by_name, is_file, is_folder, name_key, plain_name
from seldbench.scoring.matching import Matching
from seldbench.tables import Table, read_tables

# A CSV file, events, or rows in one of the CSV layouts.
Recording = str | PathLike[str] | Events | ArrayLike | Table
# A folder, one recording, a table of several, or recordings by name.
Recordings = Recording | Mapping[str, Recording]

_UNNAMED = "recording"
_PICK_OR_ADD = "Give an empty one for a silent recording, or pick the recordings to score, as in --only 'fold1_*'."
_EVENTS_HEADER = ("frame", "class", "track", "azimuth_deg", "elevation_deg", "distance")


def matched(
    reference: Recordings, prediction: Recordings, only: str = "*", remedy: str = _PICK_OR_ADD
) -> tuple[dict[str, Recording], dict[str, Recording]]:
    """Both sides under the references' names. Nothing is passed over in silence."""
    listed, guessed = _listed(reference), _listed(prediction)
    is_pair = max(len(listed), len(guessed)) < 2 and not (listed and guessed)
    if is_pair and _is_single(reference) and _is_single(prediction):
        name = plain_name(Path(reference).stem) if isinstance(reference, str | PathLike) else _UNNAMED
        return {name: reference}, {name: prediction}  # type: ignore[dict-item]
    references = _named(listed or reference, "references", only)
    predictions = _named(guessed or prediction, "predictions", only)
    if guessed:  # a table has no row for a silent recording
        predictions = {key: (name, []) for key, (name, _) in references.items()} | predictions
    if unmatched := [_shown(*entry) for key, entry in predictions.items() if key not in references]:
        raise InputError(f"There is no reference for {some_of(unmatched)}. A prediction needs its reference's name.")
    if missing := [_shown(*entry) for key, entry in references.items() if key not in predictions]:
        raise InputError(f"There is no prediction for {some_of(missing)}. {remedy}")
    return dict(references.values()), {name: predictions[key][1] for key, (name, _) in references.items()}


def usual_protocol(references: Mapping[str, Recording]) -> str:
    """That of the data set whose folders the references are in, or whose names they have."""
    edition = edition_of(Path(each).absolute() for each in references.values() if isinstance(each, str | PathLike))
    if not edition and all(re.fullmatch(r"fold[34]_room\d+_mix\d+", name.lower()) for name in references):
        edition = "starss"
    return EDITIONS[edition or "tau2020"].protocol


def checked_references(recordings: Mapping[str, Recording], reading: Reading) -> dict[str, Events]:
    tables = _tables(recordings, "reference")
    events = to_events(tables, reading)
    if reading.needs_distance:
        _check_distances(tables, events, may_be_negative=False)
    return dict(zip(recordings, events, strict=True))


def checked_predictions(
    recordings: Mapping[str, Recording], reading: Reading, references: Mapping[str, Events]
) -> dict[str, Events]:
    tables = _tables(recordings, "prediction")
    fit_better = partial(_fit_better_as_radians, [references[name] for name in recordings], reading.classes)
    events = to_events(tables, replace(reading, kept_unit="m"), fit_better)
    if reading.needs_distance:
        _check_distances(tables, events, may_be_negative=True)
    return dict(zip(recordings, events, strict=True))


def _fit_better_as_radians(references: Sequence[Events], classes: int, predictions: Sequence[Events]) -> bool:
    """A system that has learnt nothing, or whose sources are in front, has small angles too."""
    converted = [replace(it, azimuth=np.degrees(it.azimuth), elevation=np.degrees(it.elevation)) for it in predictions]
    as_given, as_radians = (
        Matching(references, each, classes, 1).pairs(angle_between, ties_matter=False)[0].angle
        for each in (predictions, converted)
    )
    return bool(len(as_given) and np.median(as_radians) < min(60, 0.75 * np.median(as_given)))


def _tables(recordings: Mapping[str, Recording], side: str) -> list[Table]:
    paths = {name: Path(each) for name, each in recordings.items() if isinstance(each, str | PathLike)}
    files = dict(zip(paths, read_tables(list(paths.values())), strict=True))
    return [files.get(name) or _table(each, f"The {side} of {name!r}") for name, each in recordings.items()]


def _listed(recordings: Recordings) -> dict[str, Table]:
    """The recordings of one file that names them in a column."""
    if isinstance(recordings, str | PathLike) and is_file(Path(recordings)):
        return by_recording(read_tables([Path(recordings)])[0])
    return {}


def _is_single(recordings: Recordings) -> bool:
    return is_file(Path(recordings)) if isinstance(recordings, str | PathLike) else not isinstance(recordings, Mapping)


def _named(recordings: Recordings, side: str, only: str) -> dict[str, tuple[str, Recording]]:
    """Each with its own spelling of its name, under that name's key."""
    found: dict[str, tuple[str, Recording]]
    if isinstance(recordings, Mapping):
        found = {name_key(str(name)).removesuffix(".csv"): (str(name), each) for name, each in recordings.items()}
        if len(found) < len(recordings):
            raise InputError(f"Two of the {side} differ in name only by letter case or '.csv'. Rename one.")
        place = f"The {side} hold"
    elif isinstance(recordings, str | PathLike):
        path = Path(recordings)
        if not exists(path):
            raise InputError(f"{path} does not exist. Give a CSV file or a folder of them.")
        files = files_by_name(path, ".csv") if is_folder(path) else {name_key(path.stem): path}
        found, place = {key: (plain_name(file.stem), file) for key, file in files.items()}, f"{path} holds"
    else:
        raise InputError(f"The {side} have no names to match. Give them as a dictionary from name to rows.")
    pattern = name_key(only).removesuffix(".csv")
    if picked := {key: entry for key, entry in found.items() if fnmatchcase(key, pattern)}:
        return picked
    raise InputError(f"{place} no recording that matches {pattern}.csv. Check the path and the pattern.")


def _shown(name: str, recording: Recording) -> object:
    return recording if isinstance(recording, Path) else repr(name)


def _table(recording: Recording, title: str) -> Table:
    if isinstance(recording, Table):
        return recording
    # A data frame's column names serve as a header.
    header = tuple(map(str, getattr(recording, "columns", ())))
    if isinstance(recording, Events):
        extra = [] if recording.distance is None else [recording.distance]
        header, recording = _EVENTS_HEADER[: 5 + len(extra)], np.column_stack([recording.table(), *extra])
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
            raise table.fault(
                0,
                "there is no distance, which dcase2024 needs. Add it, or use --protocol dcase2022. If five columns end "
                "in the distance, give their format as submission_distance.",
            )
        if not may_be_negative and (events.distance < 0).any():
            frame = events.frame[events.distance.argmin()]
            raise InputError(f"{table.source}: the distance is negative in frame {frame}. Mend or remove the row.")
