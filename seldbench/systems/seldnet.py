"""SELDnet, the DCASE 2020 baseline: three convolutions, two recurrent layers and class-wise heads."""

from torch import Tensor, nn

from seldbench.systems import quick
from seldbench.systems.blocks.convolution import FlattenBands, convolution, pooled_bands
from seldbench.systems.blocks.heads import class_wise, detection_layer
from seldbench.systems.blocks.recurrent import BidirectionalGRU, multiplied
from seldbench.systems.features.log_mel import LogMelIntensity
from seldbench.systems.formats.class_wise import ClassWise
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Pool, Width
from seldbench.systems.system import Dimensions, Network, Stage, System, for_mic


class BaselineTrunk(Network):
    """The sizes that the DCASE baselines of all years share."""

    width: Width = 64
    pools: tuple[Pool, Pool, Pool] = ((5, 4), (1, 4), (1, 2))
    gru_width: Width = 128
    head_width: Width = 128

    def convolutions(self, dimensions: Dimensions, dropout: float = 0) -> tuple[nn.Module, int]:
        """Layers that give batch, label frame, feature, and the number of those features."""
        layers = nn.Sequential()
        for inputs, pool in zip((dimensions.channels, self.width, self.width), self.pools, strict=True):
            filters, norm, relu = convolution(inputs, self.width, bias=True)
            # ReLU and max pooling commute, and in this order ReLU has far less to do.
            layers.extend([filters, norm, nn.MaxPool2d(pool), relu, nn.Dropout2d(dropout)])
        return layers.append(FlattenBands()), self.width * pooled_bands(dimensions, self.pools)


class SELDnetSettings(BaselineTrunk):
    def build(self, dimensions: Dimensions) -> nn.Module:
        return SELDnet(self, dimensions, nn.Tanh())


class SELDnet(nn.Module):
    def __init__(self, settings: BaselineTrunk, dimensions: Dimensions, bound: nn.Module) -> None:
        super().__init__()
        memory, hidden = settings.gru_width, settings.head_width
        coordinates = (dimensions.output_shape[-1] - 1) * dimensions.classes
        self.convolutions, flat = settings.convolutions(dimensions)
        self.recurrent = nn.ModuleList(BidirectionalGRU(inputs, memory) for inputs in (flat, memory))
        self.detection = nn.Sequential(nn.Linear(memory, hidden), detection_layer(hidden, dimensions))
        self.direction = nn.Sequential(nn.Linear(memory, hidden), nn.Linear(hidden, coordinates), bound)

    def forward(self, features: Tensor) -> Tensor:
        sequence = self.convolutions(features)
        for layer in self.recurrent:
            sequence = multiplied(layer(sequence))
        return class_wise(self.detection(sequence), self.direction(sequence))


FEATURES = LogMelIntensity(bands=64, hop=480, window=960, range_db=80)

PRESETS = {
    "paper": (
        Stage(
            FEATURES,
            SELDnetSettings(),
            ClassWise(direction_loss="root", direction_weight=1000),
            Recipe(chunk_seconds=6, chunk_hop_seconds=6, batch=256, epochs=250, learning_rate=1e-3, validate_every=75),
        ),
    ),
    "quick": (
        Stage(
            FEATURES.but(bands=quick.BANDS),
            SELDnetSettings(width=48, pools=((5, 2), (1, 2), (1, 2))),
            ClassWise(detection_weight=4),
            quick.recipe(steps=3400),
            quick.AUGMENTATION,
        ),
    ),
}

SYSTEM = System(
    name="seldnet",
    summary="The DCASE 2020 baseline CRNN, one direction for each class",
    citation="Politis, Adavanne and Virtanen. A Dataset of Reverberant Spatial Sound Scenes with Moving Sources for "
    "Sound Event Localization and Detection. arXiv:2006.01919",
    fidelity="authors-code",
    differences=(
        "The direction loss is masked by the right class. The released mask is misaligned with its targets.",
        "Batch norm acts on channels; the released code normalises over frequency (216 parameters fewer).",
        "PyTorch's GRU has a second bias (1,536 parameters more), and layers start from PyTorch's default weights.",
        "The scaler is fitted on the training folds only.",
    ),
    presets=PRESETS,
    mic_presets=for_mic(PRESETS),
)
