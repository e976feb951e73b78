"""How each array hears plane waves and diffuse sound. Signals are channels by samples; directions, x, y, z rows."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, special

from seldbench.data.audio import CHANNELS, SAMPLE_RATE, SPEED_OF_SOUND, Samples
from seldbench.geometry import CAPSULES, FOA_AXES, Floats

_RADIUS = 0.042
_ORDERS = np.arange(31)
_TAPS = 64
_ROLL_OFF_HZ = 2000
_ANGLES = np.linspace(0, np.pi, 1801)  # between a capsule and a source
# A moving source's filter is renewed every hop, and faded into the next.
_HOP, _BLOCK = 480, 1024
PATH_STEP = 24  # the samples between two directions of a path


class Ambisonics:
    """First order, as W, Y, Z, X with SN3D gains."""

    def responses(self, directions: Floats) -> Floats:
        """Channel, direction, tap. The middle tap is the moment at which the wave passes the array's centre."""
        return np.vstack([np.ones(len(directions)), directions.T[FOA_AXES]])[..., None]

    def direct(self, dry: Samples, path: Floats) -> Samples:
        return dry * self.responses(path)[..., 0].astype(np.float32).repeat(PATH_STEP, axis=1)

    def diffuse(self, noise: Floats) -> Floats:
        """From independent noises of equal power."""
        return noise * np.array([[1], [3**-0.5], [3**-0.5], [3**-0.5]])


class Tetrahedron:
    """Four capsules on a rigid sphere, as in the MIC format of the TAU data sets."""

    def responses(self, directions: Floats) -> Floats:
        angles = np.arccos((CAPSULES @ directions.T).clip(-1, 1))
        return _sphere_responses()[np.rint(angles / _ANGLES[1]).astype(int)]

    def direct(self, dry: Samples, path: Floats) -> Samples:
        segments = sliding_window_view(np.pad(dry, _HOP), 2 * _HOP)[::_HOP] * np.bartlett(2 * _HOP + 1)[:-1].astype(
            np.float32
        )
        centres = np.minimum(np.arange(len(segments)) * _HOP // PATH_STEP, len(path) - 1)
        filters = fft.rfft(self.responses(path[centres]).astype(np.float32), _BLOCK)
        blocks = fft.irfft(fft.rfft(segments, _BLOCK) * filters)
        total = np.zeros((CHANNELS, len(segments) + 2, _HOP), dtype=np.float32)
        for hops, first in enumerate(range(0, _BLOCK, _HOP)):
            part = blocks[..., first : first + _HOP]
            total[:, hops : hops + len(segments), : part.shape[-1]] += part
        return total.reshape(CHANNELS, -1)[:, _HOP + _TAPS // 2 :][:, : len(dry)]

    def diffuse(self, noise: Floats) -> Floats:
        """All pairs are alike, so the channels' mean and what is left of each need only a filter each."""
        hertz = np.linspace(0, SAMPLE_RATE / 2, 513)
        energies = np.abs(_sphere_modes(hertz)) ** 2 / (2 * _ORDERS + 1)
        own, shared = energies.sum(1), energies @ special.eval_legendre(_ORDERS, -1 / 3)
        common, apart = (
            np.interp(fft.rfftfreq(noise.shape[1], 1 / SAMPLE_RATE), hertz, np.sqrt(power.clip(min=0)))
            for power in (own + (CHANNELS - 1) * shared, own - shared)
        )
        spectra = fft.rfft(noise)
        return fft.irfft(spectra * apart + spectra.mean(0) * (common - apart), noise.shape[1])


ARRAYS: dict[str, Ambisonics | Tetrahedron] = {"foa": Ambisonics(), "mic": Tetrahedron()}


def _sphere_modes(hertz: Floats) -> Floats:
    """The pressure on the sphere, as weights of Legendre polynomials, by frequency and order."""
    size = np.maximum(2 * np.pi * hertz * _RADIUS / SPEED_OF_SOUND, 1e-3)[:, None]
    slope = special.spherical_jn(_ORDERS, size, True) - 1j * special.spherical_yn(_ORDERS, size, True)
    # As in a converter, the top of the band is rolled off. That keeps the responses short.
    passed = np.sin(np.pi / 2 * ((SAMPLE_RATE / 2 - hertz[:, None]) / _ROLL_OFF_HZ).clip(0, 1)) ** 2
    return passed * (2 * _ORDERS + 1) * 1j ** (_ORDERS - 1) / (size**2 * slope)


@cache
def _sphere_responses() -> Floats:
    """By angle and tap."""
    legendre = special.eval_legendre(_ORDERS[:, None], np.cos(_ANGLES))
    spectra = (_sphere_modes(fft.rfftfreq(_TAPS, 1 / SAMPLE_RATE)) @ legendre).T
    return fft.fftshift(fft.irfft(spectra), axes=-1)
