"""One recording with its labels, checked against each other."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from seldbench.data import sound_field
from seldbench.data.audio import FRAME_SAMPLES, blocks, is_cut_short, label_frames, opened, peak_of, resampled
from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.geometry import Floats
from seldbench.storage import digest, file_digest

MAX_POLYPHONY = 32
MAX_HOURS = 2
_EVIDENCE_FRAMES = 30


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    fold: str
    audio: Path
    audio_digest: str
    frames: int
    events: Events
    is_labelled: bool = True
    peak: float = 0
    evidence: tuple[Floats, ...] = ()  # for `sound_field`

    @cached_property
    def label_digest(self) -> str:
        return label_digest(self.name, self.events)

    @property
    def marks(self) -> tuple[str, ...]:
        """Either one recognises the clip: the audio under any name, or the named labels with re-encoded audio.

        Digital silence and empty labels recognise nothing, since unrelated clips have them alike.
        """
        return (self.audio_digest,) * bool(self.peak) + (self.label_digest,) * bool(len(self.events))


def label_digest(name: str, events: Events) -> str:
    """Of the name and the events, however the label file spells or orders them."""
    rows = events.table().round(6) + 0.0
    ordered = rows[np.lexsort(rows.T)].astype("<f8")
    return digest(name.lower(), hashlib.sha256(ordered.tobytes()).hexdigest())


def labels_fingerprint(labels: Mapping[str, Events]) -> str:
    return digest(sorted(label_digest(name, events) for name, events in labels.items()))


def leaked(clips: Iterable[Clip], heard: Iterable[str]) -> list[str]:
    marks = set(heard)
    return [clip.audio.name for clip in clips if marks.intersection(clip.marks)]


def refuse_leak(test: Iterable[Clip], heard: Iterable[str], weights: Path | None) -> None:
    if names := leaked(test, heard):
        raise InputError(
            f"{weights} was trained or selected on the test clips {some_of(names)}, so a score on them would mislead. "
            "Test it on other data or folds."
        )


def read_clip(fold: str, audio: Path, audio_format: str, label_file: Path | None, events: Events) -> Clip:
    """Reads the audio once through, a block at a time."""
    if np.unique_counts(events.frame).counts.max(initial=0) > MAX_POLYPHONY:
        raise InputError(f"{label_file} has more than {MAX_POLYPHONY} rows in one frame. Check the frame column.")
    samples, peak, evidence = 0, 0.0, []
    with opened(audio) as file:
        if is_cut_short(file):
            raise InputError(f"{audio} is cut short: it ends before its header says. Copy or unpack it again.")
        if file.frames > MAX_HOURS * 3600 * file.samplerate:
            raise InputError(f"{audio} is longer than {MAX_HOURS} hours, the limit for a data set's clips. Split it.")
        for block in resampled(blocks(file), file.samplerate):
            for start in range(-samples % FRAME_SAMPLES, len(block), _EVIDENCE_FRAMES * FRAME_SAMPLES):
                part = block[start : start + _EVIDENCE_FRAMES * FRAME_SAMPLES]
                evidence.append(sound_field.evidence(part, (samples + start) // FRAME_SAMPLES, events, audio_format))
            samples, peak = samples + len(block), max(peak, peak_of([block]))
    frames = label_frames(samples)
    # Labels that are rounded outwards may reach one frame past the audio.
    if not frames or events.frame.max(initial=0) > frames:
        raise InputError(
            f"{label_file} reaches frame {events.frame.max(initial=0)}, but {audio} has only {frames} frames of "
            "100 ms. The audio is cut short, or the labels count time in another unit."
        )
    found = tuple(each for each in evidence if each is not None)
    return Clip(
        (label_file or audio).stem, fold, audio, file_digest(audio), frames, events, bool(label_file), peak, found
    )
