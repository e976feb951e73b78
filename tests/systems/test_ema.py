import pytest
import torch
from hypothesis import given, settings, strategies

from seldbench.systems.blocks.ema import EMA, TextbookEMA

sizes = strategies.integers


def twins(channels, groups):
    torch.manual_seed(0)
    textbook, rewrite = TextbookEMA(channels, groups), EMA(channels, groups)
    for parameter in textbook.parameters():
        parameter.data.normal_(0, 0.5)
    rewrite.load_state_dict(textbook.state_dict())
    return textbook, rewrite


@settings(max_examples=40)
@given(sizes(1, 4), sizes(1, 5), sizes(2, 7), sizes(1, 6), strategies.booleans())
def test_the_rewrite_has_the_textbook_outputs_and_gradients(groups, width, frames, bands, channels_last):
    modules = [module.double() for module in twins(groups * width, groups)]
    maps = torch.randn(2, groups * width, frames, bands, dtype=torch.float64)
    maps = maps.to(memory_format=torch.channels_last if channels_last else torch.contiguous_format).requires_grad_()
    upstream = torch.randn_like(maps)
    results = [
        (module(maps), torch.autograd.grad(module(maps), [maps, *module.parameters()], upstream)) for module in modules
    ]
    torch.testing.assert_close(*results, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-6), (True, 1e-2)])
def test_the_rewrite_holds_in_working_precision(bf16, tolerance):
    textbook, rewrite = twins(64, 8)
    maps = torch.randn(2, 64, 80, 64).relu().to(memory_format=torch.channels_last)
    with torch.autocast("cpu", enabled=bf16):
        ours = rewrite(maps.bfloat16() if bf16 else maps)
    expected = textbook(maps)
    assert (ours - expected).norm() / expected.norm() < tolerance
    assert ours.dtype == (torch.bfloat16 if bf16 else torch.float32)
    assert ours.is_contiguous(memory_format=torch.channels_last)
