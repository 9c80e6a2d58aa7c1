"""The DAG-Transformer (Yu et al. 2022), which here answers for every unfinished task in one pass."""

import torch
from torch import Tensor, nn

from encoders.usage.attention import EncoderLayer, dropped, sum_into
from encoders.usage.batches import POSITION_WIDTH, Batch
from encoders.usage.classes import CLASSES
from encoders.usage.columns import MEASURE_OF_COLUMN, MEASURES, USAGE_COLUMNS
from encoders.usage.features import PLAN_FEATURES
from encoders.usage.recall import ANSWERS, RECALLED, Memory, Recall, run_traits
from encoders.usage.settings import Settings

_SEEN = USAGE_COLUMNS + len(MEASURES)
_WAVES = 4


class DagTransformer(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.published_form = settings.published_form
        self.embed = PublishedEmbedding(settings) if settings.published_form else Embedding(settings)
        self.recall = Recall() if settings.precedents else None
        self.layers = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.layers))
        self.read_out = nn.Linear(settings.width, ANSWERS)
        nn.init.zeros_(self.read_out.weight)
        nn.init.zeros_(self.read_out.bias)

    def forward(self, batch: Batch, shown: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """Class logits [tasks, 2, classes] and scaled quantities [tasks, quantities].

        `shown`, [tasks, measures], is 1 where the network may see what a task used.
        """
        usage = batch.usage * shown[:, MEASURE_OF_COLUMN]
        recalled = None
        if self.recall is not None:
            recalled = self.recall(*run_traits(batch, usage, shown), batch.precedents, memory)
        tasks = self.embed(batch, torch.cat([usage, shown], 1), recalled)
        for layer in self.layers:
            tasks = layer(tasks, batch.pairs)
        if self.published_form:
            tasks = (sum_into(batch.owners, tasks, len(batch.sizes)) / batch.sizes)[batch.owners]
        answers = self.read_out(tasks)
        logits, quantities = answers[:, : 2 * CLASSES], answers[:, 2 * CLASSES :]
        if recalled is not None:
            # The network corrects what the precedents say, so it is of use after little training.
            usual = recalled.mean(1)
            logits = logits + 3 * usual[:, : 2 * CLASSES]
            quantities = quantities + usual[:, 2 * CLASSES : ANSWERS]
        return logits.unflatten(1, (2, CLASSES)), quantities


class Embedding(nn.Module):
    """A task's plan, its own and its predecessors' usage, its precedents and its position."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.dropout = settings.dropout
        waved = PLAN_FEATURES + USAGE_COLUMNS
        # Waves of learned length tell apart requests and counts that lie close together.
        self.frequencies = nn.Parameter(torch.randn(waved, _WAVES) * 2)
        self.phases = nn.Parameter(torch.rand(waved, _WAVES) * 2 * torch.pi)
        inputs = waved * _WAVES + PLAN_FEATURES + 3 * _SEEN + POSITION_WIDTH + RECALLED * settings.precedents
        self.expand = nn.Linear(inputs, 64)
        self.project = nn.Linear(64, settings.width)

    def forward(self, batch: Batch, seen: Tensor, recalled: Tensor | None) -> Tensor:
        of_parents = _mean_of_seen(sum_into(batch.children, seen.index_select(0, batch.parents), len(seen)))
        of_run = _mean_of_seen(sum_into(batch.owners, seen, len(batch.sizes))).index_select(0, batch.owners)
        waved = torch.cat([batch.plan, of_parents[:, :USAGE_COLUMNS]], 1)
        waves = torch.addcmul(self.phases, waved.unsqueeze(-1), self.frequencies).sin().flatten(1)
        inputs = [waves, batch.plan, seen, of_parents, of_run, batch.positions]
        if recalled is not None:
            inputs.append(recalled.flatten(1))
        hidden = self.expand(torch.cat(inputs, 1)).relu()
        return self.project(dropped(hidden, self.dropout) if self.training else hidden)


def _mean_of_seen(sums: Tensor) -> Tensor:
    usage, counts = sums[:, :USAGE_COLUMNS], sums[:, USAGE_COLUMNS:]
    return torch.cat([usage / counts.clamp(min=1)[:, MEASURE_OF_COLUMN], counts.log1p()], 1)


class PublishedEmbedding(nn.Module):
    """Conv(ResNet(X) + ResNet(P)) with ResNet(X) = X + Conv(Conv(X)); a 1x1 convolution is a linear map."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.inputs = nn.ModuleList(nn.Linear(size, width) for size in (1 + USAGE_COLUMNS, POSITION_WIDTH))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.Linear(width, width)) for _ in self.inputs
        )
        self.project = nn.Linear(width, width)

    def forward(self, batch: Batch, seen: Tensor, recalled: None) -> Tensor:
        finished = seen[:, USAGE_COLUMNS:].amax(1, keepdim=True)
        features, positions = self.inputs[0](batch.plan * finished), self.inputs[1](batch.positions)
        return self.project(features + self.blocks[0](features) + positions + self.blocks[1](positions))
