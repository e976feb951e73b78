"""Events as dense tensors, so that a batch of them can be cut, rotated and encoded on the training device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seldbench.events import Events
from seldbench.geometry import to_vectors
from seldbench.systems.turns import Turns

EMPTY = -1


class Labels(NamedTuple):
    """A frame's sources fill its first slots, in file order. An empty slot has the class EMPTY and a zero vector."""

    classes: Tensor  # ..., frame, slot
    directions: Tensor  # ..., frame, slot, xyz

    def one_hot(self, classes: int) -> Tensor:
        """Adds a class axis, which is all zeros for an empty slot."""
        return (self.classes[..., None] == torch.arange(classes, device=self.classes.device)).float()

    def by_class(self, values: Tensor, classes: int) -> Tensor:
        """From values by slot to a 1 and those values by class, or all zeros. A class's later slot wins."""
        present = self.one_hot(classes).bool()[..., None]
        sources = torch.nn.functional.pad(values, (1, 0), value=1)[..., None, :]
        targets = sources.new_zeros(())
        for slot in range(self.classes.shape[-1]):
            targets = torch.where(present.select(-3, slot), sources.select(-3, slot), targets)
        return targets

    def angles(self) -> Tensor:
        """Azimuth and elevation in radians, in place of x, y, z. An empty slot has zeros."""
        x, y, z = self.directions.unbind(-1)
        return torch.stack([torch.atan2(y, x) * (self.classes != EMPTY), torch.atan2(z, torch.hypot(x, y))], dim=-1)

    def turned(self, turns: Turns) -> Labels:
        return Labels(self.classes, torch.stack(turns.moved(*self.directions.unbind(-1)), dim=-1))

    def first(self, slots: int) -> Labels:
        """Exactly this many slots: later sources are dropped, and missing slots are empty."""
        missing = slots - self.classes.shape[-1]
        return Labels(
            torch.nn.functional.pad(self.classes, (0, missing), value=EMPTY),
            torch.nn.functional.pad(self.directions, (0, 0, 0, missing)),
        )


def to_labels(events: Events, frames: int) -> Labels:
    events = events[events.frame < frames]
    events = events[np.argsort(events.frame, kind="stable")]
    slot = np.arange(len(events)) - np.searchsorted(events.frame, events.frame)
    classes = np.full((frames, slot.max(initial=0) + 1), EMPTY)
    directions = np.zeros((*classes.shape, 3), dtype=np.float32)
    classes[events.frame, slot] = events.label
    directions[events.frame, slot] = to_vectors(events.azimuth, events.elevation)
    return Labels(torch.from_numpy(classes), torch.from_numpy(directions))
