import html
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import seldbench as api
from seldbench.results.charts.chart import Chart


@pytest.fixture(autouse=True)
def _undrawn(monkeypatch):
    """Drawing takes most of a report's time. A test in a process of its own draws."""
    monkeypatch.setattr(Chart, "data_url", lambda chart: "")


@pytest.fixture
def folder(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.folder, tmp_path / "runs" / "one")


def pictures(page):
    return [html.unescape(title) for title in re.findall('alt="([^"]*)"', Path(page).read_text("utf-8"))]


def test_a_report_needs_only_the_folder_and_no_torch(folder, tmp_path):
    code = "import sys, seldbench; seldbench.report(sys.argv[1], figures=sys.argv[2]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, folder, tmp_path / "figures"], check=True)
    text = (folder / "report.html").read_text("utf-8")
    assert set(re.findall('(?:src|href)="(data:image/png|#|.*?")', text)) == {"data:image/png", "#"}
    assert str(tmp_path) not in text
    saved = [path.suffix for path in (tmp_path / "figures").iterdir()]
    assert saved.count(".png") == saved.count(".pdf") == text.count("<img") == 7


def test_the_page_has_the_scorers_figures(seldbench, folder, tiny_data):
    score = api.score(tiny_data / "metadata_dev", folder / "predictions", only="fold1_*")
    page = seldbench("report", folder).stdout.strip()
    text = Path(page).read_text("utf-8")
    assert f"<dt>SELD</dt><dd>{score.metrics['SELD']:.3f}</dd>" in text
    assert all(words in text for words in ("Quick preset on simulated data", "Not comparable", "steps=4"))
    classes = api.load(folder, device="cpu").classes
    for number, row in score.by_class().items():
        assert (f"<td>{number} {classes[number]}</td><td>{row['F']:.1%}</td>" in text) == bool(row["N_ref"])
    best, worst = sorted((row["SELD"], name) for name, row in score.by_recording().items())
    assert [title for title in pictures(page) if "clip" in title] == [
        f"{name}, the {role} clip, SELD {value:.3f}" for role, (value, name) in (("best", best), ("worst", worst))
    ]


@pytest.mark.parametrize("typed", ["mix002", " MIX002.wav", "metadata_eval/mix002.csv"])
def test_test_audio_without_labels_gets_timelines_of_named_clips(run, own_data, typed):
    shutil.rmtree(own_data / "metadata_eval")
    page = api.report(run(data=own_data, split="eval-all"), clips=typed)
    assert pictures(page) == ["mix002", "Training of the seld stage"]
    assert "no test labels" in page.read_text("utf-8")


def test_an_entry_is_reported_beside_its_folder(seldbench, folder, tiny_data):
    entry = seldbench("submit", folder).stdout.strip()
    assert "--data" in seldbench("report", entry).stderr
    page = seldbench("report", entry, "--data", tiny_data).stdout.strip()
    assert (page, pictures(page)) == (f"{Path(entry).name}.html", pictures(api.report(folder))[:-1])
    seldbench("submit", folder, "--data", tiny_data, "--keep-references")
    assert seldbench("report", entry).exit_code == seldbench("verify").exit_code == 0


def test_each_of_several_runs_gets_a_page(seldbench, folder):
    shutil.copytree(folder, folder.with_name("two"))
    assert seldbench("report", "runs").stdout.split() == ["runs/one/report.html", "runs/two/report.html"]
    assert seldbench("report", "runs", "--out", "pages").stdout.split() == ["pages/one.html", "pages/two.html"]
    assert "holds 2 runs" in seldbench("report", "runs", "--out", "one.html").stderr


def test_users_names_add_no_element(folder):
    def tags(name):
        record = json.loads((folder / "result.json").read_text("utf-8"))
        record |= {"system": name, "classes": [name] * 14, "data": record["data"] | {"name": name}}
        (folder / "result.json").write_text(json.dumps(record))
        return re.findall(r'<\w+|\w+="', api.report(folder).read_text("utf-8"))

    assert tags('"><script>x onload="y</script>') == tags("plain")


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (lambda run: None, ["--clip", "fold1_mix9"], "no test clip 'fold1_mix9'. It has fold1_room1_mix00"),
        (lambda run: None, ["--out", "report.pdf"], "Use --figures"),
        (lambda run: (run / "report.html").write_text("my notes"), [], "would be lost"),
        (lambda run: min(run.glob("predictions/*")).write_text(""), [], "has been changed"),
        (lambda run: min(run.glob("predictions/*")).unlink(), [], "no prediction for fold1_room1_mix001_ov1"),
        (lambda run: shutil.rmtree(run / "predictions"), [], "has no predictions/"),
        (lambda run: (run / "references.zip").write_text("cut"), [], "references.zip is damaged"),
        (lambda run: (run / "references.zip").unlink(), [], "as --data"),
        (lambda run: (run / "history.json").write_text("{"), [], "history.json is damaged"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(seldbench, folder, damage, options, message):
    damage(folder)
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    result = seldbench("report", folder, *options)
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert {path: path.read_bytes() for path in folder.glob("*.*")} == before


def test_predict_draws_each_recording_and_can_be_repeated(seldbench, folder, tiny_data, tmp_path):
    for _ in range(2):
        result = seldbench("predict", folder, tiny_data / "foa_eval/mix001.wav", "--out", "out", "--plot")
        assert result.stdout.split() == ["out/mix001.csv", "out/mix001.png", "out/mix001.pdf"]
    assert (tmp_path / "out/mix001.png").read_bytes().startswith(b"\x89PNG")
