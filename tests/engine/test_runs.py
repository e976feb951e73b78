import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
from safetensors.numpy import load_file

import seldbench
from seldbench import InputError
from seldbench.engine.coverage import used_augmentation
from seldbench.layouts import read_events
from seldbench.systems import registry
from seldbench.systems.overrides import override
from tests.support import BRIEF, predictions_of, rewrite_audio, rows_of

TEST_CLIP = "fold1_room1_mix002_ov2"


def test_the_record_holds_the_score_of_the_written_predictions(tiny_run, tiny_data):
    record = json.loads((tiny_run.folder / "result.json").read_text())
    score = seldbench.score(tiny_data / "metadata_dev", tiny_run.folder / "predictions", only="fold1_*")
    assert score.counts["N_sys"] > 0
    assert (record["metrics"], record["recordings"]) == (score.metrics, score.recordings)
    assert record["signature"] == score.signature
    assert record["folds"] == {"train": ["3", "4", "5", "6"], "validation": ["2"], "test": ["1"]}
    assert (record["format_version"], record["preset"], record["data"]["simulated"]) == (1, "quick", True)
    assert record["settings"]["seld.recipe.steps"] == 4
    assert str(tiny_data.parent) not in json.dumps(record)


@pytest.mark.parametrize("name", registry.names())
@pytest.mark.usefixtures("two_threads")
def test_the_seed_decides_the_weights_and_predictions(run, tmp_path, empty_cache, name):
    first = run(name)
    shutil.rmtree(empty_cache / "stages", ignore_errors=True)
    runs = [first, run(name, out=tmp_path / "again"), run(name, seed=1)]
    first, again, other = ((predictions_of(each), load(each.folder / "weights.safetensors")) for each in runs)
    assert first == again != other


@pytest.mark.parametrize("name", [name for name in registry.names() if "mic" in registry.get(name).by_audio])
def test_mic_runs_need_no_ambisonics_and_their_weights_remember_the_format(run, own_data, name):
    shutil.rmtree(own_data / "foa_dev")
    trained = run(name, audio="mic", data=own_data)
    rescored = run(name, weights=trained.folder, data=own_data)
    assert (rescored.record.audio, predictions_of(rescored)) == ("mic", predictions_of(trained))


def test_a_format_that_a_system_cannot_hear_is_refused(run):
    with pytest.raises(InputError, match=r"einv2 cannot hear 'mic' audio\. Use --audio foa"):
        run("einv2", audio="mic")


@pytest.mark.parametrize("setting", ["mixup", "frequency_shift", "cutout", "spec_augment"])
def test_any_system_takes_any_augmentation_and_the_record_says_so(run, setting):
    plain, augmented = (run("einv2", settings=BRIEF["settings"] | {setting: value}) for value in ("off", "true"))
    assert set(augmented.record.augmentation) - set(plain.record.augmentation) == {setting}
    assert predictions_of(plain) != predictions_of(augmented)


def test_augmentation_that_can_change_nothing_is_not_recorded(run, tiny_run):
    assert run(settings=BRIEF["settings"] | {"overlay": 0.5}).folder.name == tiny_run.folder.name
    stages = override(registry.get("seld-m-hist").stages("quick"), {"pitch": 0.1, "mixup": 0.01})
    used = {name: set(each) for name, each in used_augmentation(stages).items()}
    assert used["detection"] >= {"array_transforms", "gain_db", "pitch", "mixup"}
    assert used["azimuth"] == used["alignment"] == {"array_transforms", "mixup"}


@pytest.mark.parametrize(("name", "share"), [("einv2", 1 / 6), ("seldnet", 2 / 6), ("multi-accdoa", None)])
def test_the_share_of_labels_that_a_format_cannot_hold_is_stated(seldbench, own_data, name, share):
    rows = [(0, 1, 0), (0, 1, 90), (0, 2, 180), (1, 3, 0), (1, 3, 90), (2, 4, 0)]
    for path in own_data.glob("metadata_dev/fold[3-6]*"):
        path.write_text("".join(f"{frame},{label},0,{azimuth},0\n" for frame, label, azimuth in rows))
    (own_data / "dataset.toml").write_text("check_directions = false")
    result = seldbench(
        "run", name, "--data", own_data, "--preset", "quick", "--set", "steps=1", "--set", "threshold=0.999"
    )
    (path,) = own_data.parent.glob("runs/*/result.json")
    assert json.loads(path.read_text())["dropped_labels"].get("sources") == pytest.approx(share)
    assert (f"cannot hold {100 * (share or 0):.3g}%" in result.stderr) == bool(share)
    assert (result.exit_code, "predicted no events at all" in result.stderr) == (0, True)


