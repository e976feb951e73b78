import json
import re
import shutil
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
import soundfile

from seldbench import InputError
from seldbench.data import sound_field
from seldbench.data.simulation.corpus import simulate
from tests.support import TINY, as_a_format, as_fuma, as_n3d, open_folds, rewrite_audio

CLIP = "fold1_room1_mix001_ov1"
NOISE = np.random.default_rng(0)


def test_sound_data_passes_and_is_counted(seldbench, tiny_data):
    result = seldbench("data", "check", tiny_data, "--json")
    foa, mic = json.loads(result.stdout)
    assert (result.exit_code, foa["faults"], mic["faults"], foa["official"]) == (0, [], [], False)
    rows = np.vstack([np.loadtxt(path, delimiter=",", dtype=int) for path in tiny_data.glob("metadata_eval/*")])
    counts = foa["parts"]["evaluation"]
    assert list(counts["rows_by_class"].values()) == np.bincount(rows[:, 1], minlength=14).tolist()
    overlaps = counts["frames_by_overlap"]
    assert (sum(overlaps.values()), sum(int(n) * frames for n, frames in overlaps.items())) == (120, len(rows))
    assert "No fault found" in seldbench("data", "check", tiny_data).stdout


@pytest.mark.parametrize(
    ("audio", "change", "message"),
    [
        ("foa", lambda w_y_z_x: w_y_z_x[:, [0, 3, 2, 1]], "X and Y are swapped. Save the channels as 1, 4, 3, 2"),
        ("foa", lambda w_y_z_x: w_y_z_x * [1, -1, 1, 1], "Y is negated. Save the channels as 1, -2, 3, 4"),
        ("foa", lambda w_y_z_x: w_y_z_x[:, [0, 3, 1, 2]] * [0.707, 1, 1, 1], "FuMa order"),
        ("foa", lambda w_y_z_x: w_y_z_x * [1, 1, -1, 1], "Z is negated"),
        ("foa", lambda w_y_z_x: NOISE.uniform(-1, 1, w_y_z_x.shape), "under any order"),
        ("foa", as_a_format, "sounds like A-format"),
        ("mic", lambda capsules: capsules[:, [0, 2, 1, 3]], "X and Y are swapped"),
    ],
)
def test_a_wrong_axis_is_named_and_stops_a_run(seldbench, run, own_data, audio, change, message):
    rewrite_audio(own_data.glob(f"{audio}_*/*"), change)
    result = seldbench("data", "check", own_data, "--audio", audio)
    assert (result.exit_code, message in result.stdout) == (1, True), result.stdout
    with pytest.raises(InputError, match=r"labelled directions|does not agree|A-format"):
        run(data=own_data, audio=audio)
    (own_data / "dataset.toml").write_text("check_directions = false")
    assert seldbench("data", "check", own_data).exit_code == 0


def test_the_advice_mends_every_mix_up_of_the_three_channels(tiny_data):
    evidence = np.array([each for clip in open_folds(tiny_data, "123456").clips for each in clip.sound.evidence] * 4)
    in_file = np.eye(3)[[1, 2, 0]]  # from x, y, z to channels 2 to 4
    for order, signs in list(product(permutations(range(3)), product((1, -1), repeat=3)))[1:]:
        damage = np.eye(3)[list(order)] * np.array(signs)[:, None]
        advice = sound_field.disagreement(evidence @ (in_file.T @ damage @ in_file).T, "foa")
        channels = (
            [3, 4, 2] if "FuMa" in advice else [int(each) for each in advice.partition("as 1, ")[2].split(", ")[:3]]
        )
        mend = np.array([np.eye(3)[abs(each) - 2] * np.sign(each) for each in channels])
        assert np.array_equal(mend @ damage, np.eye(3))


def faults_of(seldbench, root):
    return json.loads(seldbench("data", "check", root, "--audio", "foa", "--json").stdout)[0]["faults"]


@pytest.mark.parametrize("degrees", [30, -45, 60, 90, 135, -160])
def test_a_turn_of_the_labels_is_estimated(seldbench, own_data, degrees):
    for path in own_data.glob("metadata_*/*"):
        rows = np.loadtxt(path, delimiter=",") + np.array([0, 0, 0, degrees, 0])
        np.savetxt(path, rows, "%d", ",")
    (fault,) = faults_of(seldbench, own_data)
    assert int(re.search(r"turned by about (\S+) degrees", fault)[1]) == pytest.approx(degrees, abs=5)


