"""Scoring entries again, against whichever references are at hand."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from seldbench import official
from seldbench.data.catalogue import Catalogue
from seldbench.data.clips import labels_fingerprint
from seldbench.errors import InputError
from seldbench.events import MAX_FRAMES, Events
from seldbench.paths import is_folder, visible
from seldbench.results.archives import read_archive
from seldbench.results.entries import Entry, read_entry
from seldbench.results.record import Record, figures_of
from seldbench.scoring.scores import Score, score_events
from seldbench.scoring.uncertainty import summed
from seldbench.splits import SPLITS
from seldbench.storage import digest

SUBMISSIONS = "submissions"
KEPT_REFERENCES = "references"
# Processors differ in the last bit of a cosine, which near 0° is a millionth of a degree.
_ROUNDING = 1e-5

Labels = dict[str, Events]


def read_references(path: Path, record: Record, remedy: str) -> Labels:
    labels = read_archive(path, record.rules.classes)
    if labels_fingerprint(labels) != record.data.test_labels:
        raise InputError(f"{path} has been changed. {remedy}")
    return labels


class References:
    """Finds an entry's test labels by their fingerprint."""

    def __init__(self, root: Path, data: Path | None = None) -> None:
        self._kept, self._data = root / SUBMISSIONS / KEPT_REFERENCES, data
        self._built_in: dict[str, dict[str, Labels]] = {}  # by split and fingerprint
        self._fingerprints: dict[str, str] = {}  # of the built-in set, by split

    def public(self, record: Record) -> Labels | None:
        """Those that everyone with the same submissions has: the built-in set's, or ones kept beside the entries."""
        # A stored fingerprint is only ever compared, never made into a path.
        if kept := [path for path in visible(self._kept) if path.stem == record.data.test_labels]:
            return read_references(kept[0], record, "Restore it.")
        return self.built_in(record)

    def built_in(self, record: Record) -> Labels | None:
        if record.split not in self._built_in and record.split in SPLITS:
            from seldbench.data.simulation.corpus import BUILT_IN  # brings in scipy

            labels = BUILT_IN.labels(*SPLITS[record.split].test)
            self._built_in[record.split] = {labels_fingerprint(labels): labels}
        return self._built_in.get(record.split, {}).get(record.data.test_labels)

    def built_in_fingerprint(self, split: str) -> str:
        if split not in self._fingerprints:
            from seldbench.data.simulation.corpus import BUILT_IN

            train, validation, test = map(BUILT_IN.fingerprint, astuple(SPLITS[split]))
            self._fingerprints[split] = digest(digest(train, validation), test)
        return self._fingerprints[split]

    def own(self, record: Record) -> Labels | None:
        """Those in the user's data folder."""
        return self._own.get(record.data.test_labels)

    def keep_path(self, labels: Labels) -> Path:
        return self._kept / f"{labels_fingerprint(labels)}.zip"

    @cached_property
    def _own(self) -> dict[str, Labels]:
        if self._data is None:
            return {}
        catalogue, found, faults = Catalogue(self._data), {}, []
        for folds in dict.fromkeys(split.test for split in catalogue.edition.splits.values()):
            try:
                labels = catalogue.labels(folds)
                found[labels_fingerprint(labels)] = labels
            except InputError as fault:
                faults.append(fault)
        if faults and not found:
            raise faults[0]
        return found


@dataclass(frozen=True)
class Verdict:
    folder: Path
    record: Record | None = None
    is_rescored: bool = False
    is_public: bool = False  # whether anyone can score it again, with no data of their own
    has_built_in_labels: bool = False
    is_built_in: bool = False  # with its audio and training clips too
    fault: str | None = None


def verify_entries(root: Path, references: References) -> list[Verdict]:
    # Loose files, such as a README, are not entries.
    paths = [path for path in visible(root / SUBMISSIONS) if path.is_symlink() or is_folder(path)]
    return [_verdict(path, references) for path in paths if path.name != KEPT_REFERENCES or path.is_symlink()]


def check_figures(entry: Entry, labels: Labels | None) -> None:
    """Without labels, only that the metrics follow from the counts."""
    record = entry.record
    # Options such as a shorter length would otherwise make a table of their own, in which any entry could lead.
    if record.rules.frames not in (None, MAX_FRAMES):
        raise InputError(f"Its protocol is {record.signature}, but an entry is scored on whole recordings.")
    if labels is None:
        _check_stored(record, {"metrics": record.rules.metrics(summed(record.counts()))}, "counts")
        return
    if labels.keys() != entry.predictions.keys():
        raise InputError("Its recordings are not those of the references.")
    split = SPLITS.get(record.split)
    if record.data.official and not (split and official.has_labels(labels, split.test)):
        raise InputError("It claims the official data, but its references are others.")
    check_score(record, score_events(labels, entry.predictions, record.rules))


def check_score(record: Record, score: Score) -> None:
    _check_stored(record, figures_of(score), "predictions")


def _check_stored(record: Record, found: dict[str, Any], basis: str) -> None:
    for where, stored, actual in _mismatches(record.model_dump(include=set(found)), found):
        raise InputError(f"The record has {where} as {stored}, but its {basis} give {actual}.")


def _verdict(folder: Path, references: References) -> Verdict:
    try:
        entry = read_entry(folder)
        public = references.public(entry.record)
        labels = public or references.own(entry.record)
        check_figures(entry, labels)
        if folder.name != entry.folder_name:
            raise InputError("Its record, predictions or name changed after it was submitted. Restore them.")
    except InputError as error:
        return Verdict(folder, fault=str(error))
    record, has_labels = entry.record, references.built_in(entry.record) is not None
    is_built_in = has_labels and record.data.fingerprint == references.built_in_fingerprint(record.split)
    return Verdict(folder, record, labels is not None, public is not None, has_labels, is_built_in)


def _mismatches(stored: Any, actual: Any, where: str = "") -> Iterator[tuple[str, Any, Any]]:
    stored, actual = (dict(enumerate(each)) if isinstance(each, list) else each for each in (stored, actual))
    if isinstance(stored, Mapping) and isinstance(actual, Mapping):
        for key in {**stored, **actual}:
            yield from _mismatches(stored.get(key), actual.get(key), f"{where}.{key}".lstrip("."))
    elif any(each is None or isinstance(each, Mapping) for each in (stored, actual)) or not math.isclose(
        stored, actual, abs_tol=_ROUNDING
    ):
        yield where, stored, actual
