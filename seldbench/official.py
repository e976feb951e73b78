"""Recognising TAU-NIGENS Spatial Sound Events 2020 by the checksums of its files."""

import csv
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files

from seldbench.errors import some_of
from seldbench.events import Events
from seldbench.layouts import events_text
from seldbench.splits import EVALUATION

NAME = "TAU-NIGENS 2020"


def has_labels(labels: Mapping[str, Events], folds: Iterable[str]) -> bool:
    """Whether these are all the official labels of the folds. Our writer gives the official bytes, however saved."""
    return _matches(labels, folds, "label_md5", lambda events: _md5(events_text(events)))


def is_label_file(name: str, events: Events) -> bool:
    return _column("label_md5", [*"123456", EVALUATION]).get(name.lower()) == _md5(events_text(events))


def has_audio(checksums: Mapping[str, str], folds: Iterable[str]) -> bool:
    return _matches(checksums, folds, "foa_md5", str)


def differences(labels: Mapping[str, Events], audio: Mapping[str, str] | None, folds: Sequence[str]) -> list[str]:
    """How some folds differ from the official ones, if they are meant to be those: if any file in them is."""
    found = {"label_md5": {name.lower(): _md5(events_text(events)) for name, events in labels.items()}}
    if audio is not None:
        found["foa_md5"] = {name.lower(): checksum for name, checksum in audio.items()}
    if not any(each.items() & _column(column, folds).items() for column, each in found.items()):
        return []
    names, expected = found["label_md5"].keys(), _column("label_md5", folds).keys()
    kinds = {"missing": expected - names, "not among its files": names - expected}
    for column, each in found.items():
        changed = {name for name, _ in each.items() - _column(column, folds).items()} & expected
        kinds["changed labels" if column == "label_md5" else "changed audio"] = changed
    return [f"{kind}: {some_of(sorted(each))}" for kind, each in kinds.items() if each]


def audio_checksums(folds: Iterable[str]) -> list[str]:
    return list(_column("foa_md5", folds).values())


def _column(column: str, folds: Iterable[str]) -> dict[str, str]:
    prefixes = tuple("mix" if fold == EVALUATION else f"fold{fold}_" for fold in folds)
    return {row["name"]: row[column] for row in _checksums() if row["name"].startswith(prefixes)}


def _matches[Item](
    found: Mapping[str, Item], folds: Iterable[str], column: str, checksum: Callable[[Item], str]
) -> bool:
    expected = _column(column, folds)
    return 0 < len(found) == len(expected) and all(
        expected.get(name.lower()) == checksum(item) for name, item in found.items()
    )


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


@cache
def _checksums() -> list[dict[str, str]]:
    return list(csv.DictReader((files("seldbench") / "tau2020_checksums.csv").read_text("utf-8").splitlines()))
