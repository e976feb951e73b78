import json
import shutil
import zipfile
from pathlib import Path

import pytest

from seldbench.data.catalogue import Catalogue
from seldbench.data.simulation import corpus
from seldbench.layouts import events_text
from seldbench.results.entries import read_entry
from tests.support import TINY, rewrite_audio

CLIP = "fold1_room1_mix001_ov1.csv"
PAGE = Path("leaderboard/README.md")


@pytest.fixture
def built_in(monkeypatch):
    """The tiny set stands in for the built-in one."""
    monkeypatch.setattr(corpus, "BUILT_IN", TINY)


@pytest.fixture
def predictions(tiny_data, tmp_path):
    """Other code's perfect predictions, as a spreadsheet saves them."""
    folder = tmp_path / "mine"
    folder.mkdir()
    for path in tiny_data.glob("metadata_dev/fold1*"):
        (folder / path.name.upper()).write_text("Frame;Class;Track;Az;El\n" + path.read_text().replace(",", ";"))
    return folder


@pytest.fixture
def submit(seldbench, predictions):
    return lambda *options, name="mine": seldbench(
        "submit", predictions, "--name", name, "--description", "x", *options
    )


@pytest.fixture
def entry(submit, built_in):
    return Path(submit().stdout.strip())


def change_record(entry, change):
    record = json.loads((entry / "result.json").read_text())
    change(record)
    (entry / "result.json").write_text(json.dumps(record))


def change_archive(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (members | change(members)).items():
            archive.writestr(name, text)


def reseal(entry):
    """What someone would do who edits an entry on purpose."""
    return entry.rename(entry.with_name(read_entry(entry).folder_name))


def assert_fails(result, message):
    assert (result.exit_code, message in result.stdout) == (1, True), result.output


def test_a_run_is_entered_whole_and_verifies(seldbench, tiny_run, built_in):
    entry = Path(seldbench("submit", tiny_run.folder).stdout.strip())
    assert (entry / "result.json").read_bytes() == (tiny_run.folder / "result.json").read_bytes()
    with zipfile.ZipFile(entry / "predictions.zip") as archive:
        assert archive.read(CLIP) == (tiny_run.folder / "predictions" / CLIP).read_bytes()
    result = seldbench("verify")
    assert (result.exit_code, result.stdout.split()[:2]) == (0, ["verified", entry.name])
    assert f"{tiny_run.metrics['SELD']:.3f}" in PAGE.read_text()
    assert seldbench("verify", "submissions").exit_code == 0


def test_other_codes_predictions_are_scored_and_ranked_with_runs(seldbench, submit, tiny_run, built_in):
    seldbench("submit", tiny_run.folder)
    submit("--preset", "quick", "--ensemble", "--outside-data", "AudioSet; FSD50K", "--augmentation", "None")
    (group,) = json.loads(seldbench("compare", "submissions", "--format", "json").stdout)
    mine, ours = group["rows"]
    assert (mine["metrics"]["F"], mine["marks"]) == (pytest.approx(1), ["external", "ensemble", "outside data"])
    assert (mine["outside_data"], ours["system"]) == (["AudioSet", "FSD50K"], "seldnet")


def test_submitting_again_adds_nothing_and_never_replaces(submit, entry, predictions):
    assert Path(submit().stdout.strip()) == entry
    (predictions / CLIP.upper()).write_text("")
    assert "another seed or name" in submit().stderr
    assert list(Path("submissions").iterdir()) == [entry]
    assert submit("--seed", 1).exit_code == 0


@pytest.mark.parametrize(("directions", "status"), [(3, 0), (4, 2)])
def test_spraying_is_refused(submit, built_in, predictions, directions, status):
    (predictions / CLIP.upper()).write_text(
        "7,1,0,0,0\n8,2,0,0,0\n" + "".join(f"7,2,0,{turn},0\n" for turn in range(directions))
    )
    result = submit()
    assert (result.exit_code, "4 directions for class 2 in frame 7" in result.stderr) == (status, bool(status))
    assert len(list(Path("submissions").glob("*"))) == 1 - bool(status)


def test_spraying_in_a_stored_entry_fails(seldbench, entry):
    change_archive(entry / "predictions.zip", lambda files: {CLIP: files[CLIP] * 4})
    assert_fails(seldbench("verify"), "4 directions")


def test_a_missing_recording_is_refused(submit, built_in, predictions):
    (predictions / CLIP.upper()).unlink()
    assert "no prediction for 'fold1_room1_mix001_ov1'" in submit().stderr


def test_a_changed_run_is_refused(seldbench, tiny_run, built_in):
    run = shutil.copytree(tiny_run.folder, Path("run"))
    (run / "predictions" / CLIP).write_text("")
    assert "run has been changed" in seldbench("submit", run).stderr
    assert not list(Path("submissions").iterdir())


def test_a_changed_prediction_fails_even_where_no_count_changes(seldbench, entry):
    def other_track(files):
        frame, label, _, rest = files[CLIP].split(",", 3)
        return {CLIP: f"{frame},{label},1,{rest}"}

    change_archive(entry / "predictions.zip", other_track)
    assert_fails(seldbench("verify"), "changed after it was submitted")


def test_a_changed_prediction_fails_even_under_a_fresh_seal(seldbench, entry):
    change_archive(entry / "predictions.zip", lambda files: {CLIP: files[CLIP] + "599,0,0,0,0\n"})
    reseal(entry)
    assert_fails(seldbench("verify", "--update"), "but its predictions give")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["metrics"].update(SELD=0.001), "metrics.SELD as 0.001"),
        (lambda record: record["recordings"][CLIP[:-4]].update(TP=99), "TP as 99"),
        (lambda record: record["unscored_rows"].update(prediction=1), "unscored_rows.prediction"),
        (lambda record: record["data"].update(official=True), "claims the official data"),
        (lambda record: record.update(signature=record["signature"].replace("auto", "600")), "protocol is"),
    ],
)
def test_a_changed_figure_fails_even_under_a_fresh_seal(seldbench, entry, change, message):
    change_record(entry, change)
    reseal(entry)
    assert_fails(seldbench("verify", "--update"), message)


