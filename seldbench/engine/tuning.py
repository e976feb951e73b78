"""Faster forms of common layers, swapped into any network. Weights keep their names, shapes and meaning."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldbench.engine.gru import SteppedGRU
from seldbench.engine.hardware import Hardware
from seldbench.engine.winograd import TiledConv2d

_DRAWS = 2**16


def tune(network: nn.Module, hardware: Hardware) -> None:
    faster: dict[type, type[nn.Module]] = {nn.Sequential: _FoldingSequential}
    if hardware.device.type == "cpu":
        faster |= {nn.Dropout: _Dropout, nn.GRU: SteppedGRU}
        if hardware.precision == "float32":
            faster[nn.Conv2d] = TiledConv2d
    for module in network.modules():
        module.__class__ = faster.get(type(module), type(module))


class _FoldingSequential(nn.Sequential):
    """In prediction, a batch norm becomes part of the convolution before it. Nothing is kept, so nothing goes stale."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training or torch.is_grad_enabled():
            return super().forward(input)
        maps = input
        layers: list[Any] = list(self)
        while layers:
            layer = layers.pop(0)
            folds = layers and _folds(layer, layers[0], maps)
            maps = _folded(layer, layers.pop(0), maps) if folds else layer(maps)
        return maps


def _folds(layer: nn.Module, norm: nn.Module, maps: Tensor) -> bool:
    # Only these very classes: a subclass may do something else.
    if not (type(layer) is nn.Conv2d or type(layer) is TiledConv2d) or type(norm) is not nn.BatchNorm2d:
        return False
    is_hooked = any(each._forward_hooks or each._forward_pre_hooks for each in (layer, norm))
    # Scaling the weights must be less work than scaling the outputs.
    pays = maps.numel() // layer.in_channels > 4 * layer.weight[0].numel()
    return pays and norm.affine and norm.track_running_stats and not norm.training and not is_hooked


def _folded(layer: nn.Conv2d, norm: nn.BatchNorm2d, maps: Tensor) -> Tensor:
    mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
    scale = norm.weight * (variance + norm.eps).rsqrt()
    centre = mean if layer.bias is None else mean - layer.bias
    return layer._conv_forward(maps, layer.weight * scale[:, None, None, None], norm.bias - centre * scale)


class _Dropout(nn.Dropout):
    """The CPU's generator is serial, so each of its numbers serves four values."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _DRAWS)
        if not self.training or not 0 < dropped < _DRAWS or torch.compiler.is_compiling():
            return functional.dropout(input, self.p, self.training)
        mask = torch.empty_like(input)
        draws = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        torch.ge(draws.as_strided(mask.shape, mask.stride()), dropped - _DRAWS // 2, out=mask)
        return (input * mask).mul_(_DRAWS / (_DRAWS - dropped))
