"""A system's size, counted without any data."""

from collections.abc import Sequence

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from seldbench.data.editions import CLASSES
from seldbench.engine.hardware import Hardware
from seldbench.engine.model import Model, parameter_count
from seldbench.engine.stage_model import on_device
from seldbench.systems.recipe import to_frames
from seldbench.systems.system import Stage

CHUNK_SECONDS = 4
CHUNK_FRAMES = to_frames(CHUNK_SECONDS)


def parameters_and_gflops(stages: Sequence[Stage]) -> tuple[int, float]:
    """GFLOP are those of convolutions and matrix products on one chunk, with a multiply-add counted as two."""
    model = Model.untrained(stages, CLASSES, Hardware(torch.device("cpu"))).eval()
    # Fused attention kernels hide their products from the counter; so does the path taken under no_grad.
    with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        for stage in model.stages.values():
            blanks = [torch.zeros(1, CHUNK_FRAMES, *shape) for shape in stage.input_shapes()]
            stage(*on_device(stage.streams, blanks, model.hardware))
    return parameter_count(model), counter.get_total_flops() / 1e9
