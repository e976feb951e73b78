"""A reconstruction of Park et al.'s entry: a CRNN that regresses angles, with losses against class imbalance."""

from torch import nn

from seldbench.systems import quick, seldnet
from seldbench.systems.formats.class_angles import ClassAngles
from seldbench.systems.recipe import Recipe
from seldbench.systems.seldnet import BaselineTrunk, SELDnet
from seldbench.systems.system import Dimensions, Stage, System


class ParkSettings(BaselineTrunk):
    def build(self, dimensions: Dimensions) -> nn.Module:
        return SELDnet(self, dimensions, nn.Identity())


SYSTEM = System(
    name="park",
    summary="CRNN with a periodic azimuth loss and temporal masking, one direction for each class (Park_ETRI)",
    citation="Park et al. DCASE 2020 Task 3 entry, as the MSDFnet paper describes it (Sensors 25(20):6479)",
    fidelity="reconstruction",
    differences=(
        "This is not the authors' model: neither their report nor their code was available. All that is theirs is the "
        "idea of a periodic azimuth loss, masked to where events occur, with further losses against class imbalance.",
        "The features and network are SELDnet's. The loss formulas and the recipe are ours.",
    ),
    presets={
        "paper": (
            Stage(
                seldnet.FEATURES,
                ParkSettings(),
                ClassAngles(),
                Recipe(
                    chunk_seconds=6, chunk_hop_seconds=1, batch=64, epochs=100, learning_rate=1e-3, validate_every=350
                ),
            ),
        ),
        "quick": (
            Stage(
                seldnet.FEATURES.but(bands=quick.BANDS),
                ParkSettings(width=48, pools=((5, 2), (1, 2), (1, 2))),
                ClassAngles(detection_weight=12),
                quick.recipe(steps=4500),
                quick.AUGMENTATION,
            ),
        ),
    },
)
