"""Augmentation of whole batches on their device. Features are batch, time, band, channel, and not yet scaled."""

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor

from seldbench.systems.features.log_mel_intensity import INTENSITY, LOG_MEL
from seldbench.systems.labels import Labels
from seldbench.systems.settings import Settings

FOA_TRANSFORMS = 16
_EQUALISER_TERMS = 4
_STRIPES = 2


class Augmentation(Settings):
    """Every chunk gets its own draw. The default changes nothing."""

    array_transforms: bool = False
    shift_bands: NonNegativeInt = 0
    gain_db: NonNegativeFloat = 0
    equaliser_db: NonNegativeFloat = 0
    stripe_width: NonNegativeInt = 0

    def names(self) -> list[str]:
        """Of the settings that are switched on."""
        return list(self.model_dump(exclude_defaults=True))

    def apply(self, features: Tensor, labels: Labels) -> tuple[Tensor, Labels]:
        batch, device = len(features), features.device
        if self.array_transforms:
            features, labels = transform_foa(features, labels, torch.randint(FOA_TRANSFORMS, (batch,), device=device))
        if self.shift_bands:
            features = shift(features, torch.randint(-self.shift_bands, self.shift_bands + 1, (batch,), device=device))
        if self.gain_db or self.equaliser_db:
            terms = torch.rand(batch, 1 + _EQUALISER_TERMS, device=device) * 2 - 1
            features = equalise(features, torch.cat([terms[:, :1] * self.gain_db, terms[:, 1:] * self.equaliser_db], 1))
        if self.stripe_width:
            features = mask_stripes(features, self.stripe_width)
        return features, labels


def transform_foa(features: Tensor, labels: Labels, transforms: Tensor) -> tuple[Tensor, Labels]:
    """Turn and mirror the sound field. Bit 0 of a transform swaps x with y; bits 1 to 3 then negate x, y and z."""
    swap, *flips = (((transforms >> bit) & 1).bool()[:, None, None] for bit in range(4))

    def swapped(x: Tensor, y: Tensor, z: Tensor) -> list[Tensor]:
        return [torch.where(swap, y, x), torch.where(swap, x, y), z]

    def moved(x: Tensor, y: Tensor, z: Tensor) -> list[Tensor]:
        return [torch.where(flip, -axis, axis) for flip, axis in zip(flips, swapped(x, y, z), strict=True)]

    level_w, level_y, level_z, level_x = features[..., LOG_MEL].unbind(-1)
    level_x, level_y, level_z = swapped(level_x, level_y, level_z)
    y, z, x = features[..., INTENSITY].unbind(-1)
    x, y, z = moved(x, y, z)
    directions = torch.stack(moved(*labels.directions.unbind(-1)), dim=-1)
    return torch.stack([level_w, level_y, level_z, level_x, y, z, x], dim=-1), Labels(labels.classes, directions)


def shift(features: Tensor, bands_up: Tensor) -> Tensor:
    """Move each chunk along frequency, repeating the band at the edge."""
    bands = features.shape[2]
    source = (torch.arange(bands, device=features.device) - bands_up[:, None]).clamp(0, bands - 1)
    return features.gather(2, source[:, None, :, None].expand_as(features))


def equalise(features: Tensor, terms_db: Tensor) -> Tensor:
    """Add a cosine series over the bands to the levels. Its first term is a plain gain; directions do not change."""
    position = torch.linspace(0, torch.pi, features.shape[2], device=features.device)
    cosines = torch.cos(torch.arange(terms_db.shape[1], device=features.device)[:, None] * position)
    features = features.clone()
    features[..., LOG_MEL] += (terms_db @ cosines)[:, None, :, None]
    return features


def mask_stripes(features: Tensor, widest: int) -> Tensor:
    """Fill two stripes in time and two in frequency with the channel's mean, for each channel on its own."""
    batch, frames, bands, channels = features.shape

    def stripes(length: int) -> Tensor:
        shape = (_STRIPES, batch, 1, channels)
        width = torch.randint(min(widest, length) + 1, shape, device=features.device)
        start = (torch.rand(shape, device=features.device) * (length - width + 1)).long()
        position = torch.arange(length, device=features.device)[:, None]
        return ((position >= start) & (position < start + width)).any(0)

    hidden = stripes(frames)[:, :, None] | stripes(bands)[:, None]
    return torch.where(hidden, features.mean(dim=(1, 2), keepdim=True), features)
