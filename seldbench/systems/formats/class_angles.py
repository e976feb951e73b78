"""An activity and two angles for each class, with a periodic loss on the azimuth."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from seldbench.events import Events
from seldbench.systems.formats.base import TwoTasks, decoded_events, from_radians
from seldbench.systems.labels import Labels


class ClassAngles(TwoTasks):
    """Axes: class, then a logit, azimuth and elevation in radians. Of two sources of one class, the later is kept."""

    dice_weight: NonNegativeFloat = 1  # of the soft Dice loss, which silent frames do not swamp

    def encode(self, labels: Labels, classes: int) -> Tensor:
        return labels.by_class(labels.angles(), classes)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        logits, active = outputs[..., 0], targets[..., 0]
        azimuth, elevation = (outputs[..., 1:] - targets[..., 1:]).unbind(-1)
        direction = ((1 - azimuth.cos() + elevation.square()) * active).sum() / active.sum().clamp(min=1)
        probability = logits.sigmoid()
        dice = 1 - (2 * (probability * active).sum() + 1) / (probability.sum() + active.sum() + 1)
        detection = functional.binary_cross_entropy_with_logits(logits, active)
        return self.detection_weight * detection + self.dice_weight * dice + self.direction_weight * direction

    def activate(self, outputs: Tensor) -> Tensor:
        return torch.cat([outputs[..., :1].sigmoid(), outputs[..., 1:]], dim=-1)

    def decode(self, activated: Tensor) -> Events:
        frame, label = torch.where(activated[..., 0] > self.threshold)
        return decoded_events(frame, label, torch.zeros_like(frame), from_radians(activated[frame, label, 1:]))
