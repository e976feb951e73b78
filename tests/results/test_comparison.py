import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from seldbench import InputError
from seldbench.results.comparison import compare
from seldbench.results.published import msdfnet_table, published_groups
from seldbench.results.record import Origin, find_runs
from seldbench.results.rendering import render
from seldbench.scoring.protocols import choose_rules


def test_the_table_is_ranked_and_marks_the_best_of_each_column(record):
    text = render(compare([record("a", (5, 5), angle=4), record("b", (10, 10), angle=18)]))
    heading, _, first, second = (line.split() for line in text.splitlines()[2:6])
    assert heading[:6] == ["System", "ER20", "F20", "LE_CD", "LR_CD", "SELD"]
    assert first[:6] == ["b", "0.000*", "100.0%*", "18.0°", "100.0%*", "0.025*"]
    assert second[:6] == ["a", "0.500", "66.7%", "4.0°*", "66.7%", "0.297"]
    assert text.startswith("Quick preset on simulated data")


def test_seeds_give_a_mean_and_a_spread_and_a_copy_counts_once(record):
    records = [record(found=(8, 8)), record(found=(8, 8)), record(found=(6, 6), seed=1), record(found=(4, 4), seed=2)]
    (row,) = compare(records)[0].rows
    assert (row.seeds, row.metrics["ER"], row.spread["ER"]) == ((0, 1, 2), pytest.approx(0.4), pytest.approx(0.2))
    # The recordings are alike, so this is the textbook interval of three values.
    assert row.intervals["ER"] == pytest.approx(stats.ttest_1samp([0.2, 0.4, 0.6], 0).confidence_interval())


def test_with_one_seed_the_interval_is_that_over_recordings(record):
    (row,) = compare([record(found=(3, 9, 6, 7))])[0].rows
    assert row.intervals["ER"] == pytest.approx(stats.ttest_1samp([0.7, 0.1, 0.4, 0.3], 0).confidence_interval())


def test_a_steady_gap_is_significant_and_an_erratic_one_is_not(record):
    found = np.array([4, 9, 6, 8, 5, 9, 7, 4])
    records = [record("best", found + 1), record("steady", found), record("erratic", found[::-1] - [0, 1] * 4)]
    rows = {row.system: row for row in compare(records)[0].rows}
    assert (rows["best"].is_leader, rows["steady"].is_significant, rows["erratic"].is_significant) == (
        True,
        True,
        False,
    )


def test_a_gap_within_the_luck_of_training_is_not_significant(record):
    def rival_of(levels):
        rivals = [record("b", (level,) * 8, seed=seed) for seed, level in enumerate(levels)]
        return compare([record("a", (7,) * 8), *rivals])[0].rows[1]

    assert rival_of([6]).is_significant
    assert not rival_of([3, 6, 9]).is_significant


def test_one_recording_has_no_interval(record):
    rows = compare([record("a", (5,)), record("b", (6,))])[0].rows
    assert [(row.intervals, row.p_value) for row in rows] == [(None, None)] * 2


@pytest.mark.parametrize("field", ["fingerprint", "test_labels", "split", "preset", "signature"])
def test_what_cannot_be_ranked_together_never_shares_a_table(record, field):
    other = {field: choose_rules(frames=600).signature if field == "signature" else "other"}
    if field in ("fingerprint", "test_labels"):
        other = {"data": record().data.model_copy(update=other)}
    assert [len(group.rows) for group in compare([record("a"), record("b", **other)])] == [1, 1]


def test_other_settings_or_precision_get_their_own_labelled_row(record):
    steps = {"seld.recipe.steps": 9}
    records = [record(precision="float32"), record(precision="bf16"), record(settings=steps, changed=steps)]
    notes = [row.notes for row in compare(records)[0].rows]
    assert ["bf16" in notes[0], "float32" in notes[1], notes[2]] == [True, True, ("steps=9",)]


