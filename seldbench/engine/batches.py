"""Training batches: random chunks of the clips' inputs, with their labels."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from seldbench.data.clips import Clip
from seldbench.engine.stage_model import Inputs
from seldbench.systems.labels import Labels, to_labels
from seldbench.systems.recipe import Recipe, to_frames


class Chunks:
    def __init__(self, clips: Sequence[Clip], inputs: Sequence[Inputs], recipe: Recipe) -> None:
        self._batch = recipe.batch
        self._length = to_frames(recipe.chunk_seconds)
        labels = [to_labels(clip.events, clip.frames) for clip in clips]
        slots = max(each.classes.shape[-1] for each in labels)
        self._clips = [(*values, *each.first(slots)) for values, each in zip(inputs, labels, strict=True)]
        self._last_starts = np.array([max(0, clip.frames - self._length) for clip in clips])
        self._hop = to_frames(recipe.chunk_hop_seconds) if recipe.chunk_hop_seconds else None
        # A last chunk that ends with its clip covers what the grid leaves over.
        counts = -(-self._last_starts // self._hop) + 1 if self._hop else np.ones_like(self._last_starts)
        self._firsts = np.concatenate([[0], counts.cumsum()])  # of each clip's chunks, when all are numbered

    def __len__(self) -> int:
        """The chunks in an epoch."""
        return int(self._firsts[-1])

    def batches(self, seed: int, first_step: int = 0) -> Iterator[tuple[Inputs, Labels]]:
        """Endless full batches, shuffled anew each epoch."""
        places = self._places(np.random.default_rng(seed), first_step * self._batch)
        while True:
            chunks = [
                [self._cut(part, start) for part in self._clips[clip]] for clip, start in islice(places, self._batch)
            ]
            *inputs, classes, directions = (torch.stack(parts) for parts in zip(*chunks, strict=True))
            yield inputs, Labels(classes, directions)

    def _places(self, rng: np.random.Generator, skipped: int) -> Iterator[tuple[int, int]]:
        while True:
            starts = None if self._hop else rng.integers(self._last_starts + 1)
            for number in rng.permutation(len(self))[skipped:]:
                clip = int(self._firsts.searchsorted(number, "right")) - 1
                start = (number - self._firsts[clip]) * (self._hop or 0) if starts is None else starts[clip]
                yield clip, min(start, self._last_starts[clip])
            skipped = max(0, skipped - len(self))

    def _cut(self, values: Tensor, start: int) -> Tensor:
        if len(values) < self._length:
            # A short clip is looped: padding would teach the network a silence that no recording has.
            return values[torch.arange(self._length) % len(values)]
        return values[start : start + self._length]
