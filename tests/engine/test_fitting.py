import json
import shutil

import pytest
import torch

import seldbench
from seldbench import InputError
from seldbench.editions import CLASSES
from seldbench.results.comparison import compare
from seldbench.results.rendering import render
from tests.support import BRIEF, predictions_of

pytestmark = pytest.mark.usefixtures("empty_cache")
STILL = BRIEF["settings"] | {"learning_rate": 1e-12}


def history(run):
    return json.loads((run.folder / "history.json").read_text())["stages"]


def reused(run):
    return [name for name, stage in history(run).items() if stage["reused"]]


def parameters(run):
    return dict(seldbench.load(run.folder, device="cpu").named_parameters())


def moved(before, after):
    old, new = parameters(before), parameters(after)
    return {name for name in old if old[name].shape != new[name].shape or not torch.allclose(old[name], new[name])}


def test_one_run_trains_every_stage_and_each_reports_its_own_metrics(run):
    finished = run("seld-m")
    assert [stage["steps"] for stage in history(finished).values()] == [4, 4, 4]
    assert {name: list(metrics) for name, metrics in finished.record.stages.items()} == {
        "detection": ["ER", "F"],
        "direction": ["mAP", "azimuth mAP", "elevation mAP"],
    }
    assert f"direction mAP {finished.record.stages['direction']['mAP']:.3f}" in " ".join(
        render(compare([finished.record])).split()
    )


def test_a_sub_network_serves_other_systems_and_reuse_changes_no_result(run, empty_cache, tmp_path):
    alone = run("seld-m-hist", out=tmp_path / "alone")
    shutil.rmtree(empty_cache / "stages")
    runs = [run(name) for name in ("seld-m", "seld-m-hist", "smn", "seld-t", "seld-t-hist")]
    expected = [[], ["detection"], ["detection"], ["direction"], ["detection", "azimuth", "elevation"]]
    assert list(map(reused, runs)) == expected
    assert (predictions_of(runs[1]), moved(alone, runs[1])) == (predictions_of(alone), set())


def test_a_stage_is_trained_anew_when_anything_that_decides_it_changes(run, own_data, empty_cache, tmp_path):
    run("seld-m")
    assert reused(run("seld-m", settings=BRIEF["settings"] | {"direction.steps": 3})) == ["detection"]
    for options in ({"seed": 1}, {"audio": "mic"}, {"split": "eval"}):
        assert not reused(run("seld-m", **options))
    (own_data / "metadata_dev/fold3_room1_mix001_ov1.csv").write_text("1,1,0,0,0")
    assert not reused(run("seld-m", data=own_data))
    for kept in (empty_cache / "stages").iterdir():
        kept.write_bytes(kept.read_bytes()[:-9] + b"corrupted")
    assert not reused(run("seld-m", out=tmp_path / "after damage"))


def test_earlier_stages_stay_frozen_unless_they_are_tuned_as_a_whole(run):
    first = run("seld-m")
    longer = run("seld-m", settings=BRIEF["settings"] | {"alignment.steps": 6})
    whole = run("seld-m", init=first.folder, settings=BRIEF["settings"] | {"frozen": False})
    assert {name.partition(".")[0] for name in moved(first, longer)} == {"alignment"}
    assert {name.partition(".")[0] for name in moved(first, whole)} == {"detection", "direction", "alignment"}
    assert [stage["steps"] for stage in history(whole).values()] == [0, 0, 4]
    assert predictions_of(run("seld-m", weights=whole.folder)) == predictions_of(whole)


def test_a_stage_with_features_of_its_own_can_be_tuned_as_a_whole_too(run):
    apart, whole = run("smn"), run("smn", settings=BRIEF["settings"] | {"frozen": False})
    assert {name.partition(".")[0] for name in moved(apart, whole)} == {"detection", "matching"}


def test_fine_tuning_starts_from_the_runs_network_and_gets_a_row_of_its_own(run):
    first = run(settings=BRIEF["settings"] | {"width": 8})
    tuned = run(init=first.folder, seed=1, settings=STILL)
    assert (moved(first, tuned), tuned.record.outside_data) == (set(), ())
    assert any("from run" in row.title for row in compare([first.record, tuned.record])[0].rows)


def test_fine_tuning_on_other_data_and_classes_renews_only_the_heads(run, tiny_run, own_data):
    (own_data / "dataset.toml").write_text(f"classes = {[*CLASSES, 'bell', 'whistle']}")
    with pytest.raises(InputError, match="the data has others"):
        run(weights=tiny_run.folder, data=own_data)
    (own_data / "metadata_dev/fold3_room1_mix001_ov1.csv").write_text("1,15,0,0,0")
    tuned = run(init=tiny_run.folder, data=own_data, settings=STILL)
    heads = {f"seld.network.{task}.1.{part}" for task in ("detection", "direction") for part in ("weight", "bias")}
    assert (moved(tiny_run, tuned), tuned.record.outside_data) == (heads, ("tiny, dev split",))


def test_what_the_first_weights_heard_is_never_tested_on(run, own_data):
    first = run(split="eval")
    with pytest.raises(InputError, match="was trained or selected on the test clips fold1_"):
        run(init=first.folder)
    for path in own_data.glob("*/fold1*"):
        path.unlink()
    for path in own_data.glob("*/fold2*ov1*"):
        path.rename(path.with_name(path.name.replace("fold2", "fold1")))
    with pytest.raises(InputError, match="was trained or selected on the test clips fold1_"):
        run(weights=run(init=first.folder, data=own_data, split="eval").folder, split="dev")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "phan"}, "holds seldnet, not phan"),
        ({"preset": "paper"}, "--preset differs"),
        ({"settings": {"width": 8}}, "do not fit"),
        ({"settings": {"low_hz": 300}}, "changes the features"),
    ],
)
def test_fine_tuning_refuses_what_the_weights_do_not_fit(run, tiny_run, options, message):
    with pytest.raises(InputError, match=message):
        run(init=tiny_run.folder, **options)
