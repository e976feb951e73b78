"""The event-independent network's format: two tracks, each with a class, a separate activity and two angles."""

import torch
from torch import Tensor
from torch.nn import functional

from seldbench.events import Events
from seldbench.systems.formats.base import TRACKS, TwoTasks, both_orders, decoded_events, from_radians, in_better_order
from seldbench.systems.labels import EMPTY, Labels

_CLASSES, _ACTIVITY, _ANGLES = slice(0, -3), slice(-3, -2), slice(-2, None)


class GatedTracks(TwoTasks):
    """Axes: track, then logits of the classes and of silence, an activity logit, azimuth and elevation in radians.

    A third source in a frame is lost.
    """

    wrap_azimuth: bool = True  # whether the loss takes the short way round the circle

    def encode(self, labels: Labels, classes: int) -> Tensor:
        labels = labels.first(TRACKS)
        active = (labels.classes != EMPTY).float()[..., None]
        return torch.cat([labels.one_hot(classes), 1 - active, active, labels.angles()], dim=-1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        orders = both_orders(targets)
        active = orders[..., _ACTIVITY]
        naming = -(outputs[..., _CLASSES].log_softmax(-1) * orders[..., _CLASSES]).sum(-1, keepdim=True)
        activity = functional.binary_cross_entropy_with_logits(
            outputs[..., _ACTIVITY].expand_as(active), active, reduction="none"
        )
        azimuth, elevation = (outputs[..., _ANGLES] - orders[..., _ANGLES]).split(1, dim=-1)
        if self.wrap_azimuth:
            azimuth = (azimuth + torch.pi) % (2 * torch.pi) - torch.pi
        detection = self.detection_weight * (naming + activity).sum((-2, -1))
        direction = self.direction_weight * ((azimuth.abs() + elevation.abs()) / 2 * active).sum((-2, -1))
        costs = detection + direction
        sources = targets[..., _ACTIVITY].sum().clamp(min=1)
        return in_better_order(detection, costs).mean() / TRACKS + in_better_order(direction, costs).sum() / sources

    def activate(self, outputs: Tensor) -> Tensor:
        parts = [outputs[..., _CLASSES].softmax(-1), outputs[..., _ACTIVITY].sigmoid(), outputs[..., _ANGLES]]
        return torch.cat(parts, dim=-1)

    def decode(self, activated: Tensor) -> Events:
        probabilities = activated[..., _CLASSES]
        label, silence = probabilities.argmax(-1), probabilities.shape[-1] - 1
        frame, track = torch.where((activated[..., _ACTIVITY][..., 0] > self.threshold) & (label != silence))
        return decoded_events(frame, label[frame, track], track, from_radians(activated[frame, track, _ANGLES]))
