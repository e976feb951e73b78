"""Trying a system on made-up input, so that what does not fit together is found before any work starts."""

from collections.abc import Sequence

import torch

from seldbench.editions import CLASSES
from seldbench.engine.hardware import CPU
from seldbench.engine.model import Chain, Model
from seldbench.engine.probes import features_probe
from seldbench.engine.stage_model import Inputs, StageModel, on_device
from seldbench.errors import InputError
from seldbench.systems.formats.base import OutputFormat
from seldbench.systems.labels import EMPTY, Labels
from seldbench.systems.loading import blamed_on
from seldbench.systems.system import Stage


def made_up_batch(model: StageModel | Chain, frames: int, batch: int = 2) -> tuple[Inputs, Labels]:
    classes = torch.randint(EMPTY, model.dimensions.classes, (batch, frames, 3)).sort(descending=True).values
    directions = torch.nn.functional.normalize(torch.randn(*classes.shape, 3), dim=-1) * (classes != EMPTY)[..., None]
    return [torch.rand(batch, frames, *shape) for shape in model.input_shapes()], Labels(classes, directions)


def rehearse(name: str, stages: Sequence[Stage], frames: int = 3) -> Model:
    """Build the stages and pass a batch through each."""
    if not stages or not isinstance(stages[-1].output, OutputFormat):
        raise InputError(f"The last stage of {name} must have an OutputFormat, which gives events.")
    model = Model(CLASSES, CPU)
    with CPU.seeded(0), torch.no_grad():
        for stage in stages:
            with blamed_on(f"{name} ({stage.name})" if len(stages) > 1 else name):
                _check_description(stage, list(model.stages))
                _pass_batch(model.add(stage).eval(), frames)
    return model


def _check_description(stage: Stage, before: list[str]) -> None:
    if stage.name in before or not stage.name.isidentifier():
        raise InputError("each stage needs a name of its own, of letters, digits and underscores.")
    if not set(stage.earlier_names) <= set(before) or not (stage.input or stage.earlier_names):
        raise InputError(f"a stage must hear features or stages before it, which are {before}.")
    if stage.recipe.select_by not in stage.output.metrics:
        raise InputError(f"select_by must be one of {', '.join(stage.output.metrics)}. Set it for one stage alone.")


def _pass_batch(model: StageModel, frames: int) -> None:
    stage = model.stage
    if stage.input:
        features_probe(stage.input)
    inputs, labels = made_up_batch(model, frames)
    inputs, _ = stage.augmentation.apply(model.streams, on_device(model.streams, inputs, CPU), labels)
    outputs, targets = model(*inputs), stage.output.encode(labels, model.dimensions.classes)
    if outputs.shape != targets.shape:
        raise InputError(
            f"the network gives the shape {tuple(outputs.shape)}, but {type(stage.output).__name__} needs "
            f"{tuple(targets.shape)}: batch, label frame, and dimensions.output_shape."
        )
    if stage.output.loss(outputs, targets).dim():
        raise InputError("the loss must be one number for the whole batch.")
