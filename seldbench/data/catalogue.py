"""What kind of data set a folder holds, and which of its files are in which fold. No audio is opened here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from seldbench.data.audio import AUDIO_SUFFIXES
from seldbench.data.description import DESCRIPTION_FILE, child, read_description
from seldbench.editions import EDITIONS, Edition, edition_of
from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.layouts import read_events
from seldbench.paths import by_name, exists, files_by_name, is_folder, name_key, plain_name, visible_files
from seldbench.scoring.protocols import choose_rules
from seldbench.splits import AUDIO_FORMATS, EVALUATION, Split

# By the key of the name.
Files = dict[str, Path]
_ROLES = ("train", "validation", "test")


def audio_folder(root: Path, fold: str, audio: str) -> Path:
    return root / (f"{audio}_eval" if fold == EVALUATION else f"{audio}_dev")


def label_folder(root: Path, fold: str) -> Path:
    return audio_folder(root, fold, "metadata")


class Catalogue:
    def __init__(self, root: Path) -> None:
        if not is_folder(root):
            raise InputError(f"{root} is not a folder. Give the folder that holds the data set.")
        self.root, self.description = root, read_description(root)
        given = self.description
        self.is_own = bool(given.train)
        if self.is_own:
            split = Split(("train",), ("validation",) * bool(given.validation), ("test",))
            edition = Edition(DESCRIPTION_FILE, (), "dcase2020", {"dev": split})
        else:
            edition = _official_edition(root, given.like)
        self.edition = replace(
            edition, classes=given.classes or edition.classes, protocol=given.protocol or edition.protocol
        )
        self._by_fold: dict[Path, dict[str, Files]] = {}  # of each folder that has been listed
        self.rules = choose_rules(self.edition.protocol, len(self.edition.classes))

    def split(self, name: str) -> Split:
        if name not in self.edition.splits:
            raise InputError(f"{self.root} has no {name} split. Use --split {' or '.join(self.edition.splits)}.")
        return self.edition.splits[name]

    def audio_formats(self, fold: str) -> list[str]:
        """Those in which a fold is present."""
        if self.is_own:
            return [self.description.audio]
        return [each for each in AUDIO_FORMATS if is_folder(child(self.root, audio_folder(self.root, fold, each).name))]

    def audio_files(self, fold: str, audio: str) -> Files:
        if not self.is_own:
            return self._in_fold(audio_folder(self.root, fold, audio), AUDIO_SUFFIXES, fold)
        if audio != self.description.audio:
            raise InputError(f"{self.root} is described as {self.description.audio} audio. Give that as --audio.")
        return self._picked(fold)

    def label_files(self, fold: str) -> Files:
        """Nothing for test audio that came without labels."""
        if self.is_own:
            return self._own_labels(self._picked(fold))
        metadata = label_folder(self.root, fold)
        return (
            {}
            if fold == EVALUATION and not exists(child(self.root, metadata.name))
            else self._in_fold(metadata, ".csv", fold)
        )

    def labels(self, folds: tuple[str, ...]) -> dict[str, Events]:
        """In a DCASE layout they need no audio beside them."""
        paths = [path for fold in folds for path in self.label_files(fold).values()]
        if not paths:
            raise InputError(f"{self.root} has no labels for fold {', '.join(folds)}. Add them.")
        events = read_events(paths, self.rules.classes, self.edition.classes)
        return dict(zip((plain_name(path.stem) for path in paths), events, strict=True))

    def _in_fold(self, folder: Path, suffixes: str | tuple[str, ...], fold: str) -> Files:
        folder = child(self.root, folder.name)
        if not is_folder(folder):
            remedy = "Unpack the evaluation set there, or use --split dev" if fold == EVALUATION else "Unpack it there"
            raise InputError(f"{folder} is missing from the {self.edition.title} layout. {remedy}.")
        if folder not in self._by_fold:
            by_fold: dict[str, Files] = defaultdict(dict)
            for name, path in files_by_name(folder, suffixes).items():
                by_fold[fold if fold == EVALUATION else self._fold_of(path)][name] = path
            self._by_fold[folder] = by_fold
        if not (found := self._by_fold[folder].get(fold)):
            raise InputError(f"{folder} has no files of fold {fold}, which this split needs. Add them.")
        return found

    def _fold_of(self, path: Path) -> str:
        if not (number := _fold_number(path)) or number not in self.edition.folds:
            starts = ", ".join(f"fold{fold}_" for fold in self.edition.folds if fold != EVALUATION)
            raise InputError(f"{path} is in no fold. Start its name with one of {starts}, or move it away.")
        return number

    def stray_tables(self) -> list[Path]:
        """Those that have no audio, but lie or are named as the labels of one's own folder are."""
        if not self.is_own:
            return []
        if self.description.labels:
            return without_audio(visible_files(self.root / self.description.labels, ".csv"), self._recordings)
        suffixes = {path.suffix for path in self._recordings}
        strays = without_audio(visible_files(self.root, ".csv"), self._recordings)
        return [path for path in strays if any(self._patterns(path.with_suffix(suffix)) for suffix in suffixes)]

    def _own_labels(self, audio: Files) -> Files:
        if not self.description.labels:
            # Only right beside the audio: a run's predictions further down have the same names.
            beside = {(path.parent, name_key(path.stem)): path for path in visible_files(self.root, ".csv")}
            return {name: beside[path.parent, name] for name, path in audio.items() if (path.parent, name) in beside}
        folder = self.root / self.description.labels
        if not is_folder(folder):
            raise InputError(f"{folder} is not a folder. Mend labels in {DESCRIPTION_FILE}.")
        return {name: path for name, path in files_by_name(folder, ".csv").items() if name in audio}

    def _picked(self, fold: str) -> Files:
        used = {pair for pairs in self._recordings.values() for pair in pairs}
        for pattern in (each for each in getattr(self.description, fold) if (fold, each) not in used):
            raise InputError(f"No audio in {self.root} matches {fold} = {pattern!r} in {DESCRIPTION_FILE}. Mend it.")
        roles = {path: [*dict(pairs)] for path, pairs in self._recordings.items()}
        if shared := [path for path, found in roles.items() if fold in found and len(found) > 1]:
            raise InputError(
                f"{some_of(shared)} match {' and '.join(roles[shared[0]])} in {DESCRIPTION_FILE}. Narrow one."
            )
        # Labels beside the audio keep like-named clips of different folds apart; one folder of labels cannot.
        named = by_name(path for path, found in roles.items() if (found if self.description.labels else fold in found))
        return {name: path for name, path in named.items() if fold in roles[path]}

    @cached_property
    def _recordings(self) -> dict[Path, list[tuple[str, str]]]:
        return {path: self._patterns(path) for path in visible_files(self.root, AUDIO_SUFFIXES)}

    def _patterns(self, path: Path) -> list[tuple[str, str]]:
        """Those that match the path from the root, the file's name, or a folder above it, each after its role."""
        relative = path.relative_to(self.root)
        names = [name_key(each.as_posix()) for each in (relative, *relative.parents, Path(path.name))]
        return [
            (role, pattern)
            for role in _ROLES
            for pattern in getattr(self.description, role)
            if any(fnmatchcase(name, name_key(Path(pattern.replace("\\", "/")).as_posix())) for name in names)
        ]


