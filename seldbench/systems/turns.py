"""The turns and mirrorings that map an array onto itself, applied to whole batches. Nothing here waits for a device."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from seldbench.data.audio import CHANNELS
from seldbench.scoring.direction_classes import AZIMUTHS

TRANSFORMS = {"foa": 16, "mic": 8}


class Turns(NamedTuple):
    """For each chunk: whether x and y are swapped, and whether each axis is then negated."""

    swap: Tensor
    flip_x: Tensor
    flip_y: Tensor
    flip_z: Tensor

    @classmethod
    def numbered(cls, numbers: Tensor, audio: str = "foa") -> Self:
        swap, x, y, z = (((numbers >> bit) & 1).bool() for bit in range(4))
        # The tetrahedron keeps its place only under an even number of negations.
        return cls(swap, x, y, x ^ y if audio == "mic" else z)

    def swapped(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return _where(self.swap, y, x), _where(self.swap, x, y)

    def moved(self, x: Tensor, y: Tensor, z: Tensor) -> list[Tensor]:
        axes = (*self.swapped(x, y), z)
        return [_where(flip, -axis, axis) for flip, axis in zip(self[1:], axes, strict=True)]

    def capsules(self) -> Tensor:
        """For each chunk and channel of the tetrahedral array, the channel whose sound it now hears."""
        # A channel's number says whether it lies behind (bit 1) and to the right (bit 0).
        channel = torch.arange(CHANNELS, device=self.swap.device)
        behind, right = self.swapped((channel >> 1) ^ self.flip_x[:, None], (channel & 1) ^ self.flip_y[:, None])
        return 2 * behind + right

    def azimuths(self, values: Tensor) -> Tensor:
        """Move values whose last axis is the azimuth grid."""
        quarter = len(AZIMUTHS) // 4
        source = torch.arange(len(AZIMUTHS), device=values.device).expand(len(values), -1)
        for mirrors, axis in ((self.flip_y, 0), (self.flip_x, 2 * quarter), (self.swap, quarter)):
            source = _where(mirrors, axis - source, source)
        return picked(values, source % len(AZIMUTHS))

    def elevations(self, values: Tensor) -> Tensor:
        return _where(self.flip_z, values.flip(-1), values)


def picked(values: Tensor, sources: Tensor) -> Tensor:
    """Along the last axis, with a row of sources for each chunk."""
    index = sources.view(len(sources), *[1] * (values.dim() - 2), -1)
    return values.gather(-1, index.expand(*values.shape[:-1], -1))


def _where(chunks: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(chunks.view(-1, *[1] * (chosen.dim() - 1)), chosen, other)
