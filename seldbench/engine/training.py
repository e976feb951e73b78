"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seldbench.data.clips import Clip
from seldbench.engine.batches import Chunks
from seldbench.engine.memory import PeakMemory, explained_shortage, refuse_oversized
from seldbench.engine.resuming import Snapshots
from seldbench.engine.stage_model import on_device
from seldbench.engine.step import Learner, TrainingStep
from seldbench.errors import InputError
from seldbench.progress import progress, say
from seldbench.results.record import Checkpoint, StageHistory
from seldbench.scoring.scores import HIGHER_IS_BETTER


def class_prior(clips: Sequence[Clip], classes: int) -> tuple[float, ...]:
    """Each class's share of the frames, kept away from 0 and 1."""
    rows = np.bincount(np.concatenate([clip.events.label for clip in clips]), minlength=classes)
    return tuple((rows / sum(clip.frames for clip in clips)).clip(1e-4, 0.99).tolist())


@contextmanager
def prepared(model: Learner, chunks: Chunks, steps: int) -> Iterator[TrainingStep]:
    """A step for these chunks, in a block where too large a batch gets a clear message."""
    recipe, hardware = model.stage.recipe, model.hardware

    def forward(count: int) -> Tensor:
        return model.eval()(*on_device(model.streams, chunks.stacked([(0, 0)] * count)[0], hardware))

    with hardware.seeded(0):
        refuse_oversized(forward, recipe, hardware)
    with explained_shortage(recipe):
        yield TrainingStep(model.train(), steps)


@dataclass
class _State:
    """All that the rest of training depends on, besides the weights, the optimiser and the random generators."""

    loss: Tensor  # summed since the last checkpoint
    step: int = 0
    seconds: float = 0
    checkpoints: list[dict[str, Any]] = field(default_factory=list)
    best: float = math.inf
    best_step: int = 0
    best_weights: dict[str, Tensor] | None = None


def train(
    model: Learner,
    chunks: Chunks,
    validate: Callable[[], dict[str, float]] | None,
    seed: int,
    title: str,
    snapshots: Snapshots | None = None,
) -> StageHistory:
    """Fit the model, and leave it with the weights that did best in validation, or the last ones if there is none."""
    recipe, hardware, team = model.stage.recipe, model.hardware, model.hardware.team
    steps, state = recipe.total_steps(len(chunks)), _State(torch.zeros(()))
    with prepared(model, chunks, steps) as learn, PeakMemory(hardware) as memory:
        if stored := snapshots and team.decided(snapshots.load):
            model.load_state_dict(stored["weights"])
            for optimiser, saved in zip(learn.optimisers, stored["optimisers"], strict=True):
                optimiser.load_state_dict(saved)
            hardware.restore_generators(stored["generators"])
            state = _State(**stored["state"])
            say(f"{title}: resuming at step {state.step} of {steps}.")
        state.loss = state.loss.to(hardware.device)
        batches, started = chunks.batches(seed, state.step), time.perf_counter() - state.seconds
        with progress(title, steps, state.step) as bar:
            while state.step < steps:
                state.loss += learn(*next(batches), recipe.rate(state.step, steps))
                state.step += 1
                is_checkpoint = state.step % recipe.validate_every == 0 or state.step == steps
                saves = snapshots and team.is_leader and (snapshots.is_due or state.step == steps)
                if (is_checkpoint or saves) and not state.loss.isfinite():
                    raise InputError(
                        f"{title}: the loss diverged by step {state.step}. Try a lower --set learning_rate."
                    )
                state.seconds = time.perf_counter() - started
                if is_checkpoint:
                    team.take_leaders_statistics(model)
                    bar.note = _checkpoint(model, state, validate() if validate else None)
                    model.train()
                if snapshots and saves:
                    parts = {
                        "weights": model.state_dict(),
                        "optimisers": [each.state_dict() for each in learn.optimisers],
                    }
                    snapshots.save(parts | {"generators": hardware.generators(), "state": vars(state)})
                bar.advance()
    if state.best_weights:
        model.load_state_dict(state.best_weights)
    return StageHistory(
        steps=steps,
        selected_step=state.best_step or steps,
        checkpoints=[Checkpoint(**each) for each in state.checkpoints],
        peak_memory_mb=memory.megabytes,
    )


def _checkpoint(model: Learner, state: _State, metrics: dict[str, float] | None) -> str:
    """Note the loss and any metrics, and keep the weights if they are the best yet. Returns a line of news."""
    loss = state.loss.item() / (state.step - (state.checkpoints[-1]["step"] if state.checkpoints else 0))
    state.loss.zero_()
    state.checkpoints.append({"step": state.step, "seconds": state.seconds, "loss": loss, "metrics": metrics})
    if not metrics:
        return f"loss {loss:.4f}"
    name = model.stage.recipe.select_by
    cost = -metrics[name] if name in HIGHER_IS_BETTER else metrics[name]
    if cost <= state.best:
        state.best, state.best_step = cost, state.step
        state.best_weights = {key: values.clone() for key, values in model.state_dict().items()}
    return f"loss {loss:.4f}, validation {name} {metrics[name]:.3f}"
