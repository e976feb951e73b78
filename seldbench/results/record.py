"""The record of a run: `result.json`, from which every table is made."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from seldbench import official
from seldbench.data.clips import labels_fingerprint
from seldbench.data.dataset import Dataset
from seldbench.errors import InputError, some_of
from seldbench.paths import is_file, visible_folders
from seldbench.progress import say
from seldbench.scoring.matching import Counts
from seldbench.scoring.protocols import Rules, rules_of
from seldbench.scoring.scores import METRICS, Score
from seldbench.splits import Split
from seldbench.storage import digest

RECORD_FILE = "result.json"
PREDICTIONS_FOLDER = "predictions"
REFERENCES_FILE = "references.zip"
WEIGHTS_FILE = "weights.safetensors"
HISTORY_FILE = "history.json"
EXTERNAL = "external"  # the fidelity of predictions that came from other code
_GIVE_A_RUN = "Give a folder that `seldbench run` wrote."


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Checkpoint(Stored):
    step: int
    seconds: float
    loss: float  # the mean since the checkpoint before
    metrics: dict[str, float] | None  # on the validation fold


class StageHistory(Stored):
    steps: int
    selected_step: int
    checkpoints: list[Checkpoint]
    reused: bool = False  # whether another run trained it
    peak_memory_mb: float | None = None


class History(Stored):
    format_version: Literal[1] = 1
    stages: dict[str, StageHistory]


class Data(Stored):
    name: str
    simulated: bool
    official: bool  # whether every clip is TAU-NIGENS 2020's, and no fold lacks one
    training_fingerprint: str  # of the clips that trained and selected the weights
    fingerprint: str  # of those and the test clips
    test_labels: str  # the fingerprint of the references alone
    # Of the audio's very bytes, where the two above are of its sound. Without these, those are of the bytes.
    training_file_fingerprint: str | None = None
    file_fingerprint: str | None = None

    @classmethod
    def of(cls, dataset: Dataset, split: Split, trained_on: Data | None = None) -> Self:
        """`trained_on` stands in for the training and validation folds, when stored weights are tested."""
        if trained_on:
            learnt, files, is_official = trained_on.training_fingerprint, trained_on.training_files, trained_on.official
        else:
            learnt, files = (
                digest(each(split.train), each(split.validation))
                for each in (dataset.fingerprint, dataset.file_fingerprint)
            )
            is_official = dataset.is_official(split.train + split.validation)
        whole, all_files = (
            digest(part, of(split.test))
            for part, of in ((learnt, dataset.fingerprint), (files, dataset.file_fingerprint))
        )
        return cls(
            name=dataset.name,
            simulated=dataset.simulated,
            official=is_official and dataset.is_official(split.test),
            training_fingerprint=learnt,
            fingerprint=whole,
            test_labels=labels_fingerprint(dataset.labels(split.test)),
            training_file_fingerprint=files if files != learnt else None,
            file_fingerprint=all_files if all_files != whole else None,
        )

    @classmethod
    def official_set(cls, test_labels: str = "") -> Self:
        """For what was trained on the official data elsewhere."""
        fingerprints = {"training_fingerprint": "", "fingerprint": test_labels, "test_labels": test_labels}
        return cls(name=official.NAME, simulated=False, official=True, **fingerprints)

    @property
    def training_files(self) -> str:
        return self.training_file_fingerprint or self.training_fingerprint

    @property
    def files(self) -> str:
        return self.file_fingerprint or self.fingerprint

    def trained_as(self, other: Data) -> bool:
        return self.training_fingerprint == other.training_fingerprint or self.training_files == other.training_files

    @property
    def identity(self) -> tuple[str, ...]:
        """Among records that are `linked`, equal for data on which scores may be compared."""
        return (self.test_labels,) if self.official else (self.test_labels, self.fingerprint)


class Folds(Stored):
    train: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...]


class Training(Stored):
    """How a set of weights came to be. It travels with them. None is what an outside system has left unstated."""

    system: str
    fidelity: str
    description: str = ""  # of an outside system
    preset: str
    settings: dict[str, Any]
    changed: dict[str, Any]  # the settings that differ from the preset
    seed: int
    data: Data
    split: str
    folds: Folds
    audio: str
    augmentation: tuple[str, ...] | None
    outside_data: tuple[str, ...] = ()
    started_from: tuple[str, ...] = ()  # weights other than the system's own starting point
    ensemble: bool = False
    # The shares of the training labels that the output format cannot hold: of their "sources" and "distances".
    dropped_labels: dict[str, float] = {}
    parameters: int | None


class Environment(Stored):
    device: str
    hardware: str
    threads: int
    processes: int = 1
    platform: str
    versions: dict[str, str]
    code: str  # a digest of the code that can change the result

    def listed_versions(self) -> str:
        return ", ".join(f"{name} {version}" for name, version in self.versions.items())


class Latency(Stored):
    """Milliseconds for one 4 s chunk. A percentile is None without the samples to place it."""

    median: float
    p95: float | None
    p99: float | None
    samples: int


class Speed(Stored):
    """A chunk is 4 s of audio, whatever length the system takes at once."""

    gflops: float
    peak_memory_mb: float | None  # in training
    train_chunks_per_s: float | None
    infer_chunks_per_s: float  # from features
    latency_ms: Latency  # from the waveform
    network_latency_ms: Latency  # from features
    real_time_factor: float  # seconds of work for a second of audio, from the waveform to events
    hears_seconds: float  # the most audio, from a frame's start on, that its answer waits for


class Origin(Stored):
    data: Data
    split: str


class Record(Training):
    """`data`, `split` and `folds.test` say where the score was measured."""

    format_version: Literal[1] = 1
    metrics: dict[str, float]
    signature: str
    classes: tuple[str, ...] = ()  # their names, where known
    precision: str | None = None
    weights_from: Origin | None = None  # where stored weights were only scored
    environment: Environment | None = None
    finished: str
    timings: dict[str, float] = {}
    speed: Speed | None = None
    unscored_rows: dict[str, int]
    recordings: dict[str, dict[str, float | list[float]]]  # lists are by class, for a macro average
    stages: dict[str, dict[str, float]] = {}  # the test metrics of each stage before the last

    @classmethod
    def scored(cls, training: Training, rules: Rules, score: Score | None, **facts: Any) -> Self:
        """Without a score, for test audio that has no labels, the figures are empty."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(**dict(training) | figures_of(score) | facts, signature=rules.signature, finished=now)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.metrics and not self.recordings:
            return self
        if not set(METRICS) <= set(self.metrics):
            raise ValueError(f"metrics needs {', '.join(METRICS)}")
        try:
            with np.errstate(all="ignore"):
                self.rules.metrics(self.counts())
        except (KeyError, StopIteration) as error:
            raise ValueError("recordings lacks some counts") from error
        return self

    @property
    def rules(self) -> Rules:
        return rules_of(self.signature)

    def counts(self) -> Counts:
        """By recording, in the order of their names, and by class where the record has that."""
        rows = [self.recordings[name] for name in sorted(self.recordings, key=str.lower)]
        return {
            counter: np.array([row[counter] for row in rows]).reshape(len(rows), -1) for counter in next(iter(rows))
        }


