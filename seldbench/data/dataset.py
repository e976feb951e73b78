"""A data set's clips, with every check that a run needs before it trains."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from seldbench.data import official, sound_field
from seldbench.data.catalogue import Catalogue, Files, extra_files
from seldbench.data.clips import Clip, leaked, read_clip
from seldbench.data.description import DESCRIPTION_FILE
from seldbench.data.splits import EVALUATION, Split
from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.geometry import Floats
from seldbench.layouts import read_events
from seldbench.paths import exists
from seldbench.progress import progress
from seldbench.scoring.protocols import Rules
from seldbench.storage import digest

# The simulator leaves this file beside its output: a line for each audio file, with its MD5 and what it depicts.
SIMULATION_MANIFEST = "simulated.txt"
_EXTRA = "extra "


@dataclass(frozen=True)
class Dataset:
    """The clips of the folds that were opened."""

    name: str
    audio: str
    clips: tuple[Clip, ...]
    classes: tuple[str, ...]
    rules: Rules
    # By MD5. Simulated audio differs in its last bit between processors, so it is identified by what it depicts.
    depicted: Mapping[str, str]
    extras: Mapping[str, str]  # the names of folders that only train, by the fold that each counts as

    @property
    def simulated(self) -> bool:
        return bool(self.depicted)

    def fingerprint(self, folds: Iterable[str]) -> str:
        """Of the names, labels and audio in some folds, wherever they are stored."""
        clips = self.folds(folds)
        return digest([(clip.label_digest, self.depicted.get(clip.audio_digest, clip.audio_digest)) for clip in clips])

    def labels(self, folds: Iterable[str]) -> dict[str, Events]:
        return {clip.name: clip.events for clip in self.folds(folds) if clip.is_labelled}

    def is_official(self, folds: Sequence[str]) -> bool:
        audio = {clip.name: clip.audio_digest for clip in self.folds(folds)}
        # No checksums of the MIC audio are at hand.
        has_audio = self.audio == "mic" or official.has_audio(audio, folds)
        return has_audio and official.has_labels(self.labels(folds), folds)

    def folds(self, folds: Iterable[str]) -> list[Clip]:
        wanted = set(folds)
        return [clip for clip in self.clips if clip.fold in wanted]

    def training(self, split: Split) -> list[Clip]:
        return self.folds([*split.train, *self.extras])


def open_dataset(catalogue: Catalogue, split: Split, audio: str = "foa", extras: Sequence[Path] = ()) -> Dataset:
    """The split's folds, or an error for the first fault in them."""
    dataset, faults = survey(catalogue, split.train + split.validation + split.test, audio, extras)
    parts = {
        "training": dataset.training(split),
        "validation": dataset.folds(split.validation),
        "test": dataset.folds(split.test),
    }
    faults += shared_audio(parts)
    for part, clips in parts.items():
        if any(clip.is_labelled for clip in clips) and not any(len(clip.events) for clip in clips):
            faults.append(f"{catalogue.root}: the {part} labels hold no events. Check the label files.")
    if faults:
        raise InputError(
            faults[0] + f" There are {len(faults)} faults; see `seldbench data check`." * (len(faults) > 1)
        )
    return dataset


