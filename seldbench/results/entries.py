"""An entry on disk: a folder with a record and a zip of its predictions."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.paths import is_folder, visible
from seldbench.results.archives import check_file, member_digests, read_archive, refuse_link, write_archive
from seldbench.results.record import RECORD_FILE, Record, folder_name, read_run, write_json
from seldbench.storage import digest

PREDICTIONS_ARCHIVE = "predictions.zip"
MAX_DIRECTIONS = 3


@dataclass(frozen=True)
class Entry:
    record: Record
    predictions: dict[str, Events]
    seal: str  # a digest of both files' content, which ends the folder's name

    @property
    def folder_name(self) -> str:
        record = self.record
        return folder_name(record.system, record.preset, record.data, record.split, record.seed, self.seal)


def write_entry(folder: Path, record: Record, predictions: Mapping[str, Events]) -> None:
    folder.mkdir()
    write_json(folder / RECORD_FILE, record)
    write_archive(folder / PREDICTIONS_ARCHIVE, predictions)


def read_entry(folder: Path) -> Entry:
    files = [folder / PREDICTIONS_ARCHIVE, folder / RECORD_FILE]
    refuse_link(folder)
    if not is_folder(folder) or visible(folder) != files:
        raise InputError(f"{folder} must be a folder with {RECORD_FILE} and {PREDICTIONS_ARCHIVE}, and nothing else.")
    for path in files:
        check_file(path)
    record = read_run(folder).record
    if not record.metrics:
        raise InputError(f"{files[1]} holds no score. An entry needs one.")
    predictions = read_archive(files[0], record.rules.classes)
    if odd := sorted(predictions.keys() ^ record.recordings.keys()):
        raise InputError(f"{files[0]} and its record disagree on the recordings {some_of(map(repr, odd))}.")
    refuse_spraying(predictions, files[0])
    # Of the stored JSON and not of the parsed record, so that a seal outlasts new fields and new line endings.
    stored = json.loads(files[1].read_text(encoding="utf-8-sig", errors="replace"))
    return Entry(record, predictions, digest(stored, member_digests(files[0]))[:12])


def refuse_spraying(predictions: Mapping[str, Events], source: Path) -> None:
    """The 2020 metric takes the nearest of a class's directions and charges nothing for the rest."""
    for name, events in predictions.items():
        classes = events.label.max(initial=0) + 1
        cells, rows = np.unique_counts(events.frame * classes + events.label)
        if rows.max(initial=0) > MAX_DIRECTIONS:
            frame, label = divmod(cells[rows.argmax()], classes)
            raise InputError(
                f"{source}: {name} has {rows.max()} directions for class {label} in frame {frame}. The metric rewards "
                f"such guessing, so an entry may have {MAX_DIRECTIONS}. Keep the likeliest."
            )
