import json
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from matplotlib.figure import Figure

from seldbench.results.charts import fonts
from seldbench.results.charts.chart import chart_files
from seldbench.results.charts.many_runs import comparison_charts
from seldbench.results.charts.one_run import confusion_chart
from seldbench.results.charts.timeline import timeline
from seldbench.results.comparison import compare
from seldbench.results.record import write_json
from seldbench.results.rendering import render
from tests.support import event_rows, events

CLASSES = ["dog", "door", "bell"]


def panels(chart):
    chart.draw(figure := Figure())
    return figure.axes


def dashes(panel):
    """Each as its width, start, end and height."""
    return sorted(
        (line.get_linewidth(), *np.round([start, end, height], 2))
        for line in panel.lines
        for (start, height), (end, _), _ in line.get_xydata().reshape(-1, 3, 2)
    )


def test_a_timeline_shows_class_and_axes_over_seconds():
    heard, said = events([(10, 2, 90, 0), (11, 2, 90, 0)]), events([(11, 0, 180, 30), (20, 0, 180, 30)])
    classes, x, y, z = panels(timeline("", CLASSES, said, heard, frames=50))
    assert [text.get_text() for text in classes.get_yticklabels()] == ["dog", "bell"]
    for panel, predicted, true in ((classes, 0, 1), (x, -0.87, 0), (y, 0, 1), (z, 0.5, 0)):
        assert dashes(panel) == [(2, 1.1, 1.2, predicted), (2, 2, 2.1, predicted), (7, 1, 1.2, true)]
    assert z.get_xlim() == (0, 5)


@settings(max_examples=15)
@given(event_rows())
def test_a_timeline_covers_the_active_frames_and_no_others(rows):
    panel = panels(timeline("", CLASSES, events(rows)))[0]
    names = [text.get_text() for text in panel.get_yticklabels()]
    drawn = {
        (frame, CLASSES.index(names[int(row)]))
        for _, start, end, row in dashes(panel)
        for frame in range(round(10 * start), round(10 * end))
    }
    assert drawn == {row[:2] for row in rows}


def test_a_day_needs_no_more_strokes_than_the_picture_has_room_for():
    rows = np.zeros((400_000, 4))
    rows[:, 0] = 2 * np.arange(len(rows))
    ((_, start, end, _),) = dashes(panels(timeline("", CLASSES, events(rows)))[0])
    assert (start, end) == (0, 80_000)


def test_confusions_are_shares_of_references_and_false_alarms_of_predictions():
    confusions = np.array([[6, 0, 3, 1], [0, 0, 0, 0], [0, 0, 1, 0], [2, 0, 0, 0]])
    (panel,) = panels(confusion_chart(confusions, CLASSES))
    assert [text.get_text() for text in panel.get_xticklabels()] == ["dog", "bell", "(missed)"]
    cells = {text.get_position()[::-1]: text.get_text() for text in panel.texts}
    assert cells == {(0, 0): "60", (0, 1): "30", (0, 2): "10", (1, 1): "100", (2, 0): "25"}


def test_names_stay_text_and_files_stay_in_their_folder(tmp_path):
    name = r"../$\frac{$ 犬"
    chart = timeline(name, [name], events([(0, 0, 0, 0)]), name=name)
    with matplotlib.rc_context({"text.usetex": True}):
        files = chart_files([chart, replace(chart)], tmp_path)
    assert [(path.parent, content[1:4]) for path, content in files.items()] == [
        (tmp_path, b"PNG"),
        (tmp_path, b"PDF"),
    ] * 2
    assert len(set(files.values())) == 2


@pytest.fixture
def family(record):
    found = {"net": (8, 9, 8, 9), "net-no-a": (2, 3, 2, 4), "net-no-b": (9, 8, 7, 9), "other-no-a": (5, 5, 5, 6)}
    return [record(name, counts) for name, counts in found.items()]


def test_an_ablation_is_tested_against_its_own_system(record, family):
    retuned = record("net-no-a", (1, 1, 1, 1), settings={"seld.recipe.steps": 1}, changed={"seld.recipe.steps": 1})
    groups = compare([*family, record("leader", (10, 10, 10, 10)), retuned])
    found = {row.title: row.ablation for row in groups[0].rows if row.ablation}
    gaps = {each.system: each.metrics["SELD"] - family[0].metrics["SELD"] for each in family[1:3]}
    assert {name: each.gap for name, each in found.items()} == pytest.approx(gaps)
    assert found["net-no-a"].interval[0] > 0 > found["net-no-b"].interval[0]
    verdicts = [line.split()[-4] for line in render(groups).splitlines() if line.split()[1:2] == ["net"]]
    assert verdicts == ["unclear,", "helps,"]


def test_comparison_charts_place_each_row_at_its_figures(family):
    speeds = [each.speed.model_copy(update={"gflops": 10**power}) for power, each in enumerate(family)]
    records = [each.model_copy(update={"speed": speed}) for each, speed in zip(family, speeds, strict=True)]
    ablations, compute = comparison_charts(compare(records))
    assert "Quick preset" in ablations.title
    points = [text.xy for text in panels(ablations)[1].texts]
    assert points == [(100 * records[index].metrics["F"], place) for place, index in enumerate([0, 2, 1])]
    placed = {text.get_position() for text in panels(compute)[0].texts}
    assert placed == {(each.speed.gflops, each.metrics["SELD"]) for each in records}


def test_compare_saves_charts_and_spares_other_files(seldbench, family, tmp_path):
    for each in family:
        (tmp_path / "runs" / each.system).mkdir(parents=True)
        write_json(tmp_path / "runs" / each.system / "result.json", each)
    assert json.loads(seldbench("compare", "--figures", "out", "--format", "json").stdout)
    names = [f"{kind}-tiny-dev-quick.{suffix}" for kind in ("ablations-net", "compute") for suffix in ("pdf", "png")]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == names
    (tmp_path / "out" / names[-1]).write_text("mine")
    assert f"{names[-1]} was not generated" in seldbench("compare", "--figures", "out").stderr
    assert (tmp_path / "out" / names[-1]).read_text() == "mine"
    assert "nothing to draw" in seldbench("compare", "--published", "--figures", "out").stderr


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_is_drawn_in_a_font_that_has_its_letters_or_else_as_its_number(monkeypatch):
    # matplotlib's STIX has this hiragana, and its default font has none.
    stix = str(Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf"))
    monkeypatch.setattr(fonts, "_installed", lambda: [stix])
    monkeypatch.setattr(fonts, "_family", fonts._family.__wrapped__)
    chart = timeline("狗 の", ["の", "狗", "café"], events([(0, label, 0, 0) for label in range(3)]))
    assert [text.get_text() for text in panels(chart)[0].get_yticklabels()] == ["の", "class 1", "café"]
    assert b"STIXGeneral" in chart.files()["pdf"]
