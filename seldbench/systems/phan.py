"""Phan et al.'s self-attentive CRNN, which treats detection as regression too."""

from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from seldbench.systems import quick, seldnet
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.blocks.convolution import convolution, flatten_bands, pooled_bands
from seldbench.systems.blocks.heads import class_wise, detection_layer
from seldbench.systems.blocks.recurrent import BidirectionalGRU
from seldbench.systems.formats.class_wise import ClassWise
from seldbench.systems.overrides import override
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Dropout, Pool, Width
from seldbench.systems.system import Dimensions, Network, Stage, System, for_mic


class PhanSettings(Network):
    widths: tuple[Width, Width, Width, Width, Width] = (64, 128, 128, 256, 256)
    pools: tuple[Pool, Pool, Pool, Pool, Pool] = ((5, 2), (1, 2), (1, 2), (1, 2), (1, 2))
    gru_width: Width = 256
    key_width: Width = 64
    # Above 0, keys start equal to queries and this many times the usual size, so that frames first attend to
    # themselves. With no residual path, a uniform start hides each frame's own content for hundreds of steps.
    self_attention_start: NonNegativeFloat = 0
    head_width: Width = 512
    pool_dropout: Dropout = 0.5
    gru_dropout: Dropout = 0.1
    head_dropout: Dropout = 0.25

    def build(self, dimensions: Dimensions) -> nn.Module:
        return Phan(self, dimensions)


class SelfAttention(nn.Module):
    """One head, with no residual, norm or output projection."""

    def __init__(self, width: int, key_width: int, start: float) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, outputs) for outputs in (key_width, key_width, width))
        if start:
            self.key.weight.data.copy_(self.query.weight.data.mul_(start))

    def forward(self, sequence: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(self.query(sequence), self.key(sequence), self.value(sequence))


class Phan(nn.Module):
    def __init__(self, settings: PhanSettings, dimensions: Dimensions) -> None:
        super().__init__()
        widths, memory, hidden = settings.widths, 2 * settings.gru_width, settings.head_width
        self.convolutions = convolution(dimensions.channels, widths[0])
        for inputs, outputs, pool in zip((widths[0], *widths[:-1]), widths, settings.pools, strict=True):
            self.convolutions.extend(
                [*convolution(inputs, outputs), nn.MaxPool2d(pool), nn.Dropout(settings.pool_dropout)]
            )
        self.context = nn.Sequential(
            BidirectionalGRU(widths[-1] * pooled_bands(dimensions, settings.pools), settings.gru_width),
            nn.Dropout(settings.gru_dropout),
            SelfAttention(memory, settings.key_width, settings.self_attention_start),
        )

        def head(last: nn.Linear) -> nn.Module:
            layers = nn.Sequential()
            for inputs in (memory, hidden):
                layers.extend([nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(settings.head_dropout)])
            return layers.append(last)

        self.detection = head(detection_layer(hidden, dimensions))
        self.direction = head(nn.Linear(hidden, 3 * dimensions.classes))

    def forward(self, features: Tensor) -> Tensor:
        sequence = self.context(flatten_bands(self.convolutions(features)))
        return class_wise(self.detection(sequence), self.direction(sequence).tanh())


PRESETS = {
    "paper": (
        Stage(
            seldnet.FEATURES,
            PhanSettings(),
            ClassWise(detection_loss="squared"),
            Recipe(
                chunk_seconds=12,
                chunk_hop_seconds=None,
                batch=64,
                epochs=10_000,
                learning_rate=2e-4,
                schedule=((0, 0.1), (0.0011, 1), (0.02, 0.8), (0.06, 0.64), (0.1, 0.512)),
                validate_every=100,
            ),
            Augmentation(stripe_width=9),
        ),
    ),
    "quick": (
        Stage(
            seldnet.FEATURES.but(bands=quick.BANDS),
            PhanSettings(
                widths=(16, 48, 48, 64, 64),
                pools=((5, 2), (1, 2), (1, 2), (1, 2), (1, 1)),
                gru_width=96,
                key_width=32,
                self_attention_start=6,
                head_width=192,
                pool_dropout=0,
                gru_dropout=0,
                head_dropout=0,
            ),
            ClassWise(detection_loss="squared", detection_weight=14),
            quick.recipe(steps=4400, learning_rate=1e-3),
            quick.AUGMENTATION,
        ),
    ),
}
MIC_PRESETS = for_mic(PRESETS)
# Directions are harder to learn from lags, and with more weight on detection an axis stays unlearnt.
MIC_PRESETS["quick"] = override(MIC_PRESETS["quick"], {"detection_weight": 6})

SYSTEM = System(
    name="phan",
    summary="Self-attentive CRNN trained by regression alone, one direction for each class",
    citation="Phan et al. DCASE 2020 Task 3 entry. github.com/pquochuy/dcase2020-seld",
    fidelity="authors-code",
    differences=(
        "PyTorch's GRU has a second bias (1,536 parameters more), and layers start from PyTorch's default weights.",
        "Stripes are masked before the scaler, and the scaler is fitted on the training folds only.",
    ),
    presets=PRESETS,
    mic_presets=MIC_PRESETS,
)
