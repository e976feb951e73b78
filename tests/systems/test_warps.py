import numpy as np
import pytest
import torch

from seldbench.systems import warps
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.features.log_mel import LogMelGCC, LogMelIntensity
from seldbench.systems.labels import Labels


def test_tempo_keeps_features_and_labels_together():
    torch.manual_seed(0)
    frames = torch.arange(40).expand(200, -1)
    features = frames.repeat_interleave(4, 1).float()[..., None, None]
    labels = Labels(frames[..., None], frames[..., None, None].float().expand(-1, -1, 1, 3))
    (moved,), ((_, found),) = Augmentation(tempo=0.3).apply([LogMelIntensity(bands=1, hop=600)], [features], labels)
    assert (moved.view(200, 40, 4).mean(-1) - found.classes[..., 0]).abs().max() <= 0.75
    assert torch.equal(found.directions[..., 0].long(), found.classes)
    assert (found.classes[:, 20].min(), found.classes[:, 20].max()) == (15, 26)


def test_a_chunk_that_runs_out_goes_on_backwards():
    assert warps.at_speed(torch.arange(6)[None], torch.tensor([2.0])).tolist() == [[1, 3, 5, 4, 2, 0]]


@pytest.mark.parametrize(("hz", "ratio"), [(400, 1.25), (3000, 0.8), (900, 1.5)])
def test_pitch_moves_a_tone_to_the_band_of_the_higher_tone_and_leaves_lags_alone(hz, ratio):
    kind = LogMelGCC(bands=64, hop=600)
    tones = (
        torch.sin(2 * np.pi * each * torch.arange(9600) / 24_000)[:, None].repeat(1, 4) for each in (hz, hz * ratio)
    )
    given, expected = (kind.extract(tone)[None] for tone in tones)
    moved = warps.at_pitch(given, torch.tensor([ratio]), kind.centres_hz(), kind.spectral_channels)
    assert moved[0, 8, :, 0].argmax() == expected[0, 8, :, 0].argmax()
    assert torch.equal(moved[..., 4:], given[..., 4:])


def test_contrast_scales_levels_about_their_mean():
    features = torch.tensor([[10.0, 1], [30, 2]]).view(1, 2, 1, 2)
    assert warps.with_contrast(features, torch.tensor([1.5]), 1).flatten().tolist() == [5, 1, 35, 2]
