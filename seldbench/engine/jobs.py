"""What to run, checked in full before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seldbench.data.catalogue import Catalogue
from seldbench.engine import authors_weights, checkpoints
from seldbench.engine.coverage import used_augmentation
from seldbench.engine.hardware import CPU
from seldbench.engine.rehearsal import rehearse
from seldbench.engine.weights import read_model, read_provenance, stored_stages, weights_file
from seldbench.errors import InputError, unknown_name
from seldbench.progress import say
from seldbench.splits import SPLIT_NAMES, SPLITS, Split
from seldbench.systems import registry
from seldbench.systems.overrides import describe, override
from seldbench.systems.system import Stage, System

_MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Request:
    """The options of `run` that decide its results. None is one that was not given."""

    data: Path | None = None
    preset: str | None = None
    split: str | None = None
    audio: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    weights: Path | None = None
    scaler: Path | None = None
    init: Path | None = None
    pretrained: Path | None = None
    extra: Sequence[Path] = ()

    def folds(self, split: str) -> Split:
        return Catalogue(self.data).split(split) if self.data else SPLITS[split]


@dataclass(frozen=True)
class Job:
    system: System
    preset: str
    audio: str
    stages: tuple[Stage, ...]
    split: str
    folds: Split
    seed: int
    weights: Path | None = None  # scored in place of training
    init: Path | None = None  # weights to go on training
    pretrained: Mapping[str, Path] = field(default_factory=dict)  # checkpoints, by the stage that starts from each


def plan(models: Sequence[str], seeds: Sequence[int | None], request: Request) -> list[Job]:
    """A job for each model and seed."""
    if request.split is not None and request.split not in SPLIT_NAMES:
        raise unknown_name("split", request.split, SPLIT_NAMES)
    if any(not 0 <= (seed or 0) <= _MAX_SEED for seed in seeds):
        raise InputError(f"The seed must be from 0 to {_MAX_SEED}.")
    if sum(start is not None for start in (request.weights, request.init, request.pretrained)) > 1:
        raise InputError("--weights, --init and --pretrained each say where the weights come from. Give one of them.")
    is_foreign = request.weights is not None and request.weights.suffix.lower() in authors_weights.SUFFIXES
    if request.scaler and not is_foreign:
        raise InputError("--scaler goes with an authors' checkpoint in --weights. Our own weights hold their scaler.")
    if request.weights and request.extra:
        raise InputError("--extra is for training, and --weights only scores. Use --init to train further.")
    systems = [registry.get(name) for name in models]
    if request.weights:
        return [job for system in systems for job in _scoring_jobs(system, seeds, request, request.weights, is_foreign)]
    jobs = [_training_job(system, request) for system in systems]
    if request.pretrained and not any(job.pretrained for job in jobs):
        raise InputError(f"No stage of {', '.join(models)} starts from a checkpoint. Leave --pretrained out.")
    return [replace(job, seed=seed or 0) for job in jobs for seed in seeds]


def _training_job(system: System, request: Request) -> Job:
    preset, audio = request.preset or ("quick" if request.data is None else "paper"), request.audio or "foa"
    if init := request.init and weights_file(request.init):
        trained = read_provenance(init).training
        _refuse_disagreement(
            init, "--init", {"--preset": (request.preset, trained.preset), "--audio": (request.audio, trained.audio)}
        )
        preset, audio = trained.preset, trained.audio
        before = [each.stage for each in read_model(init, system, CPU).stages.values()]
        # What the weights mean is theirs; how they go on learning is the preset's.
        stages = tuple(
            replace(fresh, input=old.input, network=old.network, output=old.output)
            for fresh, old in zip(system.stages(preset, audio), before, strict=True)
        )
    else:
        stages = system.stages(preset, audio)
    changed = override(stages, request.settings)
    if init and [stage.input for stage in changed] != [stage.input for stage in stages]:
        raise InputError(f"--set changes the features that {init} was trained on. Leave those settings out.")
    rehearse(system.name, changed)
    changed = _without_idle_changes(system.name, changed, stages)
    split = request.split or "dev"
    folds = request.folds(split)
    pretrained = {
        stage.name: request.pretrained or checkpoints.fetch(stage.pretrained)
        for stage in changed
        if stage.pretrained and not init
    }
    return Job(system, preset, audio, changed, split, folds, 0, init=init, pretrained=pretrained)


def _without_idle_changes(name: str, stages: tuple[Stage, ...], preset: Sequence[Stage]) -> tuple[Stage, ...]:
    """Augmentation that was asked for and can change nothing is put back, so that no table shows it."""
    before = describe(preset)
    asked = [
        key for key, value in describe(stages).items() if ".augmentation." in key and value and value != before[key]
    ]
    used = used_augmentation(stages) if asked else {}
    idle = {key: before[key] for key in asked if key.split(".")[2] not in used[key.split(".")[0]]}
    for setting in dict.fromkeys(key.split(".")[2] for key in idle):
        if not any(setting in names for names in used.values()):
            say(f"{setting} changes nothing in the input of {name}, so it is left off.")
    return override(stages, idle)


def _scoring_jobs(
    system: System, seeds: Sequence[int | None], request: Request, given: Path, is_foreign: bool
) -> list[Job]:
    """Stored weights bring their own preset, seed and settings. Any that are given as well must agree."""
    if is_foreign:
        weights = authors_weights.converted(system, given, request.scaler, request.data, request.split)
    else:
        weights = weights_file(given)
    stages, trained = stored_stages(weights, system), read_provenance(weights).training
    for seed in seeds:
        options = {
            "--preset": (request.preset, trained.preset),
            "--audio": (request.audio, trained.audio),
            "--seed": (seed, trained.seed),
            "--set": (describe(override(stages, request.settings)), describe(stages)),
        }
        _refuse_disagreement(given, "--weights", options)
    split = request.split or trained.split
    return [Job(system, trained.preset, trained.audio, stages, split, request.folds(split), trained.seed, weights)]


def _refuse_disagreement(weights: Path, option: str, given_and_stored: Mapping[str, tuple[object, object]]) -> None:
    for name, (given, stored) in given_and_stored.items():
        if given not in (None, stored):
            raise InputError(f"{name} differs from how {weights} was trained. Leave it out when giving {option}.")
