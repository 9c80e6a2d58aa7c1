"""The network's weights before training, under the names that `DagTransformer` reads and a snapshot keeps."""

import torch
from torch import Tensor

from encoders.usage.batches import POSITION_WIDTH
from encoders.usage.columns import MEASURES, USAGE_COLUMNS
from encoders.usage.features import PLAN_FEATURES
from encoders.usage.network import LOGITS
from encoders.usage.predecessors import CIRCLES
from encoders.usage.recall import ANSWERS, HEADS, RECALLED, TRAITS
from encoders.usage.settings import Settings
from encoders.usage.structure import RELATIONS

FIXED = "precedent_gains"  # the one that is not trained

_WAVES = 4
# A class that all precedents had starts with this much lead.
_PRECEDENT_LOGIT = 3.0


def initial_weights(settings: Settings) -> dict[str, Tensor]:
    members, width, inner = settings.members, settings.width, settings.feed_forward
    weights = _published_embedding(width) if settings.published_form else _embedding(settings)
    if settings.precedents:
        # The heads start out from lenient to strict, each of them preferring the closest level of likeness.
        weights["recall.strictness"] = torch.linspace(-1.5, 1, HEADS)[:, None].repeat(1, TRAITS)
        weights["recall.level_bias"] = torch.tensor([[3.0, -1.0, 1.0]]).repeat(HEADS, 1)
    for layer in range(settings.layers):
        name = f"layers.{layer}"
        weights |= _linear(f"{name}.project", members, width, 3 * width)
        weights[f"{name}.relation_bias"] = torch.randn(len(RELATIONS), members * settings.heads)
        weights |= _linear(f"{name}.merge", members, width, width)
        weights |= _linear(f"{name}.expand", members, width, inner)
        weights |= _linear(f"{name}.contract", members, inner, width)
    weights |= _linear("read_out", members, width, ANSWERS)
    weights["read_out.weight"].zero_()
    weights[FIXED] = torch.zeros(members, 1, ANSWERS)
    weights[FIXED][: members // 2] = torch.tensor([_PRECEDENT_LOGIT] * LOGITS + [1] * (ANSWERS - LOGITS))
    return weights


def is_hidden_matrix(name: str) -> bool:
    return name.endswith(".weight") and name != "read_out.weight"


def _embedding(settings: Settings) -> dict[str, Tensor]:
    members, inner, waved = settings.members, settings.feed_forward, PLAN_FEATURES + USAGE_COLUMNS
    inputs = waved * _WAVES + PLAN_FEATURES + len(CIRCLES) * (USAGE_COLUMNS + len(MEASURES)) + POSITION_WIDTH
    return {
        "embed.frequencies": 2 * torch.randn(_WAVES, waved),
        "embed.phases": 2 * torch.pi * torch.rand(_WAVES, waved),
        **_linear("embed.expand", members, inputs, inner),
        **(_linear("embed.expand_recalled", members // 2, RECALLED, inner) if settings.precedents else {}),
        **_linear("embed.project", members, inner, settings.width),
    }


def _published_embedding(width: int) -> dict[str, Tensor]:
    weights = _linear("embed.inputs.0", 1, 1 + USAGE_COLUMNS, width)
    weights |= _linear("embed.inputs.1", 1, POSITION_WIDTH, width)
    for name in ("blocks.0.0", "blocks.0.1", "blocks.1.0", "blocks.1.1", "project"):
        weights |= _linear(f"embed.{name}", 1, width, width)
    return weights


def _linear(name: str, members: int, inputs: int, outputs: int) -> dict[str, Tensor]:
    return {
        f"{name}.weight": (2 * torch.rand(members, inputs, outputs) - 1) * inputs**-0.5,
        f"{name}.bias": torch.zeros(members, 1, outputs),
    }
