import pytest
import torch

from seldbench import InputError
from seldbench.engine.cost import parameters_and_gflops
from seldbench.systems import registry
from seldbench.systems.einv2 import CrossStitch
from seldbench.systems.msdfnet import DLFF


def ein_parameters():
    """Nothing is published, so this is arithmetic on the layer table."""

    def double(inputs, outputs):
        return 9 * outputs * (inputs + outputs) + 4 * outputs

    def head(inputs, outputs):
        return 2 * 3 * 256 * (inputs + 256 + 2) + 2 * 3 * 256 * (512 + 256 + 2) + 513 * 2 * outputs

    widening = [(64, 128), (128, 256), (256, 512)]
    detection = double(4, 64) + sum(double(*pair) for pair in widening)
    stages = sum(
        double(inputs, outputs) + double(outputs, outputs) + (inputs + 2) * outputs for inputs, outputs in widening
    )
    return detection + double(7, 64) + 2 * double(64, 64) + stages + head(512, 15) + head(1024, 1) + head(512, 2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("einv2", 26_218_978),  # the authors' model, instantiated
        ("msdfnet", 13_430_178),  # from the layer table
        ("seldnet", 513_120 + 1_536 + 216),  # as released, the GRU's second bias, and norm over channels
        ("phan", 3_737_464 + 1_536),  # as released, and the GRU's second bias
        ("ein", ein_parameters()),
    ],
)
def test_published_sizes(name, expected):
    assert parameters_and_gflops(registry.get(name).stages("paper"))[0] == expected


def test_flops_are_those_of_the_layers():
    convolutions = 9 * 64 * (200 * 64 * 7 + 40 * 16 * 64 + 40 * 4 * 64)
    recurrent, heads = 40 * 2 * 2 * 3 * 128 * 256, 40 * 128 * (2 * 128 + 14 + 42)
    gflops = parameters_and_gflops(registry.get("seldnet").stages("paper"))[1]
    assert gflops == pytest.approx(2 * (convolutions + recurrent + heads) / 1e9)


def test_dlff_gives_each_task_twice_its_own_branch_and_once_the_other():
    fusion = DLFF(16, 4)
    for parameter in fusion.parameters():
        parameter.data.zero_()  # every excitation is then a half
    detection, direction = fusion(torch.full((1, 16, 2, 2), 2.0), torch.full((1, 16, 2, 2), 20.0))
    assert (detection.unique().item(), direction.unique().item()) == (12, 21)


def test_the_cross_stitch_is_sequential():
    stitch = CrossStitch(1)
    stitch.weight.data = torch.tensor([[[1.0, 2], [3, 4]]])
    detection, direction = stitch(torch.ones(1, 1, 1, 1), torch.full((1, 1, 1, 1), 10.0))
    assert (detection.item(), direction.item()) == (21, 3 * 21 + 40)


def test_both_spellings_in_any_case_name_one_system():
    assert registry.get("MSFDnet") is registry.get("msdfnet")


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'seldnet'"):
        registry.get("seldent")


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(InputError, match="already registered"):
        registry.register("EINV2", lambda: None)
