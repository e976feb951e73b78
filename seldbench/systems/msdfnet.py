"""MSDFnet: multi-scale feature aggregation (MSFA) and dual-layer feature fusion (DLFF), with two output tracks."""

from dataclasses import replace
from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator
from torch import Tensor, nn

from seldbench.data.audio import CHANNELS
from seldbench.systems import einv2, quick
from seldbench.systems.blocks.convolution import MeanOverBands, convolution, double_convolution, pooled_bands
from seldbench.systems.blocks.ema import EMA, TextbookEMA
from seldbench.systems.blocks.heads import TrackAttention, detection_layer, track_wise
from seldbench.systems.features.base import LEVELS
from seldbench.systems.formats.base import TRACKS
from seldbench.systems.formats.track_wise import TrackWise
from seldbench.systems.settings import Pool, Width
from seldbench.systems.system import Dimensions, Stage, System


class MSDFnetSettings(TrackAttention):
    widths: tuple[Width, Width, Width] = (64, 128, 256)
    track_width: Width = 256
    pools: tuple[Pool, Pool, Pool, Pool] = ((2, 2), (2, 2), (1, 2), (1, 2))
    ema_groups: Width = 8
    textbook_ema: bool = False
    squeeze: Width = 16
    # What the ablations remove.
    msfa: bool = True
    ema: bool = True
    fusions: int = Field(default=2, ge=0, le=2)

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if any(width % self.ema_groups for width in (*self.widths, self.track_width)):
            raise ValueError(f"every width must be a multiple of the {self.ema_groups} ema_groups")
        return self

    def build(self, dimensions: Dimensions) -> nn.Module:
        return MSDFnet(self, dimensions)

    def textbook(self) -> Self:
        return self.but(textbook_ema=True)


class SqueezeExcitation(nn.Module):
    def __init__(self, channels: int, squeeze: int) -> None:
        super().__init__()
        inner = max(1, channels // squeeze)
        self.excite = nn.Sequential(
            nn.Linear(channels, inner, bias=False), nn.ReLU(), nn.Linear(inner, channels, bias=False), nn.Sigmoid()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps * self.excite(maps.mean((2, 3)))[:, :, None, None]


class DLFF(nn.Module):
    """Equations 4 to 7: each task gets the sum of both excited branches, and its own once more."""

    def __init__(self, channels: int, squeeze: int, twice: bool = True) -> None:
        super().__init__()
        self.twice = twice
        self.detection = SqueezeExcitation(channels, squeeze)
        self.direction = SqueezeExcitation(channels, squeeze)

    def forward(self, detection: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
        detection, direction = self.detection(detection), self.direction(direction)
        fused = detection + direction
        return (fused + detection, fused + direction) if self.twice else (fused, fused)


class MSDFnet(nn.Module):
    def __init__(self, settings: MSDFnetSettings, dimensions: Dimensions) -> None:
        super().__init__()
        pooled_bands(dimensions, settings.pools)
        *trunk_pools, track_pool = settings.pools
        attention = (TextbookEMA if settings.textbook_ema else EMA) if settings.ema else nn.Identity
        width = settings.track_width if settings.msfa else settings.widths[-1]

        def msfa(inputs: int, outputs: int, pool: Pool) -> nn.Module:
            if not settings.msfa:
                return nn.Sequential(convolution(inputs, outputs), nn.AvgPool2d(pool))
            return nn.Sequential(
                double_convolution(inputs, outputs), attention(outputs, settings.ema_groups), nn.AvgPool2d(pool)
            )

        def branch(channels: int) -> nn.Module:
            sizes = zip(pairwise((channels, *settings.widths)), trunk_pools, strict=True)
            return nn.Sequential(*(msfa(inputs, outputs, pool) for (inputs, outputs), pool in sizes))

        def path(head: nn.Module) -> nn.Module:
            aggregate = (
                msfa(settings.widths[-1], width, track_pool) if settings.msfa else nn.AvgPool2d((track_pool[0], 1))
            )
            return nn.Sequential(aggregate, MeanOverBands(), settings.encoder(width), head)

        self.detection = branch(CHANNELS)
        self.direction = branch(dimensions.channels)
        self.fusion = DLFF(settings.widths[-1], settings.squeeze, settings.fusions == 2) if settings.fusions else None
        self.detectors = nn.ModuleList(path(detection_layer(width, dimensions, TRACKS)) for _ in range(TRACKS))
        self.locators = nn.ModuleList(path(nn.Linear(width, 3)) for _ in range(TRACKS))

    def forward(self, features: Tensor) -> Tensor:
        detection, direction = self.detection(features[:, LEVELS]), self.direction(features)
        if self.fusion:
            detection, direction = self.fusion(detection, direction)
        return track_wise(self.detectors, self.locators, detection, direction)


SYSTEM = System(
    name="msdfnet",
    summary="Multi-scale feature aggregation and dual-layer fusion, two tracks",
    citation="MSFDnet: A Multi-Scale Feature Dual-Layer Fusion Model for Sound Event Localization and Detection. "
    "Sensors 25(20):6479, 2025",
    fidelity="paper",
    differences=(
        "No code is published. The per-track width (256) is our reading, and the least certain one.",
        "The paper is silent on the frequency range, branch inputs, attention layers, permutation-invariant "
        "training, batch size, weight decay and threshold. They are EINV2's, whose other settings it shares.",
        "One DLFF block follows the third stage. Its squeeze-and-excitation reduces by 16, without biases.",
        "Detection uses binary cross-entropy with both terms; equation 10 as printed lacks the negative one.",
        "Convolutions have no bias, since batch norm cancels it.",
    ),
    presets={
        "paper": (Stage(einv2.FEATURES, MSDFnetSettings(), einv2.OUTPUT, einv2.RECIPE),),
        "quick": (
            Stage(
                einv2.FEATURES.but(bands=quick.BANDS),
                MSDFnetSettings(
                    widths=(16, 32, 64), track_width=64, attention_layers=1, heads=4, feed_forward=128, dropout=0
                ),
                TrackWise(detection_weight=8),
                quick.recipe(steps=1500),
                quick.AUGMENTATION,
            ),
        ),
    },
)


def _ablation(part: str, summary: str, construction: str, **changes: object) -> System:
    presets = {
        preset: (replace(stage, network=stage.network.but(**changes)),) for preset, (stage,) in SYSTEM.presets.items()
    }
    differences = (construction, *SYSTEM.differences)
    return replace(
        SYSTEM,
        name=f"msdfnet-no-{part}",
        summary=f"MSDFnet without {summary}",
        differences=differences,
        presets=presets,
    )


NO_MSFA = _ablation(
    "msfa",
    "multi-scale feature aggregation",
    "The paper does not say what replaces MSFA. Each trunk stage is one convolution and its pool; tracks have none.",
    msfa=False,
)
NO_EMA = _ablation("ema", "the attention in MSFA", "Every EMA is left out.", ema=False)
NO_DLFF = _ablation("dlff", "dual-layer fusion", "The branches have no excitation and exchange nothing.", fusions=0)
NO_FUSION = _ablation("fusion", "the second fusion", "Both tasks get the sum of the excited branches.", fusions=1)
