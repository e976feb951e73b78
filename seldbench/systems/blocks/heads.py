"""The last layers, which give the axes of the output formats."""

import torch
from torch import Tensor, nn

from seldbench.errors import InputError
from seldbench.systems.formats.base import TRACKS
from seldbench.systems.settings import Dropout, Layers, Width
from seldbench.systems.system import Dimensions, Network


def detection_layer(inputs: int, dimensions: Dimensions, tracks: int = 1) -> nn.Linear:
    """A logit for each class. With several tracks, each starts at its share of the prior."""
    layer = nn.Linear(inputs, dimensions.classes)
    if dimensions.class_prior:
        layer.bias.data.copy_(torch.tensor(dimensions.class_prior).div(tracks).logit())
    return layer


def class_wise(logits: Tensor, coordinates: Tensor) -> Tensor:
    """Join a logit for each class with every class's first coordinate, then every second one, and so on."""
    return torch.cat([logits, coordinates], dim=-1).unflatten(-1, (-1, logits.shape[-1])).transpose(-1, -2)


def check_heads(heads: int, width: int) -> None:
    if width % heads:
        raise InputError(f"{heads} attention heads cannot share a width of {width}. Set heads to a divisor.")


class TrackAttention(Network):
    """The settings of a network that ends each task and track in post-norm transformer layers."""

    attention_layers: Layers = 2
    heads: Width = 8
    feed_forward: Width = 1024
    dropout: Dropout = 0.2

    def encoder(self, width: int) -> nn.Module:
        check_heads(self.heads, width)
        return nn.Sequential(*(self.layer(width) for _ in range(self.attention_layers)))

    def layer(self, width: int) -> nn.Module:
        return nn.TransformerEncoderLayer(width, self.heads, self.feed_forward, self.dropout, batch_first=True)


def track_wise(detectors: nn.ModuleList, locators: nn.ModuleList, detection: Tensor, direction: Tensor) -> Tensor:
    """Join each track's class logits with its x, y, z."""
    tracks = [torch.cat([detectors[t](detection), locators[t](direction).tanh()], dim=-1) for t in range(TRACKS)]
    return torch.stack(tracks, dim=2)
