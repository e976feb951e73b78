"""Events: what labels, predictions, the simulator and the scorer exchange."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seldbench.geometry import Floats, Integers

FRAMES_PER_SECOND = 10
MAX_FRAMES = 7 * 24 * 3600 * FRAMES_PER_SECOND


@dataclass(frozen=True, eq=False)
class Events:
    """One row for each active source in each 100 ms frame, in file order. Angles are in degrees."""

    frame: Integers
    label: Integers
    track: Integers
    azimuth: Floats
    elevation: Floats
    distance: Floats | None = None

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        distance = None if self.distance is None else self.distance[rows]
        return type(self)(
            self.frame[rows], self.label[rows], self.track[rows], self.azimuth[rows], self.elevation[rows], distance
        )

    def table(self) -> Floats:
        """Rows of frame, class, track, azimuth, elevation."""
        return np.column_stack([self.frame, self.label, self.track, self.azimuth, self.elevation])

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> Self:
        distances = [part.distance for part in parts if part.distance is not None]
        return cls(
            np.concatenate([part.frame for part in parts]),
            np.concatenate([part.label for part in parts]),
            np.concatenate([part.track for part in parts]),
            np.concatenate([part.azimuth for part in parts]),
            np.concatenate([part.elevation for part in parts]),
            np.concatenate(distances) if len(distances) == len(parts) else None,
        )
