"""The single-source histogram: in each frame, the bins that one source dominates vote for its direction."""

from typing import ClassVar

import torch
from torch import Tensor

from seldbench.systems import grid
from seldbench.systems.features.base import SpectralFeatures
from seldbench.systems.features.single_source import directional_bins, single_sources
from seldbench.systems.turns import Turns


class Histogram(SpectralFeatures):
    """One channel, whose bands are the votes for the 72 azimuths and then for the 19 elevations."""

    channels: ClassVar[int] = 1
    is_exportable: ClassVar[bool] = False

    log_votes: bool = False  # log(1 + votes)

    @property
    def bands(self) -> int:
        return grid.SIZE

    def extract(self, audio: Tensor) -> Tensor:
        spectra = torch.cat([block[..., directional_bins(self.fft)] for block in self.spectra(audio)], dim=1)
        votes = audio.new_zeros(spectra.shape[1] * grid.SIZE)
        for frames, _, (y, z, x) in single_sources(spectra):
            for place in grid.nearest(x, y, z):
                votes.index_add_(0, frames * grid.SIZE + place, torch.ones_like(x))
        return (votes.log1p() if self.log_votes else votes).view(-1, grid.SIZE, 1)

    def turned(self, features: Tensor, turns: Turns) -> Tensor:
        return grid.turned(features[..., 0], turns)[..., None]
