"""The DAG-Transformer: Yu et al. (2022), "Workflow performance prediction based on graph structure aware deep
attention neural network". Here it answers for every unfinished task in one pass."""

import torch
from torch import Tensor, nn

from encoders.dag_transformer.classes import CLASSES, RESOURCES
from encoders.dag_transformer.columns import TARGETS
from encoders.dag_transformer.inputs import RELATIONS
from encoders.dag_transformer.retrieval import LEVELS, NONE, PER_LEVEL, RETRIEVAL_KEYS

LOGITS = len(RESOURCES) * CLASSES
OUTPUTS = LOGITS + len(TARGETS)
# Bounded scores can be exponentiated without first subtracting each task's largest.
_SCORE_LIMIT = 30.0
# In training, so that the network also learns what holds for a plan without earlier runs.
_LEVEL_DROPOUT = 0.3


class DepthEncoding(nn.Module):
    """A task's position is its longest path from a root (section 3.4.2).

        P[t, 2i] = sin(depth[t] / 10000^(2i / width)), and P[t, 2i + 1] is the cosine of the same angle.

    Shapes: [tasks] -> [tasks, width].
    """

    frequencies: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", 10_000 ** (torch.arange(0, width, 2) / -width))

    def forward(self, depths: Tensor) -> Tensor:
        angles = depths[:, None] * self.frequencies
        return torch.stack([angles, angles + torch.pi / 2], -1).sin().flatten(1)


class PeriodicEmbedding(nn.Module):
    """sin(w x + b) for each feature x, with learned w and b (Gorishniy et al. 2022, "On embeddings for numerical
    features in tabular deep learning"). It tells apart requests and counts that lie close together.

    Shapes: [tasks, features] -> [tasks, waves * features].
    """

    def __init__(self, features: int, waves: int) -> None:
        super().__init__()
        self.frequencies = nn.Parameter(2 * torch.randn(waves, features))
        self.phases = nn.Parameter(2 * torch.pi * torch.rand(waves, features))

    def forward(self, features: Tensor) -> Tensor:
        return torch.sin(features[:, None] * self.frequencies + self.phases).flatten(1)


class DagAttention(nn.Module):
    """Multi-head attention along a DAG's edges (section 3.4.3.2).

        softmax(Q K^T / sqrt(d) + M) V

    M is minus infinity except at the listed pairs, where it is a learned bias for itself, a parent or a child.
    The list grows with the edges, where the matrix would grow with the square of the tasks.

    Shapes: tasks [tasks, width] and pairs [3, pairs] (see `attention_pairs`) -> [tasks, width].
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.relation_bias = nn.Embedding(len(RELATIONS), heads)
        self.merge = nn.Linear(width, width)

    def forward(self, tasks: Tensor, pairs: Tensor) -> Tensor:
        attending, attended, relations = pairs.unbind()
        queries, keys, values = self.project(tasks).unflatten(1, (3, self.heads, -1)).unbind(1)
        products = (queries.index_select(0, attending) * keys.index_select(0, attended)).sum(2)
        scores = products * queries.shape[2] ** -0.5 + self.relation_bias(relations)
        weights = scores.clamp(-_SCORE_LIMIT, _SCORE_LIMIT).exp()[..., None]
        weighted = torch.cat([weights * values.index_select(0, attended), weights], 2).flatten(1)
        sums = weighted.new_zeros(tasks.shape[0], weighted.shape[1])
        sums = sums.scatter_add(0, attending[:, None].expand_as(weighted), weighted).unflatten(
            1, (self.heads, -1)
        )
        return self.merge((sums[..., :-1] / sums[..., -1:]).flatten(1))


class EncoderLayer(nn.Module):
    """x = LayerNorm(x + DagAttention(x)), then LayerNorm(x + FeedForward(x)). Shapes: as `DagAttention`."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = DagAttention(width, heads)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width), nn.Dropout(dropout)
        )
        self.norm = nn.LayerNorm(width, elementwise_affine=False)

    def forward(self, tasks: Tensor, pairs: Tensor) -> Tensor:
        tasks = self.norm(tasks + self.attention(tasks, pairs))
        return self.norm(tasks + self.feed_forward(tasks))


