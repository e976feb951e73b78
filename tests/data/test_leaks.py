import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings, strategies

from seldbench import InputError
from seldbench.data import landmarks
from seldbench.data.audio import read_audio
from seldbench.data.catalogue import Catalogue
from seldbench.data.dataset import open_dataset
from seldbench.data.simulation.corpus import simulate
from seldbench.splits import SPLITS
from tests.support import TINY

CLIP = "fold1_room1_mix002_ov2"
NOISE = np.random.default_rng(0).normal(size=(144_000, 4))
DISGUISES = {
    "a.flac": (lambda samples: samples, 24_000),
    "resampled.wav": (lambda samples: soxr.resample(samples, 24_000, 44_100), 44_100),
    "narrow.wav": (lambda samples: soxr.resample(samples, 24_000, 8000), 8000),
    "softer.wav": (lambda samples: samples / 30, 24_000),
    "padded.wav": (lambda samples: np.pad(samples, ((12_345, 50_000), (0, 0))), 24_000),
    "looped.wav": (lambda samples: np.tile(samples, (3, 1)), 24_000),
    "within.wav": (lambda samples: np.concatenate([NOISE[:70_001] / 20, samples, NOISE / 20]), 24_000),
    "part.wav": (lambda samples: samples[30_011:110_000], 24_000),
    "turned.wav": (lambda samples: -samples[:, [0, 3, 2, 1]], 24_000),
    "noisy.ogg": (lambda samples: samples + NOISE * samples.std() / 20, 24_000),
}


@pytest.fixture
def disguised(tiny_data, tmp_path):
    def disguised(name, clip=CLIP):
        (folder := tmp_path / "extra").mkdir()
        change, rate = DISGUISES[name]
        soundfile.write(folder / name, change(read_audio(tiny_data / f"foa_dev/{clip}.wav")), rate)
        (folder / name).with_suffix(".csv").write_text("0,0,0,0,0\n")
        return folder

    return disguised


@pytest.mark.parametrize("name", DISGUISES)
def test_a_test_clip_is_known_by_its_sound(tiny_data, disguised, name):
    with pytest.raises(InputError, match=rf"copy of the test clips {CLIP}\.wav \(as .*{name}"):
        open_dataset(Catalogue(tiny_data), SPLITS["dev"], extras=[disguised(name)])


def test_weights_know_their_training_clips_by_their_sound(run, tiny_run, own_data, disguised):
    shutil.copy(disguised("padded.wav", "fold3_room1_mix002_ov2") / "padded.wav", own_data / f"foa_dev/{CLIP}.wav")
    with pytest.raises(InputError, match=f"was trained or selected on the test clips {CLIP}"):
        run(weights=tiny_run.folder, data=own_data)


@pytest.mark.parametrize("sizes", [{"frames": 40, "clips": 1}, {"frames": 90, "rooms": 2, "variants": 2}])
def test_a_simulation_from_the_same_seed_holds_the_test_scenes_at_any_size(tiny_data, tmp_path, sizes):
    simulate(replace(TINY, **sizes), tmp_path / "more")
    for path in (tmp_path / "more").glob("*/fold[2-6]*"):
        path.unlink()
    with pytest.raises(InputError, match=r"copy of the test clips.*use another --seed"):
        open_dataset(Catalogue(tiny_data), SPLITS["dev"], extras=[tmp_path / "more"])


def found_in(mono, size=10**6):
    finder = landmarks.LandmarkFinder()
    for start in range(0, len(mono), size):
        finder.add(mono[start : start + size].astype(np.float32))
    return finder.landmarks()


def test_scenes_that_share_only_a_background_or_a_tone_are_no_copies(tiny_data):
    one, other = (read_audio(tiny_data / f"foa_dev/fold{fold}_room1_mix002_ov2.wav")[:, 0] for fold in "13")
    assert not landmarks.copies([found_in(one + NOISE[:, 0] / 100)], [found_in(other + NOISE[:, 0] / 100)])
    tone = np.sin(np.arange(144_000) / 7)
    assert not landmarks.copies([found_in(tone), found_in(0 * tone)], [found_in(tone / 2), found_in(0 * tone)])


@settings(max_examples=15)
@given(strategies.integers(0, 48_000), strategies.floats(0.001, 10), strategies.integers(5000, 100_000))
def test_any_start_level_and_block_size_gives_a_copy(tiny_data, delay, gain, size):
    clips = [read_audio(path)[:, 0] for path in sorted(tiny_data.glob("foa_dev/fold[12]*"))]
    assert landmarks.copies(list(map(found_in, clips)), [found_in(np.pad(clips[1] * gain, delay), size)]) == {1: 0}
