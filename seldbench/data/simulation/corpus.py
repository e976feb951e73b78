"""A whole simulated data set, written in the TAU-NIGENS 2020 layout."""

import io
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from filelock import FileLock
from numpy.random import RandomState

from seldbench.data.audio import CHANNELS, CLIP_FRAMES, FRAME_SAMPLES, SAMPLE_RATE, Samples
from seldbench.data.catalogue import Catalogue, audio_folder, label_folder
from seldbench.data.clips import label_digest
from seldbench.data.dataset import Dataset, open_dataset
from seldbench.data.description import DESCRIPTION_FILE
from seldbench.data.manifest import MANIFEST_FILE, Manifest, manifest_lines
from seldbench.data.simulation import scenes
from seldbench.data.simulation.recordings import PARTS, Recordings, Shares, read_noise, read_response, read_sound
from seldbench.data.simulation.rooms import MeasuredRoom, Room
from seldbench.data.simulation.sounds import SOUNDS
from seldbench.data.simulation.synthesis import fade
from seldbench.data.sound import sketch_of
from seldbench.errors import InputError
from seldbench.events import Events
from seldbench.layouts import write_events
from seldbench.paths import exists, visible
from seldbench.progress import progress
from seldbench.splits import EVALUATION, Split
from seldbench.storage import atomic, cache_folder, digest, file_digest, refuse_without_space, remove_abandoned

# Raise this whenever the simulator's output changes: it keys the cache and the data's fingerprint.
_VERSION = 1
FOLDS = ("1", "2", "3", "4", "5", "6", EVALUATION)
_SOUND_STREAM, _ROOM_STREAM, _PLAN_STREAM, _RENDER_STREAM = range(4)
_PEAK = 0.7 * 2**15


@dataclass(frozen=True)
class Corpus:
    """Counts are for each fold. Every fold has rooms and sound variants of its own."""

    seed: int = 0
    clips: int = 16
    frames: int = CLIP_FRAMES
    rooms: int = 4
    variants: int = 10  # of each class
    eval_clips: int | None = None  # where the evaluation set has another number
    recordings: Recordings | None = None  # in place of simulated sounds, rooms or noise

    @property
    def key(self) -> str:
        sizes = {name: getattr(self, name) for name in ("seed", "clips", "frames", "rooms", "variants")}
        sizes |= {"eval_clips": self.eval_clips} if self.eval_clips else {}
        return digest(_VERSION, sizes, *([self.recordings.key] if self.recordings else []))

    @property
    def own_sounds(self) -> dict[str, Shares]:
        return self.recordings.sounds if self.recordings else {}

    def stream(self, fold: str, *purpose: int) -> RandomState:
        return RandomState([self.seed, FOLDS.index(fold), *purpose])

    def bank(self, fold: str, lengths_only: bool = False) -> scenes.Bank:
        if self.own_sounds:
            return [list(map(read_sound, shares.get(PARTS[fold], []))) for shares in self.own_sounds.values()]

        def sound(label: int, variant: int) -> Samples:
            rng, kind = self.stream(fold, _SOUND_STREAM, label, variant), SOUNDS[label]
            length = rng.randint(kind.frames[0], kind.frames[1] + 1) * FRAME_SAMPLES
            if lengths_only:
                return np.broadcast_to(np.float32(0), length)
            return (kind.make(rng, length) * fade(length, 0.002, 0.02)).astype(np.float32)

        return [[sound(label, variant) for variant in range(self.variants)] for label in range(len(SOUNDS))]

    def room(self, fold: str, index: int, audio: str = "foa") -> Room:
        def pick(shares: Shares) -> Path:
            return shares[PARTS[fold]][(FOLDS.index(fold) * self.rooms + index) % len(shares[PARTS[fold]])]

        rng, own = self.stream(fold, _ROOM_STREAM, index), self.recordings
        background = read_noise(pick(own.noise)) if own and own.noise else None
        if own and own.responses:
            return MeasuredRoom(rng, read_response(pick(own.responses)), background)
        return Room(rng, audio, background)

    def plan(self, fold: str, clip: int, bank: scenes.Bank) -> list[scenes.Source]:
        return scenes.plan(
            self.stream(fold, _PLAN_STREAM, clip), bank, self.frames, self.tracks(fold, clip), bool(self.own_sounds)
        )

    def name(self, fold: str, clip: int) -> str:
        mix = f"mix{clip + 1:03}"
        return (
            mix if fold == EVALUATION else f"fold{fold}_room{clip % self.rooms + 1}_{mix}_ov{self.tracks(fold, clip)}"
        )

    def labels(self, fold: str) -> dict[str, Events]:
        """Without rendering any clip."""
        bank = self.bank(fold, lengths_only=True)
        return {self.name(fold, clip): scenes.labels(self.plan(fold, clip, bank)) for clip in range(self.size(fold))}

    def depicts(self, name: str) -> str:
        return f"{self.key}/{name}"

    def scene(self, fold: str, clip: int) -> str:
        """Equal for clips that begin with the same sounds in the same places, whatever the corpus's sizes."""
        return digest(_VERSION, self.seed, fold, clip, self.own_sounds and self.recordings and self.recordings.key)

    def fingerprint(self, folds: Sequence[str]) -> str:
        """As its data set's is, without rendering any clip."""
        labels = (each for fold in sorted(folds) for each in sorted(self.labels(fold).items()))
        return digest([(label_digest(name, events), self.depicts(name)) for name, events in labels])

    def size(self, fold: str) -> int:
        return self.eval_clips if self.eval_clips and fold == EVALUATION else self.clips

    def tracks(self, fold: str, clip: int) -> int:
        return 1 if clip < self.size(fold) // 2 else 2