def without_audio(tables: Iterable[Path], recordings: Iterable[Path]) -> list[Path]:
    """Without the predictions of runs, which may have been on other data."""
    names = {name_key(path.stem) for path in recordings}
    return [path for path in tables if name_key(path.stem) not in names and path.parent.name != "predictions"]


def _fold_number(path: Path) -> str | None:
    match = re.match(r"fold0*(\d+)", path.name.lower())
    return match and match[1]


def _official_files(root: Path) -> list[Path]:
    """Those in the folders that the official archives unpack to."""
    folders = [path for path in root.iterdir() if re.fullmatch("(foa|mic|metadata)_(dev|eval)", path.name.lower())]
    if not folders:
        raise InputError(
            f"{root} has no foa_dev, metadata_dev or the like. Give the folder that holds them, or describe your own "
            f"in {root / DESCRIPTION_FILE}."
        )
    return [path for folder in folders for path in visible_files(folder, (".csv", *AUDIO_SUFFIXES))]


def _official_edition(root: Path, like: str | None) -> Edition:
    paths = _official_files(root)
    name = like or edition_of(root.resolve().name / path.relative_to(root) for path in paths)
    folds = set(map(_fold_number, paths)) - {None}
    if folds and not name:
        raise InputError(
            f'The names in {root} do not say whose classes and splits it has. Write like = "tau2020", "tau2021" or '
            f'"starss" in {root / DESCRIPTION_FILE}.'
        )
    edition = EDITIONS[name or "tau2020"]
    synthetic = tuple(fold for fold in edition.synthetic_folds if fold in folds)
    splits = {name: replace(split, train=synthetic + split.train) for name, split in edition.splits.items()}
    return replace(edition, splits=splits, synthetic_folds=synthetic)
