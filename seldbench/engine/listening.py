"""Anyone's audio, made into what a model was trained on, a few minutes at a time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from seldbench.data import audio as audio_io
from seldbench.data.audio import FRAME_SAMPLES, Samples
from seldbench.errors import InputError
from seldbench.events import FRAMES_PER_SECOND, MAX_FRAMES
from seldbench.progress import say
from seldbench.systems.recipe import Recipe, to_frames

Audio = str | PathLike[str] | ArrayLike
SEGMENT_FRAMES = 240 * FRAMES_PER_SECOND
_SLACK_DB, _MOST_RAISED_DB, _MOST_GAIN_DB = 3, 40, 200


def listened(
    audio: Audio, rate: int, fuma: bool, gain_db: float | None, peaks: tuple[float, float, float] | None
) -> Iterator[Samples]:
    """Blocks at our rate, channel order and level."""
    if gain_db is not None and not abs(gain_db) <= _MOST_GAIN_DB:
        raise InputError(f"The gain must be within {_MOST_GAIN_DB} dB of 0, not {gain_db}.")
    with ExitStack() as stack:
        read: Callable[[], Iterable[Samples]]
        if isinstance(audio, str | PathLike):
            file = stack.enter_context(audio_io.opened(Path(audio)))
            name, rate, read = str(audio), file.samplerate, partial(audio_io.blocks, file)
            if file.frames * FRAMES_PER_SECOND > MAX_FRAMES * rate:
                raise InputError(f"{name} lasts more than a week, or its end is missing. Split or mend it.")
            if audio_io.is_cut_short(file):
                say(f"{name} ends before its header says. What is there is used.")
        else:
            samples = audio_io.checked_samples(np.asarray(audio))
            name, read = "The audio", partial(np.array_split, samples, len(samples) // 2**20 + 1)
            audio_io.check_rate(rate, name)

        def blocks() -> Iterable[Samples]:
            return audio_io.resampled(map(audio_io.from_fuma, read()) if fuma else read(), rate)

        if gain_db is None:
            gain_db = _levelling_db(audio_io.peak_of(blocks()), peaks) if peaks else 0
            if gain_db:
                say(
                    f"{name} is {'raised' if gain_db > 0 else 'lowered'} by {abs(gain_db):.0f} dB, to the level of "
                    "the training audio."
                )
        for block in blocks():
            yield block * np.float32(10 ** (gain_db / 20)) if gain_db else block


def segments(blocks: Iterable[Samples], recipes: Sequence[Recipe]) -> Iterator[tuple[Samples, slice]]:
    """Overlapping stretches, each with the frames that it answers for.

    They start on every stage's grid of chunks, and overlap by all that a frame's output can depend on.
    """
    grid = min(math.lcm(*(recipe.hop_frames for recipe in recipes)), SEGMENT_FRAMES)
    reach = sum(to_frames(recipe.chunk_seconds) for recipe in recipes)
    margin, length = (math.ceil(frames / grid) * grid for frames in (reach, SEGMENT_FRAMES))
    waiting: list[Samples] = []
    before = 0
    for block in blocks:
        waiting.append(block)
        while sum(map(len, waiting)) > (end := (before + length + margin) * FRAME_SAMPLES):
            waiting = [np.concatenate(waiting)]
            yield waiting[0][:end], slice(before, before + length)
            dropped = max(0, before + length - margin)
            waiting, before = [waiting[0][dropped * FRAME_SAMPLES :].copy()], before + length - dropped
    rest = np.concatenate(waiting)
    # Resampling may leave nothing of a file of one sample.
    yield rest if len(rest) else np.pad(rest, ((0, 1), (0, 0))), slice(before, None)


def _levelling_db(peak: float, peaks: tuple[float, float, float]) -> float:
    """Nothing for a level that training had. The limit keeps a recording of mere noise from being made loud."""
    least, median, most = (20 * math.log10(each / peak) if peak else 0 for each in peaks)
    return 0 if least - _SLACK_DB <= 0 <= most + _SLACK_DB else min(median, _MOST_RAISED_DB)
