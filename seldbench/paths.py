"""Finding files. Unlike pathlib's own tests and globs, these never take what cannot be read for what is not there."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from seldbench.errors import InputError

# Hidden files, Office's lock files, and what operating systems leave in archives and on disks.
_PASSED_OVER = (".", "~$", "__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN")


def exists(path: Path) -> bool:
    return _mode(path) != 0


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def _mode(path: Path) -> int:
    try:
        return path.stat().st_mode
    except FileNotFoundError, NotADirectoryError:
        return 0


def refuse_unreadable(path: Path) -> None:
    """For libraries that would call such a file missing or damaged."""
    try:
        if is_file(path):
            path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path and its permissions.") from error


def visible(folder: Path) -> list[Path]:
    """The files and folders right in it, by name, or nothing if there is no such folder."""
    if not is_folder(folder):
        return []
    with os.scandir(folder) as entries:
        listed = sorted(
            (entry.name, entry.is_symlink()) for entry in entries if not entry.name.startswith(_PASSED_OVER)
        )
    return [folder / name for name, is_link in listed if not (is_link and _leads_back(folder / name))]


def _leads_back(path: Path) -> bool:
    """Whether a link's target is a folder that the way here has been in, so that a search would never end."""
    target = path.resolve()
    return any(folder.resolve().is_relative_to(target) for folder in Path(os.path.normpath(path.absolute())).parents)


def visible_folders(folder: Path) -> list[Path]:
    return list(filter(is_folder, visible(folder)))


def visible_files(folder: Path, suffixes: str | tuple[str, ...]) -> Iterator[Path]:
    """Those of some types, at any depth. `Path.walk` would take a link to a locked folder for a file."""
    for path in visible(folder):
        if is_folder(path):
            yield from visible_files(path, suffixes)
        elif path.name.lower().endswith(suffixes):
            yield path


def plain_name(name: str) -> str:
    """One spelling for a name, whichever Unicode form it has. Bytes that are no UTF-8 are taken as Latin-1."""
    return unicodedata.normalize("NFC", re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) & 0xFF), name))


def name_key(name: str) -> str:
    """Equal for names that differ only in their form or letter case."""
    return plain_name(name).lower()


def by_name(paths: Iterable[Path]) -> dict[str, Path]:
    """By the key of the name without the suffix."""
    found: dict[str, Path] = {}
    for path in paths:
        twin = found.setdefault(name_key(path.stem), path)
        if twin != path:
            raise InputError(f"{twin} and {path} name the same recording. Remove or rename one.")
    return dict(sorted(found.items()))


def files_by_name(folder: Path, suffixes: str | tuple[str, ...]) -> dict[str, Path]:
    return by_name(visible_files(folder, suffixes))
