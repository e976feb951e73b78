"""Time a training step at the published size, tuned against plain.

Plain is the textbook network in eager float32, with the default layout, allocator and optimiser. Tuned is the step
that `seldbench run` takes. Each side has a process of its own, and they take turns.
"""

import argparse
import multiprocessing
import statistics
import time

import torch

from seldbench.data.editions import CLASSES
from seldbench.engine.hardware import choose_hardware, keep_freed_memory
from seldbench.engine.model import Model
from seldbench.engine.training import TrainingStep
from seldbench.systems import registry
from seldbench.systems.labels import Labels

FRAMES = 40
WARM_UP_STEPS = 3


def plain_step(stage, hardware):
    settings = stage.network.but(textbook_ema=True) if hasattr(stage.network, "textbook_ema") else stage.network
    dimensions = Model(CLASSES, hardware).add(stage).dimensions
    network = settings.build(dimensions).to(hardware.device)
    optimiser = torch.optim.AdamW(network.parameters())

    def step(inputs, labels, rate):
        outputs = network(inputs[0].to(hardware.device).flatten(1, 2).permute(0, 3, 1, 2).contiguous())
        targets = stage.output.encode(Labels(*(part.to(hardware.device) for part in labels)), len(CLASSES))
        loss = stage.output.loss(outputs, targets)
        loss.backward()
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        optimiser.zero_grad()
        return loss

    return step


def tuned_step(stage, hardware):
    keep_freed_memory()
    return TrainingStep(Model(CLASSES, hardware).add(stage))


def seconds_per_chunk(make_step, options):
    (stage,), hardware = registry.get(options.system).stages("paper"), choose_hardware(options.device)
    times = []
    with hardware.seeded(0):
        step = make_step(stage, hardware)
        inputs = [torch.randn(options.batch, FRAMES, stage.input.frames_per_label, stage.input.bands, 7)]
        labels = Labels(torch.randint(-1, 14, (options.batch, FRAMES, 2)), torch.randn(options.batch, FRAMES, 2, 3))
        for _ in range(WARM_UP_STEPS + options.steps):
            started = time.perf_counter()
            step(inputs, labels, stage.recipe.learning_rate).item()
            times.append((time.perf_counter() - started) / options.batch)
    return times[WARM_UP_STEPS:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", nargs="?", default="msdfnet")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--steps", type=int, default=3, help="timed steps in each turn")
    parser.add_argument("--turns", type=int, default=2)
    parser.add_argument("--device")
    options = parser.parse_args()
    times = {plain_step: [], tuned_step: []}
    for _ in range(options.turns):
        for make_step, measured in times.items():
            with multiprocessing.get_context("spawn").Pool(1) as process:
                measured += process.apply(seconds_per_chunk, (make_step, options))
    plain, tuned = map(statistics.median, times.values())
    hardware = choose_hardware(options.device)
    print(f"{options.system}, batch {options.batch}, {hardware.name}, {torch.get_num_threads()} threads")
    print(f"median seconds a chunk: plain {plain:.3f}, tuned ({hardware.precision}) {tuned:.3f}; {plain / tuned:.2f}x")


if __name__ == "__main__":
    main()
