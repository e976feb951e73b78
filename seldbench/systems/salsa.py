"""SALSA's ResNet with recurrent layers and class-wise heads."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from seldbench.systems import quick
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.blocks.convolution import AtLabelRate, MeanOverBands, ResidualBlock, double_convolution
from seldbench.systems.blocks.heads import class_wise, detection_layer
from seldbench.systems.blocks.recurrent import BidirectionalGRU
from seldbench.systems.features.salsa import Salsa
from seldbench.systems.formats.class_wise import ClassWise
from seldbench.systems.overrides import override
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Dropout, Layers, Pool, Width
from seldbench.systems.system import Dimensions, Network, Stage, System, for_mic


class SalsaSettings(Network):
    widths: tuple[Width, Width, Width, Width] = (64, 128, 256, 512)
    pools: tuple[Pool, Pool, Pool, Pool] = ((2, 2), (2, 2), (2, 2), (2, 2))  # one before each residual stage
    residual_blocks: Layers = 2
    gru_width: Width = 256
    gru_layers: Layers = 2
    block_dropout: Dropout = 0.1
    gru_dropout: Dropout = 0.3
    head_dropout: Dropout = 0.2

    def build(self, dimensions: Dimensions) -> nn.Module:
        layers = nn.Sequential(double_convolution(dimensions.channels, self.widths[0]))
        for (inputs, outputs), pool in zip(pairwise((self.widths[0], *self.widths)), self.pools, strict=True):
            layers.append(nn.AvgPool2d(pool))
            for size in (inputs, *[outputs] * (self.residual_blocks - 1)):
                block = ResidualBlock(size, outputs, dropout=self.block_dropout)
                # The last norm's scale, so that the block starts as its shortcut.
                nn.init.zeros_(list(block.body.parameters())[-2])
                layers.append(block)
        recurrent = BidirectionalGRU(self.widths[-1], self.gru_width, self.gru_layers, self.gru_dropout)
        layers.extend([MeanOverBands(), recurrent, Heads(self, dimensions)])
        return AtLabelRate(layers, dimensions, self.pools)


class Heads(nn.Module):
    """One each for activity, x, y and z."""

    def __init__(self, settings: SalsaSettings, dimensions: Dimensions) -> None:
        super().__init__()
        width, dropout = settings.gru_width, settings.head_dropout

        def head(last: nn.Linear) -> nn.Module:
            return nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * width, width), nn.ReLU(), nn.Dropout(dropout), last)

        self.detection = head(detection_layer(width, dimensions))
        self.axes = nn.ModuleList(head(nn.Linear(width, dimensions.classes)) for _ in "xyz")

    def forward(self, sequence: Tensor) -> Tensor:
        return class_wise(self.detection(sequence), torch.cat([axis(sequence) for axis in self.axes], dim=-1).tanh())


PRESETS = {
    "paper": (
        Stage(
            Salsa(hop=300),
            SalsaSettings(),
            ClassWise(threshold=0.3, detection_weight=0.3, direction_weight=0.7, direction_loss="absolute"),
            Recipe(
                chunk_seconds=8,
                chunk_hop_seconds=0.5,
                batch=32,
                epochs=50,
                learning_rate=3e-4,
                schedule=((0, 1), (0.7, 1), (1, 1 / 3)),
                schedule_shape="lines",
                validate_every=1300,
            ),
            Augmentation(array_transforms=True, frequency_shift=0.5),
        ),
    ),
    "quick": (
        Stage(
            Salsa(hop=600, window=1024, fft=1024, mel_bands=quick.BANDS, scale_directions=True),
            SalsaSettings(
                widths=(24, 32, 64, 96),
                pools=((2, 2), (2, 2), (1, 2), (1, 2)),
                residual_blocks=1,
                gru_width=96,
                gru_layers=1,
                block_dropout=0,
                gru_dropout=0,
                head_dropout=0,
            ),
            ClassWise(detection_weight=28, direction_loss="absolute"),
            quick.recipe(steps=3600),
            quick.AUGMENTATION,
        ),
    ),
}
MIC_PRESETS = for_mic(PRESETS)
MIC_PRESETS["paper"] = override(MIC_PRESETS["paper"], {"cutout": 1 / 3, "spec_augment": 1 / 6})
# Directions are harder to learn from phases, and with more weight on detection an axis stays unlearnt.
MIC_PRESETS["quick"] = override(MIC_PRESETS["quick"], {"detection_weight": 12})

SYSTEM = System(
    name="salsa",
    summary="ResNet on SALSA features (SALSA-Lite for MIC), one direction for each class",
    citation="Nguyen et al. SALSA and SALSA-Lite. github.com/thomeou/SALSA",
    fidelity="authors-code",
    differences=(
        "It predicts on 8 s chunks, where the authors take whole clips.",
        "The noise floor and covariances at a clip's ends use its own frames; the released code wraps round.",
        "SALSA-Lite's directions stop at the last bin below 2 kHz; the released code keeps one bin more.",
        "The frequency shift reaches 8% of the bands, and not 5%. Augmentation comes before the scaler.",
        "Layers start from PyTorch's default weights, and the scaler is fitted on the training folds only.",
    ),
    presets=PRESETS,
    mic_presets=MIC_PRESETS,
)
