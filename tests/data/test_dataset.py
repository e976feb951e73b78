import shutil

import numpy as np
import pytest
import soundfile

from seldbench import InputError
from seldbench.data.audio import read_audio
from seldbench.splits import SPLITS
from tests.support import open_folds

AUDIO, LABELS = "foa_dev/fold1_room1_mix001_ov1.wav", "metadata_dev/fold1_room1_mix001_ov1.csv"


def fingerprint(root):
    return open_folds(root, "1").fingerprint("1")


@pytest.mark.parametrize(
    ("split", "expected"),
    [("dev", ["3456", "2", "1"]), ("eval", ["23456", "1", "m"]), ("eval-all", ["123456", "", "m"])],
)
def test_splits_use_the_official_folds(tiny_data, split, expected):
    parts = SPLITS[split]
    dataset = open_folds(tiny_data, [*parts.train, *parts.validation, *parts.test])
    for part, initials in zip((parts.train, parts.validation, parts.test), expected, strict=True):
        assert [clip.name.removeprefix("fold")[0] for clip in dataset.folds(part)] == sorted(2 * initials)


def test_the_fingerprint_ignores_place_and_spelling(tiny_data, own_data):
    lines = (own_data / LABELS).read_text().replace(",", ";").splitlines()
    (own_data / LABELS).write_text("\n".join(["Frame;Class;Track;Azimuth;Elevation", *reversed(lines)]))
    (own_data / "foa_dev/._fold1_room1_mix001_ov1.wav").touch()
    (own_data / "foa_dev").rename(own_data / "FOA_dev")
    assert fingerprint(own_data) == fingerprint(tiny_data)


def test_the_fingerprint_notices_one_label_and_one_sample(tiny_data, own_data):
    with (own_data / LABELS).open("a") as file:
        file.write("0,0,0,0,0\n")
    relabelled = fingerprint(own_data)
    samples, rate = soundfile.read(own_data / AUDIO, dtype="int16")
    samples[5, 0] += 1
    soundfile.write(own_data / AUDIO, samples, rate)
    assert len({fingerprint(tiny_data), relabelled, fingerprint(own_data)}) == 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: (root / AUDIO).unlink(), "no audio for"),
        (lambda root: (root / LABELS).unlink(), "no labels for"),
        (lambda root: shutil.rmtree(root / "metadata_dev"), "metadata_dev is missing"),
        (lambda root: (root / "foa_dev/mine.wav").touch(), "mine.wav is in no fold"),
        (lambda root: (root / AUDIO).write_text("text"), "cannot be read as audio"),
        (lambda root: soundfile.write(root / AUDIO, np.zeros((144_000, 2)), 24_000), "has 2 channel"),
        (lambda root: soundfile.write(root / AUDIO, np.zeros((144_000, 4)), 100), "100 Hz"),
        (lambda root: (root / AUDIO).write_bytes((root / AUDIO).read_bytes()[:-8]), "ends before its header says"),
        (lambda root: soundfile.write(root / AUDIO, np.full((144_000, 4), np.nan), 24_000, "FLOAT"), "holds NaN"),
        (lambda root: soundfile.write(root / AUDIO, np.zeros((2400, 4)), 24_000), "cut short"),
    ],
)
def test_faults_are_named(own_data, damage, message):
    damage(own_data)
    with pytest.raises(InputError, match=message):
        open_folds(own_data, "1")


def test_audio_reads_as_libsndfile_converts_it(tiny_data):
    assert np.array_equal(read_audio(tiny_data / AUDIO), soundfile.read(tiny_data / AUDIO, dtype="float32")[0])


def test_nan_audio_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.full((10, 4), np.nan), 24_000, "FLOAT")
    with pytest.raises(InputError, match=r"a\.wav holds NaN"):
        read_audio(tmp_path / "a.wav")