class RetrievalAttention(nn.Module):
    """What the retrieved tasks j used, weighed by how like this run theirs were. For each head:

        w_j = exp(bias[level of j] - sum_k scale_k |query_k - key_jk|),  over the known k
        output = (sum_j w_j value_j / W, log W),  where W = 0.01 + sum_j w_j

    Shapes: queries [tasks, RETRIEVAL_KEYS], NaN where unknown; retrieved [tasks, LEVELS * PER_LEVEL], rows of
    keys [stored, RETRIEVAL_KEYS] and values [stored, OUTPUTS] -> [tasks, heads, OUTPUTS + 1].
    """

    def __init__(self, heads: int) -> None:
        super().__init__()
        # The heads start out from lenient to strict, each of them preferring the closest level.
        self.log_scale = nn.Parameter(torch.linspace(-1.5, 1, heads)[:, None].repeat(1, len(RETRIEVAL_KEYS)))
        self.level_bias = nn.Parameter(torch.tensor([3.0, -1.0, 1.0]).repeat(heads, 1))

    def forward(self, queries: Tensor, retrieved: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        # Sharp weights need more digits than bfloat16 has.
        with torch.autocast(queries.device.type, enabled=False):
            rows, known = retrieved.clamp(min=0), ~queries.isnan()
            keys, values = (
                nn.functional.embedding(rows, table).to(queries.dtype) for table in (keys, values)
            )
            gaps = (keys - _zero_filled(queries)[:, None]).abs()
            distances = ((2 * self.log_scale).exp() * known[:, None]) @ gaps.mT
            scores = self.level_bias[..., None] - distances.unflatten(2, (LEVELS, PER_LEVEL))
            if self.training:
                dropped = torch.rand_like(scores[:, :1, :, :1]) < _LEVEL_DROPOUT
                scores = scores.masked_fill(dropped, -_SCORE_LIMIT)
            weights = scores.flatten(2).clamp(min=-_SCORE_LIMIT).exp() * (retrieved != NONE)[:, None]
            total = weights.sum(2, keepdim=True) + 0.01
            return torch.cat([weights @ values / total, total.log() / 4], 2)


class DagTransformer(nn.Module):
    """Embeds each task, passes it through `EncoderLayer`s, and corrects what the retrieved tasks used.

        r = RetrievalAttention(...)
        h = MLP([plan, PeriodicEmbedding(plan), progress, DepthEncoding(depth), r])
        output = Linear(EncoderLayers(h)) + gain * (the mean of r over heads)

    Shapes: see `InputEncoder.inputs` for the arguments. It returns class logits [tasks, cpu and memory, classes],
    the scaled `TARGETS` [tasks, 5], and r, which the trees read.
    """

    gain: Tensor

    def __init__(
        self,
        plan_features: int,
        progress_features: int,
        width: int = 48,
        layers: int = 1,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        heads, waves, positions = 4, 4, 16
        self.retrieval = RetrievalAttention(heads)
        self.periodic = PeriodicEmbedding(plan_features, waves)
        self.positions = DepthEncoding(positions)
        inputs = (1 + waves) * plan_features + progress_features + positions + heads * (OUTPUTS + 1)
        self.embed = nn.Sequential(
            nn.Linear(inputs, 2 * width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(2 * width, width)
        )
        self.layers = nn.ModuleList(EncoderLayer(width, heads, dropout) for _ in range(layers))
        self.head = nn.Linear(width, OUTPUTS)
        nn.init.zeros_(self.head.weight)
        # A class that all retrieved tasks had starts with a lead of 3, so a little training is enough.
        self.register_buffer("gain", torch.tensor([3.0] * LOGITS + [1.0] * len(TARGETS)))

    def forward(
        self,
        plan: Tensor,
        progress: Tensor,
        depths: Tensor,
        pairs: Tensor,
        queries: Tensor,
        retrieved: Tensor,
        keys: Tensor,
        values: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        summary, plan = self.retrieval(queries, retrieved, keys, values), _zero_filled(plan)
        parts = [
            plan,
            self.periodic(plan),
            _zero_filled(progress),
            self.positions(depths),
            summary.flatten(1),
        ]
        tasks = self.embed(torch.cat(parts, 1))
        for layer in self.layers:
            tasks = layer(tasks, pairs)
        outputs = self.head(tasks) + self.gain * summary.mean(1)[:, :OUTPUTS]
        return outputs[:, :LOGITS].unflatten(1, (len(RESOURCES), CLASSES)), outputs[:, LOGITS:], summary


def _zero_filled(features: Tensor) -> Tensor:
    return features.masked_fill(features.isnan(), 0)
