"""The network on torch, which trains it."""

from dataclasses import fields, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from encoders.usage.arrays import NORM_EPSILON, Library

_Arrays = TypeVar("_Arrays", bound=Any)


def on_device(arrays: _Arrays, device: torch.device) -> _Arrays:
    """A dataclass of NumPy arrays, as tensors. Amounts get single precision."""
    tensors = {field.name: torch.from_numpy(getattr(arrays, field.name)) for field in fields(arrays)}
    return replace(
        arrays,
        **{
            name: tensor.to(device, torch.float32 if tensor.is_floating_point() else tensor.dtype)
            for name, tensor in tensors.items()
        },
    )


def _sum_into(receivers: Tensor, values: Tensor, count: int) -> Tensor:
    places = receivers.unsqueeze(1).expand_as(values)
    return values.new_zeros(count, values.shape[1]).scatter_add_(0, places, values)


def _dropped(values: Tensor, share: float) -> Tensor:
    """On a CPU, drawing uniform numbers is faster than torch's Bernoulli sampler."""
    return values * torch.rand_like(values).ge_(share).div_(1 - share) if share else values


TORCH = Library(
    exp=torch.exp,
    log=torch.log,
    sin=torch.sin,
    relu=torch.relu,
    clip=torch.clamp,
    joined=lambda parts: torch.cat(parts, -1),
    dot=lambda left, right: (left * right).sum(-1),
    rows=lambda table, chosen: table.index_select(0, chosen),
    sum_into=_sum_into,
    linear=lambda tasks, weight, bias: torch.baddbmm(bias, tasks.expand(len(weight), -1, -1), weight),
    normalized=lambda tasks: torch.layer_norm(tasks, tasks.shape[-1:], eps=NORM_EPSILON),
    dropped=_dropped,
)
