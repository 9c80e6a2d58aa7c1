"""One encoder layer of the DAG-Transformer (Yu et al. 2022, section 3.4.3.2)."""

import torch
from torch import Tensor, nn

from encoders.usage.members import MemberLinear, dropped
from encoders.usage.settings import Settings
from encoders.usage.structure import RELATIONS

# Bounded scores can be exponentiated without first subtracting each task's largest.
_SCORE_LIMIT = 30.0
_PAIRS_AT_A_TIME = 30_000


def masked_attention(queries: Tensor, keys: Tensor, values: Tensor, pairs: Tensor, bias: Tensor) -> Tensor:
    """softmax(Q K^T / sqrt(d) + M) V, where M is `bias` at the listed pairs and minus infinity elsewhere.

    queries, keys, values and the result: [tasks, heads, d]. pairs: see `dag_mask`. bias: [relations, heads].
    """
    sums, totals = _weighted_sums(queries, keys, values, pairs[:, :_PAIRS_AT_A_TIME], bias)
    for start in range(_PAIRS_AT_A_TIME, pairs.shape[1], _PAIRS_AT_A_TIME):
        more = _weighted_sums(queries, keys, values, pairs[:, start : start + _PAIRS_AT_A_TIME], bias)
        sums, totals = sums + more[0], totals + more[1]
    return sums.view(values.shape) / totals.unsqueeze(-1)


def _weighted_sums(
    queries: Tensor, keys: Tensor, values: Tensor, pairs: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    attending, attended, relations = pairs.unbind()
    products = (queries.index_select(0, attending) * keys.index_select(0, attended)).sum(-1)
    scores = bias.index_select(0, relations).add(products, alpha=queries.shape[-1] ** -0.5)
    weights = scores.clamp(-_SCORE_LIMIT, _SCORE_LIMIT).exp()
    weighted = (weights.unsqueeze(-1) * values.index_select(0, attended)).flatten(1)
    return sum_into(attending, weighted, values.shape[0]), sum_into(attending, weights, values.shape[0])


def sum_into(receivers: Tensor, rows: Tensor, count: int) -> Tensor:
    """[rows, columns] -> [count, columns]."""
    places = receivers.unsqueeze(1).expand_as(rows)
    return rows.new_zeros(count, rows.shape[1]).scatter_add_(0, places, rows)


class EncoderLayer(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        members, width = settings.members, settings.width
        self.heads, self.dropout = settings.heads, settings.dropout
        self.project = MemberLinear(members, width, 3 * width)
        self.relation_bias = nn.Parameter(torch.randn(len(RELATIONS), members * settings.heads))
        self.merge = MemberLinear(members, width, width)
        self.expand = MemberLinear(members, width, settings.feed_forward)
        self.contract = MemberLinear(members, settings.feed_forward, width)

    def forward(self, tasks: Tensor, pairs: Tensor) -> Tensor:
        """[members, tasks, width], in and out. For the attention, another member is only more heads."""
        members, count, width = tasks.shape
        projected = self.project(tasks).view(members, count, 3, width).permute(2, 1, 0, 3)
        queries, keys, values = projected.reshape(3, count, members * self.heads, -1).unbind()
        attended = masked_attention(queries, keys, values, pairs, self.relation_bias)
        tasks = torch.layer_norm(
            tasks + self.merge(attended.view(count, members, width).transpose(0, 1)), [width]
        )
        change = self.contract(self.expand(tasks).relu())
        return torch.layer_norm(tasks + (dropped(change, self.dropout) if self.training else change), [width])
