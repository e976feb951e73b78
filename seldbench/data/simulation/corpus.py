"""A whole simulated data set, written in the TAU-NIGENS 2020 layout."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from filelock import FileLock
from numpy.random import RandomState

from seldbench.data.audio import FRAME_SAMPLES, SAMPLE_RATE, Samples
from seldbench.data.dataset import SIMULATION_MANIFEST, audio_folder, label_folder
from seldbench.data.simulation import scenes
from seldbench.data.simulation.rooms import Room
from seldbench.data.simulation.sounds import SOUNDS
from seldbench.data.simulation.synthesis import fade
from seldbench.data.splits import EVALUATION
from seldbench.events import Events
from seldbench.layouts import write_events
from seldbench.progress import progress
from seldbench.storage import atomic, cache_folder, digest, file_digest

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
    frames: int = 600
    rooms: int = 4
    variants: int = 10  # of each class

    @property
    def key(self) -> str:
        return digest(_VERSION, asdict(self))

    def stream(self, fold: str, *purpose: int) -> RandomState:
        return RandomState([self.seed, FOLDS.index(fold), *purpose])

    def bank(self, fold: str) -> scenes.Bank:
        def sound(label: int, variant: int) -> Samples:
            rng, kind = self.stream(fold, _SOUND_STREAM, label, variant), SOUNDS[label]
            length = rng.randint(kind.frames[0], kind.frames[1] + 1) * FRAME_SAMPLES
            return (kind.make(rng, length) * fade(length, 0.002, 0.02)).astype(np.float32)

        return [[sound(label, variant) for variant in range(self.variants)] for label in range(len(SOUNDS))]

    def room(self, fold: str, index: int, audio: str = "foa") -> Room:
        return Room(self.stream(fold, _ROOM_STREAM, index), audio)

    def plan(self, fold: str, clip: int, bank: scenes.Bank) -> list[scenes.Source]:
        return scenes.plan(self.stream(fold, _PLAN_STREAM, clip), bank, self.frames, self.tracks(clip))

    def name(self, fold: str, clip: int) -> str:
        mix = f"mix{clip + 1:03}"
        return mix if fold == EVALUATION else f"fold{fold}_room{clip % self.rooms + 1}_{mix}_ov{self.tracks(clip)}"

    def labels(self, fold: str) -> dict[str, Events]:
        """Without rendering any clip."""
        bank = self.bank(fold)
        return {self.name(fold, clip): scenes.labels(self.plan(fold, clip, bank)) for clip in range(self.clips)}

    def tracks(self, clip: int) -> int:
        return 1 if clip < self.clips // 2 else 2


BUILT_IN = Corpus()


def built_in_folder(audio: str = "foa") -> Path:
    """The built-in set, whose audio in each format is simulated on first use."""
    folder = cache_folder() / "data" / BUILT_IN.key / audio / "built-in"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                for abandoned in folder.parent.glob(".*/"):  # by a process that was killed
                    shutil.rmtree(abandoned)
                with atomic(folder) as draft:
                    simulate(BUILT_IN, draft, audio)
    return folder


def simulate(corpus: Corpus, root: Path, audio: str = "foa") -> None:
    manifest = []
    with (
        progress("Simulating the data", len(FOLDS) * corpus.clips) as bar,
        ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
    ):
        for fold in FOLDS:
            for folder in (audio_folder(root, fold, audio), label_folder(root, fold)):
                folder.mkdir(parents=True, exist_ok=True)
            rooms = pool.map(partial(corpus.room, fold, audio=audio), range(corpus.rooms))
            write = partial(_write_clip, corpus, root, fold, audio, corpus.bank(fold), list(rooms))
            for path in pool.map(write, range(corpus.clips)):
                manifest.append(f"{file_digest(path)} {corpus.key}/{path.stem}\n")
                bar.advance()
    with (root / SIMULATION_MANIFEST).open("a", encoding="utf-8") as file:
        file.writelines(manifest)


def _write_clip(
    corpus: Corpus, root: Path, fold: str, audio_format: str, bank: scenes.Bank, rooms: list[Room], clip: int
) -> Path:
    room, name = clip % len(rooms), corpus.name(fold, clip)
    sources = corpus.plan(fold, clip, bank)
    write_events(label_folder(root, fold) / f"{name}.csv", scenes.labels(sources))
    audio = scenes.render(corpus.stream(fold, _RENDER_STREAM, clip), sources, bank, rooms[room], corpus.frames)
    audio *= _PEAK / max(audio.max(), -audio.min())
    path = audio_folder(root, fold, audio_format) / f"{name}.wav"
    soundfile.write(path, np.stack(list(audio.round().astype(np.int16)), axis=1), SAMPLE_RATE)
    return path
