from itertools import combinations

import librosa
import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import resample_poly

from seldbench.data.audio import read_audio
from seldbench.systems.features.histogram import Histogram
from seldbench.systems.features.log_mel import LogMel, LogMelGCC, LogMelIntensity
from seldbench.systems.features.salsa import Salsa, SalsaLite
from tests.support import ALL_FEATURES, SHARED, needs_shared


@pytest.mark.parametrize(
    "settings",
    [each for each in ALL_FEATURES if isinstance(each, LogMel)],
    ids=lambda each: f"{each.audio}{each.bands}x{each.hop}",
)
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
    if settings.audio == "mic":
        pairs = [spectra[first].conj() * spectra[second] for first, second in combinations(range(4), 2)]
        spatial = np.fft.irfft(np.exp(1j * np.angle(pairs)), axis=1)[:, np.arange(settings.bands) - settings.bands // 2]
    else:
        intensity = (spectra[0].conj() * spectra[1:]).real
        energy = abs(spectra[0]) ** 2 + (abs(spectra[1:]) ** 2).sum(0) / 3
        scale = {"length": np.linalg.norm(intensity, axis=0), "energy": energy}[settings.intensity_over]
        spatial = bank @ (intensity / (scale + settings.epsilon))

    ours = settings.extract(torch.from_numpy(audio.T).float()).permute(2, 1, 0).numpy()
    np.testing.assert_allclose(ours[:4], levels, atol=5e-3)
    # The first window is its own mirror image, so each bin's phase there hangs on the sign of a number near zero.
    first = settings.audio == "mic"
    np.testing.assert_allclose(ours[4:, :, first:], spatial[..., first:], atol=1e-4)


@pytest.mark.parametrize(("samples", "frames"), [(1, 4), (2400, 4), (2401, 8)])
def test_silence_of_any_length_gives_whole_label_frames_at_the_floor(samples, frames):
    features = LogMelIntensity(bands=8, hop=600).extract(torch.zeros(samples, 4))
    assert torch.equal(features, torch.tensor([-100.0] * 4 + [0] * 3).expand(frames, 8, 7))


def test_a_later_arrival_is_a_positive_lag_and_a_negative_lead():
    noise = torch.randn(9600, generator=torch.Generator().manual_seed(0))
    audio = torch.stack([noise.roll(delay) for delay in (0, 3, -2, 0)], dim=1)
    lags = LogMelGCC(bands=16, hop=600).extract(audio)[..., 4:].mean(0).argmax(0) - 8
    assert lags.tolist() == [3, -2, 0, -5, -3, 2]
    lite = SalsaLite(hop=300).extract(audio)
    assert lite[:, 5:41, 4:].flatten(0, 1).median(0).values.tolist() == pytest.approx(
        np.array([-3, 2, 0]) * 343 / 24_000, abs=1e-3
    )
    assert (lite.shape[1], lite[:, 41:, 4:].any()) == (191, False)


def single_sources_by_definition(spectra):
    """Bin by bin, with an eigensolver. From channel, bin, time."""
    power = np.pad(abs(spectra[0]) ** 2, ((0, 0), (2, 0)), "edge")
    vectors = np.zeros((3, *spectra.shape[1:]))
    for row in range(spectra.shape[1]):
        levels = np.sqrt(np.convolve(power[row], np.ones(3) / 3, "valid"))
        floor, above = levels[:5].mean() / 2, 0
        for frame, level in enumerate(levels):
            above = above + 1 if level > floor else 0
            floor = max(floor * (0.98 if not above else 1.02 if above <= 3 else 1.002), 1e-6)
            near = spectra[:, row, max(frame - 3, 0) : frame + 4]
            values, columns = np.linalg.eigh(near @ near.conj().T)
            if level > 1.5 * floor and values[3] > 5 * values[2]:
                vector = (columns[1:, 3] / columns[0, 3]).real
                vectors[:, row, frame] = vector / np.linalg.norm(vector)
    return vectors


def test_salsa_and_the_histogram_follow_the_definition(tiny_data):
    audio = read_audio(tiny_data / "foa_eval/mix002.wav")[48_000:96_000]
    spectra = librosa.stft(audio.T.astype(float), n_fft=512, hop_length=300, pad_mode="reflect")[..., :-1]
    expected = single_sources_by_definition(spectra[:, 1:192])
    ours = Salsa(hop=300).extract(torch.from_numpy(audio)).permute(2, 1, 0).numpy()
    assert (ours.shape[1], ours[4:, 191:].any(), 0.05 < expected.any(0).mean() < 0.8) == (200, False, True)
    assert (abs(ours[4:, :191] - expected).max(0) > 0.01).mean() < 1e-3
    np.testing.assert_allclose(ours[:4, :192], 10 * np.log10(abs(spectra[:, 1:193]) ** 2), atol=0.02)
    np.testing.assert_allclose(ours[:4, 192], 10 * np.log10((abs(spectra[:, 193:201]) ** 2).mean(1)), atol=0.02)

    y, z, x = expected[:, expected.any(0)]
    azimuths = np.bincount(np.round(np.degrees(np.arctan2(y, x)) / 5 + 36).astype(int) % 72, minlength=72)
    elevations = np.bincount(np.round(np.degrees(np.arcsin(z)) / 5 + 9).astype(int).clip(0, 18), minlength=19)
    votes = Histogram(hop=300, fft=512, window=512).extract(torch.from_numpy(audio)).sum(0)[:, 0].numpy()
    assert abs(votes - np.concatenate([azimuths, elevations])).sum() < 0.01 * votes.sum()


@needs_shared
def test_the_histogram_finds_a_real_recordings_labelled_direction():
    audio = resample_poly(soundfile.read(SHARED / "audio/recordings/tau2019/split1_ir0_ov1_1.wav")[0], 1, 2)
    votes = Histogram(hop=300).extract(torch.from_numpy(audio).float()).sum(0)[:, 0]
    assert np.hypot(5 * int(votes[:72].argmax()) - 180 + 10, 5 * int(votes[72:].argmax()) - 45 + 10) <= 10
