"""Folders of further audio and labels, which only train."""

from pathlib import Path

from seldbench.data.audio import AUDIO_SUFFIXES
from seldbench.data.catalogue import Files, without_audio
from seldbench.data.description import DESCRIPTION_FILE, Description, read_description
from seldbench.editions import EDITIONS, edition_of
from seldbench.errors import InputError, some_of
from seldbench.paths import by_name, exists, is_folder, name_key, visible_files
from seldbench.splits import AUDIO_FORMATS

_FOLDERS_ABOVE = 2  # in which a description may lie, when a part of a data set is given


def extra_files(root: Path, audio: str, classes: tuple[str, ...]) -> tuple[Files, Files, list[Path]]:
    """The audio of one format anywhere in a folder, its labels, and the tables that have no audio."""
    if not is_folder(root):
        raise InputError(f"{root} is not a folder. Give --extra a folder of audio and labels.")
    others = [each for each in AUDIO_FORMATS if each != audio]
    recordings, tables = (list(visible_files(root, suffixes)) for suffixes in (AUDIO_SUFFIXES, ".csv"))
    heard = by_name(
        path
        for path in recordings
        if not any(part.lower().partition("_")[0] in others for part in path.relative_to(root).parent.parts)
    )
    if not heard:
        raise InputError(f"{root} holds no {audio} audio. Give --extra a folder of audio and labels.")
    own = _classes(root.resolve(), [path.relative_to(root) for path in heard.values()])
    if own and list(map(name_key, own)) != list(map(name_key, classes[: len(own)])):
        raise InputError(
            f"{root} has other classes ({some_of(own)}) than --data has ({some_of(classes)}), so its numbers mean "
            f"other sounds. Number them as --data does, and list those classes in {root / DESCRIPTION_FILE}."
        )
    labels = by_name(path for path in tables if name_key(path.stem) in heard)
    return heard, labels, without_audio(tables, heard.values())


def _classes(root: Path, names: list[Path]) -> tuple[str, ...] | None:
    """Nothing where neither a description nor the layout says."""
    for folder in (root, *root.parents[:_FOLDERS_ABOVE]):
        given = read_description(folder) if folder == root or exists(folder / DESCRIPTION_FILE) else Description()
        if given.classes or given.like:
            return given.classes or EDITIONS[str(given.like)].classes
    edition = edition_of(Path(*root.parts[-2:], name) for name in names)
    return EDITIONS[edition].classes if edition else None
