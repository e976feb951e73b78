import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

import seldbench as api
from seldbench import InputError
from seldbench.data.catalogue import Catalogue
from seldbench.data.dataset import open_dataset
from seldbench.data.simulation.corpus import simulate
from tests.support import BRIEF, TINY, predictions_of

OWN = 'classes = ["dog", "door", "=1+1"]\ntrain = "train"\nvalidation = ["val/*"]\ntest = "test/*"\n'


@pytest.fixture
def arranged(tiny_data, tmp_path):
    """The tiny clips under other names, with fewer classes. `place` gives a clip's audio and label paths."""

    def arranged(place, classes, distance=""):
        root = tmp_path / "arranged"
        for audio in sorted(tiny_data.glob("foa_*/*")):
            fold, number = audio.name[4] if audio.name[0] == "f" else "eval", audio.stem.partition("mix")[2][:3]
            paths = [root / each for each in place(fold, number)]
            rows = np.loadtxt(next(tiny_data.glob(f"metadata_*/{audio.stem}.csv")), delimiter=",", dtype=int)
            rows[:, 1] %= classes
            for path, content in zip(
                paths,
                (audio.read_bytes(), "".join(",".join(map(str, row)) + distance + "\n" for row in rows).encode()),
                strict=False,
            ):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        return root

    return arranged


@pytest.fixture
def own(arranged):
    def place(fold, number):
        folder = {"1": "test", "2": "val", "eval": "spare"}.get(fold, "train")
        return [f"{folder}/take{fold}-{number}.{suffix}" for suffix in ("wav", "csv")]

    root = arranged(place, 3)
    (root / "dataset.toml").write_text(OWN)
    return root


def test_tau_nigens_2021_has_its_own_classes_splits_and_protocol(run, arranged):
    def place(fold, number):
        folder = {"5": "dev/dev-val", "6": "dev/dev-test", "eval": "eval/eval-test"}.get(fold, "dev/dev-train")
        name = f"mix{number}" if fold == "eval" else f"fold{fold}_room1_mix{number}"
        return [f"foa_{folder}/{name}.wav", f"metadata_{folder}/{name}.csv"]

    root = arranged(place, 12)
    finished = run(data=root)
    assert finished.record.folds.model_dump() == {"train": tuple("1234"), "validation": ("5",), "test": ("6",)}
    expected = api.score(root / "metadata_dev/dev-test", finished.folder / "predictions", protocol="dcase2021")
    assert (finished.metrics, finished.record.signature) == (expected.metrics, expected.signature)
    assert api.load(finished.folder).classes[4] == "female scream"


@pytest.fixture
def starss(arranged):
    def place(fold, number):
        if fold == "eval":
            return [f"foa_eval/mix{number}.wav"]
        part, split = ("test", 4) if fold == "1" else ("train", 3)
        name = f"dev-{part}-{'sony' if number == '001' else 'tau'}/fold{split}_room{fold}_mix{number}"
        return [f"foa_dev/{name}.wav", f"metadata_dev/{name}.csv"]

    return arranged(place, 13, distance=",150")


def test_starss_is_scored_by_class_never_selects_on_its_test_fold_and_verifies(run, starss, seldbench):
    finished = run("multi-accdoa", data=starss, settings={"steps": 4, "batch": 4, "threshold": 0.05})
    assert finished.record.folds.model_dump() == {"train": ("3",), "validation": (), "test": ("4",)}
    expected = api.score(starss / "metadata_dev", finished.folder / "predictions", protocol="dcase2023", only="fold4*")
    (group,) = json.loads(seldbench("compare", "--format", "json").stdout)
    assert (finished.metrics, group["signature"]) == (expected.metrics, expected.signature)
    assert group["rows"][0]["intervals"]["SELD"] == pytest.approx(expected.intervals()["SELD"])
    finished = run(data=starss, settings={"steps": 4, "batch": 4, "start_at_prior": False})
    assert seldbench("submit", finished.folder, "--data", starss, "--keep-references").exit_code == 0
    assert seldbench("verify").stdout.startswith("verified")


def test_unlabelled_test_audio_gets_predictions_and_no_score(seldbench, starss):
    result = seldbench("run", "seldnet", "--data", starss, "--split", "eval", "--preset", "quick", "--set", "steps=2")
    (folder,) = (starss.parent / "runs").iterdir()
    assert (result.exit_code, "no score" in result.stderr, len(list(folder.glob("predictions/mix*")))) == (0, True, 2)
    assert json.loads((folder / "result.json").read_text())["metrics"] == {}
    assert [seldbench(*command).exit_code for command in (["compare", folder], ["submit", folder])] == [2, 2]


def test_ones_own_folder_may_have_any_classes_lengths_rates_and_file_types(run, own):
    for path, seconds, rate, suffix in [
        ("train/take3-001", 0.35, 48_000, ".flac"),
        ("test/take1-001", 4.27, 44_100, ".ogg"),
    ]:
        samples = soundfile.read(own / f"{path}.wav")[0][: round(seconds * 24_000)]
        (own / f"{path}.wav").unlink()
        soundfile.write(own / (path + suffix), soxr.resample(samples, 24_000, rate), rate)
        rows = (own / f"{path}.csv").read_text().splitlines(keepends=True)
        (own / f"{path}.csv").write_text("".join(row for row in rows if int(row.split(",")[0]) < seconds * 10))
    finished = run("einv2", data=own, settings=BRIEF["settings"] | {"threshold": 0.001})
    assert ("|classes:3|" in finished.record.signature, api.load(finished.folder).classes[0]) == (True, "dog")
    assert predictions_of(finished)["take1-001.csv"].splitlines()[-1].startswith(b"42,")


