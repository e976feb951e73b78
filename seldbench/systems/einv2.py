"""EINV2: a detection and a direction branch joined by cross-stitch units, with a transformer for each track."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from seldbench.data.audio import CHANNELS
from seldbench.systems import quick
from seldbench.systems.blocks.convolution import MeanOverBands, pooled_bands, pooled_blocks
from seldbench.systems.blocks.heads import TrackAttention, detection_layer, track_wise
from seldbench.systems.features.base import LEVELS
from seldbench.systems.features.log_mel import LogMelIntensity
from seldbench.systems.formats.base import TRACKS
from seldbench.systems.formats.track_wise import TrackWise
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Pool, Width
from seldbench.systems.system import Dimensions, Stage, System


class EINV2Settings(TrackAttention):
    widths: tuple[Width, Width, Width, Width] = (64, 128, 256, 512)
    pools: tuple[Pool, Pool, Pool, Pool] = ((2, 2), (2, 2), (1, 2), (1, 2))

    def build(self, dimensions: Dimensions) -> nn.Module:
        return EINV2(self, dimensions)


class CrossStitch(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(channels, 2, 2).uniform_(0.1, 0.9))

    def forward(self, detection: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
        weight = self.weight.to(detection.dtype).permute(1, 2, 0).contiguous()[..., None, None]
        # As in the authors' code, the direction branch takes the detection branch after its update.
        detection = torch.addcmul(detection * weight[0, 0], direction, weight[0, 1])
        return detection, torch.addcmul(detection * weight[1, 0], direction, weight[1, 1])


class EINV2(nn.Module):
    def __init__(self, settings: EINV2Settings, dimensions: Dimensions) -> None:
        super().__init__()
        pooled_bands(dimensions, settings.pools)
        width = settings.widths[-1]

        def path(head: nn.Linear) -> nn.Module:
            nn.init.kaiming_uniform_(head.weight, nonlinearity="leaky_relu")
            if not dimensions.class_prior:
                nn.init.zeros_(head.bias)
            return nn.Sequential(settings.encoder(width), head)

        self.detection = pooled_blocks(CHANNELS, settings.widths, settings.pools)
        self.direction = pooled_blocks(dimensions.channels, settings.widths, settings.pools)
        self.stitches = nn.ModuleList(CrossStitch(channels) for channels in settings.widths[:-1])
        self.pool = MeanOverBands()
        self.detectors = nn.ModuleList(path(detection_layer(width, dimensions, TRACKS)) for _ in range(TRACKS))
        self.locators = nn.ModuleList(path(nn.Linear(width, 3)) for _ in range(TRACKS))
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_uniform_(module.weight, nonlinearity="leaky_relu")
            elif isinstance(module, nn.BatchNorm2d):
                nn.init.normal_(module.weight, 1, 0.02)

    def forward(self, features: Tensor) -> Tensor:
        detection, direction = features[:, LEVELS], features
        for depth, stitch in enumerate(self.stitches):
            detection, direction = stitch(self.detection[depth](detection), self.direction[depth](direction))
            if depth == 1:
                early = direction
        detection, direction = self.detection[-1](detection), self.direction[-1](direction)
        return track_wise(self.detectors, self.locators, self.pool(detection), self.embedded(early, direction))

    def embedded(self, early: Tensor, last: Tensor) -> Tensor:
        """What the direction tracks get of the branch's second and last blocks."""
        return self.pool(last)


def _from_authors_names(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    def ours(name: str) -> str:
        branch, tracks = ("detection", "detectors") if "sed_" in name else ("direction", "locators")
        name = re.sub(r"^..._conv_block(\d)\.0\.double_conv", lambda found: f"{branch}.{int(found[1]) - 1}.0", name)
        name = re.sub(r"^..._trans_track(\d)\.layers", lambda found: f"{tracks}.{int(found[1]) - 1}.0", name)
        name = re.sub(r"^fc_..._track(\d)", lambda found: f"{tracks}.{int(found[1]) - 1}.1", name)
        return re.sub(r"^stitch\.(\d)", r"stitches.\1.weight", name)

    return {ours(name): values for name, values in tensors.items()}


FEATURES = LogMelIntensity(bands=256, hop=600, low_hz=20, epsilon=2**-23)
OUTPUT = TrackWise(detection_weight=0.5, direction_weight=0.5)
RECIPE = Recipe(
    chunk_seconds=4,
    chunk_hop_seconds=4,
    batch=32,
    epochs=100,
    learning_rate=5e-4,
    weight_decay=0.01,
    schedule=((0, 1), (0.9, 0.1)),
    validate_every=200,
)

SYSTEM = System(
    name="einv2",
    summary="Event-independent network V2: soft parameter sharing, two tracks",
    citation="Cao et al. An Improved Event-Independent Network for Polyphonic Sound Event Localization and Detection. "
    "arXiv:2010.13092",
    fidelity="authors-code",
    differences=(
        "The network follows the released code: no positional encoding, and three sequential cross-stitch units.",
        "The recipe follows the paper (AdamW, 90 + 10 epochs), without augmentation. The code uses AMSGrad, 80 + 10.",
        "Features are computed on whole clips and then cut, so a chunk has 160 frames and no reflected edges.",
        "The scaler is fitted on the training folds only.",
    ),
    presets={
        "paper": (Stage(FEATURES, EINV2Settings(), OUTPUT, RECIPE),),
        "quick": (
            Stage(
                FEATURES.but(bands=quick.BANDS),
                EINV2Settings(widths=(16, 32, 64, 96), attention_layers=1, heads=4, feed_forward=128, dropout=0),
                TrackWise(detection_weight=8),
                quick.recipe(steps=2200),
                quick.AUGMENTATION,
            ),
        ),
    },
    authors_weights=_from_authors_names,
)
