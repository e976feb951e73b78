"""Detection alone and direction alone, for stages whose outputs a later stage joins into events."""

from collections.abc import Mapping
from statistics import fmean
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from seldbench.events import Events
from seldbench.scoring.direction_classes import direction_classes, mean_average_precision
from seldbench.scoring.protocols import Rules
from seldbench.scoring.scores import score_events
from seldbench.systems import grid
from seldbench.systems.formats.base import StageOutput
from seldbench.systems.labels import Labels
from seldbench.systems.turns import Turns


class _MultiLabel(StageOutput):
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs, targets)

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()


class Detection(_MultiLabel):
    """A logit for each class. ER and F are those of one-second segments."""

    metrics: ClassVar[tuple[str, ...]] = ("ER", "F")

    threshold: float = Field(default=0.5, gt=0, lt=1)

    def encode(self, labels: Labels, classes: int) -> Tensor:
        return labels.one_hot(classes).amax(-2)

    def evaluate(
        self, references: Mapping[str, Events], activated: Mapping[str, Tensor], rules: Rules
    ) -> dict[str, float]:
        found = {
            name: Events.from_activity(each > self.threshold, np.zeros((*each.shape, 3)))
            for name, each in activated.items()
        }
        return score_events(references, found, rules).detection

    def turned(self, activated: Tensor, turns: Turns) -> Tensor:
        return activated


class DirectionClasses(_MultiLabel):
    """A logit for each azimuth and each elevation of the 5° grid, or for one of the two."""

    metrics: ClassVar[tuple[str, ...]] = ("mAP",)

    angles: Literal["both", "azimuth", "elevation"] = "both"
    blur_degrees: NonNegativeFloat = 0

    def encode(self, labels: Labels, classes: int) -> Tensor:
        return grid.marked(labels, self.blur_degrees).amax(-2)[..., grid.PARTS.get(self.angles, slice(None))]

    def evaluate(
        self, references: Mapping[str, Events], activated: Mapping[str, Tensor], rules: Rules
    ) -> dict[str, float]:
        scores = torch.cat(list(activated.values())).double().numpy()
        targets = [
            direction_classes(references[name][references[name].frame < len(each)], len(each))
            for name, each in activated.items()
        ]
        parts = grid.PARTS if self.angles == "both" else {self.angles: slice(None)}
        precisions = {
            f"{angle} mAP": mean_average_precision(np.concatenate([each[angle] for each in targets]), scores[:, part])
            for angle, part in parts.items()
        }
        return {"mAP": fmean(precisions.values())} | (precisions if len(parts) > 1 else {})

    def turned(self, activated: Tensor, turns: Turns) -> Tensor:
        if self.angles == "both":
            return grid.turned(activated, turns)
        return turns.azimuths(activated) if self.angles == "azimuth" else turns.elevations(activated)
