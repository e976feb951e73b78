"""The one training loop."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seldbench.data.clips import Clip
from seldbench.engine.batches import Chunks
from seldbench.engine.model import Chain
from seldbench.engine.resuming import Snapshots
from seldbench.engine.stage_model import Inputs, StageModel, on_device
from seldbench.engine.winograd import use_winograd
from seldbench.errors import InputError
from seldbench.progress import progress, say
from seldbench.results.record import Checkpoint, StageHistory
from seldbench.scoring.scores import HIGHER_IS_BETTER
from seldbench.systems.labels import Labels

Learner = StageModel | Chain


def class_prior(clips: Sequence[Clip], classes: int) -> tuple[float, ...]:
    """Each class's share of the frames, kept away from 0 and 1."""
    rows = np.bincount(np.concatenate([clip.events.label for clip in clips]), minlength=classes)
    return tuple((rows / sum(clip.frames for clip in clips)).clip(1e-4, 0.99).tolist())


class TrainingStep:
    """Learns from one batch at a given rate, and returns the loss without waiting for the device."""

    def __init__(self, model: Learner) -> None:
        self._model, hardware = model, model.hardware
        if (hardware.device.type, hardware.precision) == ("cpu", "float32"):
            use_winograd(model)
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        decay = model.stage.recipe.weight_decay
        self.optimiser = torch.optim.AdamW(self._parameters, weight_decay=decay, fused=hardware.has_fused_optimiser)

    def __call__(self, inputs: Inputs, labels: Labels, rate: float) -> Tensor:
        model, stage, hardware = self._model, self._model.stage, self._model.hardware
        inputs, labels = on_device(model.streams, inputs, hardware), Labels(*map(hardware.send, labels))
        inputs, mixture = stage.augmentation.apply(model.streams, inputs, labels)
        outputs, classes = model(*inputs), model.dimensions.classes
        losses = [share * stage.output.loss(outputs, stage.output.encode(each, classes)) for share, each in mixture]
        loss = sum(losses[1:], losses[0])
        loss.backward()
        if stage.recipe.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._parameters, stage.recipe.clip_norm, foreach=True)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss.detach()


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
    recipe, hardware = model.stage.recipe, model.hardware
    steps, learn, state = recipe.total_steps(len(chunks)), TrainingStep(model), _State(torch.zeros(()))
    if stored := snapshots and snapshots.load():
        model.load_state_dict(stored["weights"])
        learn.optimiser.load_state_dict(stored["optimiser"])
        hardware.restore_generators(stored["generators"])
        state = _State(**stored["state"])
        say(f"{title}: resuming at step {state.step} of {steps}.")
    state.loss = state.loss.to(hardware.device)
    batches, started = chunks.batches(seed, state.step), time.perf_counter() - state.seconds
    model.train()
    with progress(title, steps, state.step) as bar:
        while state.step < steps:
            state.loss += learn(*next(batches), recipe.rate(state.step, steps))
            state.step, state.seconds = state.step + 1, time.perf_counter() - started
            is_checkpoint = state.step % recipe.validate_every == 0 or state.step == steps
            saves = snapshots and (snapshots.is_due or state.step == steps)
            if (is_checkpoint or saves) and not state.loss.isfinite():
                raise InputError(f"{title}: the loss diverged by step {state.step}. Try a lower --set learning_rate.")
            if is_checkpoint:
                bar.note = _checkpoint(model, state, validate() if validate else None)
                model.train()
            if snapshots and saves:
                parts = {"weights": model.state_dict(), "optimiser": learn.optimiser.state_dict()}
                snapshots.save(parts | {"generators": hardware.generators(), "state": vars(state)})
            bar.advance()
    if state.best_weights:
        model.load_state_dict(state.best_weights)
    checkpoints = [Checkpoint(**each) for each in state.checkpoints]
    return StageHistory(steps=steps, selected_step=state.best_step or steps, checkpoints=checkpoints)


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
