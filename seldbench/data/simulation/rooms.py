"""Rooms: simulated shoeboxes with mirror images and a diffuse tail, or measured responses turned to any direction."""

from itertools import product

import numpy as np
from numpy.random import RandomState
from scipy import fft
from scipy.spatial.transform import Rotation

from seldbench.data.audio import CHANNELS, SAMPLE_RATE, SPEED_OF_SOUND, Samples
from seldbench.data.simulation.arrays import ARRAYS, Tetrahedron
from seldbench.data.simulation.synthesis import band, log_uniform, noise, samples, times
from seldbench.geometry import FOA_AXES, Floats, to_angles

_IMAGES = np.array([image for image in product(range(-2, 3), repeat=3) if 0 < np.abs(image).sum() <= 2])
_TAIL_BANDS = ((band(1, 600), 1.15), (band(600, 3000), 1), (band(3000, 20_000), 0.65))  # each with its share of RT60
_AMBIENCE_SECONDS = 10


class Room:
    def __init__(self, rng: RandomState, audio: str = "foa", background: Samples | None = None) -> None:
        """`background` is mono noise of unit power, in place of a simulated one."""
        self._microphone = ARRAYS[audio]
        self._size = rng.uniform([5, 5, 3.2], [14, 10, 5])
        self._array = self._size * rng.uniform(-0.08, 0.08, 3)  # from the middle of the room
        self.rt60 = rng.uniform(0.25, 0.8)
        volume = self._size.prod()
        # Sabine's formula gives the walls' absorption, and the distance at which reverberation equals direct sound.
        absorption = 0.161 * volume / (self.rt60 * 2 * (volume / self._size).sum())
        self._reflection = np.sqrt(max(1 - absorption, 0.1))
        self._critical_distance = 0.057 * np.sqrt(volume / self.rt60)

        elapsed = times(samples(self.rt60))
        self._tail_noise, self._tail_decay = [], []
        for spectrum, share in _TAIL_BANDS:
            width = np.sqrt(np.mean(spectrum(np.arange(SAMPLE_RATE / 2)) ** 2))
            hiss = noise(rng, 4 * CHANNELS * len(elapsed), spectrum).reshape(CHANNELS, -1) * width
            self._tail_noise.append(self._microphone.diffuse(hiss))
            self._tail_decay.append(10 ** (-3 * elapsed / (self.rt60 * share)) * np.minimum(elapsed / 0.03, 1))
        colour = band(30, log_uniform(rng, 150, 1200), order=1)
        ambience = noise(rng, CHANNELS * samples(_AMBIENCE_SECONDS), lambda hz: colour(hz) + 0.02)
        if background is not None:
            # Far-apart stretches of one recording are as good as independent.
            ambience = np.concatenate(
                [np.roll(background, part * len(background) // CHANNELS) for part in range(CHANNELS)]
            ).astype(float)
        self._ambience = self._microphone.diffuse(ambience.reshape(CHANNELS, -1)).astype(np.float32)

    def ambience(self, rng: RandomState, length: int) -> Samples:
        """Diffuse noise with unit power at an omnidirectional microphone, as channels by samples."""
        starts = [rng.randint(len(channel)) for channel in self._ambience]
        # Capsules that lie close together hear much the same noise, so theirs must stay in step.
        if isinstance(self._microphone, Tetrahedron):
            starts = starts[:1] * CHANNELS
        loops = [np.roll(channel, start) for channel, start in zip(self._ambience, starts, strict=True)]
        return np.stack([np.resize(loop, length) for loop in loops])

    def play(self, rng: RandomState, dry: Samples, path: Floats) -> Samples:
        """Channels by samples. The direct path moves; the reflections are those of the middle of the path."""
        response = self._reflections(rng, path[len(path) // 2]).astype(np.float32)
        length = len(dry) + response.shape[1]
        size = fft.next_fast_len(length, real=True)
        wet = fft.irfft(fft.rfft(dry, size) * fft.rfft(response, size), size)[:, :length]
        wet[:, : len(dry)] += self._microphone.direct(dry, path)
        return wet.astype(np.float32, copy=False)

    def _reflections(self, rng: RandomState, direction: Floats) -> Floats:
        """The response without its direct path, which would be 1 at sample 0."""
        source = direction * rng.uniform(0.7, 1.6)
        distance, length = np.linalg.norm(source), len(self._tail_decay[0])
        images = _IMAGES * self._size + (-1.0) ** _IMAGES * (self._array + source) - self._array
        paths = np.linalg.norm(images, axis=1)
        strengths = self._reflection ** np.abs(_IMAGES).sum(1) * distance / paths
        delays = np.round((paths - distance) / SPEED_OF_SOUND * SAMPLE_RATE).astype(int)

        start = rng.randint(3 * length)
        parts = zip(self._tail_noise, self._tail_decay, strict=True)
        response = np.sum([hiss[:, start : start + length] * envelope for hiss, envelope in parts], axis=0)
        reverberant = (distance / self._critical_distance) ** 2
        late = max(reverberant - (strengths**2).sum(), reverberant / 3)
        response *= np.sqrt(late / (response[0] ** 2).sum())
        arrivals = self._microphone.responses(images / paths[:, None]) * strengths[:, None]
        places = delays[:, None] + np.arange(arrivals.shape[-1]) - arrivals.shape[-1] // 2
        np.add.at(response.T, places.clip(min=0), arrivals.transpose(1, 2, 0))
        return response


class MeasuredRoom(Room):
    """All that follows the direct sound in an ambisonic response, turned so that it suits each source's direction."""

    def __init__(self, rng: RandomState, response: Samples, background: Samples | None = None) -> None:
        super().__init__(rng, "foa", background)
        level = np.abs(response[0])
        onset = int(np.argmax(level > level.max() / 4))
        start, end = max(0, onset - samples(0.001)), onset + samples(0.0025)
        direct = response[:, start:end].astype(float)
        arrival = np.empty(3)
        arrival[FOA_AXES] = direct[1:] @ direct[0]
        self._to_front = _facing(arrival).T
        self._rest = response[:, onset:] / np.linalg.norm(direct[0])
        self._rest[:, : end - onset] = 0

    def _reflections(self, rng: RandomState, direction: Floats) -> Floats:
        turn = (_facing(direction) @ self._to_front)[FOA_AXES][:, FOA_AXES]
        return np.vstack([self._rest[:1], np.einsum("ij,jt->it", turn, self._rest[1:])])


def _facing(direction: Floats) -> Floats:
    """The rotation that takes the front there, with no roll."""
    azimuth, elevation = to_angles(direction)
    return Rotation.from_euler("yz", [-float(elevation), float(azimuth)], degrees=True).as_matrix()
