"""Recurrent layers."""

from torch import Tensor, nn

from seldbench.systems.blocks.precision import without_autocast


class BidirectionalGRU(nn.Module):
    """Over batch, time, feature. The two directions come side by side."""

    def __init__(self, inputs: int, width: int, layers: int = 1, dropout: float = 0) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, width, layers, batch_first=True, dropout=dropout * (layers > 1), bidirectional=True)

    def forward(self, sequence: Tensor) -> Tensor:
        # Rounding builds up along a recurrence, and its small products gain nothing from bf16.
        with without_autocast(sequence):
            return self.gru(sequence.to(self.gru.weight_ih_l0.dtype))[0]  # type: ignore[arg-type]


def multiplied(sequence: Tensor) -> Tensor:
    """The product of the two directions, as the DCASE baselines take it."""
    forwards, backwards = sequence.chunk(2, dim=-1)
    return forwards * backwards
