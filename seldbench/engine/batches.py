"""Training batches: random chunks of the clips' inputs, with their labels."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from seldbench.data.dataset import Clip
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
        self._grid = None
        if recipe.chunk_hop_seconds is not None:
            hop = to_frames(recipe.chunk_hop_seconds)
            # A last chunk that ends with its clip covers what the grid leaves over.
            self._grid = np.array(
                [(clip, start) for clip, last in enumerate(self._last_starts) for start in (*range(0, last, hop), last)]
            )

    def __len__(self) -> int:
        """The chunks in an epoch."""
        return len(self._clips if self._grid is None else self._grid)

    def batches(self, seed: int) -> Iterator[tuple[Inputs, Labels]]:
        """Endless full batches, shuffled anew each epoch."""
        places = self._places(np.random.default_rng(seed))
        while True:
            chunks = [
                [self._cut(part, start) for part in self._clips[clip]] for clip, start in islice(places, self._batch)
            ]
            *inputs, classes, directions = (torch.stack(parts) for parts in zip(*chunks, strict=True))
            yield inputs, Labels(classes, directions)

    def _places(self, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
        while True:
            epoch = self._grid
            if epoch is None:
                epoch = np.column_stack([np.arange(len(self._clips)), rng.integers(self._last_starts + 1)])
            yield from rng.permutation(epoch)

    def _cut(self, values: Tensor, start: int) -> Tensor:
        if len(values) < self._length:
            # A short clip is looped: padding would teach the network a silence that no recording has.
            return values[torch.arange(self._length) % len(values)]
        return values[start : start + self._length]
