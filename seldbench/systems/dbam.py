"""A reconstruction of DBAM: EINV2 with attention and convolution in parallel, and early features for direction."""

from math import prod
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from seldbench.systems import einv2, quick
from seldbench.systems.einv2 import EINV2, EINV2Settings
from seldbench.systems.formats.track_wise import TrackWise
from seldbench.systems.system import Dimensions, Stage, System


class DBAMSettings(EINV2Settings):
    depthwise_length: Annotated[int, Field(gt=0, le=255)] = 31

    def build(self, dimensions: Dimensions) -> nn.Module:
        return DBAM(self, dimensions)

    def layer(self, width: int) -> nn.Module:
        return DualBranchLayer(self, width)


class DualBranchLayer(nn.Module):
    """Attention and the Conformer's convolution module side by side, and then a feed-forward sublayer."""

    def __init__(self, settings: DBAMSettings, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, settings.heads, settings.dropout, batch_first=True)
        self.gate = nn.Sequential(nn.Linear(width, 2 * width), nn.GLU())
        length = settings.depthwise_length
        self.depthwise = nn.Sequential(
            nn.Conv2d(width, width, (length, 1), padding=(length // 2, 0), groups=width, bias=False),
            nn.BatchNorm2d(width),
            nn.SiLU(),
        )
        self.pointwise = nn.Linear(width, width)
        self.merge = nn.Sequential(nn.Linear(2 * width, width), nn.Dropout(settings.dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, settings.feed_forward),
            nn.SiLU(),
            nn.Linear(settings.feed_forward, width),
            nn.Dropout(settings.dropout),
        )

    def forward(self, sequence: Tensor) -> Tensor:
        normalised = self.norm(sequence)
        attended = self.attention(normalised, normalised, normalised, need_weights=False)[0]
        local = self.depthwise(self.gate(normalised).mT[..., None])[:, :, : sequence.shape[1], 0].mT
        sequence = sequence + self.merge(torch.cat([attended, self.pointwise(local)], dim=-1))
        return sequence + self.feed_forward(sequence)


class DBAM(EINV2):
    def __init__(self, settings: DBAMSettings, dimensions: Dimensions) -> None:
        super().__init__(settings, dimensions)
        # Pooling first gives the same as a pooled 1x1 projection, for far less.
        self.early_pool = nn.AvgPool2d((prod(in_time for in_time, _ in settings.pools[2:]), 1))
        self.early_projection = nn.Linear(settings.widths[1], settings.widths[-1])

    def embedded(self, early: Tensor, last: Tensor) -> Tensor:
        return self.pool(last) + self.early_projection(self.pool(self.early_pool(early)))


SYSTEM = System(
    name="dbam",
    summary="Dual-branch attention: attention and convolution in parallel, two tracks",
    citation="Zhou and Wan. EURASIP Journal on Audio, Speech, and Music Processing, 2023. "
    "doi:10.1186/s13636-023-00292-9",
    fidelity="reconstruction",
    differences=(
        "This is not the authors' model: only their abstract was available. From it come the parallel branches, the "
        "mix of early and late features for direction, soft sharing, and two tracks.",
        "The features, trunk, cross-stitch, heads, loss and recipe are EINV2's. All sizes are ours.",
    ),
    presets={
        "paper": (Stage(einv2.FEATURES, DBAMSettings(), einv2.OUTPUT, einv2.RECIPE),),
        "quick": (
            Stage(
                einv2.FEATURES.but(bands=quick.BANDS),
                DBAMSettings(
                    widths=(16, 32, 64, 96),
                    attention_layers=1,
                    heads=4,
                    feed_forward=128,
                    dropout=0,
                    depthwise_length=7,
                ),
                TrackWise(detection_weight=8),
                quick.recipe(steps=2000),
                quick.AUGMENTATION,
            ),
        ),
    },
)
