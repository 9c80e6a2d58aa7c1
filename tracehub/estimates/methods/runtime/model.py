"""The runtime model of a snapshot, and its training."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from encoders.checkpoint import StateDict
from tracehub.estimates.methods.clusters import ClusterSummary
from tracehub.estimates.methods.inputs import Graph, TrainingRun
from tracehub.estimates.methods.runtime.atlas import Atlas
from tracehub.estimates.methods.runtime.learned import half_hours
from tracehub.estimates.methods.runtime.packed_plans import PackedPlans
from tracehub.estimates.methods.runtime.plans import Plans
from tracehub.estimates.methods.runtime.pool import PoolBuilder
from tracehub.estimates.methods.runtime.recall import Recall
from tracehub.estimates.methods.runtime.recipe import Recipe
from tracehub.estimates.methods.runtime.settings import Settings
from tracehub.estimates.methods.runtime.summaries import summarize
from tracehub.estimates.training.report import Progress, TrainingReport


class RuntimeModel:
    def __init__(self, atlases: dict[str, Atlas]) -> None:
        """By memory unit."""
        self.atlases = atlases
        first = 1
        for atlas in atlases.values():
            atlas.first_cluster = first
            first += sum(len(region.map.sizes) for region in atlas.regions.values())

    def recall(self, graphs: Sequence[Graph], settings: Sequence[Settings]) -> list[Recall]:
        starts = np.array([graph.workflow.start_time for graph in graphs], float)
        times = np.nan_to_num(half_hours(starts), nan=-1).tolist()
        identities = list(zip([graph.fingerprint.plan for graph in graphs], settings, times, strict=True))
        distinct: defaultdict[tuple[str, str], dict[tuple, int]] = defaultdict(dict)
        for position, graph in enumerate(graphs):
            distinct[graph.workflow.memory_unit, graph.workflow.engine.lower()][identities[position]] = (
                position
            )
        recalls: dict[tuple, Recall] = {}
        for (unit, engine), asked in distinct.items():
            if atlas := self.atlases.get(unit):
                chosen = list(asked.values())
                plans = Plans.of(graphs[position] for position in chosen)
                answers = atlas.recall(engine, plans, [settings[each] for each in chosen], starts[chosen])
                recalls.update(zip(asked, answers, strict=True))
        return [recalls.get(identity) or Recall() for identity in identities]

    def clusters(self) -> list[ClusterSummary]:
        return [summary for unit, atlas in self.atlases.items() for summary in summarize(atlas, unit)]

    def nearest_plans(self, graph: Graph, count: int) -> list[tuple[int, float]]:
        """Fingerprints and distances, the nearest first, among the plans in the same memory unit."""
        atlas = self.atlases.get(graph.workflow.memory_unit)
        return atlas.nearest_plans(Plans.of([graph]), count) if atlas and count > 0 else []

    def state_dict(self) -> StateDict:
        return StateDict.joined(**{unit: atlas.state_dict() for unit, atlas in self.atlases.items()})

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "RuntimeModel":
        return cls({unit: Atlas.from_state_dict(state.child(unit)) for unit in state.config})


class RuntimeTrainer:
    def __init__(self, recipe: Recipe | None = None, packed: PackedPlans | None = None) -> None:
        self._recipe = recipe or Recipe()
        self._pools: defaultdict[str, PoolBuilder] = defaultdict(lambda: PoolBuilder(packed))

    def add(self, run: TrainingRun) -> None:
        self._pools[run.workflow.memory_unit].add(run)

    def fit(
        self, current: RuntimeModel | None, warm_start: bool, progress: Progress
    ) -> tuple[RuntimeModel | None, TrainingReport]:
        # Here, so that a web process never loads scikit-learn's models.
        from tracehub.estimates.methods.runtime.updating import fit_atlases

        pools = {unit: self._pools[unit].build() for unit in sorted(self._pools)}
        atlases, report = fit_atlases(
            pools, self._recipe, current.atlases if current else {}, warm_start, progress
        )
        return RuntimeModel(atlases) if atlases else None, report