@pytest.mark.parametrize("style", ["table", "markdown", "latex", "csv", "json", "html"])
def test_what_sets_a_row_apart_is_marked_in_every_format(record, style):
    marked = record(fidelity="reconstruction", ensemble=True, outside_data=("AudioSet",), audio="mic")
    shown, plain = (render(compare([each]), style) for each in (marked, record(augmentation=())))
    for mark in ("reconstruction", "outside data", "augmented", "MIC"):
        assert (mark in shown, mark in plain) == (True, False)
    assert shown.count("ensemble") > plain.count("ensemble")


def test_weights_from_other_data_are_named_in_the_caption(record):
    origin = Origin(data=record().data.model_copy(update={"name": "studio", "fingerprint": "1"}), split="dev")
    assert "Weights trained on studio (1)" in compare([record(weights_from=origin)])[0].caption()


@pytest.mark.parametrize(
    ("split", "preset", "rival", "absent"),
    [
        ("eval-all", "paper", "MSFDnet", "SELD-M"),
        ("dev", "paper", "SELD-M", "MSFDnet"),
        ("dev", "quick", "a", "SELD-M"),
    ],
)
def test_a_full_run_on_the_official_data_is_ranked_among_its_splits_published_rows(
    record, split, preset, rival, absent
):
    data = record().data.model_copy(update={"official": True, "simulated": False})
    (group,) = compare([record(found=(7, 7), data=data, split=split, preset=preset)])
    systems, scores = zip(*((row.system, row.metrics["SELD"]) for row in group.rows), strict=True)
    assert (rival in systems, absent in systems, list(scores)) == (True, False, sorted(scores))
    assert all(("published" in row.marks()) == (row.system != "a") for row in group.rows)


def test_other_data_is_never_ranked_among_published_rows(record):
    assert len(compare([record(preset="paper")])[0].rows) == 1


def test_published_rows_have_sources_and_the_official_not_the_swapped_figures():
    evaluation = {row.system: row for row in published_groups()[0].rows}
    assert all(row.source for group in published_groups() for row in group.rows)
    assert list(evaluation["Phan_QMUL_task3_3"].metrics.values()) == pytest.approx(
        [0.49, 0.617, 15.2, 0.724, 0.308], abs=5e-4
    )
    assert list(evaluation).index("EINV2") < list(evaluation).index("MSFDnet")


def test_table_2_is_as_printed_and_every_row_that_contradicts_itself_is_flagged():
    rows = msdfnet_table().rows
    assert list(rows[-1].printed.values()) == ["0.312", "76.4%", "9.89°", "82.7%", "0.194"]
    at_odds = []
    for row in rows:
        error_rate, f_score, angle, recall, seld = row.metrics.values()
        if abs((error_rate + 2 - f_score - recall + angle / 180) / 4 - seld) > 0.002:
            at_odds.append((row.system, row.flagged))
    assert at_odds == [("Phan", ("LE", "LR", "SELD")), ("Park", ("LE", "LR", "SELD"))]
    assert "*" not in render([msdfnet_table()])


def test_compare_does_not_import_torch(tiny_run):
    code = "import sys; from seldbench.cli import main; main(standalone_mode=False); print('torch' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code, "compare", tiny_run.folder], capture_output=True, check=True)
    assert b"seldnet" in result.stdout
    assert result.stdout.split()[-1] == b"False"


def test_unfinished_runs_are_passed_over(tiny_run, tmp_path):
    for name in ("done", ".draft"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "result.json").write_bytes((tiny_run.folder / "result.json").read_bytes())
    assert [run.folder.name for run in find_runs([tmp_path])] == ["done"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"metrics": {"ER": 1}}, "damaged.*metrics"),
        ({"recordings": {}}, "lacks some counts"),
        ({"recordings": {"a": {"N_ref": 1}}}, "lacks some counts"),
        ({"signature": "dcase2020"}, "does not score as"),
    ],
)
def test_records_that_cannot_be_read_are_named(tiny_run, tmp_path, change, message):
    (tmp_path / "result.json").write_text(json.dumps(tiny_run.record.model_dump() | change))
    with pytest.raises(InputError, match=rf"result\.json.*{message}"):
        find_runs([tmp_path])
