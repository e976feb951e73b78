"""Two tracks that each classify a sound and its two angles, and a count of the sources."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from seldbench.events import Events
from seldbench.scoring.direction_classes import AZIMUTHS, ELEVATIONS
from seldbench.systems import grid
from seldbench.systems.formats.base import TRACKS, TwoTasks, both_orders, decoded_events, in_better_order
from seldbench.systems.labels import EMPTY, Labels

COUNTS = TRACKS + 1


class GridTracks(TwoTasks):
    """Axes: track, then logits of the classes and silence, the azimuths, the elevations, and the count (alike on both).

    Directions are rounded to the 5° grid, and a third source in a frame is lost.
    """

    blur_degrees: NonNegativeFloat = 0

    def encode(self, labels: Labels, classes: int) -> Tensor:
        labels = labels.first(TRACKS)
        active = (labels.classes != EMPTY).float()[..., None]
        marks = grid.marked(labels, self.blur_degrees)
        angles = [
            marks[..., part] / marks[..., part].sum(-1, keepdim=True).clamp(min=1) for part in grid.PARTS.values()
        ]
        count = active.sum(-2, keepdim=True).expand_as(active) == torch.arange(COUNTS, device=active.device)
        return torch.cat([labels.one_hot(classes), 1 - active, *angles, count], dim=-1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        naming, azimuth, elevation, count = (
            -(logits.log_softmax(-1) * wanted).sum(-1).mean(-1)
            for logits, wanted in zip(_parts(outputs), _parts(both_orders(targets)), strict=True)
        )
        costs = self.detection_weight * (naming + count) + self.direction_weight * (azimuth + elevation)
        return in_better_order(costs, costs).mean()

    def activate(self, outputs: Tensor) -> Tensor:
        return torch.cat([logits.softmax(-1) for logits in _parts(outputs)], dim=-1)

    def decode(self, activated: Tensor) -> Events:
        """The count says how many of the likeliest tracks are active."""
        classes, azimuth, elevation, count = _parts(activated)
        at_least = count[:, 0, 1:].flip(-1).cumsum(-1).flip(-1) > self.threshold
        rank = classes[..., -1].argsort(dim=-1, stable=True).argsort(dim=-1)
        frame, track = torch.where(at_least.gather(1, rank))
        around, up = (scores[frame, track].argmax(-1).numpy() for scores in (azimuth, elevation))
        return decoded_events(
            frame, classes[frame, track, :-1].argmax(-1), track, (AZIMUTHS[around] + 0.0, ELEVATIONS[up] + 0.0)
        )


def _parts(values: Tensor) -> tuple[Tensor, ...]:
    return values.split([values.shape[-1] - grid.SIZE - COUNTS, len(AZIMUTHS), len(ELEVATIONS), COUNTS], dim=-1)
