"""Nguyen et al.'s general architecture: detection and direction are learnt apart, and a third network aligns them."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Literal

import torch
from torch import Tensor, nn

from seldbench.systems import grid, quick
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.blocks.convolution import AtLabelRate, FlattenBands, MeanOverBands, pooled_blocks
from seldbench.systems.blocks.heads import class_wise, detection_layer
from seldbench.systems.blocks.recurrent import BidirectionalGRU
from seldbench.systems.features.base import LEVELS, SPATIAL, Features
from seldbench.systems.features.histogram import Histogram
from seldbench.systems.features.log_mel import LogMelIntensity
from seldbench.systems.formats.class_wise import ClassWise
from seldbench.systems.formats.single_tasks import Detection, DirectionClasses
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Dropout, Layers, Pool, Width
from seldbench.systems.system import Dimensions, EarlierStages, Network, Pretrained, Stage, System, for_mic

_ALL = slice(None)
# The channels and bands of the features that a sub-network takes.
_VIEWS = {"levels": (LEVELS, _ALL), "first level": (slice(1), _ALL), "spatial": (SPATIAL, _ALL)}
_VIEWS |= {angle: (_ALL, part) for angle, part in grid.PARTS.items()}


class CRNNSettings(Network):
    hears: Literal["levels", "first level", "spatial", "azimuth", "elevation"]
    widths: tuple[Width, Width, Width, Width] = (64, 128, 256, 512)
    pools: tuple[Pool, Pool, Pool, Pool] = ((2, 2), (2, 2), (2, 2), (2, 2))
    # A mean over lags or histogram cells hides where a peak lies, which then takes long to learn.
    keep_bands: bool = False
    gru_width: Width = 128
    gru_layers: Layers = 1
    dropout: Dropout = 0.2

    def build(self, dimensions: Dimensions) -> nn.Module:
        return CRNN(self, dimensions)


class CRNN(nn.Module):
    def __init__(self, settings: CRNNSettings, dimensions: Dimensions) -> None:
        super().__init__()
        self.view = _VIEWS[settings.hears]
        channels, bands = len(range(dimensions.channels)[self.view[0]]), len(range(dimensions.bands)[self.view[1]])
        kept = bands // prod(size for _, size in settings.pools) if settings.keep_bands else 1
        (outputs,), memory = dimensions.output_shape, 2 * settings.gru_width
        last = detection_layer(memory, dimensions) if "level" in settings.hears else nn.Linear(memory, outputs)
        layers = nn.Sequential(
            pooled_blocks(channels, settings.widths, settings.pools),
            FlattenBands() if settings.keep_bands else MeanOverBands(),
            BidirectionalGRU(settings.widths[-1] * max(kept, 1), settings.gru_width, settings.gru_layers),
            nn.Dropout(settings.dropout),
            last,
        )
        self.body = AtLabelRate(layers, replace(dimensions, bands=bands), settings.pools)
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(module.weight)

    def forward(self, features: Tensor) -> Tensor:
        channels, bands = self.view
        return self.body(features[:, channels, :, bands].contiguous(memory_format=torch.channels_last))


class AlignmentSettings(Network):
    gru_width: Width = 128
    gru_layers: Layers = 2
    dropout: Dropout = 0.2

    def build(self, dimensions: Dimensions) -> nn.Module:
        return Alignment(self, dimensions)


class Alignment(nn.Module):
    def __init__(self, settings: AlignmentSettings, dimensions: Dimensions) -> None:
        super().__init__()
        memory = 2 * settings.gru_width
        self.recurrent = BidirectionalGRU(
            sum(map(prod, dimensions.earlier_shapes)), settings.gru_width, settings.gru_layers
        )
        self.dropout = nn.Dropout(settings.dropout)
        self.detection = detection_layer(memory, dimensions)
        self.axes = nn.ModuleList(nn.Linear(memory, dimensions.classes) for _ in "xyz")

    def forward(self, *earlier: Tensor) -> Tensor:
        sequence = self.recurrent(torch.cat(earlier, dim=-1))
        logits, *axes = (head(self.dropout(sequence)) for head in (self.detection, *self.axes))
        return class_wise(logits, torch.cat(axes, dim=-1))


def _cnn14_blocks(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    statistics = ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")
    layers = {"conv1": (0, ["weight"]), "bn1": (1, statistics), "conv2": (3, ["weight"]), "bn2": (4, statistics)}
    return {
        f"body.layers.0.{block}.0.{place}.{part}": tensors[f"conv_block{block + 1}.{layer}.{part}"]
        for block in range(4)
        for layer, (place, parts) in layers.items()
        for part in parts
    }


CNN14 = Pretrained(
    name="PANNs Cnn14 (AudioSet)",
    url="https://zenodo.org/record/3987831/files/Cnn14_mAP%3D0.431.pth?download=1",
    sha256="0dc499e40e9761ef5ea061ffc77697697f277f6a960894903df3ada000e34b31",
    renamed=_cnn14_blocks,
)
RECIPE = Recipe(
    chunk_seconds=4,
    chunk_hop_seconds=0.5,
    batch=32,
    epochs=60,
    learning_rate=1e-3,
    schedule=((0, 1), (1, 0.1)),
    schedule_shape="lines",
    validate_every=1400,
)
HISTOGRAM, QUICK_HISTOGRAM = Histogram(hop=300), Histogram(hop=600, log_votes=True)
_MEL = LogMelIntensity(bands=128, hop=300, low_hz=50)
_QUICK_MEL = _MEL.but(bands=quick.BANDS, hop=600)
_LOCATOR = CRNNSettings(hears="spatial", widths=(32, 64, 128, 256), gru_layers=2)
_SMALL = CRNNSettings(hears="levels", pools=((2, 2), (2, 2), (1, 2), (1, 2)), gru_width=96, dropout=0)
_SMALL_ON_VOTES = _SMALL.but(widths=(8, 16, 16, 16), keep_bands=True)

# One sub-network, by preset.
Part = dict[str, Stage]


def _part(paper: Stage, features: Features, network: CRNNSettings, steps: int, **output: float) -> Part:
    """From the published stage and what the quick one has in its place."""
    small = replace(
        paper,
        input=features,
        network=network,
        output=paper.output.but(**output),
        recipe=quick.recipe(steps).but(select_by=paper.recipe.select_by),
        augmentation=quick.AUGMENTATION,
    )
    return {"paper": paper, "quick": small}


_DETECTION = Stage(
    _MEL,
    CRNNSettings(hears="levels"),
    Detection(threshold=0.3),
    RECIPE.but(select_by="F"),
    Augmentation(mixup=0.8, frequency_shift=0.5, cutout=1 / 3, spec_augment=1 / 6),
    "detection",
)
_TRANSFER = replace(
    _DETECTION,
    input=_MEL.but(bands=64),
    network=CRNNSettings(hears="first level"),
    recipe=_DETECTION.recipe.but(epochs=20),
    pretrained=CNN14,
)
_BY_PRECISION = RECIPE.but(select_by="mAP")

SED_M = _part(_DETECTION, _QUICK_MEL, _SMALL.but(widths=(16, 32, 64, 96)), steps=2400)
SED_T = _part(_TRANSFER, _QUICK_MEL, _SMALL.but(hears="first level"), steps=300)
DOA = _part(
    Stage(_MEL, _LOCATOR, DirectionClasses(), _BY_PRECISION, name="direction"),
    _QUICK_MEL,
    _SMALL.but(hears="spatial", widths=(16, 32, 32, 48), pools=((2, 2), (2, 2), (1, 2), (1, 1)), keep_bands=True),
    steps=2000,
    blur_degrees=7,
)
AZI_HIST = _part(
    Stage(HISTOGRAM, _LOCATOR.but(hears="azimuth"), DirectionClasses(angles="azimuth"), _BY_PRECISION, name="azimuth"),
    QUICK_HISTOGRAM,
    _SMALL_ON_VOTES.but(hears="azimuth", pools=((4, 2), (1, 2), (1, 1), (1, 1))),
    steps=1000,
    blur_degrees=7,
)
ELE_HIST = _part(
    Stage(
        HISTOGRAM,
        _LOCATOR.but(hears="elevation", widths=(16, 32, 64, 128), gru_width=64),
        DirectionClasses(angles="elevation"),
        _BY_PRECISION,
        name="elevation",
    ),
    QUICK_HISTOGRAM,
    _SMALL_ON_VOTES.but(hears="elevation", pools=((4, 1), (1, 2), (1, 1), (1, 1)), gru_width=48),
    steps=800,
    blur_degrees=7,
)
_ALIGNMENT = {
    "paper": Stage(
        None,
        AlignmentSettings(),
        ClassWise(threshold=0.3, detection_weight=0.7, direction_weight=0.3),
        RECIPE.but(chunk_seconds=6, epochs=100),
        name="alignment",
    ),
    "quick": Stage(
        None,
        AlignmentSettings(gru_layers=1, dropout=0),
        ClassWise(threshold=0.3, detection_weight=4),
        quick.recipe(2500, learning_rate=4e-3),
        quick.AUGMENTATION,
        "alignment",
    ),
}


def _system(name: str, summary: str, *parts: Part) -> System:
    earlier = EarlierStages(stages=tuple(part["paper"].name for part in parts))
    presets = {
        preset: (*(part[preset] for part in parts), replace(alignment, earlier=earlier))
        for preset, alignment in _ALIGNMENT.items()
    }
    differences = [
        "The authors' code covers only detection. The 5° grid's centres and the linear fall of the learning rate are "
        "ours; batch size, chunk spacing and augmentation strengths come from that code.",
        "Mixup draws one share for each batch. Augmentation comes before the scaler, which is fitted on the training "
        "folds only.",
    ]
    if SED_T in parts:
        differences.append("SED-T hears the first channel. Its quick preset keeps Cnn14's widths, so the weights fit.")
    if DOA not in parts:
        differences.append(
            "The histogram is reconstructed: the papers that define it were not available, so it selects bins as the "
            "same authors' SALSA code does, with no onset test or smoothing."
        )
    return System(
        name=name,
        summary=f"General architecture: {summary}, joined by an alignment network",
        citation="Nguyen et al. A General Network Architecture for Sound Event Localization and Detection Using "
        "Transfer Learning and Recurrent Neural Network. arXiv:2011.07859",
        fidelity="paper",
        differences=tuple(differences),
        presets=presets,
        mic_presets=for_mic(presets) if DOA in parts else {},
    )


SELD_M = _system("seld-m", "SED-M and DOA-iv or DOA-gcc", SED_M, DOA)
SELD_T = _system("seld-t", "SED-T and DOA-iv or DOA-gcc", SED_T, DOA)
SELD_M_HIST = _system("seld-m-hist", "SED-M, AZI-hist and ELE-hist", SED_M, AZI_HIST, ELE_HIST)
SELD_T_HIST = _system("seld-t-hist", "SED-T, AZI-hist and ELE-hist", SED_T, AZI_HIST, ELE_HIST)
