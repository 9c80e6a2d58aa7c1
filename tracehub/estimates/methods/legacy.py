"""The earlier models behind `Predictor`, until both are rebuilt."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from encoders.data import Graphs
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.predictions import Classes, UsagePrediction
from tracehub.estimates.methods.usage.rows import as_array, scope_of, task_rows


class _Classes:
    def __init__(self, classes: Any) -> None:
        self._classes = classes

    def labels(self, usage: np.ndarray) -> np.ndarray:
        padded = np.full((*usage.shape[:-2], 11), np.nan)
        padded[..., :4] = usage.reshape(*usage.shape[:-2], 4)
        return self._classes.labels(padded)


class LegacyPredictor:
    usage: Any

    def predict_usage(self, plans: Sequence[Graph]) -> list[UsagePrediction | None]:
        found: list[UsagePrediction | None] = [None] * len(plans)
        by_scope = defaultdict(list)
        for position, plan in enumerate(plans):
            if plan.workflow.positional_ids:
                by_scope[scope_of(plan.workflow)].append(position)
        for scope, positions in by_scope.items():
            learned = self.usage.scopes.get(scope) if self.usage else None
            if not (learned and learned.predictor):
                continue
            offsets, parents, degrees, rows = [0], [], list[int](), []
            for plan in (plans[position] for position in positions):
                parents += [offsets[-1] + parent for each in plan.dag.parents for parent in each]
                degrees += map(len, plan.dag.parents)
                offsets.append(len(degrees))
                rows += task_rows(plan)
            children = np.arange(len(rows)).repeat(degrees)
            answers = learned.predictor.predict(
                Graphs(as_array(rows), np.array(parents, np.int64), children, np.array(offsets))
            )
            for number, position in enumerate(positions):
                part = answers[offsets[number] : offsets[number + 1]]
                amounts = np.exp(part.logs)
                found[position] = UsagePrediction(
                    amounts[:, 0], amounts[:, 1], amounts[:, 2:], part.probabilities
                )
        return found

    def classes(self, plan: Graph) -> Classes | None:
        learned = self.usage.scopes.get(scope_of(plan.workflow)) if self.usage else None
        return _Classes(learned.classes) if learned else None
