"""Audio of any length, a few minutes at a time."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from seldbench.data.audio import FRAME_SAMPLES, Samples
from seldbench.events import FRAMES_PER_SECOND

SEGMENT_FRAMES = 240 * FRAMES_PER_SECOND


def is_long(frames: int) -> bool:
    return frames > SEGMENT_FRAMES


def segments(blocks: Iterable[Samples], grid: int, reach: int) -> Iterator[tuple[Samples, slice]]:
    """Stretches that start on a grid and overlap by at least `reach`, each with the frames that it answers for."""
    grid = min(grid, SEGMENT_FRAMES)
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
