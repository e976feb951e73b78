"""Finding users' files, and writing ours so that none is ever seen half written."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seldbench.errors import InputError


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
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def files_by_name(folder: Path, suffix: str) -> dict[str, Path]:
    """The visible files of one type at any depth, by lower-case name without the suffix."""
    found: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        for name in names:
            if name.lower().endswith(suffix) and not name.startswith((".", "~$")):
                path = Path(parent, name)
                twin = found.setdefault(path.stem.lower(), path)
                if twin != path:
                    raise InputError(f"{twin} and {path} name the same recording. Remove or rename one.")
    return dict(sorted(found.items()))