@pytest.fixture(scope="module")
def longer_data(tmp_path_factory):
    simulate(replace(TINY, frames=300), root := tmp_path_factory.mktemp("longer"))
    return root


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda samples: samples[:, [0, 3, 2, 1]], "X and Y are swapped"),
        (lambda samples: samples * [1, -1, 1, 1], "Y is negated"),
        (as_fuma, "FuMa"),
        (as_a_format, "A-format"),
    ],
)
def test_one_wrong_clip_among_right_ones_is_named(seldbench, longer_data, tmp_path, change, message):
    root = shutil.copytree(longer_data, tmp_path / "own")
    rewrite_audio([root / "foa_dev/fold4_room1_mix002_ov2.wav"], change)
    (fault,) = faults_of(seldbench, root)
    assert (message in fault, re.findall(r"fold ?\d", fault)) == (True, ["fold4"]), fault


def test_several_short_wrong_clips_are_judged_together(seldbench, own_data):
    rewrite_audio(own_data.glob("foa_dev/fold[3-6]*ov1*"), lambda samples: samples * [1, -1, 1, -1])
    (fault,) = faults_of(seldbench, own_data)
    assert ("X is negated, and Y is negated" in fault, fault.count("ov1"), fault.count("ov2")) == (True, 4, 0)


def test_too_little_sound_is_not_judged_and_no_fault(seldbench, own_data):
    for path in own_data.glob("metadata_*/*"):
        path.write_text(path.read_text().partition("\n")[0] if "fold1" in path.name else "")
    result = seldbench("data", "check", own_data)
    assert (result.exit_code, "not judged" in result.stdout, "No fault found" in result.stdout) == (0, True, False)


def test_a_set_in_n3d_is_noted_and_test_clips_unlike_the_training_clips_are_a_fault(seldbench, longer_data, tmp_path):
    own_data = shutil.copytree(longer_data, tmp_path / "own")
    rewrite_audio(own_data.glob("foa_dev/*"), lambda samples: as_n3d(samples) / 2)
    assert "mix002.wav sound like AmbiX" in faults_of(seldbench, own_data)[0]
    rewrite_audio(own_data.glob("foa_eval/*"), lambda samples: as_n3d(samples) / 2)
    result = seldbench("data", "check", own_data, "--audio", "foa")
    assert (result.exit_code, "sounds like N3D" in result.stdout) == (0, True)
    soundfile.write(path := own_data / f"foa_dev/{CLIP}.wav", soundfile.read(path)[0][::3], 8000)
    assert "nothing above 4 kHz" in faults_of(seldbench, own_data)[0]


def test_every_fault_is_listed(seldbench, own_data):
    (own_data / f"foa_dev/{CLIP}.wav").unlink()
    (own_data / "foa_dev/fold3_room1_mix001_ov1.wav").write_bytes(b"RIFF")
    (own_data / "metadata_dev/fold4_room1_mix001_ov1.csv").write_text("0,99,0,0,0")
    shutil.copy(own_data / "foa_dev/fold5_room1_mix002_ov2.wav", own_data / "foa_dev/fold2_room1_mix002_ov2.wav")
    faults = json.loads(seldbench("data", "check", own_data, "--audio", "foa", "--json").stdout)[0]["faults"]
    expected = ["no audio for", "cannot be read as audio", "class 99", "copy of the validation clips"]
    assert [message in fault for message, fault in zip(expected, faults, strict=True)] == [True] * 4


def test_the_official_data_is_recognised_and_what_it_has_lost_is_named(seldbench, own_data, as_official):
    as_official(own_data)
    assert "; the official data." in seldbench("data", "check", own_data).stdout
    for path in own_data.glob(f"*/{CLIP}.*"):
        path.unlink()
    rewrite_audio([own_data / "foa_eval/mix002.wav"], lambda samples: samples / 2)
    text = seldbench("data", "check", own_data, "--audio", "foa").stdout
    assert (f"missing: {CLIP}" in text, "changed audio: mix002" in text) == (True, True)