def test_a_changed_figure_that_cannot_be_rescored_fails_by_the_seal(seldbench, entry):
    change_record(entry, lambda record: None)
    assert seldbench("verify").exit_code == 0
    change_record(entry, lambda record: record.update(timings={"training": 1}))
    assert_fails(seldbench("verify"), "changed after it was submitted")


@pytest.mark.parametrize("cell", ["100.0%", "76.4%"], ids=["entry", "published"])
def test_a_changed_leaderboard_cell_fails_until_it_is_renewed(seldbench, entry, cell):
    PAGE.write_text(PAGE.read_text("utf-8").replace(cell, "99.0%", 1), "utf-8")
    assert_fails(seldbench("verify"), "README.md, line")
    assert [seldbench("verify", *option).exit_code for option in (["--update"], [])] == [0, 0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "README.md, line"),
        (lambda entry: PAGE.unlink(), "README.md, line 1"),
        (lambda entry: PAGE.with_name("index.html").write_text("<!doctype html>"), "index.html, line 2"),
        (lambda entry: (entry / "run.py").write_text("raise SystemExit"), "and nothing else"),
        (lambda entry: (entry / "result.json").unlink(), "and nothing else"),
        (lambda entry: (entry / "result.json").write_text("{"), "damaged"),
        (lambda entry: (entry / "predictions.zip").write_text("text"), "damaged"),
        (lambda entry: change_archive(entry / "predictions.zip", lambda _: {"more.csv": ""}), "disagree on"),
        (lambda entry: change_archive(entry / "predictions.zip", lambda _: {CLIP: "0,99,0,0,0"}), "class 99"),
    ],
)
def test_damage_fails(seldbench, entry, damage, message):
    damage(entry)
    assert_fails(seldbench("verify"), message)


@pytest.mark.parametrize("name", ["../../out.csv", "/out.csv", "..\\out.csv", "setup.py"])
def test_archive_paths_are_refused(seldbench, entry, tmp_path, name):
    change_archive(entry / "predictions.zip", lambda _: {name: ""})
    before = set(tmp_path.rglob("*"))
    assert_fails(seldbench("verify"), "one NAME.csv for each recording")
    assert set(tmp_path.rglob("*")) == before


def test_an_archive_past_the_limit_is_refused_unread(seldbench, entry, monkeypatch):
    monkeypatch.setattr("seldbench.results.archives._MAX_BYTES", 100_000)
    change_archive(entry / "predictions.zip", lambda _: {CLIP: " " * 200_000})
    assert_fails(seldbench("verify"), "unpacks to more than")


