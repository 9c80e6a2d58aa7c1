"""Attention over a task's precedents: what they used, weighed by how like this run theirs were."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from encoders.graphs import Graphs
from encoders.usage.batches import Batch, Encoding, in_parts
from encoders.usage.classes import CLASSES
from encoders.usage.columns import CPU_MEAN, QUANTITIES, RUNTIME_P90
from encoders.usage.features import COMPARED_FEATURES
from encoders.usage.precedents import LEVELS, NONE, PER_LEVEL, precedent_keys
from encoders.usage.predecessors import OTHER_ROOTS, PARENTS, Predecessors

HEADS = 4
ANSWERS = 2 * CLASSES + len(QUANTITIES)
RECALLED = HEADS * (ANSWERS + 1)

_COMPARED_USAGE = slice(CPU_MEAN, RUNTIME_P90 + 1, 2)  # mean cores, mean memory, short and long runtime
_TRAITS = COMPARED_FEATURES + 2 * 4
# Precedents that are all far off then add up to nothing.
_WEIGHT_OF_NONE = 0.01
_TASKS_AT_A_TIME = 8192


@dataclass
class Memory:
    """The tasks that can be precedents. Row 0 stands for none."""

    traits: Tensor  # [1 + tasks, traits]
    answers: Tensor  # [1 + tasks, ANSWERS]: the classes' shares, then the scaled quantities

    @classmethod
    def of(cls, graphs: Graphs, encoding: Encoding) -> "Memory":
        traits, answers = [torch.zeros(1, _TRAITS)], [torch.zeros(1, ANSWERS)]
        for part in in_parts(graphs, _TASKS_AT_A_TIME):
            batch = encoding.batch(part, precedent_keys(part), precedents=np.empty(0))
            traits.append(_traits(batch.plan, Predecessors.of(batch, batch.known).means))
            answers.append(torch.cat([encoding.class_shares(part).flatten(1), batch.usage[:, QUANTITIES]], 1))
        return cls(torch.cat(traits), torch.cat(answers))

    def to(self, device: torch.device) -> "Memory":
        return Memory(self.traits.to(device), self.answers.to(device))


def _traits(plan: Tensor, usage: Tensor) -> Tensor:
    """What sets a task's run apart from others: the plan's size around it, and its parents' and the roots' usage."""
    around = usage[:, PARENTS : OTHER_ROOTS + 1, _COMPARED_USAGE]
    return torch.cat([plan[:, :COMPARED_FEATURES], around.flatten(1)], 1)


class Recall(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # The heads start out from lenient to strict, each of them preferring the closest level of likeness.
        self.strictness = nn.Parameter(torch.linspace(-1.5, 1, HEADS)[:, None].repeat(1, _TRAITS))
        self.level_bias = nn.Parameter(torch.tensor([[3.0, -1.0, 1.0]]).repeat(HEADS, 1))

    def forward(self, batch: Batch, before: Predecessors, memory: Memory) -> Tensor:
        """[tasks, HEADS, ANSWERS + 1]: the precedents' weighted answers, and how much weight they had."""
        traits, precedents = _traits(batch.plan, before.means), batch.precedents
        comparable = _traits(torch.ones_like(batch.plan), before.counts).clamp_(max=1)
        tasks, rows = traits.shape[0], precedents.flatten()
        theirs = memory.traits.index_select(0, rows).view(tasks, -1, _TRAITS)
        gaps = theirs.sub_(traits.unsqueeze(1)).abs_().mul_(comparable.unsqueeze(1))
        distances = ((2 * self.strictness).exp() @ gaps.mT).view(tasks, HEADS, LEVELS, PER_LEVEL)
        scores = (self.level_bias.unsqueeze(-1) - distances).view(tasks, HEADS, -1)
        weights = scores.clamp(min=-30).exp() * (precedents != NONE).unsqueeze(1)
        mass = weights.sum(2, keepdim=True) + _WEIGHT_OF_NONE
        answers = memory.answers.index_select(0, rows).view(tasks, -1, ANSWERS)
        return torch.cat([weights.bmm(answers) / mass, mass.log() / 4], 2)
