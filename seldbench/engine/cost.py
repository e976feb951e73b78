"""A system's operations, counted without any data."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from seldbench.engine.model import Model
from seldbench.engine.stage_model import on_device
from seldbench.systems.recipe import to_frames

CHUNK_SECONDS = 4
CHUNK_FRAMES = to_frames(CHUNK_SECONDS)


def gflops(model: Model) -> float:
    """Of convolutions and matrix products on one chunk, with a multiply-add as two. The model is a float32 one."""
    # Fused attention kernels hide their products from the counter; so does the path taken under no_grad.
    with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        for stage in model.eval().stages.values():
            blanks = [torch.zeros(1, CHUNK_FRAMES, *shape) for shape in stage.input_shapes()]
            stage(*on_device(stage.streams, blanks, model.hardware))
    return counter.get_total_flops() / 1e9
