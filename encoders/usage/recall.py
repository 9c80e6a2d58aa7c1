"""Attention over a task's precedents: what they used, weighed by how like this run theirs were."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from encoders.graphs import Graphs
from encoders.usage.attention import sum_into
from encoders.usage.batches import Batch, Encoding
from encoders.usage.classes import CLASSES
from encoders.usage.columns import CPU_MEAN, MEMORY_MEAN, QUANTITIES, RUNTIME_MAX
from encoders.usage.features import COMPARED_FEATURES
from encoders.usage.precedents import LEVELS, NONE, PER_LEVEL

HEADS = 4
ANSWERS = 2 * CLASSES + len(QUANTITIES)
RECALLED = HEADS * (ANSWERS + 1)

_COMPARED_USAGE = [CPU_MEAN, MEMORY_MEAN, RUNTIME_MAX]
_TRAITS = COMPARED_FEATURES + 2 * len(_COMPARED_USAGE)


@dataclass
class Memory:
    """The tasks that can be precedents. Row 0 stands for none."""

    traits: Tensor  # [1 + tasks, traits]
    answers: Tensor  # [1 + tasks, ANSWERS]: the classes, one-hot, then the scaled quantities

    @classmethod
    def of(cls, graphs: Graphs, encoding: Encoding) -> "Memory":
        batch = encoding.batch(graphs, precedents=np.empty(0))
        traits, _ = run_traits(batch, batch.usage, batch.known)
        answers = torch.cat([encoding.class_shares(graphs).flatten(1), batch.usage[:, QUANTITIES]], 1)
        return cls(*(nn.functional.pad(rows, (0, 0, 1, 0)) for rows in (traits, answers)))

    def to(self, device: torch.device) -> "Memory":
        return Memory(self.traits.to(device), self.answers.to(device))


def run_traits(batch: Batch, usage: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """What sets a task's run apart from others, and which of that is known yet; both [tasks, traits].

    That is the plan's size around the task, what its parents used, and what the other roots used.
    """
    measures = len(_COMPARED_USAGE)
    seen = torch.cat([usage[:, _COMPARED_USAGE], known[:, :measures]], 1)
    of_parents = sum_into(batch.children, seen.index_select(0, batch.parents), len(seen))
    at_roots = seen * batch.roots
    of_roots = sum_into(batch.owners, at_roots, len(batch.sizes)).index_select(0, batch.owners) - at_roots
    sums, counts = torch.stack([of_parents, of_roots], 1).split(measures, 2)
    plan = batch.plan[:, :COMPARED_FEATURES]
    traits = torch.cat([plan, (sums / counts.clamp(min=1)).flatten(1)], 1)
    return traits, torch.cat([torch.ones_like(plan), counts.clamp(max=1).flatten(1)], 1)


class Recall(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # The heads start out from lenient to strict, each of them preferring the closest level of likeness.
        self.strictness = nn.Parameter(torch.linspace(-1.5, 1, HEADS)[:, None].repeat(1, _TRAITS))
        self.level_bias = nn.Parameter(torch.tensor([[3.0, -1.0, 1.0]]).repeat(HEADS, 1))

    def forward(self, traits: Tensor, comparable: Tensor, precedents: Tensor, memory: Memory) -> Tensor:
        """[tasks, HEADS, ANSWERS + 1]: the precedents' weighted answers, and how much weight they had."""
        tasks, rows = len(traits), precedents.flatten()
        theirs = memory.traits.index_select(0, rows).view(tasks, -1, _TRAITS)
        gaps = theirs.sub_(traits.to(theirs.dtype).unsqueeze(1)).abs_().mul_(comparable.unsqueeze(1))
        distances = (gaps @ (2 * self.strictness).exp().T).view(tasks, LEVELS, PER_LEVEL, HEADS)
        scores = (self.level_bias.T.unsqueeze(1) - distances).view(tasks, -1, HEADS)
        weights = scores.clamp(min=-40).exp() * (precedents != NONE).unsqueeze(-1)
        mass = weights.sum(1).unsqueeze(-1) + 0.01
        answers = memory.answers.index_select(0, rows).view(tasks, -1, ANSWERS)
        return torch.cat([weights.transpose(1, 2) @ answers / mass, mass.log() / 4], 2)