def survey(
    catalogue: Catalogue, folds: Iterable[str], audio: str, extras: Sequence[Path] = ()
) -> tuple[Dataset, list[str]]:
    """The clips that can be used, and what is wrong."""
    classes, faults, pairs = catalogue.edition.classes, [], []
    extra_folds = {f"{_EXTRA}{number}": path for number, path in enumerate(extras, 1)}
    for fold in [*sorted(set(folds)), *extra_folds]:
        try:
            if fold in extra_folds:
                heard, labels = extra_files(extra_folds[fold], audio, classes)
            else:
                heard, labels = catalogue.audio_files(fold, audio), catalogue.label_files(fold)
        except InputError as fault:
            faults.append(str(fault))
            continue
        is_unlabelled = not labels and fold in (EVALUATION, "test")
        faults += [] if is_unlabelled else _unpaired(heard, labels)
        pairs += [(fold, path, labels.get(name)) for name, path in heard.items() if is_unlabelled or name in labels]
    clips = _read_clips(pairs, audio, len(classes), faults)
    if catalogue.description.check_directions:
        faults += _misplaced(clips, audio, catalogue.root, extra_folds)
    names = {fold: path.resolve().name for fold, path in extra_folds.items()}
    dataset = Dataset(
        catalogue.root.resolve().name,
        audio,
        tuple(clips),
        classes,
        catalogue.rules,
        _simulated_audio(catalogue.root),
        names,
    )
    return dataset, list(dict.fromkeys(faults))


def shared_audio(parts: Mapping[str, Sequence[Clip]]) -> list[str]:
    return [
        f"The {one} clips hold a copy of the {other} clips {some_of(names)}, so scores would mislead. Remove one of "
        "each pair."
        for one, other in combinations(parts, 2)
        if (names := leaked(parts[other], (mark for clip in parts[one] for mark in clip.marks)))
    ]


def _unpaired(audio: Files, labels: Files) -> Iterator[str]:
    if unlabelled := [path for name, path in audio.items() if name not in labels]:
        yield f"There are no labels for {some_of(unlabelled)}. Add them; a silent clip has an empty file."
    if unheard := [path for name, path in labels.items() if name not in audio]:
        yield f"There is no audio for {some_of(unheard)}. Restore it."


def _read_clips(pairs: list[tuple[str, Path, Path | None]], audio: str, classes: int, faults: list[str]) -> list[Clip]:
    labels: dict[Path, Events] = {}
    for fold in {fold for fold, _, _ in pairs}:
        # Together they are read faster, and settle what six columns mean. Only after a fault is each read alone.
        with suppress(InputError):
            paths = [path for each, _, path in pairs if each == fold and path]
            labels |= dict(zip(paths, read_events(paths, classes), strict=True))

    def read(pair: tuple[str, Path, Path | None]) -> Clip | InputError:
        fold, path, label_file = pair
        try:
            if label_file and label_file not in labels:
                labels[label_file] = read_events([label_file], classes)[0]
            return read_clip(fold, path, audio, label_file, labels[label_file] if label_file else Events.none())
        except InputError as fault:
            return fault

    clips = []
    with ThreadPoolExecutor(4) as pool, progress("Checking the data", len(pairs)) as bar:
        for outcome in pool.map(read, pairs):
            if isinstance(outcome, Clip):
                clips.append(outcome)
            else:
                faults.append(str(outcome))
            bar.advance()
    return clips


def _misplaced(clips: Sequence[Clip], audio: str, root: Path, extras: Mapping[str, Path]) -> list[str]:
    """Each fold is judged alone, since only some may be wrong; and all together, since each may be small."""
    by_fold: dict[str, list[Floats]] = defaultdict(list)
    found = defaultdict(list)
    for clip in clips:
        by_fold[clip.fold] += clip.evidence
    for fold, evidence in by_fold.items():
        if fault := sound_field.disagreement(evidence, audio):
            found[fault].append(str(extras.get(fold, f"fold {fold}")))
    if not found and (fault := sound_field.disagreement([each for clip in clips for each in clip.evidence], audio)):
        found[fault] = ["all folds"]
    way_out = f"If both are right, write check_directions = false in {DESCRIPTION_FILE}."
    return [f"{root}, {', '.join(places)}: {fault}. {way_out}" for fault, places in found.items()]


def _simulated_audio(root: Path) -> dict[str, str]:
    manifest = root / SIMULATION_MANIFEST
    lines = manifest.read_text(encoding="utf-8", errors="replace").splitlines() if exists(manifest) else []
    return {checksum: depicts for checksum, _, depicts in (line.partition(" ") for line in lines)}
