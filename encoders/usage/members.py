"""Layers for several small networks that run side by side. Their first dimension is the member."""

import torch
from torch import Tensor, nn


class MemberLinear(nn.Module):
    """[members, tasks, inputs] -> [members, tasks, outputs], each member by its own weights."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter((2 * torch.rand(members, inputs, outputs) - 1) * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, tasks: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, tasks, self.weight)


def dropped(values: Tensor, share: float) -> Tensor:
    """Dropout. On a CPU, drawing uniform numbers is faster than torch's Bernoulli sampler."""
    return values * torch.rand_like(values).ge_(share).div_(1 - share)