def test_predictions_inside_the_data_folder_are_never_taken_for_labels(run, own):
    for path in own.glob("test/*.csv"):
        path.unlink()
    first = run(data=own, out=own / "test/runs")
    assert (first.metrics, run(data=own, out=own / "test/runs").folder) == ({}, first.folder)


def test_a_description_as_people_write_it(own):
    expected = {fold: list(Catalogue(own).label_files(fold)) for fold in ("train", "test")}
    (own / "labels").mkdir()
    for path in own.glob("*/*.csv"):
        path.rename(own / "labels" / path.name.upper())
    (own / "dataset.toml").unlink()
    text = "\ufeff# Mine\r\nClasses = ['a', 'b', 'c']\r\nTRAIN = '.\\Train\\'\r\n\r\n"
    text += "test = 'take1-*'\r\nlabels = 'labels'\r\nprotocol = 'DCASE2022'"
    (own / "Dataset.toml").write_text(text, "utf-8")
    assert {fold: list(Catalogue(own).label_files(fold)) for fold in expected} == expected
    assert Catalogue(own).rules.protocol.name == "dcase2022"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("train =", "trian =", "Did you mean 'train'"),
        ('"train"', "train", "not valid TOML.*line 2"),
        ('"train"', '"*"', "match train and"),
        ('"train"', '"nowhere"', "No audio .* matches train"),
        ('"train"', '["train", "sprae"]', "No audio .* matches train = 'sprae'"),
        ('["val/*"]', '""', "validation holds an empty name"),
        ('"door"', '"dog"', "a class twice"),
        (', "=1+1"', "", "class 2 is not a whole number from 0 to 1"),
        ('test = "test/*"', "", "classes, train and test"),
        ("train =", 'audio = "mic"\ntrain =', "described as mic"),
    ],
)
def test_faults_in_a_description_are_named(run, own, old, new, message):
    (own / "dataset.toml").write_text(OWN.replace(old, new))
    with pytest.raises(InputError, match=message):
        run(data=own)


def test_labels_without_audio_are_a_fault_and_other_tables_are_not(own):
    (own / "train/notes.csv").write_text("take,weather\n3,rain\n")
    (own / "spare/takeeval-001.wav").unlink()
    opened(own)
    (own / "train/take3-001.wav").unlink()
    with pytest.raises(InputError, match=r"no audio for .*take3-001\.csv"):
        opened(own)
    (own / "train/take3-001.csv").unlink()
    with pytest.raises(InputError, match=r"no audio for .*takeeval-001\.csv"):
        opened(own, extras=[own / "spare"])


def opened(root, **options):
    return open_dataset(catalogue := Catalogue(root), catalogue.split("dev"), **options)


def test_extra_data_of_other_classes_is_refused_however_it_says_so(tiny_data, own, starss_part):
    for extra in (own / "spare", starss_part):
        with pytest.raises(InputError, match="has other classes"):
            opened(tiny_data, extras=[extra])
    with pytest.raises(InputError, match="has other classes"):
        opened(own, extras=[tiny_data])


@pytest.fixture
def starss_part(tiny_data, tmp_path):
    (folder := tmp_path / "other/dev-train-tau").mkdir(parents=True)
    shutil.copy(tiny_data / "foa_eval/mix001.wav", folder)
    return folder.parent


def test_starss_trains_on_its_synthetic_folds_and_keeps_its_clip_with_late_labels(run, starss, seldbench):
    for path in list(starss.glob("*_dev/*/fold3_room[56]*")):
        (folder := path.parents[1] / "synthetic").mkdir(exist_ok=True)
        path.rename(folder / path.name.replace("fold3_room5", "fold1_room1").replace("fold3_room6", "fold2_room2"))
    with (starss / "metadata_dev/dev-test-tau/fold4_room1_mix002.csv").open("a") as file:
        file.writelines(f"{frame},1,0,10,0,150\n" for frame in range(84, 88))
    result = seldbench("data", "check", starss)
    assert (result.exit_code, "past the audio's end" in result.stdout) == (0, True)
    record = run(data=starss).record
    assert (record.folds.train, record.outside_data) == (tuple("123"), ("synthetic fold 1", "synthetic fold 2"))
    assert record.dropped_labels["distances"] == 1


def test_names_that_fit_several_data_sets_are_asked_about(arranged):
    root = arranged(lambda fold, number: [f"foa_dev/fold{fold}_room1_mix{number}.wav"], 12)
    with pytest.raises(InputError, match="do not say whose classes"):
        Catalogue(root)
    (root / "dataset.toml").write_text('like = "tau2021"')
    assert Catalogue(root).rules.classes == 12


def test_extra_folders_only_train_and_the_record_says_so(run, tiny_run, tiny_data, tmp_path):
    for audio in ("foa", "mic"):
        simulate(replace(TINY, seed=2, clips=1), tmp_path / "synthetic", audio)
    extended = run(extra=[tmp_path / "synthetic"])
    assert (extended.record.data, extended.record.recordings.keys()) == (
        tiny_run.record.data,
        tiny_run.record.recordings.keys(),
    )
    assert extended.record.outside_data[0].startswith("synthetic (")
    assert predictions_of(extended) != predictions_of(tiny_run)
    with pytest.raises(InputError, match="was trained or selected on"):
        run(weights=extended.folder, data=tmp_path / "synthetic")
    for path in tiny_data.glob("[fm][oe]*/fold1*ov2*"):
        shutil.copy(path, tmp_path / "synthetic" / f"again{path.suffix}")
    with pytest.raises(InputError, match="copy of the test clips"):
        run(extra=[tmp_path / "synthetic"])
