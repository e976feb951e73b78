"""One stage's network with its scaler: the path from unscaled inputs to outputs, for training and prediction."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seldbench.engine.hardware import Hardware
from seldbench.events import Events
from seldbench.systems.recipe import to_frames
from seldbench.systems.system import Dimensions, Stage

_LEAST_DEVIATION = 1e-6


class StageModel(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, stage: Stage, dimensions: Dimensions, hardware: Hardware) -> None:
        super().__init__()
        self.stage, self.dimensions, self.hardware = stage, dimensions, hardware
        self.register_buffer("mean", torch.zeros(dimensions.bands, dimensions.channels))
        self.register_buffer("deviation", torch.ones(dimensions.bands, dimensions.channels))
        self.network = stage.network.build(dimensions)
        hardware.place(self)

    def forward(self, inputs: Tensor) -> Tensor:
        """Raw outputs for batch, time, band, channel, which in memory is already channels-last."""
        scaled = ((inputs - self.mean) / self.deviation).permute(0, 3, 1, 2)
        with self.hardware.autocast():
            return self.network(scaled).float()

    def fit_scaler(self, clips: Sequence[Tensor]) -> None:
        """One mean and deviation for each band and channel."""
        frames = sum(len(clip) for clip in clips)
        sums = torch.zeros(2, *self.mean.shape, dtype=torch.float64)
        for clip in clips:
            for part in clip.split(4096):
                precise = part.double()
                sums += torch.stack([precise.sum(0), precise.square().sum(0)])
        mean, mean_square = sums / frames
        deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
        self.mean.copy_(mean)
        # A band that never varies is left unscaled; dividing would blow up whatever it holds later.
        self.deviation.copy_(torch.where(deviation > _LEAST_DEVIATION, deviation, 1))

    @torch.no_grad()
    def predict(self, inputs: Tensor) -> Tensor:
        """Activated outputs on the CPU, for every label frame of one recording's inputs."""
        self.eval()
        recipe = self.stage.recipe
        by_label = inputs.unflatten(0, (-1, self.dimensions.frames_per_label))
        frames = len(by_label)
        length = min(to_frames(recipe.chunk_seconds), frames)
        context = to_frames(recipe.context_seconds or 0)
        hop = to_frames(recipe.chunk_seconds) - 2 * context
        # Each chunk answers for the frames from `first`, and is moved inwards rather than padded at the ends.
        places = [(first, min(max(first - context, 0), frames - length)) for first in range(0, frames, hop)]
        kept = []
        for index in range(0, len(places), recipe.batch):
            group = places[index : index + recipe.batch]
            chunks = torch.stack([by_label[start : start + length] for _, start in group]).flatten(1, 2)
            outputs = self.stage.output.activate(self(self.hardware.send(chunks)))
            kept += [output[first - start :][:hop] for output, (first, start) in zip(outputs, group, strict=True)]
        return torch.cat(kept).cpu()

    def events(self, inputs: Tensor) -> Events:
        return self.stage.output.decode(self.predict(inputs))

    def blank_input(self, frames: int) -> Tensor:
        size = self.dimensions
        return torch.zeros(frames * size.frames_per_label, size.bands, size.channels)

    def output_size(self) -> int:
        """The values in one frame of output."""
        return self.predict(self.blank_input(to_frames(self.stage.recipe.chunk_seconds)))[0].numel()