BUILT_IN = Corpus()


def built_in_folder(audio: str = "foa") -> Path:
    """The built-in set, whose audio in each format is simulated on first use."""
    folder = cache_folder() / "simulated" / BUILT_IN.key / audio / "built-in"
    if not exists(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not exists(folder):
                remove_abandoned(folder.parent, ".*/")
                with atomic(folder) as draft:
                    simulate(BUILT_IN, draft, audio)
    return folder


def open_built_in(split: Split, audio: str, extras: Sequence[Path] = ()) -> Dataset:
    """Checked against what the simulator wrote, so that a damaged cache cannot pass for the built-in set."""
    folder = built_in_folder(audio)
    remedy = f"The cached built-in set is damaged. Remove {folder}, and it will be simulated again."
    try:
        dataset = open_dataset(Catalogue(folder), split, audio, extras)
    except InputError as error:
        if str(folder) not in str(error):
            raise
        raise InputError(f"{remedy} ({error})") from error
    folds = split.train + split.validation + split.test
    marks = [mark for clip in dataset.folds(folds) for mark in (clip.audio_digest, clip.label_digest)]
    if len(marks) != 2 * len(folds) * BUILT_IN.clips or not Manifest(folder).entries.keys() >= set(marks):
        raise InputError(remedy)
    return dataset


def write_corpus(corpus: Corpus, root: Path, formats: Sequence[str]) -> None:
    """Into an empty folder, in which nothing shows until all is written."""
    if visible(root):
        raise InputError(f"{root} is not empty. Give a new folder.")
    if corpus.recordings and corpus.recordings.responses and "mic" in formats:
        raise InputError("Measured responses are ambisonic and cannot give MIC audio. Leave out one of the two.")
    needed = len(formats) * sum(map(corpus.size, FOLDS)) * corpus.frames * FRAME_SAMPLES * CHANNELS * 2
    root.mkdir(parents=True, exist_ok=True)
    refuse_without_space(root, needed, "Make fewer clips.")
    with TemporaryDirectory(prefix=".", dir=root) as scratch:
        draft = Path(scratch)
        for audio in formats:
            simulate(corpus, draft, audio)
        if corpus.own_sounds:
            classes = json.dumps(list(corpus.own_sounds), ensure_ascii=False)
            (draft / DESCRIPTION_FILE).write_text(f'like = "tau2020"\nclasses = {classes}\n', encoding="utf-8")
        for path in list(draft.iterdir()):
            path.rename(root / path.name)


def simulate(corpus: Corpus, root: Path, audio: str = "foa") -> None:
    manifest = []
    with (
        progress("Simulating the data", sum(map(corpus.size, FOLDS))) as bar,
        ThreadPoolExecutor(min(os.process_cpu_count() or 1, 8)) as pool,
    ):
        for fold in FOLDS:
            for folder in (audio_folder(root, fold, audio), label_folder(root, fold)):
                folder.mkdir(parents=True, exist_ok=True)
            rooms = pool.map(partial(corpus.room, fold, audio=audio), range(min(corpus.rooms, corpus.size(fold))))
            write = partial(_write_clip, corpus, root, fold, audio, corpus.bank(fold), list(rooms))
            for lines in pool.map(write, range(corpus.size(fold))):
                manifest.append(lines)
                bar.advance()
    with (root / MANIFEST_FILE).open("a", encoding="utf-8") as file:
        file.writelines(manifest)


def _write_clip(
    corpus: Corpus, root: Path, fold: str, audio_format: str, bank: scenes.Bank, rooms: list[Room], clip: int
) -> str:
    """Returns its lines of the manifest."""
    room, name = rooms[clip % corpus.rooms], corpus.name(fold, clip)
    sources = corpus.plan(fold, clip, bank)
    labels = scenes.labels(sources)
    write_events(label_folder(root, fold) / f"{name}.csv", labels)
    audio = scenes.render(corpus.stream(fold, _RENDER_STREAM, clip), sources, bank, room, corpus.frames)
    audio *= _PEAK / max(audio.max(), -audio.min())
    # Through memory, since libsndfile does not say that a disk is full.
    path, wav = audio_folder(root, fold, audio_format) / f"{name}.wav", io.BytesIO()
    samples = np.stack(list(audio.round().astype(np.int16)), axis=1)
    soundfile.write(wav, samples, SAMPLE_RATE, format="WAV")
    path.write_bytes(wav.getbuffer())
    sketch = sketch_of([samples * np.float32(2**-15)], audio_format)
    depicts, scene = corpus.depicts(name), corpus.scene(fold, clip)
    return manifest_lines(file_digest(path), depicts, scene, corpus.frames, sketch, label_digest(name, labels))
