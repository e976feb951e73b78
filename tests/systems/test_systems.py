import pytest
import torch

from seldbench import InputError
from seldbench.editions import CLASSES
from seldbench.engine import cost
from seldbench.engine.hardware import CPU
from seldbench.engine.model import Model, parameter_count
from seldbench.systems import registry
from seldbench.systems.einv2 import CrossStitch
from seldbench.systems.msdfnet import DLFF
from seldbench.systems.overrides import describe

# From the general architecture's Table 1.
SED_M, SED_T, ALIGNMENT = 5_184_526, 5_182_798, 491_320
DOA_IV, DOA_GCC, AZI_HIST, ELE_HIST = 1_789_499, 1_790_363, 1_784_040, 445_155


def untrained(stages):
    return Model.untrained(stages, CLASSES, CPU)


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
        ("msdfnet-no-dlff", 13_413_794),  # these four from the layer table
        ("msdfnet-no-fusion", 13_430_178),
        ("msdfnet-no-ema", 13_361_378),
        ("msdfnet-no-msfa", 7_088_610),
        ("multi-accdoa", 738_302),  # these two are the authors' models, instantiated
        ("salsa", 14_113_272),
        ("park", 514_872 - 14 * 129),  # SELDnet with two angles for three axes
        ("seld-m", SED_M + DOA_IV + ALIGNMENT),
        ("seld-t", SED_T + DOA_IV + ALIGNMENT),
        ("seld-m-hist", SED_M + AZI_HIST + ELE_HIST + ALIGNMENT),
        ("seld-t-hist", SED_T + AZI_HIST + ELE_HIST + ALIGNMENT),
    ],
)
def test_published_sizes(name, expected):
    assert parameter_count(untrained(registry.get(name).stages("paper"))) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("seldnet", 516_600),
        ("phan", 3_739_192 + 1_536),
        ("multi-accdoa", 740_030),
        ("salsa", 14_113_272),
        ("seld-m", SED_M + DOA_GCC + ALIGNMENT),
    ],
)
def test_published_sizes_on_mic(name, expected):
    assert parameter_count(untrained(registry.get(name).stages("paper", "mic"))) == expected


@pytest.mark.parametrize("name", [name for name in registry.names() if name.startswith("msdfnet-no")])
@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_an_ablation_differs_from_its_parent_in_one_setting_of_the_network(name, preset):
    parent, ablation = (describe(registry.get(each).stages(preset)) for each in ("msdfnet", name))
    assert [key.split(".")[1] for key in parent if parent[key] != ablation[key]] == ["network"]


def test_flops_are_those_of_the_layers():
    convolutions = 9 * 64 * (200 * 64 * 7 + 40 * 16 * 64 + 40 * 4 * 64)
    recurrent, heads = 40 * 2 * 2 * 3 * 128 * 256, 40 * 128 * (2 * 128 + 14 + 42)
    gflops = cost.gflops(untrained(registry.get("seldnet").stages("paper")))
    assert gflops == pytest.approx(2 * (convolutions + recurrent + heads) / 1e9)


@pytest.mark.parametrize(("twice", "expected"), [(True, (12, 21)), (False, (11, 11))])
def test_dlff_gives_each_task_the_sum_and_then_its_own_branch_again(twice, expected):
    fusion = DLFF(16, 4, twice)
    for parameter in fusion.parameters():
        parameter.data.zero_()  # every excitation is then a half
    detection, direction = fusion(torch.full((1, 16, 2, 2), 2.0), torch.full((1, 16, 2, 2), 20.0))
    assert (detection.unique().item(), direction.unique().item()) == expected


def test_the_cross_stitch_is_sequential():
    stitch = CrossStitch(1)
    stitch.weight.data = torch.tensor([[[1.0, 2], [3, 4]]])
    detection, direction = stitch(torch.ones(1, 1, 1, 1), torch.full((1, 1, 1, 1), 10.0))
    assert (detection.item(), direction.item()) == (21, 3 * 21 + 40)


def test_both_spellings_in_any_case_name_one_system():
    assert registry.get("MSFDnet") == registry.get("msdfnet")


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'seldnet'"):
        registry.get("seldent")
