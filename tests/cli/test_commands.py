import json
import shutil
from pathlib import Path

import pytest

from seldbench.data.simulation import corpus

CASE = Path(__file__).parents[1] / "scoring/cases/t10_sub_del_ins"
BRIEFLY = ["--set", "steps=2", "--set", "batch=2"]


def test_a_bare_run_says_that_it_is_quick_and_simulated(seldbench, monkeypatch):
    monkeypatch.setattr(corpus, "BUILT_IN", corpus.Corpus(clips=1, frames=40, rooms=1, variants=1))
    result = seldbench("run", "msfdnet", *BRIEFLY)
    assert result.exit_code == 0
    assert result.stdout.startswith("Quick preset on simulated data built-in")
    assert "not a DCASE result" in result.stderr
    assert "seldbench run msdfnet --data DIR --split eval-all --seeds 5" in result.stderr
    assert "Simulating" not in result.stdout


def test_systems_and_seeds_are_run_and_compared(seldbench, tiny_data):
    seldbench("run", "seldnet", "phan", "--data", tiny_data, "--preset", "QUICK", "--seed", 5, "--seeds", 2, *BRIEFLY)
    (group,) = json.loads(seldbench("compare", "--format", "json").stdout)
    assert {row["system"]: row["seeds"] for row in group["rows"]} == {"seldnet": [5, 6], "phan": [5, 6]}


def test_compare_shows_the_published_scores_where_there_are_no_runs(seldbench, tiny_run):
    assert seldbench("compare").stdout == seldbench("compare", "--published").stdout
    assert "Du_USTC" in seldbench("compare").stdout
    assert "LE and LR are Park's" in seldbench("compare", "--paper").stdout
    shutil.copytree(tiny_run.folder, "runs/mine")
    assert "Du_USTC" not in seldbench("compare").stdout


def test_with_data_the_default_is_the_paper_preset(seldbench, tiny_data):
    assert seldbench("run", "seldnet", "--data", tiny_data, *BRIEFLY).stdout.startswith("Paper preset")


def test_score_prints_the_metrics(seldbench):
    expected = json.loads((CASE / "expected.json").read_text())["dcase2020"]
    del expected["counts"]
    result = seldbench("score", CASE / "ref", CASE / "pred", "--frames", 600, "--json")
    assert json.loads(result.stdout)["metrics"] == pytest.approx(expected)
    assert f"SELD   {expected['SELD']:.3f}" in seldbench("score", CASE / "ref", CASE / "pred").stdout


def test_score_adds_breakdowns_intervals_and_a_paired_test(seldbench):
    case = CASE.with_name("t23_pooling_four_columns")
    arguments = ["score", case / "ref", case / "pred", "--protocol", "dcase2023", "--intervals", "jackknife"]
    arguments += ["--against", case / "ref", "--by", "class", "--by", "recording", "--by", "overlap"]
    report = json.loads(seldbench(*arguments, "--json").stdout)
    assert len(report["by_class"]) == 13
    assert report["by_recording"].keys() == report["recordings"].keys()
    assert report["against"]["ER"]["value"] == report["metrics"]["ER"] > 0
    low, high = report["intervals"]["ER"]
    text = seldbench(*arguments).stdout
    assert f"{low:.3f} to {high:.3f}" in text
    assert all(f"\n{kind} " in text for kind in ("class", "recording", "overlap"))


def test_list_and_info(seldbench):
    listed = {row["name"]: row["fidelity"] for row in json.loads(seldbench("list", "--json").stdout)}
    assert (len(listed), listed["msdfnet"], listed["einv2"]) == (19, "paper", "authors-code")
    assert [name for name, fidelity in listed.items() if fidelity == "reconstruction"] == ["park", "smn", "dbam"]
    assert "detection 5,184,526; direction 1,790,363" in seldbench("info", "seld-m", "--audio", "mic").stdout
    info = json.loads(seldbench("info", "einv2", "--json").stdout)
    assert (info["parameters"], round(info["gflops"]), info["recipe"]["epochs"]) == (26_218_978, 44, 100)
    assert "learning_rate" in seldbench("info", "phan", "--preset", "quick").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "seldnet", "msdf"], "Did you mean 'msdfnet'"),
        (["run", "seldnet", "--set", "steps"], "KEY=VALUE"),
        (["run", "seldnet", "--set", "hop=240"], "pools time by"),
        (["run", "einv2", "--set", "heads=7"], "7 attention heads"),
        (["run", "seld-m", "--set", "detektion.steps=1"], "Did you mean 'detection.recipe.steps'"),
        (["run", "seld-m", "--set", "select_by=LE"], "select_by must be one of ER, F"),
        (["run", "tiny.py"], "tiny.py:system"),
        (["run", "seldnet", "--seed", "-1"], "seed must be"),
        (["run", "seldnet", "--data", "nowhere"], "nowhere is not a folder"),
        (["run", "seldnet", "--weights", "nowhere"], "nowhere does not exist"),
        (["run", "seldnet", "--out", CASE / "expected.json"], "expected.json"),
        (["score", "nowhere", "nowhere"], "nowhere does not exist"),
        (["score", CASE / "ref", CASE / "pred", "--classes", "1"], "line"),
        (["score", CASE / "ref", CASE / "pred", "--protocol", "dcase1999"], "Unknown protocol"),
        (["compare", "nowhere"], "no finished run"),
        (["verify"], "holds no submissions"),
        (["submit", CASE / "pred"], "add --name and --description"),
        (["submit", CASE / "pred", "--name", "mine"], "and a --description"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(seldbench, arguments, message):
    result = seldbench(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
