"""From DAGs to the arrays that the network and its trees read."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from encoders.checkpoint import StateDict
from encoders.dag_transformer.classes import ResourceClasses, class_points
from encoders.dag_transformer.columns import TARGETS, ColumnMap, is_finished, pick, stack
from encoders.dag_transformer.features import plan_features, progress_features, retrieval_features
from encoders.dag_transformer.masking import mask_at_random
from encoders.dag_transformer.retrieval import RETRIEVAL_KEYS, RetrievalIndex
from encoders.dag_transformer.scaler import Scaler
from encoders.data import Graphs

# What the attended task is to the attending one.
ITSELF, PARENT, CHILD = RELATIONS = range(3)
_SCALERS = ("plan", "progress", "query", "target")
_TASKS_TO_FIT_SCALERS = 30_000
# A tree must not tell apart two sums of the same numbers in another order.
_DECIMALS = 4


def attention_pairs(graphs: Graphs) -> np.ndarray:
    """[3, pairs]: attending task, attended task, relation. A task sees itself, its parents and its children."""
    tasks, edges = np.arange(len(graphs.nodes)), len(graphs.parents)
    attending, attended = [tasks, graphs.children, graphs.parents], [tasks, graphs.parents, graphs.children]
    relations = np.arange(len(RELATIONS)).repeat([len(tasks), edges, edges])
    return np.concatenate([*attending, *attended, relations]).reshape(3, -1)


def all_features(graphs: Graphs) -> dict[str, np.ndarray]:
    """Without the progress features if no task has finished, as they would all be unknown."""
    plan = plan_features(graphs)
    return plan | progress_features(graphs, plan) if is_finished(graphs.nodes).any() else plan


def in_batches(graphs: Graphs, tasks: int) -> Iterator[Graphs]:
    """Whole DAGs in their order, about this many tasks at a time."""
    return iter([graphs]) if len(graphs.nodes) <= tasks else map(graphs.take, graphs.pieces(tasks))


@dataclass
class InputEncoder:
    """All that is fitted to one engine's runs before the network sees them."""

    plan: Scaler
    progress: Scaler
    query: Scaler
    target: Scaler
    index: RetrievalIndex
    keys: np.ndarray  # [stored tasks, RETRIEVAL_KEYS]
    values: np.ndarray  # [stored tasks, outputs]: the soft labels, then the scaled targets

    @classmethod
    def fit(
        cls, runs: Graphs, usable: np.ndarray, classes: ResourceClasses, start: "InputEncoder | None" = None
    ) -> "InputEncoder":
        """Stores the `usable` tasks for retrieval. A network that carries on from `start` needs its scalers."""
        plan, progress, query, target = (
            [getattr(start, name) for name in _SCALERS] if start else _fit_scalers(runs)
        )
        keys = [query.transform(all_features(batch)).astype(np.float32) for batch in in_batches(runs, 2048)]
        labels = classes.soft_labels(class_points(runs.nodes)).reshape(len(usable), -1)
        values = np.hstack([labels, target.transform(pick(runs.nodes, *TARGETS))], dtype=np.float32)
        index = RetrievalIndex.of(runs, usable)
        return cls(
            plan, progress, query, target, index, np.nan_to_num(np.concatenate(keys)), np.nan_to_num(values)
        )

    def inputs(self, graphs: Graphs, features: ColumnMap, retrieved: np.ndarray) -> dict[str, np.ndarray]:
        """The arguments of `DagTransformer.forward`. Features are standardized, and NaN where unknown."""
        return {
            "plan": self.plan.transform(features),  # [tasks, plan features]
            "progress": self.progress.transform(features),  # [tasks, progress features]
            "depths": graphs.nodes["depth"].astype(np.float64),  # [tasks]
            "pairs": attention_pairs(graphs),
            "queries": self.query.transform(features),
            "retrieved": retrieved,
            "keys": self.keys,
            "values": self.values,
        }

    def tree_inputs(self, features: ColumnMap, rows: np.ndarray, summary: np.ndarray) -> np.ndarray:
        """[rows, tree features]. `summary` is what `RetrievalAttention` gave for those rows."""
        names = self.plan.names + self.progress.names
        table = stack(features, names)[rows]
        expected = self.target.inverse_transform(summary.mean(1)[:, -1 - len(TARGETS) : -1])
        ratios = retrieval_features(
            dict(zip(TARGETS, expected.T, strict=True)), dict(zip(names, table.T, strict=True))
        )
        # The most lenient head and the strictest.
        parts = [table, summary[:, 0], summary[:, -1], stack(ratios, [*ratios])]
        return np.concatenate(parts, 1).round(_DECIMALS).astype(np.float32)

    def state_dict(self) -> StateDict:
        return StateDict.joined(
            **{name: getattr(self, name).state_dict() for name in _SCALERS},
            index=StateDict(arrays=vars(self.index)),
            stored=StateDict(arrays={"keys": self.keys, "values": self.values}),
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "InputEncoder":
        plan, progress, query, target = (Scaler.from_state_dict(state.child(name)) for name in _SCALERS)
        index = RetrievalIndex(**state.child("index").arrays)
        return cls(plan, progress, query, target, index, **state.child("stored").arrays)


def _fit_scalers(runs: Graphs) -> list[Scaler]:
    random = np.random.default_rng(0)
    sample = next(in_batches(runs.take(random.permutation(len(runs))), _TASKS_TO_FIT_SCALERS))
    plan = plan_features(sample)
    progress = progress_features(mask_at_random(sample, random)[0], plan)
    keys, targets = pick(plan | progress, *RETRIEVAL_KEYS), pick(runs.nodes, *TARGETS)
    return [Scaler.fit(columns) for columns in (plan, progress, keys, targets)]
