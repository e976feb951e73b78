"""Augmentation that hides parts of features, which are batch, time, band, channel."""

import torch
from torch import Tensor

_STRIPES = 2
_AREA, _ASPECT = (0.02, 0.3), 1 / 0.3  # of a cutout's rectangle
_HOLES, _HOLE_SIZE = 8, 8
_WIDEST_IN_TIME, _WIDEST_IN_BANDS = 0.15, 0.2


def mask_stripes(features: Tensor, widest: int) -> Tensor:
    """Fill two stripes in time and two in frequency with the channel's mean, for each channel on its own."""
    batch, frames, bands, channels = features.shape

    def stripes(length: int) -> Tensor:
        widths = torch.randint(min(widest, length) + 1, (_STRIPES, batch, channels), device=features.device)
        return _spans(widths, length).any(0).mT

    hidden = stripes(frames)[:, :, None] | stripes(bands)[:, None]
    return torch.where(hidden, features.mean(dim=(1, 2), keepdim=True), features)


def mask_patches(features: Tensor, cutout: float, spec_augment: float, level_channels: int) -> Tensor:
    """Cutout hides a rectangle or eight holes, and SpecAugment one stripe along each axis, in all channels alike.

    A chunk gets both only if the probabilities add to more than one. Levels are filled with a constant from between
    the chunk's extremes, and other channels with zero.
    """
    batch, frames, bands, channels = features.shape
    chance, area, aspect, in_time, in_bands, level = torch.rand(6, batch, device=features.device)
    side, stretch = (_AREA[0] + (_AREA[1] - _AREA[0]) * area).sqrt(), _ASPECT ** (aspect - 0.5)
    rectangle = _spans(side * stretch * frames, frames)[:, :, None] & _spans(side / stretch * bands, bands)[:, None]
    sizes = features.new_full((batch, _HOLES), _HOLE_SIZE)
    holes = _spans(sizes, frames).mT.float() @ _spans(sizes, bands).float() > 0
    stripes = _spans(in_time * _WIDEST_IN_TIME * frames, frames)[:, :, None]
    stripes = stripes | _spans(in_bands * _WIDEST_IN_BANDS * bands, bands)[:, None]
    chance = chance[:, None, None]
    cut_out = torch.where(chance < cutout / 2, rectangle, holes) & (chance < cutout)
    hidden = cut_out | (stripes & (1 - chance <= spec_augment))
    fill = features.new_zeros(batch, 1, 1, channels)
    if level_channels:
        least, most = features[..., :level_channels].flatten(1).aminmax(dim=1)
        fill[..., :level_channels] = least.lerp(most, level)[:, None, None, None]
    return torch.where(hidden[..., None], fill, features)


def _spans(widths: Tensor, length: int) -> Tensor:
    """A run of each width at a random place, on a new last axis."""
    widths = widths.long().clamp(max=length)[..., None]
    start = (torch.rand(widths.shape, device=widths.device) * (length - widths + 1)).long()
    position = torch.arange(length, device=widths.device)
    return (position >= start) & (position < start + widths)
