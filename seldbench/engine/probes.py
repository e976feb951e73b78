"""A few numbers that show what some weights or features make of made-up audio, so that a change of code is noticed."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor

from seldbench.data.audio import CHANNELS, FRAME_SAMPLES
from seldbench.engine.hardware import CPU
from seldbench.engine.model import Model
from seldbench.engine.stage_model import by_label, on_device
from seldbench.errors import InputError
from seldbench.geometry import to_vectors
from seldbench.systems.features.base import Features
from seldbench.systems.formats.base import OutputFormat

# Weights store what these give, so none of this may change.
_PROBES, _FRAMES, _SUMS = 3, 10, 4
_TOLERANCE = 2e-3

Probes = tuple[tuple[float, ...], ...]


def probes_of(model: Model) -> Probes:
    return tuple(_probes(model))


def behaves_as_stored(model: Model, stored: Probes) -> bool:
    """One probe that agrees is enough: where code picks among values, rounding may upset another."""
    return not stored or any(
        len(now) == len(then) and np.allclose(now, then, _TOLERANCE, _TOLERANCE)
        for now, then in zip(_probes(model), stored, strict=True)
    )


def features_probe(features: Features) -> list[str]:
    """Rounded, to be part of a key."""
    one, other = (features.extract(_audio(0).clone()) for _ in range(2))
    if not torch.allclose(one, other, 0, 0, equal_nan=True):
        raise InputError("features must be the same each time, since they are cached. Do what is random in training.")
    return [f"{value:.3g}" for value in _sums(one)]


def _probes(model: Model) -> Iterator[tuple[float, ...]]:
    """In float32 on the CPU, whatever the model runs on."""
    if (model.hardware.device, model.hardware.precision) != (CPU.device, CPU.precision):
        weights, stages = model.state_dict(), [each.stage for each in model.stages.values()]
        model = Model.untrained(stages, model.classes, CPU)
        model.load_state_dict(weights)
    for number in range(_PROBES):
        with CPU.seeded(0), torch.no_grad():
            sums = tuple(value for values in _results(model.eval(), number) for value in _sums(values))
        yield sums


def _results(model: Model, number: int) -> Iterator[Tensor]:
    activated: dict[str, Tensor] = {}
    for name, each in model.stages.items():
        stage = each.stage
        own = [by_label(stage.input.extract(_audio(number).clone()), stage.input)[None]] if stage.input else []
        outputs = each(*on_device(each.streams, [*own, *(activated[name] for name in stage.earlier_names)], CPU))
        activated[name] = stage.output.activate(outputs)
        yield from (outputs, activated[name])
    # Made-up audio may give no event, so decoding gets made-up outputs.
    assert isinstance(stage.output, OutputFormat)
    made_up = RandomState(number).standard_normal(outputs[:, :2].shape).astype(np.float32)
    events = stage.output.decode(stage.output.activate(torch.from_numpy(made_up))[0])
    yield torch.from_numpy(np.column_stack([events.frame, events.label, to_vectors(events.azimuth, events.elevation)]))


@cache
def _audio(number: int) -> Tensor:
    """Two noises that come and go, each with its own gains, over a faint background."""
    rng = RandomState(number)
    noises = rng.uniform(-1, 1, (2 + CHANNELS, _FRAMES * FRAME_SAMPLES))
    sources = noises[:2] * rng.uniform(size=(2, _FRAMES)).repeat(FRAME_SAMPLES, axis=1) ** 3
    gains = np.column_stack([np.ones(2), rng.uniform(-0.8, 0.8, (2, CHANNELS - 1))])
    return torch.from_numpy((sources.T @ gains / 4 + noises[2:].T / 200).astype(np.float32))


def _sums(values: Tensor) -> Sequence[float]:
    """Random ones, each of about the size of the values."""
    flat = values.double().nan_to_num(0, 0, 0).flatten().numpy()
    return (RandomState(0).standard_normal((_SUMS, len(flat))) @ flat / max(1, len(flat)) ** 0.5).tolist()
