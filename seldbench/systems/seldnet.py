"""SELDnet, the DCASE 2020 baseline: three convolutions, two recurrent layers and class-wise heads."""

from torch import Tensor, nn

from seldbench.systems import quick
from seldbench.systems.blocks.convolution import convolution, flatten_bands, pooled_bands
from seldbench.systems.blocks.heads import class_wise, detection_layer
from seldbench.systems.blocks.recurrent import BidirectionalGRU
from seldbench.systems.features.log_mel_intensity import LogMelIntensity
from seldbench.systems.formats.class_wise import ClassWise
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Pool, Width
from seldbench.systems.system import Dimensions, Network, Stage, System


class SELDnetSettings(Network):
    width: Width = 64
    pools: tuple[Pool, Pool, Pool] = ((5, 4), (1, 4), (1, 2))
    gru_width: Width = 128
    head_width: Width = 128

    def build(self, dimensions: Dimensions) -> nn.Module:
        return SELDnet(self, dimensions)


class SELDnet(nn.Module):
    def __init__(self, settings: SELDnetSettings, dimensions: Dimensions) -> None:
        super().__init__()
        width, memory, hidden = settings.width, settings.gru_width, settings.head_width
        self.convolutions = nn.Sequential()
        for inputs, pool in zip((dimensions.channels, width, width), settings.pools, strict=True):
            filters, norm, relu = convolution(inputs, width, bias=True)
            # ReLU and max pooling commute, and in this order ReLU has far less to do.
            self.convolutions.extend([filters, norm, nn.MaxPool2d(pool), relu])
        flat = width * pooled_bands(dimensions, settings.pools)
        self.recurrent = nn.ModuleList(BidirectionalGRU(inputs, memory) for inputs in (flat, memory))
        self.detection = nn.Sequential(nn.Linear(memory, hidden), detection_layer(hidden, dimensions))
        self.direction = nn.Sequential(nn.Linear(memory, hidden), nn.Linear(hidden, 3 * dimensions.classes))

    def forward(self, features: Tensor) -> Tensor:
        sequence = flatten_bands(self.convolutions(features))
        for layer in self.recurrent:
            forwards, backwards = layer(sequence).chunk(2, dim=-1)
            sequence = forwards * backwards
        return class_wise(self.detection(sequence), self.direction(sequence))


FEATURES = LogMelIntensity(bands=64, hop=480, window=960, range_db=80)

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
    presets={
        "paper": (
            Stage(
                FEATURES,
                SELDnetSettings(),
                ClassWise(direction_loss="root", direction_weight=1000),
                Recipe(
                    chunk_seconds=6, chunk_hop_seconds=6, batch=256, epochs=250, learning_rate=1e-3, validate_every=75
                ),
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
    },
)
