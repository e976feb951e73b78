"""An entry on disk: a folder with a record and a zip of its predictions. It is read as data and never unpacked."""

import hashlib
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.layouts import events_text, read_events
from seldbench.results.record import RECORD_FILE, Record, folder_name, read_run, write_json
from seldbench.storage import digest

PREDICTIONS_ARCHIVE = "predictions.zip"
MAX_DIRECTIONS = 3
_MAX_BYTES = 256 * 2**20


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
    _refuse_link(folder)
    if not folder.is_dir() or visible(folder) != files:
        raise InputError(f"{folder} must be a folder with {RECORD_FILE} and {PREDICTIONS_ARCHIVE}, and nothing else.")
    for path in files:
        _check_file(path)
    record = read_run(folder).record
    if not record.metrics:
        raise InputError(f"{files[1]} holds no score. An entry needs one.")
    predictions = read_archive(files[0], record.rules.classes)
    if odd := sorted(predictions.keys() ^ record.recordings.keys()):
        raise InputError(f"{files[0]} and its record disagree on the recordings {some_of(map(repr, odd))}.")
    refuse_spraying(predictions, files[0])
    # Of the stored JSON and not of the parsed record, so that a seal outlasts new fields and new line endings.
    stored = json.loads(files[1].read_text(encoding="utf-8-sig", errors="replace"))
    with _opened(files[0]) as archive:
        contents = {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()}
    return Entry(record, predictions, digest(stored, contents)[:12])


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


def write_archive(path: Path, recordings: Mapping[str, Events]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, events in sorted(recordings.items()):
            # A bare ZipInfo has a fixed date, so the same events give the same file.
            archive.writestr(zipfile.ZipInfo(f"{name}.csv"), events_text(events), zipfile.ZIP_DEFLATED, 9)


def read_archive(path: Path, classes: int) -> dict[str, Events]:
    with _opened(path) as archive:
        names = archive.namelist()
        events = read_events([zipfile.Path(archive, name) for name in names], classes)
    return {name.removesuffix(".csv"): each for name, each in zip(names, events, strict=True)}


def visible(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*"))


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    _check_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            _check_members(archive.infolist(), path)
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise InputError(f"{path} is damaged or encrypted ({error}). Restore it.") from error


def _check_members(members: list[zipfile.ZipInfo], path: Path) -> None:
    names = Counter(member.filename for member in members)
    if odd := [name for name, count in names.items() if count > 1 or not re.fullmatch(r"[^/\\]+\.csv", name)]:
        raise InputError(f"{path} holds {some_of(map(repr, odd))}. It may hold one NAME.csv for each recording.")
    if sum(member.file_size for member in members) > _MAX_BYTES:
        raise InputError(f"{path} unpacks to more than {_MAX_BYTES >> 20} MiB, the limit for an entry.")
    # Other methods unpack without a bound, whatever size is declared.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"{path} is not compressed by deflate. Write it with `seldbench submit`.")


def _check_file(path: Path) -> None:
    _refuse_link(path)
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} must be a file of at most {_MAX_BYTES >> 20} MiB.")


def _refuse_link(path: Path) -> None:
    if path.is_symlink():
        raise InputError(f"{path} is a link, which could lead outside the entry. Put the thing itself there.")
