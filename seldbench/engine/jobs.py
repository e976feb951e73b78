"""What to run, checked in full before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from seldbench.data.dataset import CLASSES
from seldbench.engine.hardware import Hardware
from seldbench.engine.model import Model
from seldbench.engine.weights import read_provenance
from seldbench.errors import InputError
from seldbench.systems import registry
from seldbench.systems.overrides import describe, override
from seldbench.systems.system import Stage, System

_MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Job:
    system: System
    preset: str
    stages: tuple[Stage, ...]
    split: str
    seed: int
    weights: Path | None = None  # scored in place of training


def training_job(name: str, preset: str, split: str, seed: int, settings: Mapping[str, Any]) -> Job:
    if not 0 <= seed <= _MAX_SEED:
        raise InputError(f"The seed must be from 0 to {_MAX_SEED}, not {seed}.")
    system = registry.get(name)
    stages = override(system.stages(preset), settings)
    # A network refuses sizes that do not fit together when it is built.
    hardware = Hardware(torch.device("cpu"))
    with hardware.seeded(seed):
        Model.untrained(stages, CLASSES, hardware)
    return Job(system, preset, stages, split, seed)


def scoring_job(
    name: str, weights: Path, preset: str | None, split: str | None, seed: int | None, settings: Mapping[str, Any]
) -> Job:
    """Stored weights bring their own preset, seed and settings. Any that are given as well must agree."""
    system, trained = registry.get(name), read_provenance(weights).training
    if system.name != trained.system:
        raise InputError(f"{weights} holds {trained.system}, not {system.name}. Run {trained.system} with it.")
    stages = override(system.stages(trained.preset), trained.settings)
    for option, agrees in {
        "--preset": preset in (None, trained.preset),
        "--seed": seed in (None, trained.seed),
        "--set": describe(override(stages, settings)) == describe(stages),
    }.items():
        if not agrees:
            raise InputError(f"{option} differs from how {weights} was trained. Leave it out when giving --weights.")
    return Job(system, trained.preset, stages, split or trained.split, trained.seed, weights)
