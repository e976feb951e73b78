"""Downloading and unpacking TAU-NIGENS Spatial Sound Events 2020."""

import time
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path, PureWindowsPath

import pooch
from filelock import FileLock
from rich.progress import DownloadColumn, Progress
from stream_unzip import UnzipError, stream_unzip

from seldbench.errors import InputError
from seldbench.paths import exists, is_folder
from seldbench.progress import console, say
from seldbench.storage import atomic, file_digest, refuse_without_space, remove_abandoned

ZENODO = "https://zenodo.org/record/4064792/files"
LICENCE = (
    "TAU-NIGENS Spatial Sound Events 2020, by Archontis Politis, Sharath Adavanne and Tuomas Virtanen (Tampere "
    "University), is licensed under CC BY-NC 4.0: for non-commercial use, with attribution."
)
# For each folder, its archive's parts in order, with their MD5s.
ARCHIVES = {
    "metadata_dev": {"zip": "979f5551e987ed247404b80a2f1c3db1"},
    "metadata_eval": {"zip": "f3584166d9a63b43c1e301b6fb722293"},
    "foa_dev": {
        "z01": "86acab46854a57f5ba3e5b80a19c01b5",
        "z02": "363c8c159be003271c05a71a57b2ced4",
        "zip": "6aad48e7346884b3929245e7553fd97d",
    },
    "foa_eval": {"zip": "24c6ce2441df242d4e3b61e9bb27d0d7"},
    "mic_dev": {
        "z01": "3a2b0986d2a302498cd874d584d17689",
        "z02": "92f715cb74406d5556bce0fdf27f54e4",
        "zip": "9174daca52f393425120308ab5c14477",
    },
    "mic_eval": {"zip": "bca79b5f71b46e4cb191c54a611348a4"},
}
_CLIPS = {"dev": 600, "eval": 200}
_AUDIO_BYTES, _LABEL_BYTES = 60 * 24_000 * 4 * 2, 20_000  # of a clip
_ATTEMPTS = 5
_SPLIT_MARK_BYTES = 4
_BLOCK = 2**20


def fetch(root: Path, audio: Sequence[str], archives: Path | None = None, url: str = ZENODO) -> None:
    """The labels and some audio formats. A folder that is already there is left alone."""
    if archives and not is_folder(archives):
        raise InputError(f"{archives} is not a folder. Give the one that holds the archives, or leave it out.")
    root.mkdir(parents=True, exist_ok=True)
    store = archives or root
    with FileLock(root / ".fetch.lock"):
        folders = [name for name in ARCHIVES if name.partition("_")[0] in ("metadata", *audio)]
        wanted = [name for name in folders if not (is_folder(root / name) and any((root / name).iterdir()))]
        for name in wanted:
            remove_abandoned(root, f".{name}.*/")
        _check_space(root, store, wanted)
        for name in folders:
            if name in wanted:
                _unpack(
                    [_archive(f"{name}.{part}", md5, root, store, url) for part, md5 in ARCHIVES[name].items()],
                    root / name,
                )
            else:
                say(f"{root / name} is already there.")


def _check_space(root: Path, store: Path, folders: Sequence[str]) -> None:
    needed = 0.0
    for name in folders:
        kind, _, part = name.partition("_")
        size = _CLIPS[part] * (_LABEL_BYTES if kind == "metadata" else _AUDIO_BYTES)
        missing = [
            each for each in ARCHIVES[name] if not any(exists(place / f"{name}.{each}") for place in (root, store))
        ]
        # An archive is no larger than what it holds.
        needed += size * (1 + len(missing) / len(ARCHIVES[name]))
    refuse_without_space(root, needed, "Make room, or choose another folder.")


def _archive(name: str, md5: str, root: Path, store: Path, url: str) -> Path:
    for path in (store / name, root / name):
        if exists(path):
            if file_digest(path) != md5:
                raise InputError(f"{path} does not have the published checksum. Remove it, and it will be downloaded.")
            return path
    pooch.get_logger().setLevel("WARNING")
    for attempt in range(_ATTEMPTS):
        time.sleep(2**attempt - 1)
        say(f"Downloading {name}" + f" again ({attempt + 1} of {_ATTEMPTS})" * bool(attempt))
        try:
            with Progress(
                *Progress.get_default_columns(), DownloadColumn(), console=console, transient=True
            ) as display:
                downloader = pooch.HTTPDownloader(_Bar(display, name), chunk_size=_BLOCK, timeout=60)
                return Path(
                    pooch.retrieve(
                        f"{url.rstrip('/')}/{name}?download=1", f"md5:{md5}", name, root, downloader=downloader
                    )
                )
        except (OSError, ValueError) as error:
            if isinstance(error, OSError) and error.errno:  # the disk's fault, not the network's
                raise
            cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
    raise InputError(
        f"{name} could not be downloaded from {url} ({cause}). Run this again later, or put the file in {root}."
    )


class _Bar:
    """What pooch expects of a progress bar."""

    def __init__(self, display: Progress, name: str) -> None:
        self.total, self._display, self._task = 0, display, display.add_task(name)

    def update(self, size: int) -> None:
        self._display.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self._display.reset(self._task)

    def close(self) -> None:
        self._display.stop_task(self._task)


def _unpack(parts: Sequence[Path], target: Path) -> None:
    say(f"Unpacking {target}")
    # A split archive is one stream, after a mark at its start.
    stream = chain.from_iterable(
        _blocks(path, _SPLIT_MARK_BYTES * (index == 0 and len(parts) > 1)) for index, path in enumerate(parts)
    )
    with atomic(target) as draft:
        draft.mkdir()
        try:
            for raw_name, _, content in stream_unzip(stream, chunk_size=_BLOCK):
                name = raw_name.decode(errors="replace")
                member = PureWindowsPath(name)  # which knows both kinds of slash, and drives
                if member.anchor or ".." in member.parts or ":" in name:
                    raise InputError(f"{parts[-1]} holds {name!r}, which would land outside {target}. Do not use it.")
                if member.parts[:1] == (target.name,) and not name.endswith("/"):
                    path = draft.joinpath(*member.parts[1:])
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        file.writelines(content)
                for _ in content:
                    pass
        except (UnzipError, zlib.error) as error:
            raise InputError(
                f"{parts[-1]} cannot be unpacked ({type(error).__name__}). Remove it and try again."
            ) from error
        if not any(draft.iterdir()):
            raise InputError(f"{parts[-1]} holds no folder {target.name}. Unpack it by hand.")


def _blocks(path: Path, skipped: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(skipped)
        yield from iter(partial(file.read, _BLOCK), b"")
