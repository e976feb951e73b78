"""Cao et al.'s event-independent network: two tracks, and an activity head that hears both embeddings."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from seldbench.data.audio import CHANNELS
from seldbench.systems import quick
from seldbench.systems.blocks.convolution import (
    MeanOverBands,
    ResidualBlock,
    double_convolution,
    pooled_bands,
    pooled_blocks,
)
from seldbench.systems.blocks.recurrent import BidirectionalGRU
from seldbench.systems.features.base import LEVELS
from seldbench.systems.features.log_mel import LogMelIntensity
from seldbench.systems.formats.base import TRACKS
from seldbench.systems.formats.gated_tracks import GatedTracks
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Layers, Pool, Width
from seldbench.systems.system import Dimensions, Network, Stage, System


class EINSettings(Network):
    widths: tuple[Width, Width, Width, Width] = (64, 128, 256, 512)
    pools: tuple[Pool, Pool, Pool, Pool] = ((5, 2), (1, 2), (1, 2), (1, 2))
    residual_blocks: Layers = 2
    gru_width: Width = 256
    gru_layers: Layers = 2

    def build(self, dimensions: Dimensions) -> nn.Module:
        return EIN(self, dimensions)


class EIN(nn.Module):
    def __init__(self, settings: EINSettings, dimensions: Dimensions) -> None:
        super().__init__()
        pooled_bands(dimensions, settings.pools)
        widths, pools = settings.widths, settings.pools

        self.detection = pooled_blocks(CHANNELS, widths, pools)
        self.direction = nn.Sequential(double_convolution(dimensions.channels, widths[0]), nn.AvgPool2d(pools[0]))
        for (inputs, outputs), stride in zip(pairwise((widths[0], *widths)), ((1, 1), *pools[1:]), strict=True):
            self.direction.append(ResidualBlock(inputs, outputs, stride))
            self.direction.extend(ResidualBlock(outputs, outputs) for _ in range(settings.residual_blocks - 1))
        self.pool = MeanOverBands()

        def head(inputs: int, outputs: int, start: Tensor | None = None) -> nn.Module:
            last = nn.Linear(2 * settings.gru_width, TRACKS * outputs)
            if start is not None:
                last.bias.data.copy_(start.repeat(TRACKS))
            recurrent = BidirectionalGRU(inputs, settings.gru_width, settings.gru_layers)
            return nn.Sequential(recurrent, last, nn.Unflatten(-1, (TRACKS, outputs)))

        self.naming = head(widths[-1], dimensions.classes + 1, _log_prior(dimensions))
        self.activity = head(2 * widths[-1], 1)
        self.angles = head(widths[-1], 2)

    def forward(self, features: Tensor) -> Tensor:
        detection, direction = self.pool(self.detection(features[:, LEVELS])), self.pool(self.direction(features))
        both = torch.cat([detection, direction], dim=-1)
        return torch.cat([self.naming(detection), self.activity(both), self.angles(direction)], dim=-1)


def _log_prior(dimensions: Dimensions) -> Tensor | None:
    """Of each class on one track, and then of silence."""
    if not dimensions.class_prior:
        return None
    shares = [share / TRACKS for share in dimensions.class_prior]
    return torch.tensor([*shares, max(1 - sum(shares), min(shares))]).log()


FEATURES = LogMelIntensity(bands=256, hop=480)

SYSTEM = System(
    name="ein",
    summary="Event-independent network with an activity head, two tracks (Cao_Surrey)",
    citation="Cao et al. Event-Independent Network for Polyphonic Sound Event Localization and Detection. "
    "arXiv:2010.00140",
    fidelity="paper",
    differences=(
        "No code is published. The bands, pools, GRU width, optimiser and batch size are ours.",
        "The direction branch hears all seven channels, and the activity head both embeddings side by side.",
        "The angle error is absolute, in radians, with the azimuth wrapped.",
        "A scaler fitted on the training folds stands in for the batch norm on the features.",
    ),
    presets={
        "paper": (
            Stage(
                FEATURES,
                EINSettings(),
                GatedTracks(),
                Recipe(
                    chunk_seconds=5,
                    chunk_hop_seconds=1,
                    batch=32,
                    epochs=80,
                    learning_rate=5e-4,
                    schedule=((0, 1), (0.75, 0.2)),
                    validate_every=700,
                ),
            ),
        ),
        "quick": (
            Stage(
                FEATURES.but(bands=quick.BANDS),
                EINSettings(widths=(16, 32, 48, 64), residual_blocks=1, gru_width=64, gru_layers=1),
                GatedTracks(direction_weight=2),
                quick.recipe(steps=2200),
                quick.AUGMENTATION,
            ),
        ),
    },
)
