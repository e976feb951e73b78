"""ACCDOA and multi-ACCDOA (Shimada et al.): a vector points at its source, and its length is the activity."""

import math
from itertools import product

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from seldbench.events import Events
from seldbench.geometry import to_angles
from seldbench.systems.formats.base import OutputFormat, decoded_events
from seldbench.systems.labels import Labels


class ACCDOA(OutputFormat):
    """Axes: class, track, then x, y, z. A class keeps its first sources, one for each track."""

    tracks: int = Field(default=1, ge=1, le=3)
    merge_degrees: float = Field(default=15, ge=0, le=180)  # active tracks of a class that lie closer become one
    active_weight: PositiveFloat = 1  # of a class's error where it is active

    def encode(self, labels: Labels, classes: int) -> Tensor:
        present = labels.one_hot(classes)
        places = present.cumsum(-2)[..., None] == torch.arange(1, self.tracks + 1, device=present.device)
        return ((present[..., None] * places)[..., None] * labels.directions[..., None, None, :]).sum(-4)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """ADPIT: for each class and frame, the best way to fill the tracks with all its sources."""
        with torch.no_grad():
            # With tracks and axes first, every operation runs along long rows.
            said, heard = (each.flatten(0, -3).permute(1, 2, 0).contiguous() for each in (outputs, targets))
            costs = (said[:, None] - heard).square().sum(2)
            sources = (heard.square().sum(1) > 0).sum(0).clamp(min=1)
            ways = [way for way in product(range(self.tracks), repeat=self.tracks) if len(set(way)) == max(way) + 1]
            least, chosen = torch.full_like(costs[0, 0], math.inf), heard
            for way in ways:
                cost = sum(costs[track, source] for track, source in enumerate(way))
                is_better = (sources == max(way) + 1) & (cost < least)
                least = torch.where(is_better, cost, least)
                chosen = torch.where(is_better, torch.stack([heard[source] for source in way]), chosen)
            chosen = chosen.permute(2, 0, 1).reshape_as(outputs)
            weights = torch.where(chosen.any(-1, keepdim=True), self.active_weight, 1)
        return ((outputs - chosen).square() * weights).mean()

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs

    def decode(self, activated: Tensor) -> Events:
        is_active = activated.norm(dim=-1) > self.threshold
        frame, label = torch.where(is_active.any(-1))
        vectors, is_active = activated[frame, label].double(), is_active[frame, label]
        units = torch.nn.functional.normalize(vectors, dim=-1)
        is_near = units @ units.mT > math.cos(math.radians(self.merge_degrees))
        is_near |= torch.eye(self.tracks, dtype=torch.bool)
        links = (is_near & is_active[:, None] & is_active[:, :, None]).double()
        groups = links @ links > 0  # a neighbour's neighbour too
        cell, track = torch.where(is_active & ~groups.tril(-1).any(-1))
        merged = (groups.double() @ vectors)[cell, track].numpy()
        return decoded_events(frame[cell], label[cell], track, to_angles(merged))
