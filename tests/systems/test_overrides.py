import json

import pytest

from seldbench import InputError
from seldbench.systems import registry
from seldbench.systems.overrides import describe, override

QUICK = registry.get("msdfnet").stages("quick")


@pytest.mark.parametrize("name", registry.names())
def test_stored_settings_alone_rebuild_a_preset(name):
    paper, quick = (registry.get(name).stages(preset) for preset in ("paper", "quick"))
    assert override(paper, json.loads(json.dumps(describe(quick)))) == quick
    assert override(quick, json.loads(json.dumps(describe(paper)))) == paper


@pytest.mark.parametrize("widths", ["8,16,24", "[8, 16, 24]", "(8,16,24)", (8, 16, 24)])
def test_values_are_read_as_people_type_them(widths):
    changes = {"widths": widths, "Learning-Rate": "1e-4", "recipe.steps": " 7", "array_transforms": "False"}
    (stage,) = override(QUICK, changes)
    assert (stage.network.widths, stage.recipe.learning_rate, stage.recipe.steps) == ((8, 16, 24), 1e-4, 7)
    assert not stage.augmentation.array_transforms


def test_epochs_replace_a_presets_steps():
    assert override(QUICK, {"epochs": 3})[0].recipe.total_steps(chunks_per_epoch=160) == 30


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stpes": "1"}, "Did you mean 'steps'"),
        ({"steps": "0"}, "steps=0: .*greater than 0"),
        ({"steps": "many"}, "steps=many"),
        ({"learning_rate": "nan"}, "finite"),
        ({"widths": "10,20,30"}, "multiple of the 8 ema_groups"),
        ({"widths": "8"}, "takes 3 values, as in widths=16,32,64"),
        ({"widths": "8,8,8,8"}, "takes 3 values"),
        ({"pools": "2,2"}, r"as in pools=\[2,2\],\[2,2\],"),
        ({"chunk_seconds": "2.25"}, "multiple of 0.1 s"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        override(QUICK, changes)


def test_published_schedules():
    def rates(name, epochs):
        recipe = registry.get(name).stages("paper")[0].recipe
        return [recipe.rate(epoch, recipe.epochs) for epoch in epochs]

    assert rates("msdfnet", [0, 89, 90, 99]) == pytest.approx([5e-4, 5e-4, 5e-5, 5e-5])
    assert rates("ein", [59, 60]) == pytest.approx([5e-4, 1e-4])
    assert rates("phan", [10, 11, 199, 200, 600, 1000]) == pytest.approx([2e-5, 2e-4, 2e-4, 1.6e-4, 1.28e-4, 1.024e-4])
    assert registry.get("phan").stages("paper")[0].recipe.total_steps(400) == 60_000
