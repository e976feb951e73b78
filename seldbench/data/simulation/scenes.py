"""What happens in a clip, and how it sounds.

Plans use whole numbers only, drawn from `RandomState`, whose streams NumPy has frozen. So labels are the same on
every machine and version, whatever its floating point does to the audio.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState
from scipy.ndimage import binary_closing

from seldbench.data.audio import FRAME_SAMPLES, Samples
from seldbench.data.simulation.arrays import PATH_STEP
from seldbench.data.simulation.rooms import Room
from seldbench.events import FRAMES_PER_SECOND, Events
from seldbench.geometry import to_vectors

SNR_DB = (6, 30)
_SPEEDS = (0, 0, 0, 10, 20, 40)  # degrees of azimuth a second
_SAME_CLASS_PERCENT = 10
_GAP_FRAMES = (3, 25)
_SHORTEST_FRAMES = 8
_PAUSE_DB, _LONGEST_GAP = 30, 2

Bank = Sequence[Sequence[Samples]]  # dry sounds of whole frames, by class and variant


@dataclass(frozen=True)
class Source:
    label: int
    variant: int
    track: int
    start: int
    frames: int
    azimuth: int  # in the middle of the first frame
    elevation: int
    speed: int
    snr_db: int
    pauses: tuple[int, ...] = ()  # the frames in which a recorded sound rests, and has no label

    def events(self) -> Events:
        elapsed = np.setdiff1d(np.arange(self.frames), self.pauses).astype(np.int64)
        azimuth = (self.azimuth + self.speed * elapsed // FRAMES_PER_SECOND + 180) % 360 - 180
        label, track, elevation = (np.full(len(elapsed), value) for value in (self.label, self.track, self.elevation))
        return Events(self.start + elapsed, label, track, azimuth.astype(float), elevation.astype(float))


def plan(rng: RandomState, bank: Bank, frames: int, tracks: int, find_pauses: bool = False) -> list[Source]:
    """Each track plays one source at a time."""
    sources: list[Source] = []
    present = [label for label, sounds in enumerate(bank) if sounds]
    for track in range(tracks):
        start = rng.randint(_GAP_FRAMES[1])
        while start <= frames - _SHORTEST_FRAMES:
            sounding = [other.label for other in sources if other.start <= start < other.start + other.frames]
            label = (
                sounding[0]
                if sounding and rng.randint(100) < _SAME_CLASS_PERCENT
                else present[rng.randint(len(present))]
            )
            variant = rng.randint(len(bank[label]))
            length = min(len(bank[label][variant]) // FRAME_SAMPLES, frames - start)
            azimuth, elevation = rng.randint(-180, 180), rng.randint(-45, 46)
            speed = _SPEEDS[rng.randint(len(_SPEEDS))] * (2 * rng.randint(2) - 1)
            snr_db = rng.randint(SNR_DB[0], SNR_DB[1] + 1)
            pauses = _pauses(bank[label][variant][: length * FRAME_SAMPLES]) if find_pauses else ()
            sources.append(Source(label, variant, track, start, length, azimuth, elevation, speed, snr_db, pauses))
            start += length + rng.randint(*_GAP_FRAMES)
    return sources


def _pauses(sound: Samples) -> tuple[int, ...]:
    """Frames far below the loudest, except for gaps so short that they belong to the sound."""
    power = sound.reshape(-1, FRAME_SAMPLES).var(1)
    loud = np.pad(power > power.max() * 10 ** (-_PAUSE_DB / 10), _LONGEST_GAP)
    return tuple(
        np.flatnonzero(~binary_closing(loud, np.ones(_LONGEST_GAP + 1, bool))[_LONGEST_GAP:-_LONGEST_GAP]).tolist()
    )


def labels(sources: Sequence[Source]) -> Events:
    events = Events.concatenate([Events.none(), *(source.events() for source in sources)])
    return events[np.lexsort([events.track, events.label, events.frame])]


def render(rng: RandomState, sources: Sequence[Source], bank: Bank, room: Room, frames: int) -> Samples:
    """Channels by samples, with the noise at unit power."""
    audio = room.ambience(rng, frames * FRAME_SAMPLES)
    for source in sources:
        dry = bank[source.label][source.variant][: source.frames * FRAME_SAMPLES]
        seconds = (np.arange(0, len(dry), PATH_STEP) / FRAME_SAMPLES - 0.5) / FRAMES_PER_SECOND
        path = to_vectors(source.azimuth + source.speed * seconds, np.full(len(seconds), float(source.elevation)))
        wet = room.play(rng, dry, path)
        wet *= np.float32(10 ** (source.snr_db / 20) / np.sqrt(np.mean(wet[0, : len(dry)] ** 2)))
        place = audio[:, source.start * FRAME_SAMPLES :][:, : wet.shape[1]]
        place += wet[:, : place.shape[1]]
    return audio
