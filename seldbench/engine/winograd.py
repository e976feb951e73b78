"""Training wide 3x3 convolutions by Winograd's F(4x4, 3x3), for processors without bf16.

Direct float32 convolution already runs at such a processor's peak, so only fewer multiplications can be faster: here
36 for each 4x4 tile in place of 144 (Lavin and Gray, arXiv:1509.09308). A tile's outputs are A^T [(G w) * (B^T x)],
along both axes, and summing over channels makes that product 36 matrix products.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_TILE, _PATCH = 4, 6
# Below these sizes the transforms cost more than they save.
_LEAST_CHANNELS, _LEAST_VALUES = 64, 2**18
_CELLS_AT_ONCE = 4096  # so that a strip's transforms stay in the cache


def _transforms() -> list[Tensor]:
    """A, G and B^T for both axes at once. They evaluate and interpolate polynomials at five points and infinity."""
    points = torch.tensor([0, 1, -1, 2, -0.5], dtype=torch.float64, device="cpu")
    outputs, kernel, patch = (
        torch.cat([points[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]]) for terms in (_TILE, 3, _PATCH)
    )
    return [torch.kron(each, each) for each in (outputs, kernel, patch.inverse().T.contiguous())]


_OUTPUTS, _KERNEL, _PATCHES = _transforms()


class TiledConv2d(nn.Conv2d):
    """Prediction, and convolutions that would not gain, keep torch's own kernel."""

    def forward(self, maps: Tensor) -> Tensor:
        frames, bands = maps.shape[-2:]
        is_plain = self.stride == self.padding == self.dilation == (1, 1) and self.padding_mode == "zeros"
        fits = is_plain and self.weight.shape[1:] == (self.in_channels, 3, 3) and not (frames % _TILE or bands % _TILE)
        is_wide = min(self.in_channels, self.out_channels) >= _LEAST_CHANNELS
        gains = self.training and is_wide and frames * bands * self.out_channels >= _LEAST_VALUES
        if not (fits and gains) or torch.compiler.is_compiling():
            return super().forward(maps)
        outputs = _Convolution.apply(maps, self.weight)
        return outputs if self.bias is None else outputs + self.bias[:, None, None]


class _Convolution(torch.autograd.Function):
    """Written out, since autograd would keep every transformed patch: 2.25 times the input's memory."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(maps, weight)
        return _convolve(maps, weight)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        maps, weight = ctx.saved_tensors
        outputs, inputs = weight.shape[:2]
        sums = weight.new_zeros(_PATCH**2, outputs, inputs)
        for patches, tiles in _strips(maps, upstream):
            sums.baddbmm_(_mixed(_OUTPUTS, tiles).mT, patches)
        weight_gradient = _mixed(_KERNEL.T, sums.view(_PATCH, _PATCH, outputs, inputs)).permute(1, 2, 0)
        return _convolve(upstream, weight.transpose(0, 1).flip(2, 3)), weight_gradient.unflatten(2, (3, 3))


def _convolve(maps: Tensor, weight: Tensor) -> Tensor:
    kernel = _mixed(_KERNEL, weight.permute(2, 3, 1, 0))
    shape = (len(maps), len(weight), *maps.shape[2:])
    outputs = torch.empty(shape, dtype=maps.dtype, device=maps.device, memory_format=torch.channels_last)
    for patches, tiles in _strips(maps, outputs):
        tiles.copy_((_OUTPUTS.T.to(maps) @ (patches @ kernel).flatten(1)).view(tiles.shape))
    return outputs


def _strips(inputs: Tensor, outputs: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """A few rows of tiles at a time: the inputs' transformed patches, and a view of the outputs' tiles."""
    frames, bands = inputs.shape[2:]
    count = min(math.ceil(frames * bands / _CELLS_AT_ONCE), frames // _TILE)
    for source, target in zip(inputs.permute(0, 2, 3, 1), outputs.permute(0, 2, 3, 1), strict=True):
        patches, tiles = _windows(functional.pad(source, (0, 0, 1, 1, 1, 1)), _PATCH), _windows(target, _TILE)
        for strip, view in zip(patches.tensor_split(count, 2), tiles.tensor_split(count, 2), strict=True):
            yield _mixed(_PATCHES, strip), view


def _windows(cells: Tensor, size: int) -> Tensor:
    """From time, band, channel to the two axes within a window, the two of its tile, and channel."""
    return cells.unfold(0, size, _TILE).unfold(1, size, _TILE).permute(3, 4, 0, 1, 2)


def _mixed(transform: Tensor, windows: Tensor) -> Tensor:
    """Apply a transform to the first two axes. The last axis stays, and those between become one."""
    return (transform.to(windows) @ windows.reshape(transform.shape[1], -1)).view(len(transform), -1, windows.shape[-1])
