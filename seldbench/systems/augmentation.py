"""Augmentation of whole batches on their device. Features are batch, time, band, channel, and not yet scaled."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt
from torch import Tensor

from seldbench.systems import masks, warps
from seldbench.systems.features.base import Features
from seldbench.systems.formats.base import TRACKS, StageOutput
from seldbench.systems.labels import EMPTY, Labels
from seldbench.systems.settings import Settings
from seldbench.systems.turns import TRANSFORMS, Turns

_EQUALISER_TERMS = 4
_WIDEST_SHIFT = 0.08  # of the bands
_LEAST_MIXUP_LEAD = 0.2  # of the heavier chunk's share over a half

Probability = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(lambda value: 1 if str(value).lower() == "true" else value)
]
Spread = Annotated[float, Field(ge=0, le=1)]  # a factor is drawn from 1 / (1 + this) to 1 + this
# What a network's argument holds: features, or an earlier stage's outputs.
Stream = Features | StageOutput
# The labels of a batch with their weights in the loss. Only mixup gives more than one.
Mixture = list[tuple[float, Labels]]


class Augmentation(Settings):
    """Every chunk gets its own draw, and each setting acts as far as the input allows. The default changes nothing."""

    array_transforms: bool = False
    shift_bands: NonNegativeInt = 0
    gain_db: NonNegativeFloat = 0
    equaliser_db: NonNegativeFloat = 0
    tempo: Spread = 0
    pitch: Spread = 0
    contrast: Spread = 0
    stripe_width: NonNegativeInt = 0
    mixup: Probability = 0
    overlay: Probability = 0
    frequency_shift: Probability = 0
    cutout: Probability = 0
    spec_augment: Probability = 0

    def names(self) -> list[str]:
        """Of the settings that are switched on."""
        return list(self.model_dump(exclude_defaults=True))

    def apply(
        self, streams: Sequence[Stream], inputs: Sequence[Tensor], labels: Labels
    ) -> tuple[list[Tensor], Mixture]:
        if self.array_transforms:
            audio = next((stream.audio for stream in streams if isinstance(stream, Features)), "foa")
            turns = Turns.numbered(
                torch.randint(TRANSFORMS[audio], inputs[0].shape[:1], device=inputs[0].device), audio
            )
            inputs = [stream.turned(values, turns) for stream, values in zip(streams, inputs, strict=True)]
            labels = labels.turned(turns)
        if self.tempo:
            speeds = warps.factors(len(inputs[0]), self.tempo, inputs[0].device)
            inputs = [warps.at_speed(values, speeds) for values in inputs]
            labels = Labels(*(warps.at_speed(part, speeds) for part in labels))
        inputs = _on_features(self._warped, streams, inputs)
        if self.overlay and len(streams) == 1 and isinstance(streams[0], Features):
            inputs[0], labels = overlay(streams[0], inputs[0], labels, self.overlay)
        inputs, mixture = mix(inputs, labels, self.mixup) if self.mixup else (inputs, [(1.0, labels)])
        return _on_features(self._disturbed, streams, inputs), mixture

    def _warped(self, features: Tensor, kind: Features) -> Tensor:
        if self.pitch and kind.spectral_channels and (centres_hz := kind.centres_hz()) is not None:
            ratios = warps.factors(len(features), self.pitch)
            features = warps.at_pitch(features, ratios, centres_hz, kind.spectral_channels)
        if self.contrast and kind.level_channels:
            contrasts = warps.factors(len(features), self.contrast, features.device)
            features = warps.with_contrast(features, contrasts, kind.level_channels)
        return features

    def _disturbed(self, features: Tensor, kind: Features) -> Tensor:
        batch, device = len(features), features.device
        if self.shift_bands and kind.spectral_channels:
            steps = torch.randint(-self.shift_bands, self.shift_bands + 1, (batch,), device=device)
            features = shift(features, steps, kind.spectral_channels)
        if self.frequency_shift and kind.spectral_channels:
            size = torch.randint(1, max(2, int(_WIDEST_SHIFT * kind.bands)), (batch,), device=device)
            chance = torch.rand(batch, device=device) / self.frequency_shift
            steps = torch.where(chance < 0.5, size, -size) * (chance < 1)
            features = shift(features, steps, kind.spectral_channels, reflect=True)
        if (self.gain_db or self.equaliser_db) and kind.level_channels:
            terms = torch.rand(batch, 1 + _EQUALISER_TERMS, device=device) * 2 - 1
            terms_db = torch.cat([terms[:, :1] * self.gain_db, terms[:, 1:] * self.equaliser_db], 1)
            features = equalise(features, terms_db, kind.level_channels)
        if self.stripe_width:
            features = masks.mask_stripes(features, self.stripe_width)
        if self.cutout or self.spec_augment:
            features = masks.mask_patches(features, self.cutout, self.spec_augment, kind.level_channels)
        return features


def _on_features(
    change: Callable[[Tensor, Features], Tensor], streams: Sequence[Stream], inputs: Sequence[Tensor]
) -> list[Tensor]:
    """Earlier stages' outputs stay as they are."""
    pairs = zip(inputs, streams, strict=True)
    return [change(values, stream) if isinstance(stream, Features) else values for values, stream in pairs]


