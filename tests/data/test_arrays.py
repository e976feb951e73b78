import numpy as np
import pytest
from scipy import signal

from seldbench.data.audio import read_audio
from seldbench.data.simulation.arrays import PATH_STEP, Tetrahedron
from seldbench.geometry import CAPSULES, to_vectors
from tests.support import open_folds

RADIUS_IN_SAMPLES = 0.042 / 343 * 24_000
RNG = np.random.default_rng(0)
DIRECTIONS = RNG.normal(size=(4000, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)


def spectra(directions, hertz):
    taps = Tetrahedron().responses(directions)
    return taps @ np.exp(-2j * np.pi * hertz / 24_000 * (np.arange(taps.shape[-1]) - taps.shape[-1] // 2))


def test_a_rigid_sphere_makes_low_frequency_delays_half_as_long_again_as_in_free_air():
    heard = spectra(DIRECTIONS[:50], 150)
    lead = np.angle(heard) / (2 * np.pi * 150 / 24_000)
    np.testing.assert_allclose(lead, 1.5 * RADIUS_IN_SAMPLES * CAPSULES @ DIRECTIONS[:50].T, atol=0.06)
    np.testing.assert_allclose(abs(heard), 1, atol=0.02)


def test_at_high_frequencies_the_pressure_doubles_in_front_and_the_sphere_casts_a_shadow():
    facing, *others = abs(spectra(CAPSULES[:1], 9000))[:, 0]
    assert (facing, max(others) < 1.1) == (pytest.approx(2, abs=0.1), True)


@pytest.mark.parametrize("hertz", [375, 1500, 6000])
def test_diffuse_noise_has_the_covariance_of_waves_from_everywhere(hertz):
    waves, noise = spectra(DIRECTIONS, hertz), Tetrahedron().diffuse(np.random.default_rng(0).normal(size=(4, 300_000)))
    bins = signal.stft(noise, nperseg=256, scaling="psd")[2][:, hertz * 256 // 24_000]
    np.testing.assert_allclose(bins @ bins.conj().T / bins.shape[1], waves @ waves.conj().T / len(DIRECTIONS), atol=0.1)


def test_a_moving_source_is_filtered_by_where_it_is():
    dry = np.random.default_rng(0).normal(size=9600).astype(np.float32)
    heard = Tetrahedron().direct(dry, DIRECTIONS[:2].repeat(4800 // PATH_STEP, axis=0))
    for index, part in enumerate([slice(0, 4200), slice(4900, 9600)]):
        still = signal.fftconvolve(dry[None], Tetrahedron().responses(DIRECTIONS[[index]])[:, 0])[:, 32:]
        np.testing.assert_allclose(heard[:, part], still[:, part], atol=1e-4)


def test_both_formats_depict_the_same_scenes_and_sources_arrive_from_their_labels(tiny_data):
    foa, mic = (open_folds(tiny_data, "123456", audio) for audio in ("foa", "mic"))
    assert foa.fingerprint("123456") == mic.fingerprint("123456")
    agreement = []
    for clip in mic.clips[::2]:
        frames = read_audio(clip.audio).reshape(-1, 2400, 4)[clip.events.frame]
        # Across a small array, the pressure's gradient follows its change in time, towards the source.
        low = signal.sosfilt(signal.butter(4, (300, 1500), "band", fs=24_000, output="sos"), frames, axis=1)
        found = (np.gradient(low.mean(2), axis=1)[..., None] * (low @ CAPSULES)).sum(1)
        labelled = to_vectors(clip.events.azimuth, clip.events.elevation)
        agreement += list((found * labelled).sum(1) / np.linalg.norm(found, axis=1))
    assert np.degrees(np.arccos(np.median(agreement))) < 30
