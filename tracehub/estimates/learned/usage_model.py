"""The usage model of a snapshot: for each engine and memory unit its classes and, with enough runs, a network."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from encoders.checkpoint import StateDict
from encoders.dag_transformer.classes import ResourceClasses
from encoders.dag_transformer.predictor import UsagePredictor
from encoders.dag_transformer.support import MAX_EDGES
from tracehub.estimates.learned.usage_columns import Scope, as_graphs, scope_of
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.predictions import UsagePrediction


@dataclass
class EngineUsage:
    classes: ResourceClasses
    predictor: UsagePredictor | None
    digests: np.ndarray  # of the runs that the network learned from, ascending

    def predict(self, plans: Sequence[Graph]) -> list[UsagePrediction | None]:
        assert self.predictor
        graphs, answers = as_graphs(plans), list[UsagePrediction | None]([None] * len(plans))
        if len(chosen := np.flatnonzero(self.predictor.support.contains(graphs))):
            graphs = graphs if len(chosen) == len(plans) else graphs.take(chosen)
            probabilities, amounts, runtimes = self.predictor.predict(graphs)
            probabilities[:, np.isnan(self.classes.centres[:, 0, 0])] = np.nan
            columns = *np.exp(amounts).T, np.exp(runtimes), probabilities
            for plan, (first, end) in zip(chosen, pairwise(graphs.offsets.tolist()), strict=True):
                answers[plan] = UsagePrediction(*[column[first:end] for column in columns])
        return answers


@dataclass
class UsageModel:
    scopes: dict[Scope, EngineUsage]

    def classes(self, plan: Graph) -> ResourceClasses | None:
        engine = self.scopes.get(scope_of(plan.workflow))
        return engine.classes if engine else None

    def predict(self, plans: Sequence[Graph]) -> list[UsagePrediction | None]:
        """`None` for a plan unlike those that its engine's network learned from."""
        numbers, answers = defaultdict(list), dict[int, UsagePrediction | None]()
        for number, plan in enumerate(plans):
            engine = self.scopes.get(scope := scope_of(plan.workflow))
            if engine and engine.predictor and not is_too_dense(plan):
                numbers[scope].append(number)
        for scope, chosen in numbers.items():
            answers.update(zip(chosen, self.scopes[scope].predict([plans[at] for at in chosen]), strict=True))
        return [*map(answers.get, range(len(plans)))]

    def state_dict(self) -> StateDict:
        states = {}
        for number, (scope, engine) in enumerate(self.scopes.items()):
            network = {"predictor": engine.predictor.state_dict()} if engine.predictor else {}
            states[str(number)] = StateDict.joined(
                classes=StateDict(arrays=vars(engine.classes)),
                runs=StateDict({"scope": [*scope]}, {"digests": engine.digests}),
                **network,
            )
        return StateDict.joined(**states)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "UsageModel":
        scopes = {}
        for child in map(state.child, state.config):
            runs, has_network = child.child("runs"), "predictor" in child.config
            scopes[tuple(runs.config["scope"])] = EngineUsage(
                ResourceClasses(**child.child("classes").arrays),
                UsagePredictor.from_state_dict(child.child("predictor")) if has_network else None,
                runs.arrays["digests"],
            )
        return cls(scopes)


def is_too_dense(graph: Graph) -> bool:
    return sum([len(task.parents) for task in graph.workflow.tasks]) > MAX_EDGES