def mix(inputs: Sequence[Tensor], labels: Labels, probability: float) -> tuple[list[Tensor], Mixture]:
    """Mixup, with one share for the batch. Weighting the two losses serves every format, as soft labels would not."""
    share = math.sin(torch.rand(()).item() * math.pi / 2) ** 2  # Beta(0.5, 0.5)
    share = max(share, 1 - share)
    if share <= 0.5 + _LEAST_MIXUP_LEAD:
        return list(inputs), [(1, labels)]
    own = torch.arange(len(inputs[0]), device=inputs[0].device)
    partner = torch.where(torch.rand(own.shape, device=own.device) < probability, own.roll(1), own)
    mixed = [values[partner].lerp(values, share) for values in inputs]
    return mixed, [(share, labels), (1 - share, Labels(*(part[partner] for part in labels)))]


def overlay(kind: Features, features: Tensor, labels: Labels, probability: float) -> tuple[Tensor, Labels]:
    """Add another chunk of the batch, within 6 dB of its own level, if no frame then has more than two sources."""
    batch, device, slots = len(features), features.device, labels.classes.shape[-1]
    sources, own = (labels.classes != EMPTY).sum(-1), torch.arange(batch, device=device)
    fits = ((sources[:, None] + sources).amax(-1) <= min(slots, TRACKS)) & (own[:, None] != own)
    partner = (fits * (1 + torch.rand(batch, batch, device=device))).argmax(1)
    chance, gain = torch.rand(2, batch, device=device)
    is_overlaid = fits.any(1) & (chance < probability)
    both = kind.overlaid(features, equalise(features[partner], (12 * gain - 6)[:, None], kind.level_channels))
    if both is None:
        return features, labels
    classes = torch.cat([labels.classes, labels.classes[partner].where(is_overlaid[:, None, None], EMPTY)], dim=-1)
    directions = torch.cat([labels.directions, labels.directions[partner] * is_overlaid[:, None, None, None]], dim=-2)
    kept = (classes == EMPTY).int().argsort(dim=-1, stable=True)[..., :slots]
    joined = Labels(classes.gather(-1, kept), directions.take_along_dim(kept[..., None], dim=-2))
    return both.where(is_overlaid[:, None, None, None], features), joined


def shift(features: Tensor, bands_up: Tensor, channels: int, *, reflect: bool = False) -> Tensor:
    """Move each chunk's first channels along frequency. The band at the edge is repeated, or mirrors those inside."""
    last = features.shape[2] - 1
    source = torch.arange(last + 1, device=features.device) - bands_up[:, None]
    source = (last - (last - source.abs()).abs() if reflect else source).clamp(0, last)
    moving, still = features[..., :channels], features[..., channels:]
    moved = moving.gather(2, source[:, None, :, None].expand_as(moving))
    return torch.cat([moved, still], dim=-1) if still.shape[-1] else moved


def equalise(features: Tensor, terms_db: Tensor, channels: int) -> Tensor:
    """Add a cosine series over the bands to the levels. Its first term is a plain gain; directions do not change."""
    position = torch.linspace(0, torch.pi, features.shape[2], device=features.device)
    cosines = torch.cos(torch.arange(terms_db.shape[1], device=features.device)[:, None] * position)
    features = features.clone()
    features[..., :channels] += (terms_db @ cosines)[:, None, :, None]
    return features