def test_a_clip_is_scored_to_its_end_and_a_long_one_goes_past_the_cache(run, tiny_run, own_data, monkeypatch, tmp_path):
    rewrite_audio([own_data / f"foa_dev/{TEST_CLIP}.wav"], lambda samples: np.tile(samples, (11, 1)))
    monkeypatch.setattr("seldbench.engine.segments.SEGMENT_FRAMES", 300)
    monkeypatch.setenv("SELDBENCH_CACHE", str(tmp_path / "cache"))
    finished = run(weights=tiny_run.folder, data=own_data)
    assert int(predictions_of(finished)[f"{TEST_CLIP}.csv"].splitlines()[-1].split(b",")[0]) > 600
    whole = seldbench.score(own_data / "metadata_dev", finished.folder / "predictions", only="fold1*", frames=660)
    assert (finished.metrics, len(list(tmp_path.glob("cache/features/*/*")))) == (whole.metrics, 1)
    seldbench.report(finished)


def load(weights):
    return {name: values.tobytes() for name, values in load_file(weights).items()}


def test_a_run_leaves_the_callers_random_numbers_alone(run):
    state = torch.get_rng_state()
    seldbench.load(run().folder)
    assert torch.equal(torch.get_rng_state(), state)


def test_test_data_has_no_influence_on_the_weights(run, tiny_run, own_data):
    soundfile.write(own_data / f"foa_dev/{TEST_CLIP}.wav", np.zeros((144_000, 4)), 24_000)
    (own_data / f"metadata_dev/{TEST_CLIP}.csv").write_text("1,1,0,0,0\n")
    ours, theirs = (seldbench.load(each.folder, device="cpu").state_dict() for each in (run(data=own_data), tiny_run))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_finished_run_is_reused_and_other_settings_get_their_own_folder(run):
    first = run()
    stamp = (first.folder / "weights.safetensors").stat().st_mtime_ns
    assert run() == first
    assert run(settings=BRIEF["settings"] | {"steps": 3}).folder != first.folder
    assert (first.folder / "weights.safetensors").stat().st_mtime_ns == stamp


def test_eval_all_keeps_the_last_weights(run):
    finished = run(split="eval-all")
    history = json.loads((finished.folder / "history.json").read_text())["stages"]["seld"]
    assert (history["selected_step"], [point["metrics"] for point in history["checkpoints"]]) == (4, [None, None])
    assert sorted(predictions_of(finished)) == ["mix001.csv", "mix002.csv"]


def test_the_weights_file_alone_reproduces_the_run(run, tiny_run, own_data, tmp_path):
    weights = shutil.copy(tiny_run.folder / "weights.safetensors", tmp_path / "copy.safetensors")
    for path in own_data.glob("*/fold[2-6]*"):
        path.unlink()
    rescored = run(weights=weights, data=own_data)
    assert predictions_of(rescored) == predictions_of(tiny_run)
    assert rescored.record.data.fingerprint == tiny_run.record.data.fingerprint
    assert "training" not in rescored.record.timings

    model, audio = seldbench.load(weights, device="cpu"), own_data / f"foa_dev/{TEST_CLIP}.wav"
    stored = read_events([tiny_run.folder / f"predictions/{TEST_CLIP}.csv"], 14)[0]
    assert rows_of(model.predict(audio)) == rows_of(model.predict(soundfile.read(audio)[0])) == rows_of(stored)


def test_weights_tested_on_another_split_keep_their_own_folds(run, tiny_run):
    record = run(weights=tiny_run.folder, split="eval").record
    assert (record.folds.train, record.folds.test, record.weights_from.split) == (tuple("3456"), ("eval",), "dev")


@pytest.mark.parametrize("split", ["eval", "eval-all"])
def test_weights_are_never_tested_on_what_trained_or_selected_them(run, own_data, split):
    weights = run(split=split).folder
    for path in own_data.glob("foa_dev/fold1*"):  # not even when the audio is saved anew
        soundfile.write(path, soundfile.read(path)[0], 24_000, "FLOAT")
    with pytest.raises(InputError, match="was trained or selected on the test clips fold1_"):
        run(weights=weights, data=own_data, split="dev")


def test_a_training_clip_copied_into_the_test_fold_is_refused(run, own_data):
    shutil.copy(own_data / "foa_dev/fold3_room1_mix002_ov2.wav", own_data / f"foa_dev/{TEST_CLIP}.wav")
    with pytest.raises(InputError, match=f"copy of the test clips {TEST_CLIP}"):
        run(data=own_data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "phan"}, "holds seldnet, not phan"),
        ({"preset": "paper"}, "--preset differs"),
        ({"seed": 3}, "--seed differs"),
        ({"audio": "mic"}, "--audio differs"),
        ({"init": "other"}, "Give one of them"),
        ({"scaler": "a.h5"}, "hold their scaler"),
        ({"settings": {"threshold": 0.3}}, "--set differs"),
    ],
)
def test_options_that_contradict_the_weights_are_refused(run, tiny_run, options, message):
    with pytest.raises(InputError, match=message):
        run(weights=tiny_run.folder, **options)


def test_damaged_weights_are_refused(tiny_run, tmp_path):
    (tmp_path / "cut").write_bytes((tiny_run.folder / "weights.safetensors").read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        seldbench.load(tmp_path / "cut")
