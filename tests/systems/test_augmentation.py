import numpy as np
import pytest
import torch

from seldbench.systems import quick, registry
from seldbench.systems.augmentation import Augmentation, equalise, mask_stripes, shift, transform_foa
from seldbench.systems.features.log_mel_intensity import LogMelIntensity
from seldbench.systems.labels import Labels

FEATURES = LogMelIntensity(bands=16, hop=600)
AUDIO = torch.randn(4800, 4, generator=torch.Generator().manual_seed(0))


def vector(azimuth, elevation):
    around, up = np.radians([azimuth, elevation])
    return torch.tensor([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)]).float()


def one_source(direction, batch=1):
    return Labels(torch.zeros(batch, 2, 1, dtype=torch.long), direction.expand(batch, 2, 1, 3))


def test_the_transforms_give_the_16_directions_of_the_definition():
    features = FEATURES.extract(AUDIO).expand(16, -1, -1, -1)
    _, labels = transform_foa(features, one_source(vector(20, 35), 16), torch.arange(16))
    expected = [vector(side * 20 + turn, up * 35) for side in (1, -1) for turn in (0, 90, 180, 270) for up in (1, -1)]
    distances = (labels.directions[:, 0] - torch.stack(expected)).norm(dim=-1)
    assert distances.amin(0).max() < 1e-6


@pytest.mark.parametrize("transform", range(16))
def test_transformed_features_are_exactly_those_of_the_transformed_sound_field(transform):
    # The labels of the three axes reveal the matrix that the labels undergo. The audio gets that same matrix.
    axes = Labels(torch.zeros(1, 1, 3, dtype=torch.long), torch.eye(3)[None, None])
    features, labels = transform_foa(FEATURES.extract(AUDIO)[None], axes, torch.tensor([transform]))
    w, y, z, x = AUDIO.T
    x, y, z = (torch.stack([x, y, z], dim=1) @ labels.directions[0, 0]).T
    torch.testing.assert_close(features[0], FEATURES.extract(torch.stack([w, y, z, x], dim=1)), rtol=2e-7, atol=1e-8)


def test_a_gain_on_the_features_is_a_gain_on_the_audio():
    louder = equalise(FEATURES.extract(AUDIO)[None], torch.tensor([[20.0, 0]]))
    torch.testing.assert_close(louder[0], FEATURES.extract(10 * AUDIO), atol=1e-4, rtol=0)


def test_each_chunk_is_shifted_by_its_own_amount():
    ramp = torch.arange(5.0).view(1, 1, 5, 1).expand(3, 2, 5, 7)
    moved = shift(ramp, torch.tensor([2, 0, -1]))
    assert moved[:, 1, :, 6].tolist() == [[0, 0, 0, 1, 2], [0, 1, 2, 3, 4], [1, 2, 3, 4, 4]]


def test_stripes_are_narrow_hold_the_mean_and_differ_between_channels():
    torch.manual_seed(0)
    features = torch.randn(8, 100, 64, 7)
    masked = mask_stripes(features, 9)
    hidden = masked != features
    assert torch.equal(masked[hidden], features.mean((1, 2), keepdim=True).expand_as(features)[hidden])
    assert 9 < hidden.all(2).sum(1).max() <= 18
    assert not torch.equal(hidden[..., 0], hidden[..., 1])


def test_the_default_changes_nothing():
    features, labels = FEATURES.extract(AUDIO)[None], one_source(vector(0, 0))
    assert Augmentation().apply(features, labels) == (features, labels)


def test_every_quick_stage_has_the_same_augmentation():
    assert {stage.augmentation for name in registry.names() for stage in registry.get(name).stages("quick")} == {
        quick.AUGMENTATION
    }