@pytest.mark.parametrize("part", [".", "result.json", "predictions.zip"])
def test_links_are_not_followed(seldbench, entry, tmp_path, part):
    (entry / part).symlink_to((entry / part).rename(tmp_path / "outside"))
    assert_fails(seldbench("verify"), "is a link")


@pytest.mark.parametrize("name", ["../../up", "/root", "<script>", ".hidden", "-rf", "references", "é" * 80])
def test_a_name_stays_inside_submissions(seldbench, submit, built_in, name):
    (folder,) = map(Path, submit(name=name).stdout.split())
    assert (list(Path("submissions").iterdir()), read_entry(folder).record.system) == ([folder], name)
    assert seldbench("verify").stdout.split()[:2] == ["verified", folder.name]


def test_without_its_references_an_entry_is_unverified_and_they_are_not_copied(seldbench, submit, tiny_data):
    submit("--data", tiny_data)
    assert (len(list(Path("submissions").iterdir())), "unverified" in PAGE.read_text("utf-8")) == (1, True)
    results = seldbench("verify"), seldbench("verify", "--data", tiny_data)
    assert [(result.exit_code, result.stdout.split()[0]) for result in results] == [(0, "unverified"), (0, "verified")]


def test_an_unverified_entrys_metrics_must_still_follow_from_its_counts(seldbench, submit, tiny_data):
    entry = Path(submit("--data", tiny_data).stdout.strip())
    change_record(entry, lambda record: record["metrics"].update(ER=0.5))
    reseal(entry)
    assert_fails(seldbench("verify", "--update"), "but its counts give")


def test_kept_references_let_anyone_verify(seldbench, submit, tiny_data):
    submit("--data", tiny_data, "--keep-references")
    assert "unverified" not in seldbench("verify").stdout + PAGE.read_text("utf-8")
    change_archive(*Path("submissions/references").iterdir(), lambda _: {CLIP: "0,0,0,0,0"})
    assert_fails(seldbench("verify"), "has been changed")


def test_the_official_labels_alone_rank_predictions_among_the_published(seldbench, submit, own_data, as_official):
    as_official(own_data)
    shutil.rmtree(own_data / "foa_dev")
    submit("--data", own_data)
    (table,) = [part for part in PAGE.read_text("utf-8").split("Paper preset on ") if "2020, dev split" in part]
    assert 0 < table.index("mine") < table.index("Du\\_USTC")
    assert seldbench("verify", "--data", own_data).stdout.startswith("verified")


@pytest.mark.parametrize("page", [PAGE, PAGE.with_name("index.html")])
def test_a_users_own_leaderboard_page_is_never_overwritten(submit, built_in, page):
    page.parent.mkdir()
    page.write_text("My notes")
    assert "would be lost" in submit().stderr
    assert (page.read_text(), Path("submissions").exists()) == ("My notes", False)


def test_labels_made_without_audio_are_those_of_the_simulated_files(tiny_data):
    for fold in ("1", "eval"):
        made, read = (
            {name: events_text(each) for name, each in labels.items()}
            for labels in (TINY.labels(fold), Catalogue(tiny_data).labels((fold,)))
        )
        assert made == read


def test_the_leaderboard_shows_notes_as_text_and_says_who_can_repeat_a_run(seldbench, entry):
    Path("submissions/notes.txt").write_bytes("\ufeffOne <b>\r\nline.\r\n \r\nTwo.".encode())
    assert seldbench("verify", "--update").exit_code == 0
    markdown, page = (PAGE.with_name(name).read_text("utf-8") for name in ("README.md", "index.html"))
    assert "\n\nOne \\<b\\> line.\n\nTwo.\n\n" in markdown
    assert "<p>One &lt;b&gt; line.</p>\n<p>Two.</p>" in page
    assert ("anyone can repeat" in page, "does not ship" in page) == (True, False)


def test_other_audio_with_the_built_in_labels_is_not_the_built_in_set(entry, submit, own_data):
    assert PAGE.read_text("utf-8").count("simulates this data itself") == 1
    rewrite_audio(own_data.glob("foa_dev/fold3*"), lambda samples: samples / 2)
    assert submit("--data", own_data).exit_code == 0
    page = PAGE.read_text("utf-8")
    assert (page.count("simulates this data itself"), page.count("This is not the built-in set")) == (1, 1)
