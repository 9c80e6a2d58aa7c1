"""Finished runs as training examples: each is cut at a random moment, and what came after is the answer."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from encoders.data import Graphs
from encoders.usage.batches import Batch, Encoding, Outcomes
from encoders.usage.columns import (
    CPU_MEAN,
    DEPTH,
    INSTANCE_SHARES,
    MEASURE_OF_COLUMN,
    MEASURES,
    MEMORY_MEAN,
    QUANTILE_LEVELS,
    RUNTIME_P50,
    RUNTIME_QUANTILES,
    USAGE,
)
from encoders.usage.precedents import precedent_keys
from encoders.usage.settings import Settings
from encoders.usage.structure import turns
from encoders.usage.tensors import on_device

# A scheduler asks mostly about the tasks that can start now.
_LATER_TASK_WEIGHT = 0.3
_SHUFFLED_CUTS = 0.25
# Running workflows do not always report every measure.
_HIDDEN_MEASURES = 0.02


@dataclass
class Lesson:
    """A batch with its answers, all on the device that trains."""

    batch: Batch
    outcomes: Outcomes
    class_shares: Tensor  # [tasks, 2, classes]
    weights: Tensor  # [tasks]
    turns: Tensor  # [tasks]
    depths: Tensor  # [tasks]

    @classmethod
    def of(
        cls,
        graphs: Graphs,
        precedents: np.ndarray,
        weights: np.ndarray,
        encoding: Encoding,
        device: torch.device,
    ) -> "Lesson":
        shares = encoding.classes.soft_labels(graphs.nodes[:, USAGE])
        columns = [shares, weights, turns(graphs), graphs.nodes[:, DEPTH]]
        return cls(
            on_device(encoding.batch(graphs, encoding.features(graphs), precedents), device),
            on_device(encoding.outcomes(graphs, precedent_keys(graphs)), device),
            *(torch.tensor(column, dtype=torch.float32, device=device) for column in columns),
        )

    def cut(self, settings: Settings) -> tuple[Tensor, Tensor]:
        """What is shown, [tasks, usage columns], and how much each task's answer counts, [tasks]."""
        batch, known = self.batch, self.outcomes.known
        draws = torch.rand(len(batch.sizes), 2 + len(MEASURES), device=self.turns.device)
        if settings.published_form:
            next_turn = (1 + draws[:, 0] * (batch.sizes - 1)).floor()[batch.owners]
            shown = self.turns == next_turn - 1 if settings.latest_only else self.turns < next_turn
            return known * shown.unsqueeze(1), self.weights * (self.turns == next_turn)
        next_turn = (draws[:, 0] * batch.sizes).floor()[batch.owners]
        next_depth = torch.zeros_like(draws[:, 0]).index_add_(
            0, batch.owners, self.depths * (self.turns == next_turn)
        )
        next_depth, draws = next_depth[batch.owners], draws[batch.owners]
        # Tasks of one depth may finish in any order.
        shuffled = self.depths + torch.rand_like(self.depths) < next_depth + torch.rand_like(next_depth[:1])
        finished = torch.where(draws[:, 1] < _SHUFFLED_CUTS, shuffled, self.turns < next_turn)
        reported = (draws[:, 2:] > _HIDDEN_MEASURES)[:, _constant(tuple(MEASURE_OF_COLUMN), draws.device)]
        shown = known * finished.unsqueeze(1) * reported
        return shown, self.weights * ~finished * torch.where(self.depths <= next_depth, 1, _LATER_TASK_WEIGHT)

    def losses(self, logits: Tensor, quantities: Tensor) -> Tensor:
        """[members, tasks]: the classes' cross-entropy, the amounts' absolute error, the runtime's pinball loss."""
        usage, known = self.outcomes.usage, self.outcomes.known
        # A softmax over a short last dimension is slow.
        entropy = -(logits.movedim(3, 1).log_softmax(1).movedim(1, 3) * self.class_shares).sum((2, 3))
        amounts = slice(CPU_MEAN, MEMORY_MEAN + 1, MEMORY_MEAN - CPU_MEAN)
        errors = ((quantities[..., :2] - usage[:, amounts]).abs() * known[:, amounts]).sum(2)
        gaps = usage[:, None, RUNTIME_QUANTILES] - quantities[..., 2:, None]
        levels, shares = _constant(QUANTILE_LEVELS, gaps.device), _constant(INSTANCE_SHARES, gaps.device)
        pinball = (levels[:, None] * gaps + (-gaps).relu()).sum(2) @ shares
        return entropy + errors + pinball * known[:, RUNTIME_P50]


@cache
def _constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Copying it to a GPU at each step would make the host wait."""
    return torch.tensor(values, device=device)
