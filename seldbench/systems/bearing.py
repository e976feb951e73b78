"""Bearing: find two directions in each frame by geometry, and learn only what to trust and what is heard there.

Layers see nothing but lengths, angles between vectors and relative levels, and every direction is a weighted sum of
the input's vectors. So a rotation turns the directions and changes nothing else, and a gain changes nothing at all.
"""

from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from seldbench.errors import InputError
from seldbench.systems import quick
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.blocks.convolution import convolution, pooled_bands
from seldbench.systems.blocks.heads import check_heads, detection_layer
from seldbench.systems.blocks.precision import without_autocast
from seldbench.systems.features.bearings import Bearings
from seldbench.systems.formats.base import TRACKS
from seldbench.systems.formats.named_tracks import NamedTracks, class_probabilities
from seldbench.systems.settings import Layers, Width
from seldbench.systems.system import Dimensions, Network, Stage, System

_POOLS = ((2, 2), (2, 2), (1, 2))
_RANGE_DB = 70
_VOTING_SHARPNESS, _VOTING_FRAMES = 25, 10
_INVARIANTS, _TRACK_FACTS = 6, 5


class BearingSettings(Network):
    widths: tuple[Width, Width, Width] = (24, 48, 64)
    track_width: Width = 96
    attention_layers: Layers = 2
    heads: Width = 4
    # What the ablations remove.
    mean_shifts: int = Field(default=2, ge=0, le=16)
    direct_sound: bool = True
    trust: bool = True
    steering: bool = True
    attention_by_direction: bool = True
    refining: bool = True
    voting: bool = True

    def build(self, dimensions: Dimensions) -> nn.Module:
        return Bearing(self, dimensions)


def unit(vectors: Tensor, dim: int = -1) -> Tensor:
    return vectors * vectors.square().sum(dim, keepdim=True).clamp(min=1e-8).rsqrt()


def nearness(cosines: Tensor, sharpness: Tensor) -> Tensor:
    return (cosines * sharpness - sharpness).exp()


def invariants(level: Tensor, fields: Tensor) -> Tensor:
    """From batch, time, band and batch, field, xyz, time, band. Each is brought to about unit size."""
    level = level.maximum(level.amax((1, 2), keepdim=True) - _RANGE_DB)
    (length, direct_length), vectors = (fields * fields).sum(2).clamp(min=1e-8).sqrt().unbind(1), fields[:, 0]
    like_last_frame = functional.pad((vectors[:, :, 1:] * vectors[:, :, :-1]).sum(1), (0, 0, 1, 0))
    like_other_bands = (vectors * unit(vectors.sum(-1, keepdim=True), dim=1)).sum(1)
    levels = (level - level.mean((1, 2), keepdim=True)) / 15, (level - level.mean(1, keepdim=True)) / 10
    maps = [*levels, 3 * length - 1.5, 5 * direct_length - 0.5, 3 * like_last_frame, 2 * like_other_bands]
    return torch.stack(maps, dim=-1).permute(0, 3, 1, 2)


class Tracks(NamedTuple):
    """Each is batch, time, track and one more axis."""

    directions: Tensor
    shares: Tensor  # of each band
    votes: Tensor  # the sum of this frame's votes, by those shares
    facts: Tensor


