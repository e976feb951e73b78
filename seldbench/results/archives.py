"""Recordings' events in a zip file, which is read as data and never unpacked."""

import hashlib
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.layouts import events_text, read_written
from seldbench.paths import is_file

_MAX_BYTES = 256 * 2**20


def write_archive(path: Path, recordings: Mapping[str, Events]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, events in sorted(recordings.items()):
            # A bare ZipInfo has a fixed date, so the same events give the same file.
            archive.writestr(zipfile.ZipInfo(f"{name}.csv"), events_text(events), zipfile.ZIP_DEFLATED, 9)


def read_archive(path: Path, classes: int) -> dict[str, Events]:
    with _opened(path) as archive:
        names = archive.namelist()
        events = read_written([zipfile.Path(archive, name) for name in names], classes)
    return {name.removesuffix(".csv"): each for name, each in zip(names, events, strict=True)}


def member_digests(path: Path) -> dict[str, str]:
    with _opened(path) as archive:
        return {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()}


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    check_file(path)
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
        raise InputError(f"{path} unpacks to more than {_MAX_BYTES >> 20} MiB, which is the limit.")
    # Other methods unpack without a bound, whatever size is declared.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"{path} is not compressed by deflate. Write it with `seldbench submit`.")


def check_file(path: Path) -> None:
    refuse_link(path)
    if not is_file(path) or path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} must be a file of at most {_MAX_BYTES >> 20} MiB.")


def refuse_link(path: Path) -> None:
    if path.is_symlink():
        raise InputError(f"{path} is a link, which could lead outside the entry. Put the thing itself there.")
