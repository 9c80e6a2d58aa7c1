"""One encoder layer of the DAG-Transformer (Yu et al. 2022, section 3.4.3.2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from encoders.usage.settings import Settings
from encoders.usage.structure import RELATIONS

# Bounded scores can be exponentiated without first subtracting each task's largest.
_SCORE_LIMIT = 30.0


def masked_attention(queries: Tensor, keys: Tensor, values: Tensor, pairs: Tensor, bias: Tensor) -> Tensor:
    """softmax(Q K^T / sqrt(d) + M) V, where M is `bias` at the listed pairs and minus infinity elsewhere.

    queries, keys, values and the result: [tasks, heads, d]. pairs: see `dag_mask`. bias: [relations, heads].
    """
    attending, attended, relations = pairs
    products = (queries.index_select(0, attending) * keys.index_select(0, attended)).sum(-1)
    scores = bias.index_select(0, relations).add(products, alpha=queries.shape[-1] ** -0.5)
    weights = scores.clamp(-_SCORE_LIMIT, _SCORE_LIMIT).exp()
    weighted = (weights.unsqueeze(-1) * values.index_select(0, attended)).flatten(1)
    sums = sum_into(attending, weighted, len(values)).view(values.shape)
    return sums / sum_into(attending, weights, len(values)).unsqueeze(-1)


def sum_into(receivers: Tensor, rows: Tensor, count: int) -> Tensor:
    """[rows, columns] -> [count, columns]."""
    places = receivers.unsqueeze(1).expand_as(rows)
    return rows.new_zeros(count, rows.shape[1]).scatter_add_(0, places, rows)


class EncoderLayer(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.heads, self.dropout = settings.heads, settings.dropout
        self.project = nn.Linear(width, 3 * width)
        self.relation_bias = nn.Parameter(torch.randn(len(RELATIONS), settings.heads))
        self.merge = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, settings.feed_forward)
        self.contract = nn.Linear(settings.feed_forward, width)
        self.output_norm = nn.LayerNorm(width)

    def forward(self, tasks: Tensor, pairs: Tensor) -> Tensor:
        queries, keys, values = self.project(tasks).view(len(tasks), 3, self.heads, -1).unbind(1)
        attended = masked_attention(queries, keys, values, pairs, self.relation_bias)
        tasks = self.attention_norm(tasks + self.merge(attended.flatten(1)))
        change = self.contract(functional.relu(self.expand(tasks)))
        return self.output_norm(tasks + (dropped(change, self.dropout) if self.training else change))


def dropped(values: Tensor, share: float) -> Tensor:
    """Dropout. On a CPU, drawing uniform numbers is several times as fast as torch's Bernoulli sampler."""
    return values * (torch.rand_like(values) >= share) / (1 - share)
