"""A data set's clips, with every check that a run needs before it trains."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from seldbench import official
from seldbench.data import sketches
from seldbench.data.catalogue import Catalogue, Files
from seldbench.data.clips import Clip, read_clip
from seldbench.data.description import DESCRIPTION_FILE
from seldbench.data.extras import extra_files
from seldbench.data.judging import sound_faults, unlike_training
from seldbench.data.leaks import shared_audio
from seldbench.data.manifest import Manifest
from seldbench.data.profiles import Profile
from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.layouts import read_events
from seldbench.paths import plain_name
from seldbench.progress import progress
from seldbench.scoring.protocols import MAX_CLASSES, Rules
from seldbench.splits import EVALUATION, Split
from seldbench.storage import digest

_EXTRA = "extra "
_MOST_READERS = 4
_WAY_OUT = f"If that is as it should be, write check_directions = false in {DESCRIPTION_FILE}."


@dataclass(frozen=True)
class Dataset:
    """The clips of the folds that were opened."""

    name: str
    audio: str
    clips: tuple[Clip, ...]
    classes: tuple[str, ...]
    rules: Rules
    simulated: bool
    extras: Mapping[str, str]  # the names of folders that only train, by the fold that each counts as
    synthetic_folds: tuple[str, ...]
    is_judged: bool  # whether its sound is checked

    def fingerprint(self, folds: Sequence[str]) -> str:
        """Of the names, labels and sound in some folds, wherever and however they are stored."""
        clips = self.folds(folds)
        recorded = [clip.sound.sketch for clip in clips if not clip.depicts]
        listed = [(clip.label_digest, clip.depicts or clip.frames) for clip in clips]
        return digest(listed, sketches.rounded(recorded)) if recorded else digest(listed)

    def file_fingerprint(self, folds: Sequence[str]) -> str:
        """With the very bytes of recorded audio."""
        return digest([(clip.label_digest, clip.depicts or clip.audio_digest) for clip in self.folds(folds)])

    def labels(self, folds: Iterable[str]) -> dict[str, Events]:
        return {clip.name: clip.events for clip in self.folds(folds) if clip.is_labelled}

    def rules_for(self, folds: Iterable[str]) -> Rules:
        return self.rules.for_clips(clip.frames for clip in self.folds(folds))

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

    def unlike(self, clips: Sequence[Clip], profile: Profile) -> list[str]:
        """How some clips differ from the audio that a model is trained on, so that their score would mislead."""
        return [f"{fault}. {_WAY_OUT}" for fault in unlike_training(clips, profile, self.audio) if self.is_judged]

    def misleading(self, parts: Mapping[str, Sequence[Clip]]) -> list[str]:
        """What would spoil the scores of the parts after "training"."""
        # The official files are known to be apart, whatever backgrounds they share.
        if self.audio == "foa" and not self.extras and self.is_official(sorted({clip.fold for clip in self.clips})):
            return []
        held_out = [clips for part, clips in parts.items() if part != "training" and parts.get("training")]
        profile = Profile.of(parts.get("training", ()))
        return [*shared_audio(parts), *(fault for clips in held_out for fault in self.unlike(clips, profile))]


def open_dataset(catalogue: Catalogue, split: Split, audio: str = "foa", extras: Sequence[Path] = ()) -> Dataset:
    """The split's folds, or an error for the first fault in them."""
    dataset, faults = survey(catalogue, split.train + split.validation + split.test, audio, extras)
    parts = {
        "training": dataset.training(split),
        "validation": dataset.folds(split.validation),
        "test": dataset.folds(split.test),
    }
    faults += dataset.misleading(parts)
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
    strays = catalogue.stray_tables()
    for fold in [*sorted(set(folds)), *extra_folds]:
        try:
            if fold in extra_folds:
                heard, labels, tables = extra_files(extra_folds[fold], audio, classes)
                strays += tables
            else:
                heard, labels = catalogue.audio_files(fold, audio), catalogue.label_files(fold)
        except InputError as fault:
            faults.append(str(fault))
            continue
        is_unlabelled = not labels and fold in (EVALUATION, "test")
        faults += [] if is_unlabelled else _unpaired(heard, labels)
        pairs += [(fold, path, labels.get(name)) for name, path in heard.items() if is_unlabelled or name in labels]
    faults += _unpaired({}, {str(path): path for path in strays if _holds_labels(path, classes)})
    manifest, of_extras = Manifest(catalogue.root), {fold: Manifest(path) for fold, path in extra_folds.items()}
    clips = [of_extras.get(clip.fold, manifest).described(clip) for clip in _read_clips(pairs, audio, classes, faults)]
    dataset = Dataset(
        name=plain_name(catalogue.root.resolve().name),
        audio=audio,
        clips=tuple(clips),
        classes=classes,
        rules=catalogue.rules,
        simulated=bool(manifest.entries),
        extras={fold: plain_name(path.resolve().name) for fold, path in extra_folds.items()},
        synthetic_folds=catalogue.edition.synthetic_folds,
        is_judged=catalogue.description.check_directions,
    )
    if dataset.is_judged:
        titles = {clip.fold: str(extra_folds.get(clip.fold, f"fold {clip.fold}")) for clip in clips}
        judged = {
            title: dataset.folds([fold])
            for fold, title in titles.items()
            if not (audio == "foa" and dataset.is_official([fold]))
        }
        faults += [f"{catalogue.root}, {fault}. {_WAY_OUT}" for fault in sound_faults(judged, audio)]
    return dataset, list(dict.fromkeys(faults))


def _holds_labels(path: Path, classes: Sequence[str]) -> bool:
    """A folder may hold other tables, such as notes."""
    with suppress(InputError):
        return bool(len(read_events([path], MAX_CLASSES, classes)[0]))
    return False


def _unpaired(audio: Files, labels: Files) -> Iterator[str]:
    if unlabelled := [path for name, path in audio.items() if name not in labels]:
        yield f"There are no labels for {some_of(unlabelled)}. Add them; a silent clip has an empty file."
    if unheard := [path for name, path in labels.items() if name not in audio]:
        yield f"There is no audio for {some_of(unheard)}. Restore it, or move the labels away."


def _read_clips(
    pairs: list[tuple[str, Path, Path | None]], audio: str, classes: Sequence[str], faults: list[str]
) -> list[Clip]:
    labels: dict[Path, Events] = {}
    for fold in {fold for fold, _, _ in pairs}:
        # Together they are read faster, and settle what six columns mean. Only after a fault is each read alone.
        with suppress(InputError):
            paths = [path for each, _, path in pairs if each == fold and path]
            labels |= dict(zip(paths, read_events(paths, len(classes), classes), strict=True))

    def read(pair: tuple[str, Path, Path | None]) -> Clip | InputError:
        fold, path, label_file = pair
        try:
            if label_file and label_file not in labels:
                labels[label_file] = read_events([label_file], len(classes), classes)[0]
            return read_clip(fold, path, audio, label_file, labels[label_file] if label_file else Events.none())
        except InputError as fault:
            return fault

    clips, readers = [], min(max(os.process_cpu_count() or 1, 2), _MOST_READERS)
    with ThreadPoolExecutor(readers) as pool, progress("Checking the data", len(pairs)) as bar:
        for outcome in pool.map(read, pairs):
            if isinstance(outcome, Clip):
                clips.append(outcome)
            else:
                faults.append(str(outcome))
            bar.advance()
    return clips
