"""The one training loop."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from seldbench.data.dataset import Clip
from seldbench.engine.batches import Chunks
from seldbench.engine.model import Chain
from seldbench.engine.stage_model import Inputs, StageModel, on_device
from seldbench.engine.winograd import use_winograd
from seldbench.errors import InputError
from seldbench.progress import progress
from seldbench.results.record import Checkpoint, StageHistory
from seldbench.scoring.scores import HIGHER_IS_BETTER
from seldbench.systems.labels import Labels

Learner = StageModel | Chain


def class_prior(clips: Sequence[Clip], classes: int) -> tuple[float, ...]:
    """Each class's share of the frames, kept away from 0 and 1."""
    rows = np.bincount(np.concatenate([clip.events.label for clip in clips]), minlength=classes)
    return tuple((rows / sum(clip.frames for clip in clips)).clip(1e-4, 0.99).tolist())


def training_step(model: Learner) -> Callable[[Inputs, Labels, float], Tensor]:
    """A function that learns from one batch at a given rate. It returns the loss without waiting for the device."""
    stage, hardware = model.stage, model.hardware
    if (hardware.device.type, hardware.precision) == ("cpu", "float32"):
        use_winograd(model)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(
        parameters, weight_decay=stage.recipe.weight_decay, fused=hardware.has_fused_optimiser
    )

    def step(inputs: Inputs, labels: Labels, rate: float) -> Tensor:
        inputs, labels = on_device(model.streams, inputs, hardware), Labels(*map(hardware.send, labels))
        inputs, mixture = stage.augmentation.apply(model.streams, inputs, labels)
        outputs, classes = model(*inputs), model.dimensions.classes
        losses = [share * stage.output.loss(outputs, stage.output.encode(each, classes)) for share, each in mixture]
        loss = sum(losses[1:], losses[0])
        loss.backward()
        if stage.recipe.clip_norm:
            torch.nn.utils.clip_grad_norm_(parameters, stage.recipe.clip_norm, foreach=True)
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    return step


def train(
    model: Learner, chunks: Chunks, validate: Callable[[], dict[str, float]] | None, seed: int, title: str
) -> StageHistory:
    """Fit the model, and leave it with the weights that did best in validation, or the last ones if there is none."""
    recipe = model.stage.recipe
    steps = recipe.total_steps(len(chunks))
    batches, learn = chunks.batches(seed), training_step(model)
    sign = -1 if recipe.select_by in HIGHER_IS_BETTER else 1
    checkpoints: list[Checkpoint] = []
    best, best_step, best_weights = math.inf, steps, None
    started = time.perf_counter()
    with progress(title, steps) as bar:
        for first in range(0, steps, recipe.validate_every):
            last = min(first + recipe.validate_every, steps)
            model.train()
            total = torch.zeros((), device=model.hardware.device)
            for step in range(first, last):
                total += learn(*next(batches), recipe.rate(step, steps))
                bar.advance()
            loss = total.item() / (last - first)
            if not math.isfinite(loss):
                raise InputError(f"{title}: the loss diverged by step {last}. Try a lower --set learning_rate.")
            metrics = validate() if validate else None
            checkpoints.append(Checkpoint(step=last, seconds=time.perf_counter() - started, loss=loss, metrics=metrics))
            bar.note = f"loss {loss:.4f}"
            if metrics:
                bar.note += f", validation {recipe.select_by} {metrics[recipe.select_by]:.3f}"
                if sign * metrics[recipe.select_by] <= best:
                    best, best_step = sign * metrics[recipe.select_by], last
                    best_weights = {name: values.clone() for name, values in model.state_dict().items()}
    if best_weights:
        model.load_state_dict(best_weights)
    return StageHistory(steps=steps, selected_step=best_step, checkpoints=checkpoints)
