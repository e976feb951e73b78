"""Directions as classes, 5° apart: 72 azimuths and then 19 elevations, side by side on one axis."""

import torch
from torch import Tensor

from seldbench.scoring.direction_classes import AZIMUTHS, ELEVATIONS, STEP
from seldbench.systems.labels import EMPTY, Labels
from seldbench.systems.turns import Turns

SIZE = len(AZIMUTHS) + len(ELEVATIONS)
PARTS = {"azimuth": slice(0, len(AZIMUTHS)), "elevation": slice(len(AZIMUTHS), SIZE)}


def nearest(x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """The places of each vector's azimuth, which wraps, and of its elevation, which is clamped."""
    azimuth = (torch.atan2(y, x).rad2deg() - int(AZIMUTHS[0])) / STEP
    elevation = (torch.atan2(z, torch.hypot(x, y)).rad2deg() - int(ELEVATIONS[0])) / STEP
    around, up = azimuth.round().long(), elevation.round().long()
    return around % len(AZIMUTHS), len(AZIMUTHS) + up.clamp(0, len(ELEVATIONS) - 1)


def marked(labels: Labels, blur_degrees: float) -> Tensor:
    """For each slot, 1 at its source's two places. A blur spreads that over their neighbours as a bell."""
    around, up = (place[..., None] for place in nearest(*labels.directions.unbind(-1)))
    places = torch.arange(SIZE, device=around.device)
    turn = (places[PARTS["azimuth"]] - around).abs()
    steps = torch.cat([turn.minimum(len(AZIMUTHS) - turn), places[PARTS["elevation"]] - up], dim=-1)
    marks = torch.exp(-((steps * STEP / blur_degrees) ** 2) / 2) if blur_degrees else (steps == 0).float()
    return marks * (labels.classes != EMPTY)[..., None]


def turned(values: Tensor, turns: Turns) -> Tensor:
    azimuths, elevations = (values[..., part] for part in PARTS.values())
    return torch.cat([turns.azimuths(azimuths), turns.elevations(elevations)], dim=-1)
