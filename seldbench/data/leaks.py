"""Recognising test clips among those that train or select a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from seldbench.data import landmarks
from seldbench.data.clips import Clip
from seldbench.errors import InputError, some_of


@dataclass(frozen=True)
class Heard:
    """What weights remember of the clips that trained or selected them."""

    marks: tuple[str, ...] = ()
    landmarks: tuple[str, ...] = ()

    def and_clips(self, clips: Sequence[Clip]) -> Heard:
        marks = {*self.marks, *(mark for clip in clips for mark in _marks(clip))}
        sounds = {*self.landmarks, *(landmarks.to_text(clip.sound.landmarks) for clip in clips)}
        return Heard(tuple(sorted(marks)), tuple(sorted(sounds)))


def refuse_leak(test: Sequence[Clip], heard: Heard, weights: Path | None) -> None:
    known = dict.fromkeys(heard.marks, 0)
    if found := _copies(test, known, list(map(landmarks.from_text, heard.landmarks))):
        raise InputError(
            f"{weights} was trained or selected on the test clips {some_of(test[at].audio.name for at in found)}, so a "
            "score on them would mislead. Test it on other data or folds."
        )


def shared_audio(parts: Mapping[str, Sequence[Clip]]) -> Iterable[str]:
    for (one, clips), (other, held_out) in combinations(parts.items(), 2):
        known = {mark: at for at, clip in enumerate(clips) for mark in _marks(clip)}
        if found := _copies(held_out, known, [clip.sound.landmarks for clip in clips]):
            pairs = [(held_out[at], clips[twin]) for at, twin in found.items()]
            is_simulated = any(clip.scene and clip.scene == twin.scene for clip, twin in pairs)
            yield (
                f"The {one} clips hold a copy of the {other} clips "
                f"{some_of(f'{clip.audio.name} (as {twin.audio})' for clip, twin in pairs)}, so scores would mislead. "
                + ("Both were simulated from one seed; use another --seed." if is_simulated else "Remove one of each.")
            )


def _marks(clip: Clip) -> list[str]:
    """Any one recognises a clip. Digital silence and empty labels do not, since unrelated clips have them alike."""
    marks = clip.sound.peak and clip.audio_digest, len(clip.events) and clip.label_digest, clip.scene
    return [mark for mark in marks if isinstance(mark, str)]


def _copies(clips: Sequence[Clip], marks: Mapping[str, int], sounds: Sequence[landmarks.Landmarks]) -> dict[int, int]:
    """By the places of a clip and of its copy."""
    # A clip without events is only a background, which other scenes may have as well.
    eventful = [at for at, clip in enumerate(clips) if len(clip.events) or not clip.is_labelled]
    by_sound = landmarks.copies([clips[at].sound.landmarks for at in eventful], sounds)
    by_mark = {at: marks[mark] for at, clip in enumerate(clips) for mark in _marks(clip) if mark in marks}
    return dict(sorted((by_mark | {eventful[at]: twin for at, twin in by_sound.items()}).items()))
