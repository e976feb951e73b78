"""One stage's network with its scaler: the path from unscaled inputs to outputs, for training and prediction."""

from collections.abc import Sequence
from itertools import batched

import torch
from torch import Tensor, nn

from seldbench.engine.hardware import Hardware
from seldbench.engine.tuning import tune
from seldbench.systems.augmentation import Stream
from seldbench.systems.features.base import Features
from seldbench.systems.recipe import to_frames
from seldbench.systems.system import Dimensions, Stage

_LEAST_DEVIATION = 1e-6

# A network's arguments for one recording or batch. Each has the label frame as its first axis, or after the batch.
Inputs = Sequence[Tensor]


def by_label(values: Tensor, features: Features) -> Tensor:
    """From time, band, channel to an input."""
    return values.unflatten(0, (-1, features.frames_per_label))


def label_shape(features: Features) -> tuple[int, ...]:
    return features.frames_per_label, features.bands, features.channels


class StageModel(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, stage: Stage, streams: Sequence[Stream], dimensions: Dimensions, hardware: Hardware) -> None:
        super().__init__()
        self.stage, self.streams, self.dimensions, self.hardware = stage, streams, dimensions, hardware
        self.register_buffer("mean", torch.zeros(dimensions.bands, dimensions.channels))
        self.register_buffer("deviation", torch.ones(dimensions.bands, dimensions.channels))
        self.network = (stage.network.textbook() if hardware.plain else stage.network).build(dimensions)
        if not hardware.plain:
            tune(self.network, hardware)
        hardware.place(self)

    def forward(self, *inputs: Tensor) -> Tensor:
        """Raw outputs. Features come as batch, time, band, channel, which in memory is already channels-last."""
        if self.stage.input:
            scaled = ((inputs[0] - self.mean) / self.deviation).permute(0, 3, 1, 2)
            inputs = (scaled.contiguous() if self.hardware.plain else scaled, *inputs[1:])
        with self.hardware.autocast():
            return self.network(*inputs).float()

    def fit_scaler(self, features: Sequence[Tensor]) -> None:
        """One mean and deviation for each band and channel, from clips of time, band, channel."""
        assert self.stage.input
        sums = torch.zeros(2, *self.mean.shape, dtype=torch.float64)
        for clip in features:
            for part in clip.split(4096):
                precise = part.double()
                sums += torch.stack([precise.sum(0), precise.square().sum(0)])
        sums[..., self.stage.input.scaled_channels :] = 0
        mean, mean_square = sums / sum(map(len, features))
        deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
        self.mean.copy_(mean)
        # A band that never varies is left unscaled; dividing would blow up whatever it holds later.
        self.deviation.copy_(torch.where(deviation > _LEAST_DEVIATION, deviation, 1))

    @torch.no_grad()
    def predict(self, inputs: Inputs) -> Tensor:
        """Activated outputs on the CPU, for every label frame of one recording."""
        self.eval()
        recipe, frames = self.stage.recipe, len(inputs[0])
        length = min(to_frames(recipe.chunk_seconds), frames)
        context = to_frames(recipe.context_seconds or 0)
        hop = recipe.hop_frames
        # Each chunk answers for the frames from `first`, and is moved inwards rather than padded at the ends.
        places = [(first, min(max(first - context, 0), frames - length)) for first in range(0, frames, hop)]
        kept = []
        for group in batched(places, recipe.chunks_at_once, strict=False):
            chunks = [torch.stack([values[start : start + length] for _, start in group]) for values in inputs]
            outputs = self.stage.output.activate(self(*on_device(self.streams, chunks, self.hardware)))
            kept += [output[first - start :][:hop] for output, (first, start) in zip(outputs, group, strict=True)]
        return torch.cat(kept).cpu()

    def input_shapes(self) -> list[tuple[int, ...]]:
        """Of one label frame."""
        features = [label_shape(self.stage.input)] if self.stage.input else []
        return [*features, *self.dimensions.earlier_shapes]


def on_device(streams: Sequence[Stream], batch: Inputs, hardware: Hardware) -> list[Tensor]:
    """With the frames of features as one axis of time."""
    return [
        hardware.send(values.flatten(1, 2) if isinstance(stream, Features) else values)
        for stream, values in zip(streams, batch, strict=True)
    ]
