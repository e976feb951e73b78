"""What kind of data set a folder holds, and which of its files are in which fold. Nothing here opens them."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from seldbench.data.audio import AUDIO_SUFFIXES
from seldbench.data.description import DESCRIPTION_FILE, child, read_description
from seldbench.data.editions import EDITIONS, Edition
from seldbench.data.splits import AUDIO_FORMATS, EVALUATION, Split
from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.layouts import read_events
from seldbench.paths import by_name, exists, files_by_name, is_folder, visible_files
from seldbench.scoring.protocols import choose_rules

# By lower-case name.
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
            edition = EDITIONS[given.like or _recognised(root)]
        self.edition = replace(
            edition, classes=given.classes or edition.classes, protocol=given.protocol or edition.protocol
        )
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
        return {path.stem: events for path, events in zip(paths, read_events(paths, self.rules.classes), strict=True)}

    def _in_fold(self, folder: Path, suffixes: str | tuple[str, ...], fold: str) -> Files:
        folder = child(self.root, folder.name)
        if not is_folder(folder):
            remedy = "Unpack the evaluation set there, or use --split dev" if fold == EVALUATION else "Unpack it there"
            raise InputError(f"{folder} is missing from the {self.edition.title} layout. {remedy}.")
        found = files_by_name(folder, suffixes)
        if fold != EVALUATION:
            found = {name: path for name, path in found.items() if self._fold_of(path) == fold}
        if not found:
            raise InputError(f"{folder} has no files of fold {fold}, which this split needs. Add them.")
        return found

    def _fold_of(self, path: Path) -> str:
        match = re.match(r"fold0*(\d+)", path.name.lower())
        if not match or match[1] not in self.edition.folds:
            starts = ", ".join(f"fold{fold}_" for fold in self.edition.folds if fold != EVALUATION)
            raise InputError(f"{path} is in no fold. Start its name with one of {starts}, or move it away.")
        return match[1]

    def _own_labels(self, audio: Files) -> Files:
        if not self.description.labels:
            # Only right beside the audio: a run's predictions further down have the same names.
            beside = {(path.parent, path.stem.lower()): path for path in visible_files(self.root, ".csv")}
            return {name: beside[path.parent, name] for name, path in audio.items() if (path.parent, name) in beside}
        folder = self.root / self.description.labels
        if not is_folder(folder):
            raise InputError(f"{folder} is not a folder. Mend labels in {DESCRIPTION_FILE}.")
        return {name: path for name, path in files_by_name(folder, ".csv").items() if name in audio}

    def _picked(self, fold: str) -> Files:
        roles = {path: self._roles(path) for path in visible_files(self.root, AUDIO_SUFFIXES)}
        picked = [path for path, found in roles.items() if fold in found]
        if not picked:
            raise InputError(f"No audio in {self.root} matches {fold} in {DESCRIPTION_FILE}. Mend the pattern.")
        if shared := [path for path in picked if len(roles[path]) > 1]:
            raise InputError(
                f"{some_of(shared)} match {' and '.join(roles[shared[0]])} in {DESCRIPTION_FILE}. Narrow one."
            )
        # Labels beside the audio keep like-named clips of different folds apart; one folder of labels cannot.
        named = by_name(path for path, found in roles.items() if (found if self.description.labels else fold in found))
        return {name: path for name, path in named.items() if fold in roles[path]}

    def _roles(self, path: Path) -> list[str]:
        """A pattern may match the path from the root, the file's name, or a folder above it."""
        relative = path.relative_to(self.root)
        names = [each.as_posix().lower() for each in (relative, *relative.parents)] + [path.name.lower()]
        patterns = {
            role: [Path(each.replace("\\", "/")).as_posix().lower() for each in getattr(self.description, role)]
            for role in _ROLES
        }
        return [role for role in _ROLES if any(fnmatchcase(name, each) for name in names for each in patterns[role])]


def extra_files(root: Path, audio: str, classes: tuple[str, ...]) -> tuple[Files, Files]:
    """The audio of one format and the labels anywhere in a folder that only trains."""
    if not is_folder(root):
        raise InputError(f"{root} is not a folder. Give --extra a folder of audio and labels.")
    if read_description(root).classes not in (None, classes):
        raise InputError(f"{root} is described with other classes than --data has. Both need the same, in one order.")
    others = [each for each in AUDIO_FORMATS if each != audio]
    heard = by_name(
        path
        for path in visible_files(root, AUDIO_SUFFIXES)
        if not any(part.lower().partition("_")[0] in others for part in path.relative_to(root).parent.parts)
    )
    if not heard:
        raise InputError(f"{root} holds no {audio} audio. Give --extra a folder of audio and labels.")
    return heard, {name: path for name, path in files_by_name(root, ".csv").items() if name in heard}


def _recognised(root: Path) -> str:
    """By the names in the folders that the official archives unpack to."""
    folders = [path for path in root.iterdir() if re.fullmatch("(foa|mic|metadata)_(dev|eval)", path.name.lower())]
    if not folders:
        raise InputError(
            f"{root} has no foa_dev, metadata_dev or the like. Give the folder that holds them, or describe your own "
            f"in {root / DESCRIPTION_FILE}."
        )
    paths = [path for folder in folders for path in visible_files(folder, (".csv", *AUDIO_SUFFIXES))]
    names = "\n".join(path.relative_to(root.parent).as_posix() for path in paths).lower()
    if re.search(r"/fold\d+_.*_ov\d", names):
        return "tau2020"
    if re.search("dev-(train|test)-(sony|tau)|^[^/]*starss", names, re.MULTILINE):
        return "starss"
    if re.search("/(dev-(train|val|test)|eval-test)/", names):
        return "tau2021"
    if re.search(r"/fold\d", names):
        raise InputError(
            f'The names in {root} do not say whose classes and splits it has. Write like = "tau2020", "tau2021" or '
            f'"starss" in {root / DESCRIPTION_FILE}.'
        )
    return "tau2020"
