"""The contract of an output format."""

from abc import abstractmethod

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from seldbench.events import Events
from seldbench.geometry import Floats
from seldbench.systems.labels import Labels
from seldbench.systems.settings import Settings

TRACKS = 2
_DECIMALS = 2


class OutputFormat(Settings):
    """Targets, raw outputs and activated outputs share one shape, so `decode(encode(labels))` gives the labels."""

    threshold: float = Field(default=0.5, gt=0, lt=1)
    detection_weight: NonNegativeFloat = 1
    direction_weight: NonNegativeFloat = 1

    @abstractmethod
    def encode(self, labels: Labels, classes: int) -> Tensor:
        """The targets, with the leading axes of the labels."""

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """One number for a batch of raw outputs. It must not wait for the device."""

    @abstractmethod
    def activate(self, outputs: Tensor) -> Tensor:
        """Raw outputs as probabilities and directions."""

    @abstractmethod
    def decode(self, activated: Tensor) -> Events:
        """The events of one recording, from a tensor on the CPU whose first axis is the label frame."""


def decoded_events(frame: Tensor, label: Tensor, track: Tensor, angles: tuple[Floats, Floats]) -> Events:
    azimuth, elevation = (np.round(angle, _DECIMALS) + 0.0 for angle in angles)
    return Events(frame.numpy(), label.numpy(), track.numpy(), azimuth, elevation)


def both_orders(targets: Tensor) -> Tensor:
    """Two-track targets as given and with the tracks swapped, on a new first axis."""
    return torch.stack([targets, targets.flip(-2)])


def in_better_order(values: Tensor, costs: Tensor) -> Tensor:
    """Frame by frame, the values of the order that costs less; the given order on a tie."""
    return torch.where(costs[0] <= costs[1], values[0], values[1])
