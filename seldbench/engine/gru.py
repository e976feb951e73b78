"""A GRU for the CPU, where torch's own spends most of its time on the overhead of thousands of tiny operations.

Here both directions step together, and all that need not be in the loop over time is done once outside it.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class SteppedGRU(nn.GRU):
    def forward(self, input: Any, hx: Tensor | None = None) -> Any:
        is_usual = self.bidirectional and self.batch_first and self.bias and hx is None
        is_batch = isinstance(input, Tensor) and input.dim() == 3
        if not (is_usual and is_batch) or torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
            return super().forward(input, hx)
        sequence, last_states = input.transpose(0, 1), []
        for layer in range(self.num_layers):
            if layer:
                sequence = functional.dropout(sequence, self.dropout, self.training)
            into, around, into_bias, around_bias = (
                [self.get_parameter(f"{name}_l{layer}{direction}") for direction in ("", "_reverse")]
                for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            )
            forwards, backwards = (functional.linear(sequence, *each) for each in zip(into, into_bias, strict=True))
            driven = torch.stack([forwards, backwards.flip(0)], dim=1)
            states = _Recurrence.apply(driven, torch.stack([*around]), torch.stack([*around_bias])[:, None])
            forwards, backwards = states.unbind(1)
            sequence = torch.cat([forwards, backwards.flip(0)], dim=-1)
            last_states.append(states[-1])
        return sequence.transpose(0, 1), torch.cat(last_states)


class _Recurrence(torch.autograd.Function):
    """Over time, direction, batch, and the reset, update and candidate parts side by side."""

    @staticmethod
    def forward(ctx: Any, driven: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        width = weight.shape[-1]
        states = driven.new_zeros(len(driven) + 1, *driven.shape[1:3], width)
        fed_back, gates, transposed = torch.empty_like(driven), driven.clone(), weight.mT.contiguous()
        views = (gates[..., : 2 * width], *gates.split(width, -1), fed_back, *fed_back.split(2 * width, -1))
        for both, reset, update, candidate, fed, fed_both, fed_candidate, before, after in zip(
            *views, states[:-1], states[1:], strict=True
        ):
            torch.baddbmm(bias, before, transposed, out=fed)
            both.add_(fed_both).sigmoid_()
            torch.lerp(candidate.addcmul_(reset, fed_candidate).tanh_(), before, update, out=after)
        ctx.save_for_backward(weight, states, gates, fed_back[..., 2 * width :])
        return states[1:]

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weight, states, gates, fed_candidate = ctx.saved_tensors
        (reset, update, candidate), before = gates.chunk(3, -1), states[:-1]
        # How each part moves with its step's new state. The loop scales these into gradients.
        by_candidate = (1 - update) * (1 - candidate * candidate)
        by_fed = by_candidate * reset
        parts = [by_fed * fed_candidate * (1 - reset), (before - candidate) * update * (1 - update), by_fed]
        of_fed_back = torch.stack(parts, dim=-2)
        of_states = upstream.clone(memory_format=torch.contiguous_format)
        flat = of_fed_back.flatten(-2)
        earlier = [torch.zeros_like(of_states[0]), *of_states[:-1]]
        steps = zip(of_fed_back, flat, of_states[..., None, :], of_states, update, earlier, strict=True)
        for by_part, side_by_side, spread, of_state, kept, of_earlier in reversed(list(steps)):
            by_part.mul_(spread)
            of_earlier.addcmul_(of_state, kept).baddbmm_(side_by_side, weight)
        of_driven = torch.cat([flat[..., : 2 * weight.shape[-1]], by_candidate * of_states], dim=-1)
        of_weight = flat.transpose(0, 1).flatten(1, 2).mT @ before.transpose(0, 1).flatten(1, 2)
        return of_driven, of_weight, flat.sum((0, 2))[:, None]
