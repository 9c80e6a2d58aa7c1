"""An encoder, and the regions of all engines that use one memory unit. The two units never meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from encoders.checkpoint import StateDict
from encoders.runtime.encoder import Encoder
from encoders.runtime.neighbours import Index
from tracehub.estimates.methods.runtime.beliefs import Belief, seconds
from tracehub.estimates.methods.runtime.plans import Plans, pieces
from tracehub.estimates.methods.runtime.recall import Recall
from tracehub.estimates.methods.runtime.region import Question, Region
from tracehub.estimates.methods.runtime.settings import Settings
from tracehub.workflow.estimate import NearestCluster

_PLANS_AT_ONCE = 16


def encode(encoder: Encoder, plans: Plans) -> tuple[np.ndarray, np.ndarray]:
    """As `Encoder.encode`, in bounded memory."""
    if len(plans) <= _PLANS_AT_ONCE:
        return encoder.encode(plans.features)
    parts = [encoder.encode(plans.features.take(piece)) for piece in pieces(plans.features.tasks)]
    return np.concatenate([points for points, _ in parts]), np.concatenate([heads for _, heads in parts])


@dataclass
class Atlas:
    encoder: Encoder
    regions: dict[str, Region]
    seen: np.ndarray  # ascending hashes of the runs that it learned from
    first_cluster: int = 0

    @cached_property
    def cluster_offsets(self) -> dict[str, int]:
        """By engine, what is added to a cluster's position to give its id."""
        counts = [len(region.map.sizes) for region in self.regions.values()]
        return dict(zip(self.regions, np.cumsum([self.first_cluster, *counts]).tolist(), strict=False))

    def recall(
        self, engine: str, plans: Plans, settings: Sequence[Settings], starts: np.ndarray
    ) -> list[Recall]:
        asked = Question(plans, settings, starts, *encode(self.encoder, plans))
        region = self.regions.get(engine)
        answers: list[tuple[Belief | None, bool]]
        if region and region.map.timed:
            nearest = region.map.nearest_clusters(asked.points)
            answers = region.expect(asked, nearest)
            found = [(engine, cluster, distance) for cluster, distance in zip(*nearest, strict=True)]
        else:
            answers, found = [(None, True)] * len(plans), self._in_other_engines(asked.points)
        clusters = [self._describe(*each, own_engine=engine) for each in found] or [None] * len(plans)
        return [
            Recall(belief, cluster, novel) for (belief, novel), cluster in zip(answers, clusters, strict=True)
        ]

    def _in_other_engines(self, points: np.ndarray) -> list[tuple[str, int, float]]:
        candidates = [
            [
                (engine, cluster, distance)
                for cluster, distance in zip(*region.map.nearest_clusters(points), strict=True)
            ]
            for engine, region in self.regions.items()
            if region.map.timed
        ]
        return [min(each, key=lambda found: found[2]) for each in zip(*candidates, strict=True)]

    def _describe(
        self, engine: str, cluster: int, distance: float, *, own_engine: str
    ) -> NearestCluster | None:
        plan_map = self.regions[engine].map
        return NearestCluster(
            id=self.cluster_offsets[engine] + int(cluster),
            size=int(plan_map.sizes[cluster]),
            median_runtime_s=seconds(plan_map.quantiles[cluster, 1]),
            distance=round(float(distance), 4),
            member=engine == own_engine and bool(distance <= plan_map.radius),
        )

    def nearest_plans(self, plans: Plans, count: int) -> list[tuple[int, float]]:
        fingerprints, index = self._all_plans
        distances, rows = index.nearest(encode(self.encoder, plans)[0], count)
        return list(zip(fingerprints[rows[0]].tolist(), distances[0].tolist(), strict=True))

    @cached_property
    def _all_plans(self) -> tuple[np.ndarray, Index]:
        maps = [region.map for region in self.regions.values()]
        points = np.concatenate([each.points for each in maps])
        return np.concatenate([each.fingerprints for each in maps]), Index(points, np.ones(len(points), bool))

    def state_dict(self) -> StateDict:
        regions = {
            str(position): region.state_dict() for position, region in enumerate(self.regions.values())
        }
        own = StateDict({"engines": list(self.regions)}, {"seen": self.seen})
        return StateDict.joined(own=own, encoder=self.encoder.state_dict(), **regions)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Atlas":
        own = state.child("own")
        engines = enumerate(own.config["engines"])
        regions = {engine: Region.from_state_dict(state.child(str(position))) for position, engine in engines}
        return cls(Encoder.from_state_dict(state.child("encoder")), regions, own.arrays["seen"])
