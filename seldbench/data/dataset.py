"""Data sets in the TAU-NIGENS 2020 layout."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from seldbench.data import official
from seldbench.data.audio import count_samples, label_frames
from seldbench.data.splits import EVALUATION
from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.layouts import read_events
from seldbench.storage import digest, file_digest, files_by_name

CLASSES = (
    "alarm",
    "crying baby",
    "crash",
    "barking dog",
    "running engine",
    "female scream",
    "female speech",
    "burning fire",
    "footsteps",
    "knocking on door",
    "male scream",
    "male speech",
    "ringing phone",
    "piano",
)
# The simulator leaves this file beside its output: a line for each audio file, with its MD5 and what it depicts.
SIMULATION_MANIFEST = "simulated.txt"
MAX_POLYPHONY = 32


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    fold: str
    audio: Path
    audio_digest: str
    frames: int
    events: Events

    @cached_property
    def label_digest(self) -> str:
        return label_digest(self.name, self.events)

    @property
    def marks(self) -> tuple[str, ...]:
        """Either one recognises the clip: the audio under any name, or the named labels with re-encoded audio.

        A clip without events has none, since unrelated silent clips are alike.
        """
        return (self.audio_digest, self.label_digest) if len(self.events) else ()


@dataclass(frozen=True)
class Dataset:
    """The clips of the folds that were opened."""

    name: str
    audio: str
    clips: tuple[Clip, ...]
    classes: tuple[str, ...]
    # By MD5. Simulated audio differs in its last bit between processors, so it is identified by what it depicts.
    depicted: Mapping[str, str]

    @property
    def simulated(self) -> bool:
        return bool(self.depicted)

    def fingerprint(self, folds: Iterable[str]) -> str:
        """Of the names, labels and audio in some folds, wherever they are stored."""
        clips = self.folds(folds)
        return digest([(clip.label_digest, self.depicted.get(clip.audio_digest, clip.audio_digest)) for clip in clips])

    def labels(self, folds: Iterable[str]) -> dict[str, Events]:
        return {clip.name: clip.events for clip in self.folds(folds)}

    def is_official(self, folds: Sequence[str]) -> bool:
        audio = {clip.name: clip.audio_digest for clip in self.folds(folds)}
        # No checksums of the MIC audio are at hand.
        return (self.audio == "mic" or official.has_audio(audio, folds)) and official.has_labels(
            self.labels(folds), folds
        )

    def folds(self, folds: Iterable[str]) -> list[Clip]:
        wanted = set(folds)
        return [clip for clip in self.clips if clip.fold in wanted]


def label_digest(name: str, events: Events) -> str:
    """Of the name and the events, however the label file spells or orders them."""
    rows = events.table().round(6) + 0.0
    ordered = rows[np.lexsort(rows.T)].astype("<f8")
    return digest(name.lower(), hashlib.sha256(ordered.tobytes()).hexdigest())


def labels_fingerprint(labels: Mapping[str, Events]) -> str:
    return digest(sorted(label_digest(name, events) for name, events in labels.items()))


def audio_folder(root: Path, fold: str, audio: str) -> Path:
    return root / (f"{audio}_eval" if fold == EVALUATION else f"{audio}_dev")


def label_folder(root: Path, fold: str) -> Path:
    return root / ("metadata_eval" if fold == EVALUATION else "metadata_dev")


def open_dataset(root: Path, folds: Iterable[str], audio: str = "foa") -> Dataset:
    """Read the labels of some folds, and check their audio against them."""
    files = [(fold, *pair) for fold in sorted(set(folds)) for pair in _fold_files(root, fold, audio)]
    labels = read_events([label_file for _, _, label_file in files], len(CLASSES))
    with ThreadPoolExecutor(4) as pool:
        clips = tuple(pool.map(_clip, *zip(*files, strict=True), labels))
    return Dataset(root.resolve().name, audio, clips, CLASSES, _simulated_audio(root))


def read_labels(root: Path, folds: Iterable[str]) -> dict[str, Events]:
    """The labels of some folds, which need no audio beside them."""
    paths = [path for fold in folds for path in _in_fold(label_folder(root, fold), ".csv", fold).values()]
    return {path.stem: events for path, events in zip(paths, read_events(paths, len(CLASSES)), strict=True)}


def refuse_leak(test: Iterable[Clip], heard: Iterable[str], cause: str, remedy: str) -> None:
    marks = set(heard)
    if leaked := [clip.audio.name for clip in test if marks.intersection(clip.marks)]:
        raise InputError(f"{cause} the test clips {some_of(leaked)}, so a score on them would mislead. {remedy}")


def _fold_files(root: Path, fold: str, audio_format: str) -> list[tuple[Path, Path]]:
    folder = audio_folder(root, fold, audio_format)
    audio = _in_fold(folder, ".wav", fold)
    labels = _in_fold(label_folder(root, fold), ".csv", fold)
    if unlabelled := [path for name, path in audio.items() if name not in labels]:
        raise InputError(f"{label_folder(root, fold)} has no labels for {some_of(unlabelled)}. Restore them.")
    if unheard := [path for name, path in labels.items() if name not in audio]:
        raise InputError(f"{folder} has no audio for {some_of(unheard)}. Restore it.")
    return [(path, labels[name]) for name, path in audio.items()]


def _in_fold(folder: Path, suffix: str, fold: str) -> dict[str, Path]:
    if not folder.parent.is_dir():
        raise InputError(f"{folder.parent} is not a folder. Give the folder that holds foa_dev and metadata_dev.")
    folder = next((path for path in folder.parent.iterdir() if path.name.lower() == folder.name), folder)
    if not folder.is_dir():
        remedy = "Unpack the evaluation set there, or use --split dev" if fold == EVALUATION else "Unpack it there"
        raise InputError(f"{folder} is missing from the TAU-NIGENS 2020 layout. {remedy}.")
    found = files_by_name(folder, suffix)
    if fold != EVALUATION:
        found = {name: path for name, path in found.items() if _fold_of(path) == fold}
    if not found:
        raise InputError(f"{folder} has no {suffix} files of fold {fold}, which this split needs. Add them.")
    return found


def _fold_of(path: Path) -> str:
    match = re.match(r"fold0*([1-6])(?!\d)", path.name.lower())
    if not match:
        raise InputError(f"{path} is in no fold. Start its name with fold1_ to fold6_, or move it away.")
    return match[1]


def _clip(fold: str, audio: Path, label_file: Path, events: Events) -> Clip:
    frames = label_frames(count_samples(audio))
    # Labels that are rounded outwards may reach one frame past the audio.
    if events.frame.max(initial=0) > frames:
        raise InputError(
            f"{label_file} reaches frame {events.frame.max()}, but {audio} has only {frames} frames of 100 ms. "
            "The audio is cut short, or the labels count time in another unit."
        )
    if np.bincount(events.frame).max(initial=0) > MAX_POLYPHONY:
        raise InputError(f"{label_file} has more than {MAX_POLYPHONY} rows in one frame. Check the frame column.")
    return Clip(label_file.stem, fold, audio, file_digest(audio), frames, events)


def _simulated_audio(root: Path) -> dict[str, str]:
    manifest = root / SIMULATION_MANIFEST
    lines = manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []
    return {checksum: depicts for checksum, _, depicts in (line.partition(" ") for line in lines)}
