"""One step of training: on one device or a team of them, whole or in parts, eager or compiled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from seldbench.engine.model import Chain
from seldbench.engine.muon import Muon, matrices
from seldbench.engine.stage_model import Inputs, StageModel, on_device
from seldbench.errors import InputError
from seldbench.systems.labels import Labels

Learner = StageModel | Chain
_STEPS_THAT_REPAY_COMPILING = 10_000


class TrainingStep:
    """Learns from one batch at a given rate, and returns the loss without waiting for the device.

    A team's processes all draw and augment the same batch. Each passes its share through the network, and the loss
    is taken over everyone's outputs, so that a loss which is no plain mean stays what it is in one process.
    """

    def __init__(self, model: Learner, steps: int = 1) -> None:
        self._model, hardware, recipe = model, model.hardware, model.stage.recipe
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimisers = _optimisers(model, self._parameters)
        self._parallel = DistributedDataParallel(model, find_unused_parameters=True) if hardware.team.size > 1 else None
        self._forward: Callable[..., Tensor] = self._parallel or model
        on_cuda = hardware.device.type == "cuda"
        repays = on_cuda and steps >= _STEPS_THAT_REPAY_COMPILING and find_spec("triton") is not None
        self.is_compiled = repays if hardware.compile is None else hardware.compile
        # A graph's replay overwrites its last outputs and gradients, and cannot wait for other processes.
        self._has_graphs = self.is_compiled and on_cuda and recipe.accumulate == hardware.team.size == 1
        if self.is_compiled:
            torch.compiler.reset()  # or earlier runs would use up the allowed recompilations
            mode = "reduce-overhead" if self._has_graphs else "default"
            self._forward = torch.compile(self._forward, mode=mode, dynamic=False)

    def __call__(self, inputs: Inputs, labels: Labels, rate: float) -> Tensor:
        recipe = self._model.stage.recipe
        with _explained_compiler_faults() if self.is_compiled else nullcontext():
            loss = self.backpropagate(inputs, labels)
        if recipe.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._parameters, recipe.clip_norm, foreach=True)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        return loss

    def backpropagate(self, inputs: Inputs, labels: Labels) -> Tensor:
        model, stage, hardware = self._model, self._model.stage, self._model.hardware
        inputs, labels = on_device(model.streams, inputs, hardware), Labels(*map(hardware.send, labels))
        inputs, mixture = stage.augmentation.apply(model.streams, inputs, labels)
        parts, losses = stage.recipe.accumulate, []
        targets = [(share, stage.output.encode(each, model.dimensions.classes).chunk(parts)) for share, each in mixture]
        for part in range(parts):
            with self._parallel.no_sync() if self._parallel and part < parts - 1 else nullcontext():
                outputs = self._outputs([values.chunk(parts)[part] for values in inputs])
                terms = [share / parts * stage.output.loss(outputs, each[part]) for share, each in targets]
                loss = sum(terms[1:], terms[0])
                # The processes' gradients are averaged, where they should be summed.
                (loss * hardware.team.size).backward()
            losses.append(loss.detach())
        return sum(losses[1:], losses[0])

    def _outputs(self, inputs: Inputs) -> Tensor:
        hardware, team = self._model.hardware, self._model.hardware.team
        if self._has_graphs:
            torch.compiler.cudagraph_mark_step_begin()
        # Each process needs dropout of its own, and the generators must stay in step for the next batch.
        with hardware.seeded(int(torch.randint(2**31, ())) + team.rank) if team.size > 1 else nullcontext():
            return team.whole(self._forward(*map(team.share, inputs)))


def _optimisers(model: Learner, parameters: Sequence[Tensor]) -> list[torch.optim.Optimizer]:
    recipe, hardware = model.stage.recipe, model.hardware
    adam = partial(torch.optim.AdamW, fused=hardware.has_fused_optimiser or None)
    if not recipe.muon:
        return [adam(parameters, weight_decay=recipe.weight_decay)]
    weights, dtype = matrices(model), torch.bfloat16 if hardware.precision == "bf16" else torch.float32
    others = [each for each in parameters if not any(each is weight for weight in weights)]
    return [adam([{"params": others}], weight_decay=0), Muon(weights, recipe.muon, recipe.weight_decay, dtype)]


@contextmanager
def _explained_compiler_faults() -> Iterator[None]:
    try:
        yield
    except torch._dynamo.exc.TorchDynamoException as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"PyTorch cannot compile this network here ({cause}). Add --no-compile.") from error
