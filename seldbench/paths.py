"""Finding files. Unlike pathlib's own tests and globs, these never take what cannot be read for what is not there."""

import stat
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
    return sorted(path for path in folder.iterdir() if not path.name.startswith(_PASSED_OVER))


def visible_folders(folder: Path) -> list[Path]:
    return list(filter(is_folder, visible(folder)))


def visible_files(folder: Path, suffixes: str | tuple[str, ...]) -> Iterator[Path]:
    """Those of some types, at any depth. `Path.walk` would take a link to a locked folder for a file."""
    for path in visible(folder):
        if is_folder(path):
            yield from visible_files(path, suffixes)
        elif path.name.lower().endswith(suffixes):
            yield path


def by_name(paths: Iterable[Path]) -> dict[str, Path]:
    """By lower-case name without the suffix."""
    found: dict[str, Path] = {}
    for path in paths:
        twin = found.setdefault(path.stem.lower(), path)
        if twin != path:
            raise InputError(f"{twin} and {path} name the same recording. Remove or rename one.")
    return dict(sorted(found.items()))


def files_by_name(folder: Path, suffixes: str | tuple[str, ...]) -> dict[str, Path]:
    return by_name(visible_files(folder, suffixes))
