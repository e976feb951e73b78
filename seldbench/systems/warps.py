"""Augmentation that makes a sound into another of its kind. Features are batch, time, band, channel."""

import numpy as np
import torch
from torch import Tensor

from seldbench.geometry import Floats


def factors(chunks: int, spread: float, device: torch.device | None = None) -> Tensor:
    """From 1 / (1 + spread) to 1 + spread, evenly in their logarithm."""
    return (1 + spread) ** (2 * torch.rand(chunks, device=device) - 1)


def at_speed(values: Tensor, speeds: Tensor) -> Tensor:
    """Of anything with time after the batch. A chunk that runs out goes on backwards."""
    length = values.shape[1]
    source = ((torch.arange(length, device=values.device) + 0.5) * speeds[:, None]).long()
    source = source.minimum(2 * length - 1 - source).clamp(min=0)
    return values[torch.arange(len(values), device=values.device)[:, None], source]


def at_pitch(features: Tensor, ratios: Tensor, centres_hz: Floats, channels: int) -> Tensor:
    """Multiply the frequencies of the first channels by `ratios`, which are on the CPU."""
    bands = np.arange(len(centres_hz))
    source = np.interp(centres_hz / ratios.numpy()[:, None], centres_hz, bands)
    weights = torch.from_numpy((1 - np.abs(source[..., None] - bands)).clip(min=0).astype(np.float32))
    moving = features[..., :channels].transpose(1, 2)
    moved = (weights.to(features.device, non_blocking=True) @ moving.flatten(2)).view(moving.shape).transpose(1, 2)
    return torch.cat([moved, features[..., channels:]], dim=-1)


def with_contrast(features: Tensor, contrasts: Tensor, channels: int) -> Tensor:
    """Scale the levels' distances from their mean."""
    levels = features[..., :channels]
    mean = levels.mean((1, 2, 3), keepdim=True)
    return torch.cat([mean + (levels - mean) * contrasts[:, None, None, None], features[..., channels:]], dim=-1)
