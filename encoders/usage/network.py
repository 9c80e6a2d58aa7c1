"""The DAG-Transformer (Yu et al. 2022), which here answers for every unfinished task in one pass."""

import torch
from torch import Tensor, nn

from encoders.usage.attention import EncoderLayer, sum_into
from encoders.usage.batches import POSITION_WIDTH, Batch
from encoders.usage.classes import CLASSES
from encoders.usage.columns import MEASURES, USAGE_COLUMNS
from encoders.usage.features import PLAN_FEATURES
from encoders.usage.members import MemberLinear, dropped
from encoders.usage.predecessors import CIRCLES, ITSELF, PARENTS, Predecessors
from encoders.usage.recall import ANSWERS, RECALLED, Memory, Recall
from encoders.usage.settings import Settings

_SEEN = USAGE_COLUMNS + len(MEASURES)
_WAVES = 4
_MANY = 30  # finished tasks; more say no more
_LOGITS = 2 * CLASSES
# A class that all precedents had starts with this much lead.
_PRECEDENT_LOGIT = 3.0


class DagTransformer(nn.Module):
    """Its members are trained apart, and their answers averaged.

    Only half of them see precedents. The others have to learn what holds across plans, so they err differently.
    """

    precedent_gains: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.published_form = settings.published_form
        self.embed = PublishedEmbedding(settings) if settings.published_form else Embedding(settings)
        self.recall = Recall() if settings.precedents else None
        self.layers = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.layers))
        self.read_out = MemberLinear(settings.members, settings.width, ANSWERS)
        nn.init.zeros_(self.read_out.weight)
        gains = torch.zeros(settings.members, 1, ANSWERS)
        gains[: settings.members // 2] = torch.tensor(
            [_PRECEDENT_LOGIT] * _LOGITS + [1] * (ANSWERS - _LOGITS)
        )
        self.register_buffer("precedent_gains", gains)

    def forward(self, batch: Batch, shown: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """Class logits [members, tasks, 2, classes] and scaled quantities [members, tasks, quantities].

        `shown`, [tasks, usage columns], is 1 where the network may see what a task used.
        """
        before = Predecessors.of(batch, shown)
        recalled = self.recall(batch, before, memory) if self.recall is not None else None
        tasks = self.embed(batch, before, recalled)
        for layer in self.layers:
            tasks = layer(tasks, batch.pairs)
        if self.published_form:
            tasks = (sum_into(batch.owners, tasks[0], len(batch.sizes)) / batch.sizes)[None, batch.owners]
        answers = self.read_out(tasks)
        if recalled is not None:
            # The network corrects what the precedents say, so it is of use after little training.
            answers = answers.addcmul(self.precedent_gains, recalled.mean(1)[:, :ANSWERS])
        return answers[..., :_LOGITS].unflatten(2, (2, CLASSES)), answers[..., _LOGITS:]

    def hidden_matrices(self) -> list[nn.Parameter]:
        linear = (module for module in self.modules() if isinstance(module, MemberLinear))
        return [module.weight for module in linear if module is not self.read_out]


class Embedding(nn.Module):
    """A task's plan, its own and its predecessors' usage, its precedents and its position."""

    measures: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.members, self.dropout = settings.members, settings.dropout
        waved = PLAN_FEATURES + USAGE_COLUMNS
        # Waves of learned length tell apart requests and counts that lie close together.
        self.frequencies = nn.Parameter(2 * torch.randn(_WAVES, waved))
        self.phases = nn.Parameter(2 * torch.pi * torch.rand(_WAVES, waved))
        inputs = waved * _WAVES + PLAN_FEATURES + len(CIRCLES) * _SEEN + POSITION_WIDTH
        self.expand = MemberLinear(settings.members, inputs, settings.feed_forward)
        self.expand_recalled = (
            MemberLinear(settings.members // 2, RECALLED, settings.feed_forward)
            if settings.precedents
            else None
        )
        self.project = MemberLinear(settings.members, settings.feed_forward, settings.width)
        self.register_buffer("measures", torch.tensor(MEASURES), persistent=False)

    def forward(self, batch: Batch, before: Predecessors, recalled: Tensor | None) -> Tensor:
        waved = torch.cat([batch.plan, before.means[:, PARENTS]], 1)
        waves = torch.addcmul(self.phases, waved.unsqueeze(1), self.frequencies).sin()
        counts = before.counts[..., self.measures].clamp(max=_MANY).log1p()
        parts = [waves.flatten(1), batch.plan, before.means.flatten(1), counts.flatten(1), batch.positions]
        hidden = self.expand(torch.cat(parts, 1).expand(self.members, -1, -1))
        if recalled is not None and self.expand_recalled is not None:
            half = self.members // 2
            hidden[:half] += self.expand_recalled(recalled.flatten(1).expand(half, -1, -1))
        hidden = hidden.relu()
        return self.project(dropped(hidden, self.dropout) if self.training else hidden)


class PublishedEmbedding(nn.Module):
    """Conv(ResNet(X) + ResNet(P)) with ResNet(X) = X + Conv(Conv(X)); a 1x1 convolution is a linear map."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.inputs = nn.ModuleList(
            MemberLinear(1, size, width) for size in (1 + USAGE_COLUMNS, POSITION_WIDTH)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(MemberLinear(1, width, width), MemberLinear(1, width, width)) for _ in self.inputs
        )
        self.project = MemberLinear(1, width, width)

    def forward(self, batch: Batch, before: Predecessors, recalled: None) -> Tensor:
        finished = before.counts[:, ITSELF].amax(1, keepdim=True)
        features, positions = (
            self.inputs[0]((batch.plan * finished)[None]),
            self.inputs[1](batch.positions[None]),
        )
        return self.project(features + self.blocks[0](features) + positions + self.blocks[1](positions))
