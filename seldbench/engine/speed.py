"""Timing a model's predictions and its training steps, through the code that `predict` and `run` use."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import torch

from seldbench.data.audio import CHANNELS, CLIP_FRAMES, FRAME_SAMPLES
from seldbench.engine.cost import CHUNK_FRAMES, gflops
from seldbench.engine.hardware import CPU, Hardware
from seldbench.engine.model import Model, extracting
from seldbench.events import FRAMES_PER_SECOND
from seldbench.results.record import Latency, Speed, StageHistory
from seldbench.systems.recipe import Recipe, to_frames
from seldbench.systems.system import Stage

_MOST_SAMPLES = 1000
_MOST_SECONDS, _SHARE_OF_A_RUN = 10, 0.005  # for each figure of a record


@dataclass(frozen=True)
class Effort:
    """For each figure: calls that are not timed, and then calls until both the count and the time are reached."""

    warm_ups: int
    least_calls: int
    seconds: float


def timed(action: Callable[[], object], hardware: Hardware, effort: Effort) -> list[float]:
    """The seconds of each call, with the device's work done."""
    for _ in range(effort.warm_ups):
        action()
    hardware.synchronise()
    ends = [time.perf_counter()]
    while len(ends) <= effort.least_calls or (ends[-1] - ends[0] < effort.seconds and len(ends) <= _MOST_SAMPLES):
        action()
        hardware.synchronise()
        ends.append(time.perf_counter())
    return np.diff(ends).tolist()


def training_rate(step_seconds: Iterable[tuple[Recipe, float]]) -> float | None:
    """Of a chunk that every stage learns from once."""
    seconds = sum(each / (recipe.batch * to_frames(recipe.chunk_seconds)) for recipe, each in step_seconds)
    return 1 / (seconds * CHUNK_FRAMES) if seconds else None


def measure(
    model: Model,
    effort: Effort,
    *,
    batch_frames: int,
    clip_frames: int,
    train_chunks_per_s: float | None,
    peak_memory_mb: float | None,
) -> Speed:
    """Throughput is that on `batch_frames` of audio, and the real-time factor that on `clip_frames`."""
    hardware, stages = model.hardware, [each.stage for each in model.stages.values()]
    shape = (max(batch_frames, clip_frames, CHUNK_FRAMES) * FRAME_SAMPLES, CHANNELS)
    noise = (np.random.default_rng(0).random(shape, dtype=np.float32) - 0.5) / 10

    def from_features(frames: int) -> list[float]:
        source = extracting(hardware.send(torch.from_numpy(noise[: frames * FRAME_SAMPLES])))
        for stage in stages:
            if stage.input:
                source(stage.input)
        return timed(lambda: model.outputs(source), hardware, effort)

    def from_waveform(frames: int, effort: Effort) -> list[float]:
        return timed(lambda: model.predict(noise[: frames * FRAME_SAMPLES], gain_db=0, check=False), hardware, effort)

    return Speed(
        gflops=gflops(Model.untrained(stages, model.classes, CPU)),
        peak_memory_mb=peak_memory_mb,
        train_chunks_per_s=train_chunks_per_s,
        infer_chunks_per_s=batch_frames / CHUNK_FRAMES / float(np.median(from_features(batch_frames))),
        latency_ms=latency(from_waveform(CHUNK_FRAMES, effort)),
        network_latency_ms=latency(from_features(CHUNK_FRAMES)),
        real_time_factor=float(np.median(from_waveform(clip_frames, Effort(0, 1, effort.seconds))))
        * FRAMES_PER_SECOND
        / clip_frames,
        hears_seconds=hears_seconds(stages),
    )


def speed_of_run(model: Model, histories: Mapping[str, StageHistory], clip_frames: int, run_seconds: float) -> Speed:
    """Training as it went, with its validation and saving. The rest is timed now, for a small share of the run."""
    trained = {name: history for name, history in histories.items() if history.steps}
    steps = [
        (model.stages[name].stage.recipe, history.checkpoints[-1].seconds / history.steps)
        for name, history in trained.items()
    ]
    frames = min(clip_frames, CLIP_FRAMES)
    return measure(
        model,
        Effort(warm_ups=0, least_calls=1, seconds=min(_MOST_SECONDS, _SHARE_OF_A_RUN * run_seconds)),
        batch_frames=frames,
        clip_frames=frames,
        train_chunks_per_s=training_rate(steps),
        peak_memory_mb=max((each.peak_memory_mb or 0 for each in trained.values()), default=0) or None,
    )


def latency(seconds: list[float]) -> Latency:
    median, p95, p99 = (np.percentile(seconds, [50, 95, 99]) * 1000).tolist()
    count = len(seconds)
    return Latency(median=median, p95=p95 if count >= 20 else None, p99=p99 if count >= 100 else None, samples=count)


def hears_seconds(stages: Iterable[Stage]) -> float:
    """A frame waits for the end of its chunk, and that chunk's last frame for the stages that feed it."""
    waits: dict[str, int] = {}
    for stage in stages:
        own = to_frames(stage.recipe.chunk_seconds)
        waits[stage.name] = own + max((waits[name] - 1 for name in stage.earlier_names), default=0)
    return max(waits.values()) / FRAMES_PER_SECOND