class TrackFinder(nn.Module):
    """Mean shift takes the first track to the strongest direction nearby in time, and the second to the next."""

    def __init__(self, mean_shifts: int) -> None:
        super().__init__()
        self.mean_shifts = mean_shifts
        self.log_scales = nn.Parameter(torch.tensor([0.4, 4, 3, 4]).log())

    def forward(self, cells: Tensor, weights: Tensor, gaps: Tensor) -> Tracks:
        """`cells` are batch, time, band, xyz, and `gaps` the frames from each time to each other."""
        fading, seeking, excluding, sharing = self.log_scales.exp()
        bearings, votes = unit(cells), cells * weights
        all_bearings, all_votes = bearings.flatten(1, 2).mT, votes.flatten(1, 2)

        def mode(reach: Tensor) -> Tensor:
            total = reach @ all_votes
            for shift in range(1, self.mean_shifts + 1):
                total = (nearness(unit(total) @ all_bearings, shift * seeking) * reach) @ all_votes
            return total

        reach = (-fading * gaps).exp()[..., None].expand(-1, -1, cells.shape[2]).flatten(1)
        first = mode(reach)
        totals = torch.stack([first, mode(reach * (1 - nearness(unit(first) @ all_bearings, excluding)).square())], 2)
        directions = unit(totals)
        claims = nearness(directions @ bearings.mT, sharing)
        shares = claims / (claims.sum(2, keepdim=True) + 0.1)  # a band that is far from both goes to neither
        own = shares @ votes
        strengths = [(each.square().sum(-1) + 1e-6).log() / 6 for each in (totals, own)]
        cosines = [(directions * other).sum(-1) for other in (directions.flip(2), unit(own))]
        order = torch.linspace(1, -1, TRACKS, device=cells.device).expand_as(cosines[0])
        return Tracks(directions, shares, own, torch.stack([*strengths, *cosines, order], dim=-1))


class Attention(nn.Module):
    """A pre-norm layer whose heads prefer tracks that are near in time and direction, each to its own degree."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        check_heads(heads, width)
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        fadings = torch.logspace(0, -1.5, heads)
        self.log_fading = nn.Parameter(torch.cat([fadings[::2], fadings[1::2]]).log()[:, None, None])
        self.log_sharpness = nn.Parameter(torch.linspace(1, 8, heads).log()[:, None, None])

    def forward(self, tokens: Tensor, cosines: Tensor, gaps: Tensor) -> Tensor:
        queries, keys, values = self.project(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        bias = self.log_sharpness.exp() * cosines[:, None] - self.log_fading.exp() * gaps
        heard = (queries @ keys.mT * queries.shape[-1] ** -0.5 + bias).softmax(-1) @ values
        tokens = tokens + self.merge(heard.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


class Bearing(nn.Module):
    def __init__(self, settings: BearingSettings, dimensions: Dimensions) -> None:
        super().__init__()
        bands = 2 * pooled_bands(dimensions, _POOLS)
        if dimensions.bands != 4 * bands:
            raise InputError("The network pools frequency by 8. Set bands to a multiple of that.")
        (fine, middle, coarse), width, self.settings = settings.widths, settings.track_width, settings
        self.fine = nn.Sequential(
            nn.Conv2d(_INVARIANTS, fine, 4, 2, 1, bias=False), nn.BatchNorm2d(fine), nn.ReLU(True)
        )
        self.fine += convolution(fine, fine)
        self.middle = convolution(fine, middle, stride=_POOLS[1]) + convolution(middle, middle)
        self.band_embedding = nn.Parameter(torch.randn(bands, middle) / 5)
        self.coarse = convolution(middle, coarse, stride=_POOLS[2]) + convolution(coarse, coarse)
        self.field_trust, self.cell_trust = nn.Conv2d(fine, 2, 1), nn.Linear(middle, 1)
        self.finder = TrackFinder(settings.mean_shifts)
        self.from_sound, self.from_geometry = (
            nn.Linear(coarse * bands // 2, width),
            nn.Linear(bands + _TRACK_FACTS, width),
        )
        self.attention = nn.ModuleList(Attention(width, settings.heads) for _ in range(settings.attention_layers))
        self.norm, self.detector = nn.LayerNorm(width), detection_layer(width, dimensions, TRACKS)
        self.refiner, self.log_refining = nn.Linear(width, 2), nn.Parameter(torch.tensor([0.15, 15]).log())

    def forward(self, features: Tensor) -> Tensor:
        settings, fields = self.settings, features[:, 1:].contiguous().unflatten(1, (2, 3))
        if not settings.direct_sound:
            fields = fields[:, :1].expand_as(fields)
        fine = self.fine(invariants(features[:, 0], fields))
        middle = self.middle(fine).permute(0, 2, 3, 1)
        coarse = self.coarse((middle + self.band_embedding).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        field_trust, cell_trust = self.field_trust(fine).float(), self.cell_trust(middle).float().clamp(max=8)
        if not settings.trust:
            field_trust, cell_trust = 0 * field_trust, 0 * cell_trust

        frames = torch.arange(middle.shape[1], device=features.device).float()
        with without_autocast(features):
            trusted = (_summed_in_pairs(fields) * field_trust.sigmoid()[:, :, None]).sum(1)
            cells = functional.avg_pool2d(trusted, 2).permute(0, 2, 3, 1).contiguous()
            tracks = self.finder(cells, cell_trust.exp(), (frames[:, None] - frames).abs())
            directions, times = tracks.directions.flatten(1, 2), frames[:, None].expand(-1, TRACKS).flatten()
            cosines, gaps = directions @ directions.mT - 1, (times[:, None] - times).abs()

        shares = tracks.shares if settings.steering else torch.ones_like(tracks.shares)
        coarse_shares = ((shares[..., ::2] + shares[..., 1::2]) / 2).to(coarse.dtype)
        sound = (coarse_shares[..., None] * coarse[:, :, None]).flatten(3)
        geometry = torch.cat([2 * shares - 1, tracks.facts], dim=-1)
        tokens = (self.from_sound(sound) + self.from_geometry(geometry)).flatten(1, 2).float()
        for layer in self.attention:
            tokens = layer(tokens, cosines if settings.attention_by_direction else 0 * cosines, gaps)
        tokens = self.norm(tokens)
        if settings.refining:
            directions = self._refined(self.refiner(tokens).float(), tracks.votes.flatten(1, 2), cosines, gaps)
        logits = self.detector(tokens).float()
        if settings.voting and not self.training:
            logits = voted(logits, directions, gaps)
        return torch.cat([logits, directions], dim=-1).unflatten(1, (-1, TRACKS))

    def _refined(self, choices: Tensor, votes: Tensor, cosines: Tensor, gaps: Tensor) -> Tensor:
        """Each track gathers votes from those that point its way. It chooses from how far, and its own vote's worth."""
        (haste, worth), (fading, sharpness) = choices.split(1, dim=-1), self.log_refining.exp()
        with without_autocast(votes):
            weights = (sharpness * cosines - fading * haste.clamp(-4, 4).exp() * gaps + worth.mT).softmax(-1)
            return unit(10 * weights @ votes)


