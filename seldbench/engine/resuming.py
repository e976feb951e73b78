"""An unfinished run's folder, which holds the state of training so that the same command can go on from it."""

import io
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from seldbench.errors import InputError
from seldbench.paths import exists
from seldbench.progress import say
from seldbench.storage import CHECKSUM_BYTES, is_intact, remove_abandoned, write_checked

SECONDS_BETWEEN_SAVES = 5.0
_TIME_SHARE = 0.02  # the most that saving may take


@contextmanager
def workplace(folder: Path) -> Iterator[Path]:
    """A hidden folder that one process has at a time. It stays until the run's own folder exists."""
    work = folder.with_name(f".{folder.name}.unfinished")
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another process, which is making {folder}.")
        lock.acquire()
    try:
        work.mkdir(exist_ok=True)
        remove_abandoned(work, ".*")
        yield work
    finally:
        if exists(folder):
            shutil.rmtree(work, ignore_errors=True)
        lock.release()
        if exists(folder):  # so whoever still waits for the lock has nothing left to do
            with suppress(OSError):
                Path(lock.lock_file).unlink()


class Snapshots:
    """The latest state of one stage's training."""

    def __init__(self, path: Path) -> None:
        self._path, self._due = path, time.monotonic() + SECONDS_BETWEEN_SAVES

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: dict[str, Any]) -> None:
        started, content = time.monotonic(), io.BytesIO()
        torch.save(state, content)
        write_checked(self._path, [content.getbuffer()])
        self._due = time.monotonic() + max(SECONDS_BETWEEN_SAVES, (time.monotonic() - started) / _TIME_SHARE)

    def load(self) -> dict[str, Any] | None:
        if not exists(self._path):
            return None
        if not is_intact(self._path):
            raise InputError(f"The checkpoint {self._path} is damaged. Remove it to train this stage from its start.")
        return torch.load(io.BytesIO(self._path.read_bytes()[:-CHECKSUM_BYTES]), map_location="cpu", weights_only=True)
