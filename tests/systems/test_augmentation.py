import numpy as np
import pytest
import torch
from scipy import stats

from seldbench.geometry import CAPSULES
from seldbench.systems import quick
from seldbench.systems.augmentation import Augmentation, equalise, mix, shift
from seldbench.systems.features.histogram import Histogram
from seldbench.systems.features.log_mel import LogMelGCC, LogMelIntensity
from seldbench.systems.features.salsa import Salsa, SalsaLite
from seldbench.systems.formats.single_tasks import DirectionClasses
from seldbench.systems.labels import Labels
from seldbench.systems.masks import mask_patches, mask_stripes
from seldbench.systems.turns import Turns
from tests.support import ALL_STAGES

FEATURES = LogMelIntensity(bands=16, hop=600)
AUDIO = torch.randn(4800, 4, generator=torch.Generator().manual_seed(0))
SOURCE = AUDIO[:, :1] * torch.tensor([1, 0.42, 0.31, -0.85]) + 0.02 * AUDIO


def vector(azimuth, elevation):
    around, up = np.radians([azimuth, elevation])
    return torch.tensor([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)]).float()


def one_source(direction, batch=1):
    return Labels(torch.zeros(batch, 2, 1, dtype=torch.long), direction.expand(batch, 2, 1, 3))


def turn_and_matrix(number, audio="foa"):
    """The labels of the three axes reveal the matrix that the labels undergo."""
    turns = Turns.numbered(torch.tensor([number]), audio)
    return turns, Labels(torch.zeros(1, 1, 3), torch.eye(3)[None, None]).turned(turns).directions[0, 0]


@pytest.mark.parametrize(
    ("audio", "expected"),
    [
        ("foa", [(side * 20 + turn, up * 35) for side in (1, -1) for turn in (0, 90, 180, 270) for up in (1, -1)]),
        ("mic", [(20, 35), (110, -35), (200, 35), (-70, -35), (-20, -35), (70, 35), (160, -35), (-110, 35)]),
    ],
)
def test_the_transforms_give_the_directions_of_the_definition(audio, expected):
    labels = one_source(vector(20, 35), len(expected)).turned(Turns.numbered(torch.arange(len(expected)), audio))
    distances = (labels.directions[:, 0] - torch.stack([vector(*each) for each in expected])).norm(dim=-1)
    assert distances.amin(0).max() < 1e-6


@pytest.mark.parametrize(
    ("features", "audio", "tolerance"),
    [
        (FEATURES, AUDIO, 1e-8),
        (FEATURES.but(intensity_over="energy"), AUDIO, 1e-8),
        (Salsa(hop=300), SOURCE, 1e-5),
        (Histogram(hop=600), SOURCE, 0),
    ],
    ids=["intensity", "energy", "salsa", "histogram"],
)
def test_transformed_features_are_exactly_those_of_the_transformed_sound_field(features, audio, tolerance):
    w, y, z, x = audio.T
    for turns, matrix in map(turn_and_matrix, range(16)):
        new_x, new_y, new_z = (torch.stack([x, y, z], dim=1) @ matrix).T
        expected = features.extract(torch.stack([w, new_y, new_z, new_x], dim=1))
        assert expected[..., -1].any()
        torch.testing.assert_close(
            features.turned(features.extract(audio)[None], turns)[0], expected, rtol=2e-7, atol=tolerance
        )


@pytest.mark.parametrize("features", [LogMelGCC(bands=16, hop=600), LogMelGCC(bands=15, hop=600), SalsaLite(hop=600)])
@pytest.mark.parametrize("number", range(8))
def test_transformed_mic_features_are_those_of_the_capsules_in_their_new_places(features, number):
    turns, matrix = turn_and_matrix(number, "mic")
    capsules = torch.from_numpy(CAPSULES).float()
    gaps = torch.cdist(capsules, capsules @ matrix)
    assert gaps.amin(1).max() < 1e-3
    audio = AUDIO if isinstance(features, LogMelGCC) else AUDIO[:, :1] + 0.001 * AUDIO
    turned, expected = (
        features.turned(features.extract(audio)[None], turns)[0],
        features.extract(audio[:, gaps.argmin(1)]),
    )
    first = isinstance(features, LogMelGCC) and features.bands % 2 == 0
    torch.testing.assert_close(turned[2:, first:], expected[2:, first:], rtol=0, atol=1e-5)


@pytest.mark.parametrize("angles", ["both", "azimuth", "elevation"])
def test_an_earlier_stages_directions_turn_with_the_labels(angles):
    output, labels = DirectionClasses(angles=angles), one_source(vector(21, 34), 64)
    (turned,), ((_, labels),) = Augmentation(array_transforms=True).apply([output], [output.encode(labels, 1)], labels)
    assert torch.equal(turned, output.encode(labels, 1))
    assert len(turned.unique(dim=0)) > 1


