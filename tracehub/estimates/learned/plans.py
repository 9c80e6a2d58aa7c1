"""Plans as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from encoders.checkpoint import StateDict
from encoders.data import Graphs, GraphsBuilder
from encoders.features import REQUESTS, Features, describe
from encoders.runtime.target_encoding import PlanKeys
from tracehub.estimates.methods.inputs import Graph, TrainingRun
from tracehub.workflow.fingerprints import hash_to_int
from tracehub.workflow.types import NO_REQUEST, Workflow
from tracehub.workflow.units import GIB

_LEAST_NAMES = 3
_LEAST_DISTINCTIVE_TASKS = 5


@dataclass
class Plans:
    fingerprints: np.ndarray
    features: Features
    numbered: np.ndarray  # whether the tasks' ids merely number them
    edges_known: np.ndarray
    names: np.ndarray  # a hash of the tasks' pseudonyms, or 0 where they tell nothing

    def __len__(self) -> int:
        return len(self.fingerprints)

    @classmethod
    def of(cls, graphs: Sequence[Graph]) -> "Plans":
        builder = GraphsBuilder(len(REQUESTS))
        for graph in graphs:
            pack(graph, builder)
        fingerprints = np.array([graph.fingerprint.plan for graph in graphs])
        return cls.packed(fingerprints, builder.build(), [traits(graph.workflow) for graph in graphs])

    @classmethod
    def packed(cls, fingerprints: np.ndarray, graphs: Graphs, its_traits: Sequence[tuple]) -> "Plans":
        numbered, edges_known, names = np.array(its_traits, np.int64).T
        return cls(fingerprints, describe(graphs), numbered > 0, edges_known > 0, names)

    @cached_property
    def shapes(self) -> np.ndarray:
        return PlanKeys.of(self.features).shapes

    @cached_property
    def distinctive(self) -> np.ndarray:
        """Whether unrelated workflows seldom have this DAG: it is known, not tiny, and no mere chain or fan."""
        plans = self.features.plans
        branching = (plans["width"] > np.log1p(1.5)) & (plans["max_depth"] > np.log1p(1.5))
        return self.edges_known & branching & (self.features.graphs.sizes >= _LEAST_DISTINCTIVE_TASKS)

    @property
    def bare(self) -> np.ndarray:
        """Whether it is a DAG alone, with no request and no count."""
        plans = self.features.plans
        return (plans["mean_single"] == 1) & (plans["max_cores"] == 0) & (plans["max_memory"] == 0)

    def take(self, chosen: np.ndarray) -> "Plans":
        its_traits = (column[chosen] for column in (self.numbered, self.edges_known, self.names))
        return Plans(self.fingerprints[chosen], self.features.take(chosen), *its_traits)


def traits(workflow: Workflow) -> tuple[bool, bool, int]:
    """What `Plans` holds beside the graph."""
    named = not workflow.positional_ids and len(workflow.tasks) >= _LEAST_NAMES
    names = hash_to_int(sorted([task.id.encode() + b"\0" for task in workflow.tasks])) if named else 0
    return workflow.positional_ids, workflow.edges_known, names


def pack(graph: Graph, builder: GraphsBuilder) -> None:
    """Parents first, in an order that depends on neither the tasks' names nor their listing."""
    tasks, dag = graph.workflow.tasks, graph.dag
    ranked = sorted(zip(dag.depths, graph.fingerprint.tasks, range(len(tasks)), strict=True))
    order = [task for _, _, task in ranked]
    places = {task: place for place, task in enumerate(order)}.__getitem__
    unit = GIB if graph.workflow.memory_unit == "bytes" else 1
    rows = []
    for task in map(tasks.__getitem__, order):
        asked = task.requested or NO_REQUEST
        rows.append(
            (task.instances, asked.cpu_cores or 0, (asked.memory or 0) / unit, (asked.runtime_s or 0) / 60)
        )
    builder.add(rows, [sorted(map(places, dag.parents[task])) for task in order])


class PackedPlans:
    """Each distinct plan, packed once. A snapshot keeps them, which spares a warm start most of its reading."""

    def __init__(self, earlier: StateDict | None = None) -> None:
        self._builder = GraphsBuilder(len(REQUESTS))
        self._positions: dict[int, int] = {}
        self._added: set[int] = set()
        if earlier:
            arrays = dict(earlier.arrays)
            self._positions = {plan: position for position, plan in enumerate(arrays.pop("plans").tolist())}
            self._builder.extend(Graphs(**arrays))

    def add(self, run: TrainingRun) -> None:
        self._added.add(run.plan)
        if run.plan not in self._positions:
            self._positions[run.plan] = len(self._builder)
            pack(run, self._builder)

    @cached_property
    def _graphs(self) -> Graphs:
        return self._builder.build()

    def graphs(self, plans: np.ndarray) -> Graphs:
        """By their fingerprints, once all have been added."""
        return self._graphs.take(np.array([self._positions[plan] for plan in plans.tolist()], np.int64))

    def state_dict(self) -> StateDict:
        """Without the earlier plans that no run has any more."""
        plans = np.array(sorted(self._added), np.int64)
        graphs = self.graphs(plans)
        edges = {"parents": graphs.parents.astype(np.int32), "children": graphs.children.astype(np.int32)}
        return StateDict(arrays={"plans": plans, "nodes": graphs.nodes, "offsets": graphs.offsets, **edges})
