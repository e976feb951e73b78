"""`bench`: a system's speed with untrained weights, on made-up input, in a process of its own."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch

from seldbench.data.audio import CLIP_FRAMES
from seldbench.editions import CLASSES
from seldbench.engine import HUGE_PAGES
from seldbench.engine.batches import Chunks
from seldbench.engine.cost import CHUNK_FRAMES
from seldbench.engine.environment import describe_environment
from seldbench.engine.hardware import Hardware, choose_hardware
from seldbench.engine.memory import PeakMemory, explained_shortage, keep_freed_memory
from seldbench.engine.model import Model, parameter_count
from seldbench.engine.processes import in_own_process
from seldbench.engine.rehearsal import made_up_batch, rehearse
from seldbench.engine.speed import Effort, measure, timed, training_rate
from seldbench.engine.step import Learner
from seldbench.engine.team import Team
from seldbench.engine.training import prepared
from seldbench.errors import InputError
from seldbench.progress import say
from seldbench.results.speeds import Measurement
from seldbench.systems import registry
from seldbench.systems.labels import Labels
from seldbench.systems.overrides import override
from seldbench.systems.recipe import to_frames
from seldbench.systems.system import Stage, System

_CPU_BATCH = 4
_CLIPS = 400  # of the development set's training folds


@dataclass(frozen=True)
class Benchmark:
    model: str
    preset: str = "paper"
    audio: str | None = None
    batch: int | None = None  # by default 4 on a CPU, and otherwise the recipe's
    settings: Mapping[str, Any] = field(default_factory=dict)
    device: str | None = None
    precision: str | None = None
    compile: bool | None = None
    seconds: float = 3  # the least for each figure

    def check(self) -> None:
        system, _, stages = self._resolved(choose_hardware(self.device, self.precision))
        rehearse(system.name, stages)

    def run(self, plain: bool = False) -> Measurement:
        say(f"Timing {self.model}.")
        ours = in_own_process(partial(self._measure, False), {})
        if not plain:
            return ours
        say(f"Timing plain {self.model}.")
        return ours.model_copy(update={"plain": in_own_process(partial(self._measure, True), {HUGE_PAGES: "0"})})

    def _resolved(self, hardware: Hardware) -> tuple[System, str, tuple[Stage, ...]]:
        system = registry.get(self.model)
        audio = self.audio or next(iter(system.by_audio))
        stages = override(system.stages(self.preset, audio), self.settings)
        is_set = any(key.strip().lower().endswith("batch") for key in self.settings)
        if self.batch and is_set:
            raise InputError("--batch and --set both give the batch. Leave one out.")
        if batch := self.batch or (_CPU_BATCH if hardware.device.type == "cpu" and not is_set else None):
            # As many steps as the recipe's own batch would make, since they decide on compiling.
            stages = override(stages, {f"{stage.name}.recipe.steps": _steps(stage) for stage in stages})
            stages = override(stages, {"recipe.batch": batch})
        return system, audio, stages

    def _measure(self, plain: bool) -> Measurement:
        hardware = replace(choose_hardware(self.device, self.precision, self.compile), team=Team())
        if plain:
            hardware = replace(hardware, precision="float32", compile=False, plain=True)
        else:
            keep_freed_memory()
        system, audio, stages = self._resolved(hardware)
        model, batch = Model.untrained(stages, CLASSES, hardware), stages[-1].recipe.batch
        with hardware.seeded(0):
            with PeakMemory(hardware) as memory:
                steps = [self._time_steps(model.learner(stage)) for stage in stages]
            with explained_shortage(stages[-1].recipe):
                speed = measure(
                    model,
                    Effort(warm_ups=1, least_calls=3, seconds=self.seconds),
                    batch_frames=batch * CHUNK_FRAMES,
                    clip_frames=CLIP_FRAMES,
                    train_chunks_per_s=training_rate((stage.recipe, seconds) for stage, seconds, _ in steps),
                    peak_memory_mb=memory.megabytes,
                )
        return Measurement(
            **dict(speed),
            name=system.name,
            preset=self.preset,
            audio=audio,
            parameters=parameter_count(model),
            batch=batch,
            precision=hardware.precision,
            compiled=any(is_compiled for *_, is_compiled in steps),
            environment=describe_environment(hardware, system.code),
        )

    def _time_steps(self, learner: Learner) -> tuple[Stage, float, bool]:
        stage, hardware = learner.stage, learner.hardware
        frames = to_frames(stage.recipe.chunk_seconds) + CLIP_FRAMES
        inputs, labels = made_up_batch(learner, frames, batch=1)
        clip = [values[0] for values in inputs], Labels(*(part[0] for part in labels))
        chunks = Chunks([clip], stage.recipe, hardware)
        batches, on_cpu = chunks.batches(0), hardware.device.type == "cpu"
        # A GPU's steps are queued without waiting, as in a run. At a rate of nought no weights can diverge.
        at_once = 1 if on_cpu else 10
        with prepared(learner, chunks, _steps(stage)) as learn:
            seconds = timed(
                lambda: torch.stack([learn(*next(batches), 0) for _ in range(at_once)]),
                hardware,
                Effort(warm_ups=2, least_calls=3, seconds=self.seconds),
            )
        return stage, statistics.median(seconds) / at_once, learn.is_compiled


def _steps(stage: Stage) -> int:
    """In a run on the development set."""
    hop = to_frames(stage.recipe.chunk_hop_seconds or 0) or CLIP_FRAMES
    return stage.recipe.total_steps(_CLIPS * CLIP_FRAMES // hop)


def bench(model: str, *, plain: bool = False, **options: Any) -> Measurement:
    """Time a system. The options are those of `seldbench bench`, with `settings` for --set."""
    return Benchmark(model, **options).run(plain)
