"""Each distinct plan, packed once. A snapshot keeps them, which spares a warm start most of its reading."""

import numpy as np

from encoders.checkpoint import StateDict
from encoders.data import Graphs, GraphsBuilder
from encoders.runtime.features import PLAN_COLUMNS
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.runtime.plans import pack


class PackedPlans:
    def __init__(self, earlier: StateDict | None = None) -> None:
        self._graphs = GraphsBuilder(PLAN_COLUMNS)
        self._positions: dict[int, int] = {}
        self._added: set[int] = set()
        if earlier:
            arrays = dict(earlier.arrays)
            self._positions = {plan: position for position, plan in enumerate(arrays.pop("plans").tolist())}
            self._graphs.extend(Graphs(**arrays))

    def add(self, run: TrainingRun) -> None:
        self._added.add(run.plan)
        if run.plan not in self._positions:
            self._positions[run.plan] = len(self._graphs)
            pack(run, self._graphs)

    def graphs(self, plans: np.ndarray) -> Graphs:
        """By their fingerprints."""
        return self._graphs.build().take(
            np.array([self._positions[plan] for plan in plans.tolist()], np.int64)
        )

    def state_dict(self) -> StateDict:
        """Without the earlier plans that no run has any more."""
        plans = np.array(sorted(self._added), np.int64)
        graphs = self.graphs(plans)
        edges = {"parents": graphs.parents.astype(np.int32), "children": graphs.children.astype(np.int32)}
        return StateDict(arrays={"plans": plans, "nodes": graphs.nodes, "offsets": graphs.offsets, **edges})
