"""What a data set keeps of a clip's audio, from one pass through it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from seldbench.data import sound_field
from seldbench.data.audio import Samples
from seldbench.data.channels import Tiles
from seldbench.data.landmarks import LandmarkFinder, Landmarks
from seldbench.data.measuring import Measurement, bandwidth, in_frames
from seldbench.data.sketches import Sketcher
from seldbench.events import FRAMES_PER_SECOND, Events
from seldbench.geometry import Floats

_SPACING = 5  # frames between excerpts, at least
_SILENT = 2**-14  # the last bit of 16


@dataclass(frozen=True, eq=False)
class Sound:
    frames: int
    peak: float
    bandwidth: float
    silent_frames: int  # of those that have a label
    broken_channel: str | None
    likely_format: str | None
    evidence: Floats  # for `sound_field`
    landmarks: Landmarks
    sketch: Floats


def _mono(block: Samples, audio: str) -> Samples:
    """What turning the array leaves as it is."""
    samples = block.reshape(-1, block.shape[-1])
    return samples[:, 0].copy() if audio == "foa" else samples @ np.full(samples.shape[1], 0.25, np.float32)


def sketch_of(stream: Iterable[Samples], audio: str) -> Floats:
    sketcher = Sketcher()
    for block in in_frames(stream):
        sketcher.add(block, _mono(block, audio))
    return sketcher.sketch()


def sound_of(stream: Iterable[Samples], frames: int, audio: str, events: Events) -> Sound:
    """`frames` is about how many there are."""
    sources = np.bincount(events.frame[events.frame <= frames], minlength=frames + 1)
    # A source that sounds alone shows its direction best.
    is_labelled, preferred = sources > 0, np.where(sources, sources.max() + 1 - sources, 0).tolist()
    measurement, finder, sketcher = Measurement(frames, _SPACING, preferred), LandmarkFinder(), Sketcher()
    for block in in_frames(stream):
        measurement.add(block)
        finder.add(mono := _mono(block, audio))
        sketcher.add(block, mono)
    peaks, (picked, spectra) = measurement.frame_peaks()[: len(is_labelled)], measurement.excerpts()
    tiles = Tiles(spectra, measurement.frames / FRAMES_PER_SECOND)
    return Sound(
        frames=measurement.frames,
        peak=measurement.peak(),
        bandwidth=bandwidth(spectra),
        silent_frames=int((is_labelled[: len(peaks)] & (peaks < _SILENT)).sum()),
        broken_channel=tiles.broken_channel("ambix" if audio == "foa" else "mic"),
        likely_format=tiles.likely_format(),
        evidence=sound_field.evidence(picked, spectra, events, audio),
        landmarks=finder.landmarks(),
        sketch=sketcher.sketch(),
    )
