"""An activity and one direction for each class."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from seldbench.events import Events
from seldbench.geometry import to_angles
from seldbench.systems.formats.base import TwoTasks, decoded_events
from seldbench.systems.labels import Labels


class ClassWise(TwoTasks):
    """Axes: class, then a logit followed by x, y, z. Of two sources of one class, the later row is kept."""

    detection_loss: Literal["cross-entropy", "squared"] = "cross-entropy"
    # "root" is the 2020 baseline's: the root of the summed squares, divided by their number.
    # "absolute" is SALSA's, which sums over the axes where the others average.
    direction_loss: Literal["squared", "root", "absolute"] = "squared"

    def encode(self, labels: Labels, classes: int) -> Tensor:
        return labels.by_class(labels.directions, classes)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        active = targets[..., :1]
        if self.detection_loss == "squared":
            detection = functional.mse_loss(outputs[..., :1].sigmoid(), active)
        else:
            detection = functional.binary_cross_entropy_with_logits(outputs[..., :1], active)
        errors = (outputs[..., 1:] - targets[..., 1:]) * active
        if self.direction_loss == "absolute":
            total = 3 * errors.abs().sum()
        else:
            total = torch.linalg.vector_norm(errors) if self.direction_loss == "root" else errors.square().sum()
        return self.detection_weight * detection + self.direction_weight * total / (3 * active.sum()).clamp(min=1)

    def activate(self, outputs: Tensor) -> Tensor:
        return torch.cat([outputs[..., :1].sigmoid(), outputs[..., 1:]], dim=-1)

    def decode(self, activated: Tensor) -> Events:
        frame, label = torch.where(activated[..., 0] > self.threshold)
        vectors = activated[frame, label, 1:].double().numpy()
        return decoded_events(frame, label, torch.zeros_like(frame), to_angles(vectors))