def linked(records: Iterable[Record]) -> list[Record]:
    """With one fingerprint for all that were made of the same files. Released records have only that of the bytes."""
    records = list(records)
    data = sorted(
        (record.data for record in records), key=lambda each: (each.fingerprint != each.files, each.fingerprint)
    )
    by_files = {each.files: each.fingerprint for each in data}
    return [
        record.model_copy(update={"data": record.data.model_copy(update={"fingerprint": by_files[record.data.files]})})
        for record in records
    ]


def figures_of(score: Score | None) -> dict[str, Any]:
    """What a record takes from its score."""
    values = (score.metrics, score.unscored_rows, score.needed_counts()) if score else ({}, {}, {})
    return dict(zip(("metrics", "unscored_rows", "recordings"), values, strict=True))


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @property
    def metrics(self) -> dict[str, float]:
        return self.record.metrics


def parse[Kind: Stored](kind: type[Kind], text: str, source: Path) -> Kind:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        if any(fault["loc"] == ("format_version",) for fault in error.errors()):
            raise InputError(f"{source} is in a format that this seldbench does not know. Upgrade it.") from error
        fault = error.errors()[0]
        cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
        raise InputError(f"{source} is damaged or not from seldbench ({cause}). Restore or remove it.") from error


def read_json[Kind: Stored](kind: type[Kind], path: Path) -> Kind:
    return parse(kind, path.read_text(encoding="utf-8-sig", errors="replace"), path)


def read_run(folder: Path) -> Run:
    return Run(folder, read_json(Record, folder / RECORD_FILE))


def find_runs(paths: Iterable[Path], remedy: str = _GIVE_A_RUN) -> list[Run]:
    """The finished runs at or below each path that have a score."""
    runs = [run for path in paths for run in runs_at(path, remedy)]
    if unscored := [run.folder for run in runs if not run.metrics]:
        note = f"{some_of(unscored)} had no test labels, and so no score."
        if len(unscored) == len(runs):
            raise InputError(f"{note} Add the labels, and score it with `seldbench run --weights`.")
        say(note)
    return [run for run in runs if run.metrics]


def runs_at(path: Path, remedy: str = _GIVE_A_RUN) -> list[Run]:
    """Of a run's folder, its record, or a folder of runs."""
    found = run_folders(path.parent if path.name == RECORD_FILE and is_file(path) else path)
    if not found:
        raise InputError(f"{path} holds no finished run. {remedy}")
    return list(map(read_run, found))


def run_folders(path: Path) -> list[Path]:
    if is_file(path / RECORD_FILE):
        return [path]
    # A run is hidden until it is finished.
    return [found for child in visible_folders(path) for found in run_folders(child)]


def folder_name(system: str, preset: str, data: Data, split: str, seed: int, key: str) -> str:
    """Safe on any file system, whatever the names hold."""
    words = [text[:40] for text in (system, preset, data.name, split, f"seed{seed}")]
    return safe_name("-".join([*words, key]))


def safe_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]+|^-", "_", text)


def write_json(path: Path, stored: Stored) -> None:
    path.write_text(stored.model_dump_json(indent=1) + "\n", encoding="utf-8")
