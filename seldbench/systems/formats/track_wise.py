"""Two tracks that each hold any one source, trained with frame-level permutation-invariant training."""

import torch
from torch import Tensor
from torch.nn import functional

from seldbench.events import Events
from seldbench.geometry import to_angles
from seldbench.systems.formats.base import TRACKS, TwoTasks, both_orders, decoded_events, in_better_order
from seldbench.systems.labels import Labels


class TrackWise(TwoTasks):
    """Axes: track, then a logit for each class followed by x, y, z. A third source in a frame is lost."""

    def encode(self, labels: Labels, classes: int) -> Tensor:
        labels = labels.first(TRACKS)
        return torch.cat([labels.one_hot(classes), labels.directions], dim=-1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        targets = both_orders(targets)
        outputs = outputs.expand_as(targets)
        detection = functional.binary_cross_entropy_with_logits(outputs[..., :-3], targets[..., :-3], reduction="none")
        direction = (outputs[..., -3:] - targets[..., -3:]).square()
        costs = self.detection_weight * detection.mean((-2, -1)) + self.direction_weight * direction.mean((-2, -1))
        return in_better_order(costs, costs).mean()

    def activate(self, outputs: Tensor) -> Tensor:
        return torch.cat([outputs[..., :-3].sigmoid(), outputs[..., -3:]], dim=-1)

    def decode(self, activated: Tensor) -> Events:
        probability, label = activated[..., :-3].max(dim=-1)
        frame, track = torch.where(probability > self.threshold)
        vectors = activated[frame, track, -3:].double().numpy()
        return decoded_events(frame, label[frame, track], track, to_angles(vectors))
