"""Convolutional layers over batch, channel, time, band."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod

from torch import Tensor, nn

from seldbench.errors import InputError
from seldbench.systems.settings import Pool
from seldbench.systems.system import Dimensions


def convolution(inputs: int, outputs: int, *, bias: bool = False, stride: Pool = (1, 1)) -> nn.Sequential:
    """A 3x3 convolution, batch norm and ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=bias), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


def double_convolution(inputs: int, outputs: int) -> nn.Sequential:
    return convolution(inputs, outputs) + convolution(outputs, outputs)


def pooled_blocks(channels: int, widths: Sequence[int], pools: Sequence[Pool]) -> nn.Sequential:
    """Blocks of two convolutions and average pooling, as in PANNs."""
    sizes = zip(pairwise((channels, *widths)), pools, strict=True)
    return nn.Sequential(*(nn.Sequential(double_convolution(*pair), nn.AvgPool2d(pool)) for pair, pool in sizes))


class ResidualBlock(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: Pool = (1, 1), dropout: float = 0) -> None:
        super().__init__()
        self.body = convolution(inputs, outputs, stride=stride)
        if dropout:
            self.body.append(nn.Dropout(dropout))
        self.body += convolution(outputs, outputs)
        del self.body[-1]  # the last ReLU follows the sum
        self.shortcut = nn.Sequential()
        if inputs != outputs or stride != (1, 1):
            self.shortcut.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)])

    def forward(self, maps: Tensor) -> Tensor:
        return (self.body(maps) + self.shortcut(maps)).relu_()


def pooled_bands(dimensions: Dimensions, pools: tuple[Pool, ...]) -> int:
    """The bands that the pools leave. They must bring time to the label rate."""
    in_time, in_frequency = (prod(sizes) for sizes in zip(*pools, strict=True))
    if in_time != dimensions.frames_per_label:
        raise InputError(
            f"The network pools time by {in_time}, but its input has {dimensions.frames_per_label} frames for each "
            "label. Set hop or pools so that they agree."
        )
    if in_frequency > dimensions.bands:
        raise InputError(
            f"The network pools frequency by {in_frequency}. Set at least that many bands, or smaller pools."
        )
    return dimensions.bands // in_frequency


class AtLabelRate(nn.Module):
    """Around layers that may pool time past the label rate: their outputs are repeated to get back to it."""

    def __init__(self, layers: nn.Module, dimensions: Dimensions, pools: tuple[Pool, ...]) -> None:
        super().__init__()
        self.layers, self.frames_per_label = layers, dimensions.frames_per_label
        self.repeats = max(1, prod(in_time for in_time, _ in pools) // dimensions.frames_per_label)
        pooled_bands(replace(dimensions, frames_per_label=self.repeats * self.frames_per_label), pools)

    def forward(self, maps: Tensor) -> Tensor:
        labels = maps.shape[2] // self.frames_per_label
        if missing := -labels % self.repeats:
            maps = nn.functional.pad(maps, (0, 0, 0, missing * self.frames_per_label))
        outputs = self.layers(maps)[:, :, None]
        return outputs.expand(-1, -1, self.repeats, *outputs.shape[3:]).flatten(1, 2)[:, :labels]


class MeanOverBands(nn.Module):
    """To batch, time, channel."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).mean(2)


class FlattenBands(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return flatten_bands(maps)


def flatten_bands(maps: Tensor) -> Tensor:
    """To batch, time, band and channel as one axis."""
    return maps.permute(0, 2, 3, 1).flatten(2)
