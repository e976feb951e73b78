import hashlib
from dataclasses import replace

import numpy as np
import pytest
from numpy.random import RandomState

from seldbench.data.simulation import scenes
from seldbench.data.simulation.corpus import BUILT_IN, FOLDS, Corpus, simulate
from seldbench.data.simulation.rooms import Room
from tests.support import TINY

SOURCE = scenes.Source(label=0, variant=0, track=0, start=10, frames=30, azimuth=0, elevation=0, speed=0, snr_db=30)
HISS = [[RandomState(0).standard_normal(30 * 2400).astype(np.float32)]]


@pytest.fixture(scope="module")
def sources():
    """The plans of the built-in test fold."""
    bank = BUILT_IN.bank("1")
    return [BUILT_IN.plan("1", clip, bank) for clip in range(BUILT_IN.clips)]


def test_built_in_labels_are_the_same_everywhere(sources):
    # A pin against drift between machines and versions; the tests below show that the labels are right.
    table = np.concatenate([scenes.labels(clip).table() for clip in sources]).astype("<i8")
    assert hashlib.sha256(table.tobytes()).hexdigest()[:16] == "6aacbac0d47d4e1f"


def test_scenes_hold_all_that_the_task_has(sources):
    every = [source for clip in sources for source in clip]
    assert {source.label for source in every} == set(range(14))
    assert {abs(source.speed) for source in every} == {0, 10, 20, 40}
    assert (min(source.snr_db for source in every), max(source.snr_db for source in every)) == (6, 30)
    labels = [scenes.labels(clip) for clip in sources]
    assert [np.bincount(clip.frame).max() for clip in labels] == [1] * 8 + [2] * 8
    assert max(np.bincount(clip.frame * 14 + clip.label).max() for clip in labels) == 2


def test_no_two_folds_share_a_room_or_a_sound():
    corpus = Corpus(variants=1)
    sounds = {sound[:2400].tobytes() for fold in FOLDS for variants in corpus.bank(fold) for sound in variants}
    assert len(sounds) == 14 * len(FOLDS)
    assert len({corpus.room(fold, index).rt60 for fold in FOLDS for index in range(2)}) == 2 * len(FOLDS)


@pytest.mark.parametrize(("azimuth", "elevation", "speed"), [(0, 0, 0), (90, 30, 0), (-135, -40, 0), (160, 10, 40)])
def test_sound_comes_from_where_the_labels_say(azimuth, elevation, speed):
    source = replace(SOURCE, azimuth=azimuth, elevation=elevation, speed=speed)
    w, y, z, x = scenes.render(RandomState(0), [source], HISS, Room(RandomState(1)), 50).reshape(4, 50, -1)
    events = source.events()
    heard = np.stack([(w * axis).sum(1)[events.frame] for axis in (x, y, z)], axis=1)
    around, up = np.radians(events.azimuth), np.radians(events.elevation)
    labelled = np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], axis=1)
    assert np.degrees(np.arccos((heard * labelled).sum(1) / np.linalg.norm(heard, axis=1))).mean() < 12


def test_the_level_is_the_planned_snr_and_the_room_rings_on():
    audio = scenes.render(RandomState(0), [SOURCE], HISS, Room(RandomState(1)), 50)
    level = 10 * np.log10((audio[0].reshape(50, -1) ** 2).mean(1))
    assert level[10:40].mean() - level[:10].mean() == pytest.approx(30, abs=1)
    assert level[40] > level[:10].mean() + 10


def test_one_seed_gives_one_data_set(tiny_data, tmp_path):
    for audio in ("foa", "mic"):
        simulate(TINY, tmp_path, audio)
    files = [path.relative_to(tiny_data) for path in tiny_data.rglob("*.*")]
    assert len(files) == 43
    assert all((tmp_path / file).read_bytes() == (tiny_data / file).read_bytes() for file in files)
