"""Training batches: random chunks of the clips' inputs, with their labels."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from seldbench.engine.hardware import Hardware
from seldbench.engine.stage_model import Inputs
from seldbench.systems.labels import Labels
from seldbench.systems.recipe import Recipe, to_frames

Batch = tuple[Inputs, Labels]
_RESIDENT_SHARE = 1 / 3  # of a GPU's free memory


class Chunks:
    """On CUDA they stay on the device if they fit, and are otherwise gathered while the step before runs."""

    def __init__(self, clips: Sequence[tuple[Inputs, Labels]], recipe: Recipe, hardware: Hardware) -> None:
        self._batch = recipe.batch
        self._length = to_frames(recipe.chunk_seconds)
        slots = max(labels.classes.shape[-1] for _, labels in clips)
        self._clips = [(*inputs, *labels.first(slots)) for inputs, labels in clips]
        self._loads_ahead = False
        if hardware.device.type == "cuda" and not hardware.plain:
            size = sum(part.nbytes for clip in self._clips for part in clip)
            self._loads_ahead = size > _RESIDENT_SHARE * torch.cuda.mem_get_info(hardware.device)[0]
            if not self._loads_ahead:
                self._clips = [tuple(part.to(hardware.device) for part in clip) for clip in self._clips]
        self._last_starts = np.array([max(0, len(labels.classes) - self._length) for _, labels in clips])
        self._hop = to_frames(recipe.chunk_hop_seconds) if recipe.chunk_hop_seconds else None
        # A last chunk that ends with its clip covers what the grid leaves over.
        counts = -(-self._last_starts // self._hop) + 1 if self._hop else np.ones_like(self._last_starts)
        self._firsts = np.concatenate([[0], counts.cumsum()])  # of each clip's chunks, when all are numbered

    def __len__(self) -> int:
        """The chunks in an epoch."""
        return int(self._firsts[-1])

    def batches(self, seed: int, first_step: int = 0) -> Iterator[Batch]:
        """Endless full batches, shuffled anew each epoch."""
        places = self._places(np.random.default_rng(seed), first_step * self._batch)
        batches = map(self.stacked, batched(places, self._batch, strict=True))
        return one_ahead(batches) if self._loads_ahead else batches

    def stacked(self, places: Iterable[tuple[int, int]]) -> Batch:
        """The chunks at some clips and first frames."""
        chunks = [[self._cut(part, start) for part in self._clips[clip]] for clip, start in places]
        *inputs, classes, directions = (torch.stack(parts) for parts in zip(*chunks, strict=True))
        return inputs, Labels(classes, directions)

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
            return values[torch.arange(self._length, device=values.device) % len(values)]
        return values[start : start + self._length]


def one_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    with ThreadPoolExecutor(1) as loader:
        coming = loader.submit(next, batches)
        while True:
            batch, coming = coming.result(), loader.submit(next, batches)
            yield batch
