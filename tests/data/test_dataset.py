import shutil

import numpy as np
import pytest
import soundfile

from seldbench import InputError
from seldbench.data.audio import read_audio
from seldbench.splits import SPLITS
from tests.support import open_folds, rewrite_audio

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


@pytest.mark.parametrize("is_simulated", [True, False])
def test_the_fingerprint_ignores_the_last_bit_and_the_file_type(own_data, is_simulated):
    if not is_simulated:
        (own_data / "simulated.txt").unlink()
    before, rng = open_folds(own_data, "123456"), np.random.default_rng(0)
    for path in list(own_data.glob("foa_dev/*")):
        samples = soundfile.read(path, dtype="int16")[0]
        path.unlink()
        soundfile.write(path.with_suffix(".flac"), samples + rng.integers(-1, 2, samples.shape, np.int16), 24_000)
    after = open_folds(own_data, "123456")
    assert after.fingerprint("123456") == before.fingerprint("123456")
    assert (after.file_fingerprint("1") == before.file_fingerprint("1")) == is_simulated


@pytest.mark.parametrize("is_simulated", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda samples: samples * 0.9,
        lambda samples: samples * [1, -1, 1, 1],
        lambda samples: samples[::-1],
        lambda samples: samples + np.random.default_rng(0).normal(size=samples.shape) * samples.std() / 5,
        lambda samples: np.concatenate([samples, 0 * samples]),
    ],
)
def test_the_fingerprint_notices_an_edit_of_one_clip(own_data, change, is_simulated):
    if not is_simulated:
        (own_data / "simulated.txt").unlink()
    before = fingerprint(own_data)
    rewrite_audio([own_data / AUDIO], change)
    assert fingerprint(own_data) != before


def test_the_fingerprint_notices_one_label(tiny_data, own_data):
    with (own_data / LABELS).open("a") as file:
        file.write("0,0,0,0,0\n")
    assert fingerprint(own_data) != fingerprint(tiny_data)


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
        (lambda root: soundfile.write(root / AUDIO, np.zeros((144_000, 4)), 24_000), "silent where the labels"),
        (lambda root: rewrite_audio([root / AUDIO], lambda samples: samples * [1, 1, 1, 0]), r"channel 4 \(X\)"),
        (lambda root: (root / LABELS).write_text((root / LABELS).read_text() * 2), "duplicate rows"),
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
