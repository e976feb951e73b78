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
from seldbench.systems.features.base import LEVELS, SPATIAL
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
_MEL, _QUICK_MEL = (
    LogMelIntensity(bands=128, hop=300, low_hz=50),
    LogMelIntensity(bands=quick.BANDS, hop=600, low_hz=50),
)
HISTOGRAM, QUICK_HISTOGRAM = Histogram(hop=300), Histogram(hop=600, log_votes=True)
_MASKING = Augmentation(mixup=0.8, frequency_shift=0.5, cutout=1 / 3, spec_augment=1 / 6)
_LOCATOR = CRNNSettings(hears="spatial", widths=(32, 64, 128, 256), gru_layers=2)
_SMALL = {"pools": ((2, 2), (2, 2), (1, 2), (1, 2)), "gru_width": 96, "gru_layers": 1, "dropout": 0}
_SMALL_LOCATOR = _LOCATOR.but(
    **_SMALL | {"widths": (16, 32, 32, 48), "pools": ((2, 2), (2, 2), (1, 2), (1, 1))}, keep_bands=True
)

# Each sub-network at each preset.
Part = dict[str, Stage]


def _detector(
    name: str, features: LogMelIntensity, network: CRNNSettings, epochs: int, small: CRNNSettings, steps: int
) -> Part:
    output = Detection(threshold=0.3)
    return {
        "paper": Stage(features, network, output, RECIPE.but(epochs=epochs, select_by="F"), _MASKING, name),
        "quick": Stage(_QUICK_MEL, small, output, quick.recipe(steps).but(select_by="F"), quick.AUGMENTATION, name),
    }


def _locator(name: str, network: CRNNSettings, small: CRNNSettings, steps: int) -> Part:
    is_histogram = network.hears in grid.PARTS
    full, short = (HISTOGRAM, QUICK_HISTOGRAM) if is_histogram else (_MEL, _QUICK_MEL)
    output = DirectionClasses(angles=network.hears if is_histogram else "both")
    return {
        "paper": Stage(full, network, output, RECIPE.but(select_by="mAP"), name=name),
        "quick": Stage(
            short,
            small.but(hears=network.hears),
            output.but(blur_degrees=7),
            quick.recipe(steps).but(select_by="mAP"),
            quick.AUGMENTATION,
            name,
        ),
    }


_FROM_SCRATCH, _TRANSFERRED = CRNNSettings(hears="levels"), CRNNSettings(hears="first level")
SED_M = _detector("detection", _MEL, _FROM_SCRATCH, 60, _FROM_SCRATCH.but(widths=(16, 32, 64, 96), **_SMALL), 2400)
SED_T = {
    preset: replace(stage, pretrained=CNN14)
    for preset, stage in _detector(
        "detection", _MEL.but(bands=64), _TRANSFERRED, 20, _TRANSFERRED.but(**_SMALL), 300
    ).items()
}
DOA = _locator("direction", _LOCATOR, _SMALL_LOCATOR, 2000)
AZI_HIST = _locator(
    "azimuth",
    _LOCATOR.but(hears="azimuth"),
    _SMALL_LOCATOR.but(widths=(8, 16, 16, 16), pools=((4, 2), (1, 2), (1, 1), (1, 1))),
    1000,
)
ELE_HIST = _locator(
    "elevation",
    _LOCATOR.but(hears="elevation", widths=(16, 32, 64, 128), gru_width=64),
    _SMALL_LOCATOR.but(widths=(8, 16, 16, 16), pools=((4, 1), (1, 2), (1, 1), (1, 1)), gru_width=48),
    800,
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
    differences = {
        "The authors' code covers only detection. The 5° grid's centres and the linear fall of the learning rate are "
        "ours; batch size, chunk spacing and augmentation strengths come from that code.": True,
        "Mixup draws one share for each batch. Augmentation comes before the scaler, which is fitted on the training "
        "folds only.": True,
        "SED-T hears the first channel. Its quick preset keeps Cnn14's widths, so that the weights fit.": SED_T
        in parts,
        "The histogram is reconstructed: the papers that define it were not available, so it selects bins as the same "
        "authors' SALSA code does, with no onset test or smoothing.": DOA not in parts,
    }
    return System(
        name=name,
        summary=f"General architecture: {summary}, joined by an alignment network",
        citation="Nguyen et al. A General Network Architecture for Sound Event Localization and Detection Using "
        "Transfer Learning and Recurrent Neural Network. arXiv:2011.07859",
        fidelity="paper",
        differences=tuple(text for text, applies in differences.items() if applies),
        presets=presets,
        mic_presets=for_mic(presets) if DOA in parts else {},
    )


SELD_M = _system("seld-m", "SED-M and DOA-iv or DOA-gcc", SED_M, DOA)
SELD_T = _system("seld-t", "SED-T and DOA-iv or DOA-gcc", SED_T, DOA)
SELD_M_HIST = _system("seld-m-hist", "SED-M, AZI-hist and ELE-hist", SED_M, AZI_HIST, ELE_HIST)
SELD_T_HIST = _system("seld-t-hist", "SED-T, AZI-hist and ELE-hist", SED_T, AZI_HIST, ELE_HIST)
