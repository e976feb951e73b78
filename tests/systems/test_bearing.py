from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from scipy.spatial.transform import Rotation

from seldbench import InputError
from seldbench.data.audio import read_audio
from seldbench.editions import CLASSES
from seldbench.engine.cost import gflops
from seldbench.engine.hardware import CPU
from seldbench.engine.model import Model
from seldbench.engine.rehearsal import rehearse
from seldbench.systems import bearing
from seldbench.systems.augmentation import overlay
from seldbench.systems.labels import EMPTY, Labels
from seldbench.systems.overrides import override

LEFT_UP, BEHIND = np.array([0, 0.8, 0.6]), np.array([-1.0, 0, 0])


@cache
def lively_model():
    """Fresh weights, moved so that the outputs depend strongly on the input."""
    model = Model.untrained(bearing.SYSTEM.stages("paper"), CLASSES, CPU)
    with CPU.seeded(0):
        for parameter in model.parameters():
            parameter.data.add_(torch.randn_like(parameter) / 10)
    return model


def plane_wave(signal, direction):
    x, y, z = direction
    return (signal[:, None] * np.array([1, y, z, x])).astype(np.float32)


def noise(seed, samples=48_000):
    return np.random.default_rng(seed).standard_normal(samples) / 20


@pytest.fixture(scope="module")
def scene(tiny_data):
    return read_audio(tiny_data / "foa_eval/mix002.wav")


@settings(max_examples=10)
@given(seed=strategies.integers(0, 10**6), mirror=strategies.sampled_from([1, -1]))
def test_any_rotation_turns_the_directions_and_leaves_the_detections(scene, seed, mirror):
    matrix = mirror * Rotation.random(random_state=seed).as_matrix()
    x, y, z = matrix @ scene[:, [3, 1, 2]].T
    before, after = (lively_model().activations(each) for each in (scene, np.stack([scene[:, 0], y, z, x], axis=1)))
    assert before[..., :-3].std(0).max() > 0.01
    torch.testing.assert_close(after[..., :-3], before[..., :-3], atol=1e-3, rtol=0)
    torch.testing.assert_close(after[..., -3:], before[..., -3:] @ torch.tensor(matrix.T).float(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("gain_db", [-80, -7, 40])
def test_a_gain_changes_nothing_even_beside_digital_silence(scene, gain_db):
    audio = np.concatenate([np.zeros_like(scene[:30_000]), scene])
    outputs = [lively_model().activations(audio, gain_db=each) for each in (0, gain_db)]
    torch.testing.assert_close(*outputs, atol=1e-3, rtol=0)


def test_a_plane_wave_has_its_direction_in_every_band_and_is_direct_only_as_it_rises():
    signal = np.concatenate([noise(0) / 1000, noise(1) * np.logspace(0, -40, 48_000)])
    features = bearing.FEATURES.extract(torch.from_numpy(plane_wave(signal, LEFT_UP))).numpy()
    assert np.abs(features[:85, :, 1:4] - LEFT_UP).max() < 0.02
    assert np.abs(features[80, :, 4:] - LEFT_UP).max() < 0.2
    # Noise that falls by 10 dB a frame still rises by chance: the mean of max(0, 1 - 10 a / b) for exponential a, b.
    assert (features[83:90, :, 4:] @ LEFT_UP).mean() == pytest.approx(1 - 10 * np.log(1.1), abs=0.015)


def test_the_tracks_find_two_like_sounds_at_once():
    spectrum = np.fft.rfft(noise(2))
    low, high = (np.fft.irfft(spectrum * (side == (np.arange(len(spectrum)) > 4000))) for side in (False, True))
    audio = plane_wave(low, LEFT_UP) + plane_wave(high, BEHIND)
    activated = Model.untrained(bearing.SYSTEM.stages("quick"), CLASSES, CPU).activations(audio)
    cosines = bearing.unit(activated[..., -3:]).numpy() @ np.stack([LEFT_UP, BEHIND], axis=1)
    assert (cosines.max(1) > np.cos(np.radians(5))).all()
    activated[..., 3] = 1
    found = bearing.OUTPUT.decode(activated)
    assert (np.bincount(found.frame).tolist(), set(found.label)) == ([2] * 20, {3})


def test_both_presets_are_within_two_gflop_and_start_from_nothing():
    for stages in bearing.SYSTEM.presets.values():
        assert gflops(rehearse("bearing", stages)) <= 2
        assert not any(stage.pretrained for stage in stages)


def test_bands_that_the_network_cannot_pool_are_refused():
    with pytest.raises(InputError, match="multiple"):
        rehearse("bearing", override(bearing.SYSTEM.stages("quick"), {"bands": 60}))


def test_overlaid_features_are_near_those_of_the_summed_sound():
    waves = plane_wave(noise(0), LEFT_UP), plane_wave(noise(1) * np.logspace(-1, 1, 48_000), BEHIND)
    one, other, both = (bearing.FEATURES.extract(torch.from_numpy(each)) for each in (*waves, sum(waves)))
    errors = (bearing.FEATURES.overlaid(one, other) - both)[:, 40:].mean(1).abs()
    assert errors[:, 0].max() < 0.5
    assert errors[:, 1:4].max() < 0.15


@given(strategies.lists(strategies.tuples(*[strategies.integers(0, 2)] * 3), min_size=1, max_size=6))
@settings(max_examples=25)
def test_an_overlay_is_labelled_with_exactly_the_sources_that_it_holds(sources):
    """Each chunk is loud in a band of its own, and its sources have its number as their class and x."""
    torch.manual_seed(0)
    own, counts = torch.arange(len(sources)), torch.tensor(sources)
    classes = own[:, None, None].where(torch.arange(2) < counts[..., None], EMPTY)
    given = Labels(classes, (classes + 1.0)[..., None].expand(-1, -1, -1, 3))
    features = (100 * torch.eye(len(own)))[:, None, :, None].expand(-1, 3, -1, 7)
    mixed, labels = overlay(bearing.FEATURES, features, given, 1)
    is_heard = mixed[:, 0, :, 0] > 50
    assert torch.equal(labels.one_hot(len(own)).sum(2), is_heard[:, None] * counts.T.float())
    assert torch.equal(labels.directions[..., 0], labels.classes + 1.0)
    assert torch.equal(labels.classes[..., 0] == EMPTY, (labels.classes == EMPTY).all(-1))
    has_partner = [any((counts[a] + counts[b]).max() <= 2 for b in own if b != a) for a in own]
    assert (is_heard.sum(1) - 1).tolist() == has_partner


def test_voting_mends_a_stray_class_but_leaves_activity_and_other_directions():
    logits = torch.tensor([[4.0, 0], [0, 1], [4, 0], [0, 3]])
    directions = torch.tensor(np.stack([LEFT_UP] * 3 + [BEHIND])).float()
    after = bearing.voted(logits, directions, torch.zeros(4, 4))
    assert after.argmax(-1).tolist() == [0, 0, 0, 1]
    torch.testing.assert_close(after.exp().sum(-1), logits.exp().sum(-1))
