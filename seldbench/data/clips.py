"""One recording with its labels, checked against each other."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from seldbench.data.audio import Samples, opened
from seldbench.data.sound import Sound, sound_of
from seldbench.errors import InputError
from seldbench.events import FRAMES_PER_SECOND, Events
from seldbench.paths import plain_name
from seldbench.storage import digest, file_digest

MAX_POLYPHONY = 32
MAX_HOURS = 2
# Labels that are rounded outwards reach one frame past the audio, and one clip of STARSS23 has four rows 2.7 s past it.
_MOST_LATE_ROWS, _LATEST_FRAMES = 10, 50
_FEWEST_DOUBLED, _LEAST_DOUBLED_SHARE = 5, 0.2


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    fold: str
    audio: Path
    audio_digest: str
    stamp: tuple[int, ...]  # of the audio file, from before it was read
    rate: int
    sound: Sound
    events: Events
    is_labelled: bool
    depicts: str | None = None  # what the simulator made it of, which no processor's rounding changes
    scene: str | None = None  # the simulator's seed and fold, from which the same sounds and rooms come at any size

    @property
    def frames(self) -> int:
        return self.sound.frames

    @cached_property
    def label_digest(self) -> str:
        return label_digest(self.name, self.events)

    def blocks(self) -> Iterator[Samples]:
        """Its audio, read again. They end in an error if that is no longer what was checked."""
        with opened(self.audio) as file:
            yield from file.blocks()
        if _stamp(self.audio) != self.stamp and file_digest(self.audio) != self.audio_digest:
            raise InputError(f"{self.audio} has changed since this run checked it. Run the command again.")


def label_digest(name: str, events: Events) -> str:
    """Of the name and the events, however the label file spells or orders them."""
    rows = events.table().round(6) + 0.0
    ordered = rows[np.lexsort(rows.T)].astype("<f8")
    return digest(name.lower(), hashlib.sha256(ordered.tobytes()).hexdigest())


def labels_fingerprint(labels: Mapping[str, Events]) -> str:
    return digest(sorted(label_digest(name, events) for name, events in labels.items()))


def read_clip(fold: str, audio: Path, audio_format: str, label_file: Path | None, events: Events) -> Clip:
    """Reads the audio once through, a block at a time."""
    _check_rows(events, label_file)
    with opened(audio, audio_format) as file:
        if file.frames > MAX_HOURS * 3600 * FRAMES_PER_SECOND:
            raise InputError(f"{audio} is longer than {MAX_HOURS} hours, the limit for a data set's clips. Split it.")
        stamp, rate, sound = _stamp(audio), file.rate, sound_of(file.blocks(), file.frames, audio_format, events)
    late = events.frame[events.frame > sound.frames]
    if not sound.frames or len(late) > _MOST_LATE_ROWS or late.max(initial=0) > sound.frames + _LATEST_FRAMES:
        raise InputError(
            f"{label_file} reaches frame {events.frame.max(initial=0)}, but {audio} has only {sound.frames} frames of "
            "100 ms. The audio is cut short, or the labels count time in another unit."
        )
    name = plain_name((label_file or audio).stem)
    return Clip(name, fold, audio, file_digest(audio), stamp, rate, sound, events, bool(label_file))


def _check_rows(events: Events, label_file: Path | None) -> None:
    most = np.unique_counts(events.frame).counts.max(initial=0)
    if most > MAX_POLYPHONY:
        raise InputError(f"{label_file} has more than {MAX_POLYPHONY} rows in one frame. Check the frame column.")
    if most > 1:
        rows = events.table()
        doubled = np.count_nonzero(~np.diff(rows[np.lexsort(rows.T)], axis=0).any(1))
        if doubled >= max(_FEWEST_DOUBLED, _LEAST_DOUBLED_SHARE * len(rows)):
            raise InputError(
                f"{label_file} has {doubled} duplicate rows, each of which would count as one more source. Remove "
                "them, or give each source a track of its own."
            )


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
