"""The contract of an output format."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from seldbench.events import Events
from seldbench.geometry import Floats, to_angles, to_vectors
from seldbench.scoring.protocols import Rules
from seldbench.scoring.scores import METRICS, score_events
from seldbench.systems.labels import EMPTY, Labels
from seldbench.systems.settings import Settings
from seldbench.systems.turns import Turns

TRACKS = 2
_DECIMALS = 2


class StageOutput(Settings):
    """What a stage learns to give. Targets, raw outputs and activated outputs share one shape."""

    metrics: ClassVar[tuple[str, ...]]  # the keys of `evaluate`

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
    def evaluate(
        self, references: Mapping[str, Events], activated: Mapping[str, Tensor], rules: Rules
    ) -> dict[str, float]:
        """The metrics of some recordings, by name."""

    def turned(self, activated: Tensor, turns: Turns) -> Tensor:
        """A batch as the turned sound fields would have it. Needed only if a later stage has `array_transforms`."""
        raise NotImplementedError

    def shape(self, classes: int) -> tuple[int, ...]:
        """Of one frame."""
        return tuple(self.encode(Labels(torch.full((1, 1), EMPTY), torch.zeros(1, 1, 3)), classes).shape[1:])


class OutputFormat(StageOutput):
    """An output that holds whole events: `decode(encode(labels))` gives the labels."""

    metrics: ClassVar[tuple[str, ...]] = METRICS

    threshold: float = Field(default=0.5, gt=0, lt=1)

    @abstractmethod
    def decode(self, activated: Tensor) -> Events:
        """The events of one recording, from a tensor on the CPU whose first axis is the label frame."""

    def evaluate(
        self, references: Mapping[str, Events], activated: Mapping[str, Tensor], rules: Rules
    ) -> dict[str, float]:
        return score_events(references, {name: self.decode(each) for name, each in activated.items()}, rules).metrics


class TwoTasks(OutputFormat):
    """A format whose loss has a term for detection and one for direction."""

    detection_weight: NonNegativeFloat = 1
    direction_weight: NonNegativeFloat = 1


def decoded_events(frame: Tensor, label: Tensor, track: Tensor, angles: tuple[Floats, Floats]) -> Events:
    azimuth, elevation = (np.round(angle, _DECIMALS) + 0.0 for angle in angles)
    return Events(frame.numpy(), label.numpy(), track.numpy(), azimuth, elevation)


def from_radians(angles: Tensor) -> tuple[Floats, Floats]:
    """Outputs are unbounded; going through vectors brings them into range."""
    return to_angles(to_vectors(*angles.double().rad2deg().numpy().T))


def both_orders(targets: Tensor) -> Tensor:
    """Two-track targets as given and with the tracks swapped, on a new first axis."""
    return torch.stack([targets, targets.flip(-2)])


def in_better_order(values: Tensor, costs: Tensor) -> Tensor:
    """Frame by frame, the values of the order that costs less; the given order on a tie."""
    return torch.where(costs[0] <= costs[1], values[0], values[1])
