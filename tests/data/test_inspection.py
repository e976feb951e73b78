import json
import shutil
from itertools import permutations, product

import numpy as np
import pytest

from seldbench import InputError
from seldbench.data import sound_field
from tests.support import open_folds, rewrite_audio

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
        ("mic", lambda capsules: capsules[:, [0, 2, 1, 3]], "X and Y are swapped"),
    ],
)
def test_a_wrong_axis_is_named_and_stops_a_run(seldbench, run, own_data, audio, change, message):
    rewrite_audio(own_data.glob(f"{audio}_*/*"), change)
    result = seldbench("data", "check", own_data, "--audio", audio)
    assert (result.exit_code, message in result.stdout) == (1, True), result.stdout
    with pytest.raises(InputError, match=r"labelled directions|does not agree"):
        run(data=own_data, audio=audio)
    (own_data / "dataset.toml").write_text("check_directions = false")
    assert seldbench("data", "check", own_data).exit_code == 0


def test_the_advice_mends_every_mix_up_of_the_three_channels(tiny_data):
    evidence = np.array([each for clip in open_folds(tiny_data, "123456").clips for each in clip.evidence] * 4)
    in_file = np.eye(3)[[1, 2, 0]]  # from x, y, z to channels 2 to 4
    for order, signs in list(product(permutations(range(3)), product((1, -1), repeat=3)))[1:]:
        damage = np.eye(3)[list(order)] * np.array(signs)[:, None]
        advice = sound_field.disagreement(evidence @ (in_file.T @ damage @ in_file).T, "foa")
        channels = (
            [3, 4, 2] if "FuMa" in advice else [int(each) for each in advice.partition("as 1, ")[2].split(", ")[:3]]
        )
        mend = np.array([np.eye(3)[abs(each) - 2] * np.sign(each) for each in channels])
        assert np.array_equal(mend @ damage, np.eye(3))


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
