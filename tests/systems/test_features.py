import librosa
import numpy as np
import pytest
import torch

from seldbench.systems import registry
from seldbench.systems.features.log_mel_intensity import LogMelIntensity

USED = {stage.input for name in registry.names() for stages in registry.get(name).presets.values() for stage in stages}


@pytest.mark.parametrize("settings", sorted(USED, key=str), ids=lambda each: f"{each.bands}x{each.hop}")
def test_features_match_librosa(settings):
    rng = np.random.default_rng(0)
    audio = rng.normal(size=(4, 72_000)) * np.logspace(0, -5, 72_000) * [[0.3], [0.2], [0.1], [0.05]]
    spectra = librosa.stft(
        audio, n_fft=settings.fft, hop_length=settings.hop, win_length=settings.window, pad_mode="reflect"
    )[..., :-1]
    bank = librosa.filters.mel(
        sr=24_000, n_fft=settings.fft, n_mels=settings.bands, fmin=settings.low_hz, fmax=settings.high_hz
    )
    levels = np.stack([librosa.power_to_db(bank @ abs(each) ** 2, top_db=settings.range_db) for each in spectra])
    intensity = (spectra[0].conj() * spectra[1:]).real
    intensity = bank @ (intensity / (np.linalg.norm(intensity, axis=0) + settings.epsilon))

    ours = settings.extract(torch.from_numpy(audio.T).float()).permute(2, 1, 0).numpy()
    np.testing.assert_allclose(ours[:4], levels, atol=5e-3)
    np.testing.assert_allclose(ours[4:], intensity, atol=1e-4)


@pytest.mark.parametrize(("samples", "frames"), [(1, 4), (2400, 4), (2401, 8)])
def test_silence_of_any_length_gives_whole_label_frames_at_the_floor(samples, frames):
    features = LogMelIntensity(bands=8, hop=600).extract(torch.zeros(samples, 4))
    assert torch.equal(features, torch.tensor([-100.0] * 4 + [0] * 3).expand(frames, 8, 7))
