"""Building blocks of procedural sound."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import RandomState
from scipy import fft

from seldbench.data.audio import SAMPLE_RATE
from seldbench.geometry import Floats

Spectrum = Callable[[Floats], Floats]  # amplitude by frequency in Hz
_TABLE = 4096
_NYQUIST = SAMPLE_RATE / 2


def samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def times(length: int) -> Floats:
    return np.arange(length) / SAMPLE_RATE


def log_uniform(rng: RandomState, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.uniform())


def unit(wave: Floats) -> Floats:
    return wave / np.sqrt(np.mean(wave**2))


def contour(points: Sequence[float] | Floats, length: int) -> Floats:
    """Straight lines through evenly spaced points."""
    return np.interp(np.linspace(0, 1, length), np.linspace(0, 1, len(points)), points)


def wander(rng: RandomState, length: int, per_second: float) -> Floats:
    """A random curve between -1 and 1."""
    return contour(rng.uniform(-1, 1, 2 + int(per_second * length / SAMPLE_RATE)), length)


def fade(length: int, attack: float, release: float) -> Floats:
    elapsed = times(length)
    return np.minimum(np.minimum(elapsed / attack, elapsed[::-1] / release), 1)


def decay(length: int, seconds: float) -> Floats:
    return np.exp(-times(length) / seconds)


def band(low: float, high: float, order: int = 2) -> Spectrum:
    return lambda hz: 1 / np.sqrt((1 + (low / (hz + 1)) ** (2 * order)) * (1 + (hz / high) ** (2 * order)))


def formants(centres: Sequence[float] | Floats, tilt: float) -> Spectrum:
    def spectrum(hz: Floats) -> Floats:
        peaks = sum(1 / (1 + ((hz - centre) / (60 + centre / 12)) ** 2) for centre in centres)
        return (0.03 + peaks) / (1 + hz / 500) ** tilt

    return spectrum


def noise(rng: RandomState, length: int, spectrum: Spectrum) -> Floats:
    size = fft.next_fast_len(length, real=True)
    shaped = fft.rfft(rng.uniform(-1, 1, size)) * spectrum(fft.rfftfreq(size, 1 / SAMPLE_RATE))
    return unit(fft.irfft(shaped, size)[:length])


def tone(pitch: Floats, spectrum: Spectrum) -> Floats:
    """The harmonics of a pitch contour, read from a table of one period that holds none high enough to alias."""
    harmonics = np.arange(1, min(int(_NYQUIST / pitch.max()), _TABLE // 16) + 1)
    period = fft.irfft(np.concatenate([[0], 1j * spectrum(harmonics * pitch.mean())]), _TABLE)
    phase = np.cumsum(pitch) * (_TABLE / SAMPLE_RATE)
    return unit(period)[phase.astype(np.int64) % _TABLE]


def struck(rng: RandomState, length: int, modes: Floats, seconds: float) -> Floats:
    """Damped resonances. Higher ones die sooner."""
    modes = modes[modes < _NYQUIST]
    elapsed = times(length).astype(np.float32)
    rates = np.stack([2 * np.pi * modes, -np.sqrt(modes / modes.min()) / seconds]).astype(np.float32)[..., None]
    strengths = rng.uniform(0.3, 1, len(modes)) * np.sqrt(modes.min() / modes)
    return unit(np.einsum("m,mt->t", strengths, np.sin(rates[0] * elapsed) * np.exp(rates[1] * elapsed)))


def repeated(length: int, part: Callable[[], Floats], spacing: Callable[[Floats], int]) -> Floats:
    """Parts one after another, each `spacing(part)` samples before the next. They may overlap."""
    wave, start = np.zeros(length), 0
    while start < length:
        piece = part()
        wave[start : start + len(piece)] += piece[: length - start]
        start += spacing(piece)
    return wave
