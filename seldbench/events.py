"""Events: what labels, predictions, the simulator and the scorer exchange."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seldbench.errors import InputError
from seldbench.geometry import Floats, Integers, to_angles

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
    def none(cls, with_distance: bool = False) -> Self:
        whole, angles = np.empty(0, np.int64), np.empty(0)
        return cls(whole, whole, whole, angles, angles, angles if with_distance else None)

    @classmethod
    def from_activity(cls, active: ArrayLike, vectors: ArrayLike, distance: ArrayLike | None = None) -> Self:
        """From a network's dense outputs for one recording.

        `active` is true or false by frame and class, or by frame, track and class. `vectors` adds an axis of x, y, z,
        and `distance` has the shape of `active`.
        """
        flags, directions = np.asarray(active), np.asarray(vectors, dtype=np.float64)
        distances = None if distance is None else np.asarray(distance, dtype=np.float64)
        fits = directions.shape == (*flags.shape, 3) and (distances is None or distances.shape == flags.shape)
        if flags.ndim not in (2, 3) or not fits:
            raise InputError(
                f"The activity has the shape {flags.shape} and the vectors {directions.shape}. Give frame, (track,) "
                "class for the activity and any distance, and one more axis of x, y, z for the vectors."
            )
        if not ((flags == 0) | (flags == 1)).all():
            raise InputError("The activity holds values other than true and false. Apply a threshold first.")
        where = np.nonzero(flags)
        track = where[1] if flags.ndim == 3 else np.zeros_like(where[0])
        azimuth, elevation = to_angles(directions[where])
        return cls(where[0], where[-1], track, azimuth, elevation, None if distances is None else distances[where])

    @classmethod
    def concatenate(cls, parts: Sequence[Events]) -> Self:
        distances = [part.distance for part in parts if part.distance is not None]
        return cls(
            np.concatenate([part.frame for part in parts]),
            np.concatenate([part.label for part in parts]),
            np.concatenate([part.track for part in parts]),
            np.concatenate([part.azimuth for part in parts]),
            np.concatenate([part.elevation for part in parts]),
            np.concatenate(distances) if len(distances) == len(parts) else None,
        )
