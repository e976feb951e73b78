"""Two tracks that each name one class or silence, and point at it."""

import torch
from torch import Tensor
from torch.nn import functional

from seldbench.systems.formats.base import both_orders, in_better_order
from seldbench.systems.formats.track_wise import TrackWise

_SMOOTHING = 1e-4  # gives the distance a gradient at zero


class NamedTracks(TrackWise):
    """The classes compete with each other and with silence, whose logit is 0. Silent tracks may point anywhere."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        targets = both_orders(targets)
        active = targets[..., :-3].sum(-1, keepdim=True)
        wanted = torch.cat([targets[..., :-3], 1 - active], -1)
        naming = -(_with_silence(outputs[..., :-3]).log_softmax(-1) * wanted).sum(-1)
        distance = ((outputs[..., -3:] - targets[..., -3:]).square().sum(-1) + _SMOOTHING).sqrt()
        costs = (self.detection_weight * naming + self.direction_weight * distance * active[..., 0]).mean(-1)
        return in_better_order(costs, costs).mean()

    def activate(self, outputs: Tensor) -> Tensor:
        """A direction is as long as its class is likely: a silent track's means nothing, and is unstable."""
        probabilities = class_probabilities(outputs[..., :-3])
        return torch.cat([probabilities, outputs[..., -3:] * probabilities.amax(-1, keepdim=True)], dim=-1)


def class_probabilities(logits: Tensor) -> Tensor:
    return _with_silence(logits).softmax(-1)[..., :-1]


def _with_silence(logits: Tensor) -> Tensor:
    return functional.pad(logits, (0, 1))
