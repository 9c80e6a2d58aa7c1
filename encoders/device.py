"""Where, and in which precision, the networks train."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch


def training_device() -> torch.device:
    return torch.device("cuda" if _has_card() and not device_warning() else "cpu")


def device_name() -> str:
    device = training_device()
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


@cache
def device_warning() -> str:
    """Why a card that is present cannot be used, if it cannot.

    Only a computation tells: CUDA is "available" even on a card for which torch has no kernels.
    """
    if not _has_card():
        return ""
    try:
        weights = torch.ones(2, 2, device="cuda", requires_grad=True)
        loss = (weights @ weights).sum()
        loss.backward()
        loss.item()  # an error in a kernel surfaces only once its result is awaited
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return f"The GPU cannot be used, so the CPU trained it: {cause}. Check the driver and torch's build."
    return ""


def _has_card() -> bool:
    # With a driver that is too old, cards are counted although CUDA is not available.
    return torch.cuda.is_available() or torch.cuda.device_count() > 0


def mixed_precision(device: torch.device) -> AbstractContextManager:
    """On a card that has bfloat16. Its range is float32's, so no sum overflows and no loss needs scaling."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.autocast("cuda", torch.bfloat16)
    return nullcontext()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Unless it is told which card, `fork_rng` takes memory on every one of the machine."""
    with torch.random.fork_rng([device] if device.type == "cuda" else [], device_type="cuda"):
        torch.manual_seed(seed)
        yield
