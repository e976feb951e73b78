"""Muon (Jordan et al., 2024): each weight matrix steps along its momentum, with all singular values made about equal.

torch's own takes no convolutions, and always works in bf16, which is very slow on a CPU that lacks it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM, _ITERATIONS, _POLYNOMIAL = 0.95, 5, (3.4445, -4.775, 2.0315)
_ADAMS_STEP = 0.2  # its usual root mean square, so that one learning rate suits both
_LEAST_SIDE = 16
_LINEAR_MAPS = nn.Linear, nn.modules.conv._ConvNd, nn.RNNBase, nn.RNNCellBase, nn.MultiheadAttention


def matrices(model: nn.Module) -> list[Tensor]:
    """The weights that Muon suits: not embeddings, and not the narrow layers at a network's ends."""
    found: dict[Tensor, bool] = {}
    for module in model.modules():
        for name, weight in module.named_parameters(recurse=False):
            # A weight that an embedding shares is an embedding.
            found[weight] = found.get(weight, True) and isinstance(module, _LINEAR_MAPS) and "weight" in name
    return [
        weight
        for weight, suits in found.items()
        if suits and weight.requires_grad and weight.dim() > 1 and min(weight.flatten(1).shape) >= _LEAST_SIDE
    ]


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], factor: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__([{"params": list(weights)}], {"lr": 0})
        self._factor, self._weight_decay, self._dtype = factor, weight_decay, dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            update = orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).flatten(1).to(self._dtype))
            size = group["lr"] * self._factor * _ADAMS_STEP * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * self._weight_decay).sub_(update.reshape(weight.shape), alpha=size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """By Newton-Schulz iteration, which keeps the singular vectors."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (linear, cubic, quintic), matrix = _POLYNOMIAL, matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
