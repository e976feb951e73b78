import json

import pytest

from seldbench import InputError
from seldbench.results.comparison import compare
from seldbench.results.record import find_runs
from seldbench.results.rendering import render


@pytest.fixture
def record(tiny_run):
    def record(system="a", values=(0.5, 0.5, 20, 0.5, 0.4), **changes):
        metrics = dict(zip(("ER", "F", "LE", "LR", "SELD"), values, strict=True))
        return tiny_run.record.model_copy(update={"system": system, "metrics": metrics, "changed": {}} | changes)

    return record


def test_the_table_is_ranked_and_marks_the_best_of_each_column(record):
    text = render(compare([record("a", (0.4, 0.5, 9.89, 0.6, 0.35)), record("b", (0.312, 0.764, 12, 0.5, 0.3))]))
    heading, _, first, second = (line.split() for line in text.splitlines()[2:6])
    assert heading[:6] == ["System", "ER20", "F20", "LE_CD", "LR_CD", "SELD"]
    assert first[:6] == ["b", "0.312*", "76.4%*", "12.0°", "50.0%", "0.300*"]
    assert second[:6] == ["a", "0.400", "50.0%", "9.9°*", "60.0%*", "0.350"]
    assert text.startswith("Quick preset on simulated data")


def test_seeds_are_averaged_and_each_counts_once(record):
    records = [record(values=(0.2,) * 5), record(values=(0.2,) * 5), record(values=(0.6,) * 5, seed=1)]
    (row,) = compare(records)[0].rows
    assert (row.seeds, row.metrics["SELD"]) == ((0, 1), pytest.approx(0.4))


@pytest.mark.parametrize("field", ["data", "split", "preset", "signature"])
def test_what_cannot_be_ranked_together_never_shares_a_table(record, field):
    other = record().data.model_copy(update={"fingerprint": "other"}) if field == "data" else "other"
    assert [len(group.rows) for group in compare([record("a"), record("b", **{field: other})])] == [1, 1]


def test_other_settings_or_precision_get_their_own_labelled_row(record):
    steps = {"seld.recipe.steps": 9}
    records = [record(precision="float32"), record(precision="bf16"), record(settings=steps, changed=steps)]
    notes = [row.notes for row in compare(records)[0].rows]
    assert ["float32" in notes[0], "bf16" in notes[1], notes[2]] == [True, True, ("steps=9",)]


def test_names_stay_text(record):
    groups = compare([record("<b>a|b_c\x1b[2J")])
    assert r"\<b\>a\|b\_c \[2J" in render(groups, "markdown")
    assert "\x1b" not in render(groups)


def test_unfinished_runs_are_passed_over(tiny_run, tmp_path):
    for name in ("done", ".draft"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "result.json").write_bytes((tiny_run.folder / "result.json").read_bytes())
    assert [run.folder.name for run in find_runs([tmp_path])] == ["done"]


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 2}, "Upgrade"), ({"metrics": {"ER": 1}}, "damaged.*metrics")]
)
def test_records_that_cannot_be_read_are_named(tiny_run, tmp_path, change, message):
    (tmp_path / "result.json").write_text(json.dumps(tiny_run.record.model_dump() | change))
    with pytest.raises(InputError, match=rf"result\.json.*{message}"):
        find_runs([tmp_path])
