from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings, strategies
from torch import nn

from seldbench.editions import CLASSES
from seldbench.engine.hardware import CPU
from seldbench.engine.model import Model
from seldbench.engine.rehearsal import made_up_batch
from seldbench.engine.tuning import tune
from seldbench.systems import registry

sizes = strategies.integers


def twins(module):
    tuned = deepcopy(module)
    tune(tuned, CPU)
    assert type(tuned) is not type(module)
    return tuned, module


@settings(max_examples=25)
@given(sizes(1, 3), sizes(1, 7), sizes(1, 5), sizes(1, 6), sizes(1, 3))
def test_the_gru_has_torchs_outputs_and_gradients(batch, frames, inputs, width, layers):
    torch.manual_seed(0)
    sequence = torch.randn(batch, frames, inputs, dtype=torch.float64, requires_grad=True)
    results = []
    for gru in twins(nn.GRU(inputs, width, layers, batch_first=True, bidirectional=True).double()):
        outputs, last = gru(sequence)
        loss = outputs.flatten().cumsum(0).sin().sum() + last.square().sum()
        results.append((outputs, last, torch.autograd.grad(loss, [sequence, *gru.parameters()])))
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("options", [{"bidirectional": False}, {"batch_first": False}, {"bias": False}])
def test_other_grus_are_left_to_torch(options):
    sequence = torch.randn(2, 3, 4)
    grus = twins(nn.GRU(4, 5, **{"batch_first": True, "bidirectional": True} | options))
    assert torch.equal(*(gru(sequence)[0] for gru in grus))


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    dropout, ones = twins(nn.Dropout(share))[0], torch.ones(4, 25, 100, 41).to(memory_format=torch.channels_last)
    outputs = dropout(ones)
    dropped = (outputs == 0).permute(0, 2, 3, 1).flatten().double()
    assert dropped.mean() == pytest.approx(share, abs=0.003)
    assert (dropped[1:] * dropped[:-1]).mean() == pytest.approx(share**2, abs=0.004)
    assert outputs.mean() == pytest.approx(1, abs=0.02)
    assert torch.equal(dropout.eval()(ones), ones)


@pytest.mark.parametrize("bias", [False, True])
def test_folded_batch_norm_follows_the_weights_as_they_change(bias):
    torch.manual_seed(0)
    tuned, usual = twins(nn.Sequential(nn.Conv2d(2, 3, 3, bias=bias), nn.BatchNorm2d(3), nn.ReLU()).eval())
    maps = torch.randn(2, 2, 20, 20)
    for _ in range(2):
        for values in usual.state_dict().values():
            values.copy_(torch.rand(values.shape) + 0.1)
        tuned.load_state_dict(usual.state_dict())
        with torch.no_grad():
            torch.testing.assert_close(tuned(maps), usual(maps))
            assert not torch.equal(tuned(maps), usual(maps))


@pytest.mark.parametrize("name", registry.names())
def test_tuned_and_plain_predict_alike_from_the_same_weights(name):
    stages = registry.get(name).stages("quick")
    tuned, plain = (Model.untrained(stages, CLASSES, each) for each in (CPU, replace(CPU, plain=True)))
    plain.load_state_dict(tuned.state_dict())
    assert not any(type(each).__module__.endswith(("tuning", "gru", "winograd")) for each in plain.modules())
    for ours, theirs in zip(tuned.stages.values(), plain.stages.values(), strict=True):
        inputs = [values[0] for values in made_up_batch(ours, 25)[0]]
        torch.testing.assert_close(ours.predict(inputs), theirs.predict(inputs), atol=1e-4, rtol=1e-4)
