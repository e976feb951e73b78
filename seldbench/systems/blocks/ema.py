"""Efficient multi-scale attention (EMA; Ouyang et al., ICASSP 2023), as usually written and as an exact rewrite.

The channels form groups that share all weights. Each group U gets one time-frequency gate, from two views of it:
A, which is U gated by its time and frequency profiles and then normalised, and B, a 3x3 convolution of U.
The gate is sigmoid(sum_k a_k B_k + sum_k b_k A_k), where a and b are softmaxes of the global means of A and B.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class TextbookEMA(nn.Module):
    """The definition, step by step: the reference for tests and the baseline for timings."""

    def __init__(self, channels: int, groups: int) -> None:
        super().__init__()
        self.groups, self.width = groups, channels // groups
        self.profile = nn.Conv2d(self.width, self.width, 1)
        self.norm = nn.GroupNorm(self.width, self.width)
        self.local = nn.Conv2d(self.width, self.width, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        grouped = maps.reshape(-1, self.width, *maps.shape[2:])
        time_gate = self.profile(grouped.mean(3, keepdim=True)).sigmoid()
        band_gate = self.profile(grouped.mean(2, keepdim=True)).sigmoid()
        normalised, local = self.norm(grouped * time_gate * band_gate), self.local(grouped)
        a, b = (view.mean((2, 3)).softmax(1)[:, None] for view in (normalised, local))
        logits = a @ local.flatten(2) + b @ normalised.flatten(2)
        return (grouped * logits.unflatten(2, maps.shape[2:]).sigmoid()).reshape(maps.shape)


class EMA(TextbookEMA):
    """The same weights and result with far less memory traffic: it stays channels-last and forms neither A nor B."""

    def forward(self, maps: Tensor) -> Tensor:
        batch, channels, frames, bands = maps.shape
        cells = maps.permute(0, 2, 3, 1)
        # Which group each channel is in. Products with it sum or spread over groups without a reshape.
        member = torch.eye(self.groups, dtype=maps.dtype, device=maps.device).repeat_interleave(self.width, dim=1)

        # B's global mean needs only the mean of what each of the kernel's nine taps sees.
        rows = _tap_means(bands, maps) @ cells
        taps = (_tap_means(frames, maps) @ rows.flatten(2)).view(batch, 9, channels).mT.reshape(batch, self.groups, -1)
        b = functional.linear(taps, self.local.weight.flatten(1), self.local.bias).softmax(-1)

        profiles = torch.cat([rows[:, :, 1], cells.sum(1) / frames], dim=1).unflatten(2, (self.groups, self.width))
        gates = functional.linear(profiles, self.profile.weight.flatten(1), self.profile.bias).sigmoid().flatten(2)
        time_gate, band_gate = gates.split([frames, bands], dim=1)

        # A is affine in the gated U, so its norm and the time gate fold into the weights of the sum over channels.
        gated = cells * band_gate[:, None]
        precise_gate = time_gate.to(self.norm.weight.dtype)
        mean = (gated.sum(2) * precise_gate).sum(1) / (frames * bands)
        mean_square = ((gated * gated).sum(2) * precise_gate.square()).sum(1) / (frames * bands)
        weight = (b * self.norm.weight).flatten(1) * ((mean_square - mean * mean).relu() + self.norm.eps).rsqrt()
        from_a = gated @ ((weight[:, None] * time_gate)[..., None] * member.T)

        # A's global mean is the norm's offset whatever the input, so a folds into the kernel: one channel a group.
        a = self.norm.bias.softmax(0)
        kernel = (a[:, None, None, None] * self.local.weight).sum(0).repeat(self.groups, 1, 1)
        from_b = functional.conv2d(maps, member[:, :, None, None] * kernel, padding=1).permute(0, 2, 3, 1)

        assert self.local.bias is not None
        offset = (a * self.local.bias + b * self.norm.bias - (weight * mean).view_as(b)).sum(-1)
        gate = (from_a + from_b + offset.to(from_b.dtype)[:, None, None]).sigmoid()
        return (cells * (gate @ member)).permute(0, 3, 1, 2)


def _tap_means(length: int, like: Tensor) -> Tensor:
    """Averaging weights for three taps. With zero padding, the first misses the last cell and the third the first."""
    return functional.pad(like.new_full((length,), 1 / length), (1, 1)).unfold(0, length, 1).flip(0)
