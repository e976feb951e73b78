"""The record of a run: `result.json`, from which every table is made."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from seldbench.errors import InputError

RECORD_FILE = "result.json"
PREDICTIONS_FOLDER = "predictions"
WEIGHTS_FILE = "weights.safetensors"
HISTORY_FILE = "history.json"
METRICS = ("ER", "F", "LE", "LR", "SELD")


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


class History(Stored):
    format_version: Literal[1] = 1
    stages: dict[str, StageHistory]


class Data(Stored):
    name: str
    simulated: bool
    training_fingerprint: str  # of the clips that trained and selected the weights
    fingerprint: str  # of those and the test clips


class Folds(Stored):
    train: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...]


class Training(Stored):
    """How a set of weights came to be. It travels with them."""

    system: str
    fidelity: str
    preset: str
    settings: dict[str, Any]
    changed: dict[str, Any]  # the settings that differ from the preset
    seed: int
    data: Data
    split: str
    folds: Folds
    parameters: int


class Environment(Stored):
    device: str
    hardware: str
    threads: int
    platform: str
    versions: dict[str, str]
    code: str  # a digest of seldbench's source, which tells apart checkouts of one version


class Origin(Stored):
    data: Data
    split: str


class Record(Training):
    """`data`, `split` and `folds.test` say where the score was measured."""

    format_version: Literal[1] = 1
    metrics: dict[str, float]
    signature: str
    precision: str
    weights_from: Origin | None  # where stored weights were only scored
    environment: Environment
    finished: str
    timings: dict[str, float]
    unscored_rows: dict[str, int]
    recordings: dict[str, dict[str, float]]

    @field_validator("metrics")
    @classmethod
    def _has_every_metric(cls, metrics: dict[str, float]) -> dict[str, float]:
        if not set(METRICS) <= set(metrics):
            raise ValueError(f"needs {', '.join(METRICS)}")
        return metrics


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @property
    def metrics(self) -> dict[str, float]:
        return self.record.metrics


Kind = TypeVar("Kind", bound=Stored)


def parse(kind: type[Kind], text: str, source: Path) -> Kind:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        if any(fault["loc"] == ("format_version",) for fault in error.errors()):
            raise InputError(f"{source} is in a format that this seldbench does not know. Upgrade it.") from error
        fault = error.errors()[0]
        cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
        raise InputError(f"{source} is damaged or not from seldbench ({cause}). Restore or remove it.") from error


def read_run(folder: Path) -> Run:
    path = folder / RECORD_FILE
    return Run(folder, parse(Record, path.read_text(encoding="utf-8-sig", errors="replace"), path))


def find_runs(paths: Iterable[Path]) -> list[Run]:
    """The finished runs at or below each path."""
    folders = []
    for path in paths:
        found = [path.parent] if path.name == RECORD_FILE and path.is_file() else _run_folders(path)
        if not found:
            raise InputError(f"{path} holds no finished run. Give a folder that `seldbench run` wrote.")
        folders += found
    return [read_run(folder) for folder in folders]


def _run_folders(path: Path) -> list[Path]:
    if (path / RECORD_FILE).is_file():
        return [path]
    # A run is hidden until it is finished.
    return [found for child in sorted(path.glob("[!.]*/")) for found in _run_folders(child)]


def write_json(path: Path, stored: Stored) -> None:
    path.write_text(stored.model_dump_json(indent=1) + "\n", encoding="utf-8")
