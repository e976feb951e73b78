import os

import pytest
import soundfile
import torch

from seldbench import InputError
from seldbench.data.audio import read_audio
from seldbench.engine import feature_cache
from seldbench.engine.feature_cache import cached_features
from seldbench.engine.hardware import Hardware
from seldbench.systems.features.log_mel import LogMelIntensity
from tests.support import open_folds

CPU = Hardware(torch.device("cpu"))
FEATURES = LogMelIntensity(bands=8, hop=600)
pytestmark = pytest.mark.usefixtures("empty_cache")


def first_clip(root):
    return open_folds(root, "1").clips[0]


def assert_fresh(clip, features=FEATURES):
    assert torch.equal(cached_features(clip, CPU, features), features.extract(torch.from_numpy(read_audio(clip.audio))))


def test_cached_features_need_no_audio(own_data):
    clip = first_clip(own_data)
    first = cached_features(clip, CPU, FEATURES)
    clip.audio.unlink()
    assert torch.equal(cached_features(clip, CPU, FEATURES), first)


def test_other_settings_or_audio_never_get_stale_features(own_data):
    clip = first_clip(own_data)
    assert_fresh(clip)
    assert_fresh(clip, FEATURES.but(low_hz=300))
    stamp = clip.audio.stat()
    soundfile.write(clip.audio, soundfile.read(clip.audio)[0] / 2, 24_000)
    os.utime(clip.audio, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert_fresh(first_clip(own_data))


def test_audio_that_changes_during_a_run_never_gets_into_the_cache(own_data, tiny_data):
    clip = first_clip(own_data)
    soundfile.write(clip.audio, soundfile.read(clip.audio)[0] / 2, 24_000)
    with pytest.raises(InputError, match="has changed since"):
        cached_features(clip, CPU, FEATURES)
    assert_fresh(first_clip(tiny_data))


def test_features_whose_code_cannot_be_seen_are_never_stale(tiny_data, monkeypatch):
    assert_fresh(clip := first_clip(tiny_data))
    monkeypatch.setattr("seldbench.systems.features.base._LEAST_POWER", 1)
    feature_cache._code.cache_clear()  # as in a new process
    assert_fresh(clip)
    feature_cache._code.cache_clear()


def test_a_long_clip_is_extracted_in_pieces_with_the_values_of_the_whole(tiny_data, monkeypatch):
    monkeypatch.setattr("seldbench.engine.segments.SEGMENT_FRAMES", 3)
    monkeypatch.setattr(feature_cache, "_SETTLING_FRAMES", 1)
    whole = FEATURES.extract(torch.from_numpy(read_audio((clip := first_clip(tiny_data)).audio)))
    torch.testing.assert_close(cached_features(clip, CPU, FEATURES), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("damage", [lambda content: b"cut", lambda content: b"flip" + content[4:]])
def test_a_damaged_entry_is_made_again(damage, tiny_data, empty_cache):
    assert_fresh(first_clip(tiny_data))
    (entry,) = empty_cache.rglob("*.f32")
    entry.write_bytes(damage(entry.read_bytes()))
    os.utime(entry, (0, 0))
    assert_fresh(first_clip(tiny_data))


def test_changing_the_mapped_tensor_leaves_the_cache_alone(tiny_data):
    cached_features(first_clip(tiny_data), CPU, FEATURES).zero_()
    assert_fresh(first_clip(tiny_data))