def test_a_gain_on_the_features_is_a_gain_on_the_audio():
    louder = equalise(FEATURES.extract(AUDIO)[None], torch.tensor([[20.0, 0]]), 4)
    torch.testing.assert_close(louder[0], FEATURES.extract(10 * AUDIO), atol=1e-4, rtol=0)


def test_each_chunk_is_shifted_by_its_own_amount():
    ramp = torch.arange(5.0).view(1, 1, 5, 1).expand(3, 2, 5, 7)
    moved = shift(ramp, torch.tensor([2, 0, -1]), 7)
    assert moved[:, 1, :, 6].tolist() == [[0, 0, 0, 1, 2], [0, 1, 2, 3, 4], [1, 2, 3, 4, 4]]


def test_stripes_are_narrow_hold_the_mean_and_differ_between_channels():
    torch.manual_seed(0)
    features = torch.randn(8, 100, 64, 7)
    masked = mask_stripes(features, 9)
    hidden = masked != features
    assert torch.equal(masked[hidden], features.mean((1, 2), keepdim=True).expand_as(features)[hidden])
    assert 9 < hidden.all(2).sum(1).max() <= 18
    assert not torch.equal(hidden[..., 0], hidden[..., 1])


def test_the_frequency_shift_reflects_spares_lags_and_keeps_to_its_probability_and_range():
    torch.manual_seed(0)
    features = LogMelGCC(bands=128, hop=600)
    ramp = torch.arange(128.0).view(1, 1, 128, 1).expand(2000, 1, 128, 10)
    (moved,), _ = Augmentation(frequency_shift=0.5).apply([features], [ramp], one_source(vector(0, 0), 2000))
    steps = 64 - moved[:, 0, 64, 0]
    assert (steps.unique().tolist(), (steps == 0).float().mean()) == (list(range(-9, 10)), pytest.approx(0.5, abs=0.04))
    assert moved[steps == 2][0, 0, :4, 3].tolist() == [2, 1, 0, 1]
    assert moved[steps == -2][0, 0, -4:, 3].tolist() == [126, 127, 126, 125]
    assert torch.equal(moved[..., 4:], ramp[..., 4:])


def hidden_by(cutout, spec_augment):
    torch.manual_seed(0)
    features = torch.rand(300, 100, 50, 2) + 1
    masked = mask_patches(features, cutout, spec_augment, level_channels=1)
    hidden = masked[..., 1] == 0
    assert torch.equal(masked[..., 0] != features[..., 0], hidden)
    assert 1 <= masked[..., 0].min() <= masked[..., 0].max() <= 2
    return hidden


def test_cutout_hides_a_rectangle_or_holes():
    hidden = hidden_by(0.6, 0)
    area = hidden.sum((1, 2))
    is_rectangle = (area == hidden.any(1).sum(1) * hidden.any(2).sum(1)) & (area > 0)
    assert [(area > 0).float().mean(), is_rectangle.float().mean()] == pytest.approx([0.6, 0.3], abs=0.08)
    assert 0.25 < area[is_rectangle].max() / 5000 <= 0.3
    assert area[~is_rectangle].max() == 8 * 8 * 8


def test_spec_augment_hides_one_stripe_along_each_axis():
    hidden = hidden_by(0, 1)
    assert (hidden.all(2).sum(1).max(), hidden.all(1).sum(1).max()) == (14, 9)
    assert torch.equal(hidden, hidden.all(2, keepdim=True) | hidden.all(1, keepdim=True))


def test_mixup_gives_labels_the_shares_of_their_features():
    torch.manual_seed(0)
    labels, shares = Labels(torch.arange(8).view(8, 1, 1), torch.zeros(8, 1, 1, 3)), []
    for _ in range(500):
        (mixed,), mixture = mix([torch.eye(8)], labels, 0.8)
        torch.testing.assert_close(mixed, sum(share * each.one_hot(8)[:, 0, 0] for share, each in mixture))
        shares.append(mixture[0][0])
    assert min(shares) > 0.7
    assert shares.count(1) / 500 == pytest.approx(
        stats.beta(0.5, 0.5).cdf(0.7) - stats.beta(0.5, 0.5).cdf(0.3), abs=0.05
    )


def test_the_default_changes_nothing():
    features, labels = FEATURES.extract(AUDIO)[None], one_source(vector(0, 0))
    assert Augmentation().apply([FEATURES], [features], labels) == ([features], [(1, labels)])


def test_every_quick_stage_has_the_same_augmentation():
    assert {stage.augmentation for preset, stage in ALL_STAGES if preset == "quick"} == {quick.AUGMENTATION}
