"""A reconstruction of the sequence matching network, which matches a detector's outputs with direction histograms."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from seldbench.systems import general, grid, quick
from seldbench.systems.blocks.convolution import FlattenBands, convolution, pooled_bands
from seldbench.systems.blocks.recurrent import BidirectionalGRU
from seldbench.systems.formats.base import TRACKS
from seldbench.systems.formats.grid_tracks import COUNTS, GridTracks
from seldbench.systems.settings import Dropout, Layers, Pool, Width
from seldbench.systems.system import Dimensions, EarlierStages, Network, Stage, System


class SMNSettings(Network):
    widths: tuple[Width, Width] = (16, 8)
    pools: tuple[Pool, Pool] = ((4, 1), (2, 2))
    gru_width: Width = 128
    gru_layers: Layers = 2
    dropout: Dropout = 0.2

    def build(self, dimensions: Dimensions) -> nn.Module:
        return SMN(self, dimensions)


class SMN(nn.Module):
    def __init__(self, settings: SMNSettings, dimensions: Dimensions) -> None:
        super().__init__()
        (first, second), memory = settings.widths, 2 * settings.gru_width
        self.stacks, joined = nn.ModuleList(), dimensions.classes
        for part in grid.PARTS.values():
            layers = [convolution(1, first), nn.AvgPool2d(settings.pools[0]), convolution(first, second)]
            self.stacks.append(nn.Sequential(*layers, nn.AvgPool2d(settings.pools[1]), FlattenBands()))
            joined += second * pooled_bands(replace(dimensions, bands=part.stop - part.start), settings.pools)
        self.recurrent = nn.Sequential(
            BidirectionalGRU(joined, settings.gru_width, settings.gru_layers), nn.Dropout(settings.dropout)
        )
        self.tracks = nn.Linear(memory, TRACKS * (dimensions.output_shape[-1] - COUNTS))
        self.count = nn.Linear(memory, COUNTS)

    def forward(self, histograms: Tensor, detections: Tensor) -> Tensor:
        angles = [stack(histograms[..., part]) for stack, part in zip(self.stacks, grid.PARTS.values(), strict=True)]
        sequence = self.recurrent(torch.cat([detections, *angles], dim=-1))
        count = self.count(sequence)[:, :, None].expand(-1, -1, TRACKS, -1)
        return torch.cat([self.tracks(sequence).unflatten(-1, (TRACKS, -1)), count], dim=-1)


_DETECTOR = EarlierStages(stages=("detection",))

SYSTEM = System(
    name="smn",
    summary="Sequence matching network: SED-M matched with direction histograms, two tracks (Nguyen_NTU)",
    citation="Nguyen et al.'s sequence matching network, arXiv:2002.05865, as arXiv:2011.07859 describes it",
    fidelity="reconstruction",
    differences=(
        "This is not the authors' model: only an abstract and their later work were available. From those come the "
        "separate detector, the single-source histogram, and tracks with classes of azimuth and elevation.",
        "The detector is the general architecture's SED-M. The matching network's layers, loss and recipe are ours.",
        "The challenge entry was an ensemble; this is one model.",
    ),
    presets={
        "paper": (
            general.SED_M["paper"],
            Stage(
                general.HISTOGRAM,
                SMNSettings(),
                GridTracks(),
                general.RECIPE.but(chunk_seconds=6),
                name="matching",
                earlier=_DETECTOR,
            ),
        ),
        "quick": (
            general.SED_M["quick"],
            Stage(
                general.QUICK_HISTOGRAM,
                SMNSettings(widths=(8, 4), pools=((4, 1), (1, 2)), gru_layers=2, dropout=0),
                GridTracks(blur_degrees=7, detection_weight=2),
                quick.recipe(3000, learning_rate=4e-3),
                quick.AUGMENTATION,
                "matching",
                _DETECTOR,
            ),
        ),
    },
)
