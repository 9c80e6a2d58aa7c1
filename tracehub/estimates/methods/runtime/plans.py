"""Plans as the encoders take them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from encoders.data import Graphs, GraphsBuilder
from encoders.runtime.features import PLAN_COLUMNS, Features, describe
from encoders.runtime.kin import SAME_SHAPE, Keys, kin_keys
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB

_NO_REQUEST = Requested()
_TASKS_AT_A_TIME = 20_000


@dataclass
class Plans:
    features: Features
    keys: Keys

    def __len__(self) -> int:
        return len(self.features.plans)

    @classmethod
    def of(cls, graphs: Iterable[Graph]) -> "Plans":
        builder = GraphsBuilder(PLAN_COLUMNS)
        for graph in graphs:
            pack(graph, builder)
        return cls._described(builder.build())

    @classmethod
    def of_many(cls, graphs: Graphs) -> "Plans":
        """In pieces, to bound the memory that the work takes."""
        parts = [cls._described(graphs.take(piece)) for piece in pieces(graphs)]
        nodes = np.concatenate([part.features.tasks.nodes for part in parts])
        features = np.concatenate([part.features.plans for part in parts])
        keys = [np.concatenate([getattr(part.keys, name) for part in parts]) for name in ("plans", "tasks")]
        tasks = Graphs(nodes, graphs.parents, graphs.children, graphs.offsets)
        return cls(Features(tasks, features), Keys(keys[0], keys[1], nodes[:, 0].copy(), graphs.offsets))

    @classmethod
    def _described(cls, graphs: Graphs) -> "Plans":
        features = describe(graphs)
        return cls(features, kin_keys(features.tasks))

    @property
    def shapes(self) -> np.ndarray:
        """Hashes that isomorphic plans share."""
        return self.keys.plans[:, SAME_SHAPE].view(np.int64)

    def take(self, chosen: np.ndarray) -> "Plans":
        if np.array_equal(chosen, np.arange(len(self))):
            return self
        return Plans(self.features.take(chosen), self.keys.take(chosen))


def pieces(graphs: Graphs) -> list[np.ndarray]:
    """The graphs' positions, in runs of a bounded number of tasks."""
    cuts = np.flatnonzero(np.diff(graphs.offsets[:-1] // _TASKS_AT_A_TIME)) + 1
    return np.split(np.arange(len(graphs)), cuts)


def pack(graph: Graph, builder: GraphsBuilder) -> None:
    """Parents first, in an order that depends on neither the tasks' names nor the order they came in."""
    tasks, dag = graph.workflow.tasks, graph.dag
    order = [
        task
        for _, _, task in sorted(zip(dag.depths, graph.fingerprint.tasks, range(len(tasks)), strict=True))
    ]
    places = {task: place for place, task in enumerate(order)}.__getitem__
    unit = GIB if graph.workflow.memory_unit == "bytes" else 1
    rows = []
    for index in order:
        task = tasks[index]
        request = task.requested or _NO_REQUEST
        rows.append(
            (
                task.instances,
                request.cpu_cores or 0,
                (request.memory or 0) / unit,
                (request.runtime_s or 0) / 60,
            )
        )
    builder.add(rows, [sorted(map(places, dag.parents[task])) for task in order])
