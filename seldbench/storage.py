"""Digests, the cache, and writing files so that none is ever seen half written."""

import hashlib
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from seldbench.errors import InputError

CHECKSUM_BYTES = 4


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("SELDBENCH_CACHE") or user_cache_path("seldbench")).expanduser()


def digest(*values: object) -> str:
    """A short, stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    # MD5, because the official data's checksums are published as MD5.
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """A hidden path for a file or folder that takes the target's name once the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        if error.errno and not error.filename:  # as when the disk is full
            error.filename = str(target)
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def remove_abandoned(folder: Path, pattern: str) -> None:
    """The drafts that a killed process left. The caller must hold the folder's lock."""
    for draft in folder.glob(pattern):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def shown_size(size: float) -> str:
    from rich.filesize import decimal

    return decimal(int(size))


def refuse_without_space(folder: Path, needed: float, remedy: str) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(f"{folder} has {shown_size(free)} free, but this needs {shown_size(needed)}. {remedy}")


def write_checked(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """Atomically, with a checksum at the end."""
    with atomic(path) as draft, draft.open("wb") as file:
        checksum = 0
        for part in parts:
            file.write(part)
            checksum = zlib.crc32(part, checksum)
        file.write(checksum.to_bytes(CHECKSUM_BYTES))


def is_intact(path: Path) -> bool:
    """Of a file from `write_checked`."""
    left, checksum = path.stat().st_size - CHECKSUM_BYTES, 0
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, 2**20))):
            left, checksum = left - len(block), zlib.crc32(block, checksum)
        return file.read() == checksum.to_bytes(CHECKSUM_BYTES)
