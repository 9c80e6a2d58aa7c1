"""The DAG-Transformer (Yu et al. 2022), which here answers for every unfinished task in one pass."""

from dataclasses import dataclass, replace

import numpy as np

from encoders.usage.arrays import Array, Library
from encoders.usage.attention import masked_attention
from encoders.usage.batches import POSITION_WIDTH, Batch
from encoders.usage.classes import CLASSES
from encoders.usage.features import COMPARED_FEATURES, PLAN_FEATURES
from encoders.usage.predecessors import ITSELF, PARENTS, Predecessors
from encoders.usage.recall import ANSWERS, HEADS, PrecedentTable, recall
from encoders.usage.settings import Settings

LOGITS = 2 * CLASSES


@dataclass
class DagTransformer:
    """Its members are small networks that are trained apart, side by side, and whose answers are averaged.

    Only half of them see precedents. The others have to learn what holds across plans, so they err differently.
    """

    settings: Settings
    weights: dict[str, Array]  # see `initial_weights`
    library: Library

    def recall(
        self, plan: Array, precedents: Array, before: Predecessors, table: PrecedentTable
    ) -> Array | None:
        if not self.settings.precedents:
            return None
        strictness, level_bias = self.weights["recall.strictness"], self.weights["recall.level_bias"]
        return recall(self.library, strictness, level_bias, plan, precedents, before, table)

    def answer(self, batch: Batch, before: Predecessors, recalled: Array | None) -> tuple[Array, Array]:
        """Class logits [members, tasks, 2, classes] and scaled quantities [members, tasks, quantities]."""
        published = self.settings.published_form
        tasks = self._embed_as_published(batch, before) if published else self._embed(batch, before, recalled)
        for layer in range(self.settings.layers):
            tasks = self._encode(f"layers.{layer}", tasks, batch.pairs)
        if published:
            means = self.library.sum_into(batch.owners, tasks[0], len(batch.sizes)) / batch.sizes[:, None]
            tasks = means[None, batch.owners]
        answers = self._linear("read_out", tasks)
        if recalled is not None:
            # The network corrects what the precedents say, so it is of use after little training.
            answers = answers + self.weights["precedent_gains"] / HEADS * recalled.sum(1)[:, :ANSWERS]
        return answers[..., :LOGITS].reshape(len(answers), -1, 2, CLASSES), answers[..., LOGITS:]

    def before_the_run(self) -> "DagTransformer":
        """The same NumPy network for `Predecessors.none`: half its inputs are then constant, and join the bias."""
        if self.settings.published_form:
            return self
        weights = dict(self.weights)
        phases, expand = weights["embed.phases"], weights["embed.expand.weight"]
        waves, rest = np.arange(phases.size).reshape(phases.shape), np.arange(phases.size, expand.shape[1])
        constant = (
            np.sin(phases[:, PLAN_FEATURES:]).reshape(1, -1) @ expand[:, waves[:, PLAN_FEATURES:].ravel()]
        )
        kept = [*waves[:, :PLAN_FEATURES].ravel(), *rest[:PLAN_FEATURES], *rest[-POSITION_WIDTH:]]
        weights["embed.expand.weight"] = expand.take(kept, 1)
        weights["embed.expand.bias"] = weights["embed.expand.bias"] + constant
        widths = {
            "embed.phases": PLAN_FEATURES,
            "embed.frequencies": PLAN_FEATURES,
            "recall.strictness": COMPARED_FEATURES,
        }
        weights |= {name: weights[name][:, : widths[name]].copy() for name in widths.keys() & weights.keys()}
        return replace(self, weights=weights)

    def _embed(self, batch: Batch, before: Predecessors, recalled: Array | None) -> Array:
        """A task's plan, its own and its predecessors' usage, its precedents and its position."""
        library, count = self.library, len(batch.plan)
        waved = library.joined([batch.plan, before.means[:, PARENTS]])
        # Waves of learned length tell apart requests and counts that lie close together.
        waves = library.sin(waved[:, None] * self.weights["embed.frequencies"] + self.weights["embed.phases"])
        parts = [waves, batch.plan, before.means, before.log_counts, batch.positions]
        hidden = self._linear("embed.expand", library.joined([part.reshape(count, -1) for part in parts]))
        if recalled is not None:
            hidden[: len(hidden) // 2] += self._linear("embed.expand_recalled", recalled.reshape(count, -1))
        return self._linear("embed.project", library.dropped(library.relu(hidden), self.settings.dropout))

    def _embed_as_published(self, batch: Batch, before: Predecessors) -> Array:
        """Conv(ResNet(X) + ResNet(P)) with ResNet(X) = X + Conv(Conv(X)); a 1x1 convolution is a linear map."""
        finished = (before.known[:, ITSELF].sum(1) > 0)[:, None]
        total = 0
        for number, inputs in enumerate([batch.plan * finished, batch.positions]):
            tasks, block = self._linear(f"embed.inputs.{number}", inputs), f"embed.blocks.{number}"
            total = total + tasks + self._linear(f"{block}.1", self._linear(f"{block}.0", tasks))
        return self._linear("embed.project", total)

    def _encode(self, layer: str, tasks: Array, pairs: Array) -> Array:
        """[members, tasks, width], in and out. For the attention, another member is only more heads."""
        library, (members, count, width) = self.library, tasks.shape
        projected = self._linear(f"{layer}.project", tasks).reshape(members, count, 3, width).swapaxes(0, 2)
        queries, keys, values = projected.reshape(3, count, members * self.settings.heads, -1)
        bias = self.weights[f"{layer}.relation_bias"]
        attended = masked_attention(library, queries, keys, values, pairs, bias)
        attended = attended.reshape(count, members, width).swapaxes(0, 1)
        tasks = library.normalized(tasks + self._linear(f"{layer}.merge", attended))
        change = self._linear(f"{layer}.contract", library.relu(self._linear(f"{layer}.expand", tasks)))
        return library.normalized(tasks + library.dropped(change, self.settings.dropout))

    def _linear(self, name: str, tasks: Array) -> Array:
        return self.library.linear(tasks, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
