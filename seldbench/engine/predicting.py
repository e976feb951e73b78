"""A model's predictions for files, written to a folder."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seldbench.data.audio import AUDIO_SUFFIXES, opened
from seldbench.engine.model import Model
from seldbench.errors import InputError
from seldbench.layouts import events_text
from seldbench.paths import by_name, exists, is_folder, plain_name, visible_files
from seldbench.progress import tracked
from seldbench.results.charts.timeline import timeline
from seldbench.results.event_list import event_list
from seldbench.storage import write_whole


def find_recordings(paths: Sequence[Path]) -> list[Path]:
    """Each is opened, so that a wrong one is refused before any work."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = list(visible_files(path, AUDIO_SUFFIXES)) if is_folder(path) else [path] * exists(path)
        if not files:
            raise InputError(f"There is no audio at {path}. Give files such as WAV or FLAC, or folders of them.")
        found |= {file.resolve(): file for file in files}
    recordings = list(by_name(found.values()).values())
    for path in recordings:
        with opened(path):
            pass
    return recordings


def write_predictions(
    model: Model,
    recordings: Sequence[Path],
    out: Path,
    *,
    events: bool,
    raw: bool,
    plot: bool,
    overwrite: bool,
    **listening: Any,
) -> Iterator[Path]:
    for path in tracked("Predicting", recordings):
        activated = model.activations(path, **listening)
        found = model.decode(activated)
        contents = {"csv": events_text(found).encode()}
        if events:
            contents["events.tsv"] = event_list(found, model.classes).encode()
        if raw:
            np.save(array := io.BytesIO(), activated.numpy())
            contents["npy"] = array.getvalue()
        if plot:
            contents |= timeline(plain_name(path.name), model.classes, found, frames=len(activated)).files()
        for suffix, content in contents.items():
            target = out / f"{path.stem}.{suffix}"
            # Labels have the very names that predictions get.
            if not overwrite and exists(target) and target.read_bytes() != content:
                raise InputError(f"{target} exists and holds something else. Choose another --out, or add --overwrite.")
            write_whole(target, content)
            yield target
