from copy import deepcopy

import pytest
import torch
from hypothesis import given, settings, strategies
from torch import nn

from seldbench.engine.winograd import TiledConv2d

tiles = strategies.integers(16, 24)


def twins(inputs, outputs, kernel=3, **options):
    torch.manual_seed(0)
    usual = nn.Conv2d(inputs, outputs, kernel, **{"padding": 1} | options)
    tuned = deepcopy(usual)
    tuned.__class__ = TiledConv2d
    return tuned, usual


@settings(max_examples=10)
@given(
    tiles, tiles, strategies.sampled_from([(64, 64), (64, 80), (128, 64)]), strategies.booleans(), strategies.booleans()
)
def test_outputs_and_gradients_are_those_of_direct_convolution(rows, columns, widths, bias, channels_last):
    layers = twins(*widths, bias=bias)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    maps = torch.randn(2, widths[0], 4 * rows, 4 * columns).to(memory_format=layout).requires_grad_()
    upstream = torch.randn(2, widths[1], 4 * rows, 4 * columns).to(memory_format=layout)
    ours, direct = (
        [each(maps), *torch.autograd.grad(each(maps), [maps, *each.parameters()], upstream)] for each in layers
    )
    assert not torch.equal(ours[0], direct[0])
    for one, other in zip(ours, direct, strict=True):
        assert (one - other).norm() / other.norm() < 1e-5


@pytest.mark.parametrize(
    "options",
    [{"stride": (1, 2)}, {"groups": 2}, {"dilation": 2}, {"padding": 0}, {"kernel": 1}, {"padding_mode": "reflect"}],
)
def test_other_convolutions_are_left_alone(options):
    maps = torch.randn(1, 64, 64, 64)
    assert torch.equal(*(layer(maps) for layer in twins(64, 64, **options)))


def test_odd_sizes_and_prediction_use_direct_convolution():
    layers, odd, even = twins(64, 64), torch.randn(1, 64, 65, 64), torch.randn(1, 64, 64, 64)
    assert torch.equal(*(layer(odd) for layer in layers))
    assert torch.equal(*(layer.eval()(even) for layer in layers))
