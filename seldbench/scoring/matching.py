"""The core that every protocol shares: rows sorted into cells and paired, and cells' outcomes summed.

A segment is the stretch of time that a protocol scores at once, and a cell is one class in one segment of one
recording.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seldbench.events import MAX_FRAMES, Events
from seldbench.geometry import Floats, Integers
from seldbench.scoring.pairing import AngleFormula, Groups, Pairs, pair, run_starts

# Each counter by recording and class.
Counts = dict[str, Floats]
CLASSLESS = ("S", "D", "I")  # whose class axis has length one


class Matching:
    """`heard` and `said` give, for each cell, the most rows that the reference and the prediction have in a frame."""

    def __init__(
        self, references: Sequence[Events], predictions: Sequence[Events], classes: int, segment_frames: int
    ) -> None:
        self._recordings, self._classes, self.segment_frames = len(references), classes, segment_frames
        self.reference, self.prediction = self._grouped(references), self._grouped(predictions)
        sides = [self._cells_and_sizes(side) for side in (self.reference, self.prediction)]
        merged = np.sort(np.concatenate([cells for cells, _ in sides]), kind="stable")
        self._cells = merged[run_starts(merged)]
        self.heard, self.said = np.zeros((2, len(self._cells)), dtype=np.int64)
        for most, (cells, sizes) in zip((self.heard, self.said), sides, strict=True):
            most[np.searchsorted(self._cells, cells)] = sizes

    def pairs(self, formula: AngleFormula, ties_matter: bool = True) -> tuple[Pairs, Integers]:
        """The pairs of every frame, and the cell that each is in."""
        pairs = pair(self.reference, self.prediction, formula, ties_matter)
        return pairs, np.searchsorted(self._cells, pairs.key // self.segment_frames)

    def per_cell(self, cell: Integers, values: NDArray[Any] | None = None) -> Floats:
        """Sums in the order given, which the protocols fix."""
        return np.bincount(cell, values, minlength=len(self._cells)).astype(np.float64)

    def counts(self, cells: Mapping[str, NDArray[Any]], misses: NDArray[Any], false_alarms: NDArray[Any]) -> Counts:
        """Sum the cells' counters, and settle each segment's misses against its false alarms."""
        segment, label = np.divmod(self._cells, self._classes)
        recording, shape = segment // self._segments, (self._recordings, self._classes)
        place = recording * self._classes + label
        counts = {
            name: np.bincount(place, values, shape[0] * shape[1]).reshape(shape) for name, values in cells.items()
        }

        starts = run_starts(segment)
        missed, invented = (np.add.reduceat(faults.astype(np.float64), starts) for faults in (misses, false_alarms))
        swapped = np.minimum(missed, invented)
        for name, values in zip(CLASSLESS, (swapped, missed - swapped, invented - swapped), strict=True):
            counts[name] = np.bincount(recording[starts], values, self._recordings)[:, None]
        return {name: values.astype(np.float64) for name, values in counts.items()}

    @cached_property
    def _segments(self) -> int:
        return MAX_FRAMES // self.segment_frames

    def _grouped(self, recordings: Sequence[Events]) -> Groups:
        """Keys order the rows by recording, segment, class and frame."""
        events = Events.concatenate(recordings)
        first_segment = np.repeat(np.arange(len(recordings)) * self._segments, [len(part) for part in recordings])
        segment = events.frame // self.segment_frames
        cell = (first_segment + segment) * self._classes + events.label
        return Groups(events, (cell - segment) * self.segment_frames + events.frame)

    def _cells_and_sizes(self, side: Groups) -> tuple[Integers, Integers]:
        cells = side.keys // self.segment_frames
        starts = run_starts(cells)
        return cells[starts], np.maximum.reduceat(side.sizes, starts)