def voted(logits: Tensor, directions: Tensor, gaps: Tensor) -> Tensor:
    """A source keeps its class, so tracks that are near in time and direction vote on it. Activity stays as it is."""
    with without_autocast(logits):
        weights = (_VOTING_SHARPNESS * (directions @ directions.mT - 1) - gaps / _VOTING_FRAMES).exp()
        votes = (weights @ class_probabilities(logits)).clamp(min=1e-30)
        return votes.log().log_softmax(-1) + logits.logsumexp(-1, keepdim=True)


def _summed_in_pairs(maps: Tensor) -> Tensor:
    maps = maps[..., ::2, :] + maps[..., 1::2, :]
    return maps[..., ::2] + maps[..., 1::2]


FEATURES = Bearings(bands=64, hop=600, low_hz=50, high_hz=9000)
OUTPUT = NamedTracks()
RECIPE = quick.recipe(steps=1500, learning_rate=3e-3).but(
    chunk_seconds=4, context_seconds=1, batch=10, muon=3, weight_decay=0.3
)
# Turns and gains would teach it nothing.
AUGMENTATION = Augmentation(shift_bands=2, equaliser_db=6, tempo=0.3, pitch=0.2, contrast=0.4, overlay=0.5)

SYSTEM = System(
    name="bearing",
    summary="Directions by geometry, classes by a small network steered at them, two tracks",
    citation="seldbench's own design; see docs/bearing.md",
    fidelity="original",
    differences=(),
    presets={
        "paper": (
            Stage(
                FEATURES.but(bands=80),
                BearingSettings(),
                OUTPUT,
                RECIPE.but(chunk_seconds=6, batch=8, steps=6000, validate_every=1000, weight_decay=0.2),
                AUGMENTATION,
            ),
        ),
        "quick": (Stage(FEATURES, BearingSettings(), OUTPUT, RECIPE, quick.AUGMENTATION),),
    },
)
