"""The DCASE 2023 baseline: SELDnet with self-attention and three ACCDOA tracks for each class."""

from math import prod

from torch import Tensor, nn

from seldbench.systems import quick, seldnet
from seldbench.systems.blocks.heads import check_heads
from seldbench.systems.blocks.recurrent import BidirectionalGRU, multiplied
from seldbench.systems.formats.accdoa import ACCDOA
from seldbench.systems.recipe import Recipe
from seldbench.systems.seldnet import BaselineTrunk
from seldbench.systems.settings import Dropout, Layers, Width
from seldbench.systems.system import Dimensions, Stage, System, for_mic


class MultiACCDOASettings(BaselineTrunk):
    gru_layers: Layers = 2
    attention_layers: Layers = 2
    heads: Width = 8
    dropout: Dropout = 0.05

    def build(self, dimensions: Dimensions) -> nn.Module:
        return MultiACCDOA(self, dimensions)


class MultiACCDOA(nn.Module):
    def __init__(self, settings: MultiACCDOASettings, dimensions: Dimensions) -> None:
        super().__init__()
        memory, layers = settings.gru_width, range(settings.attention_layers)
        check_heads(settings.heads, memory)
        self.convolutions, flat = settings.convolutions(dimensions, settings.dropout)
        self.recurrent = BidirectionalGRU(flat, memory, settings.gru_layers, settings.dropout)
        self.attention = nn.ModuleList(
            nn.MultiheadAttention(memory, settings.heads, settings.dropout, batch_first=True) for _ in layers
        )
        self.norms = nn.ModuleList(nn.LayerNorm(memory) for _ in layers)
        self.head = nn.Sequential(
            nn.Linear(memory, settings.head_width),
            nn.Linear(settings.head_width, prod(dimensions.output_shape)),
            nn.Tanh(),
            nn.Unflatten(-1, dimensions.output_shape),
        )
        if dimensions.class_prior:  # a class is mostly silent, and its mean vector is zero
            for parameter in self.head[1].parameters():
                parameter.data.mul_(0.1)

    def forward(self, features: Tensor) -> Tensor:
        sequence = multiplied(self.recurrent(self.convolutions(features)).tanh())
        for attention, norm in zip(self.attention, self.norms, strict=True):
            sequence = norm(sequence + attention(sequence, sequence, sequence, need_weights=False)[0])
        return self.head(sequence)


FEATURES = seldnet.FEATURES.but(intensity_over="energy")
PRESETS = {
    "paper": (
        Stage(
            FEATURES,
            MultiACCDOASettings(),
            ACCDOA(tracks=3),
            Recipe(chunk_seconds=5, chunk_hop_seconds=5, batch=128, epochs=100, learning_rate=1e-3, validate_every=37),
        ),
    ),
    "quick": (
        Stage(
            FEATURES.but(bands=quick.BANDS),
            MultiACCDOASettings(width=48, pools=((5, 2), (1, 2), (1, 2)), gru_layers=1, attention_layers=1, dropout=0),
            ACCDOA(tracks=3, active_weight=4),
            quick.recipe(steps=5000),
            quick.AUGMENTATION,
        ),
    ),
}

SYSTEM = System(
    name="multi-accdoa",
    summary="The DCASE 2023 baseline, trained with ADPIT, three directions for each class",
    citation="Shimada et al.'s multi-ACCDOA, in the network of github.com/sharathadavanne/seld-dcase2023",
    fidelity="authors-code",
    differences=(
        "It was made for STARSS23. Here it has the classes, splits and protocol of the data that it is given.",
        "Spectra are padded by reflection, and the scaler is fitted on the training folds only.",
    ),
    presets=PRESETS,
    mic_presets=for_mic(PRESETS),
)
