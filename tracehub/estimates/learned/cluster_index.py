"""Plans as points, and the clusters that they lie in."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import isnan

import numpy as np

from encoders.checkpoint import StateDict
from encoders.graph_encoder.embedding import NearestNeighbours
from tracehub.estimates.methods.clusters import ClusterSummary
from tracehub.workflow.estimate import NearestCluster, Quantiles


@dataclass
class ClusterIndex:
    # By plan.
    fingerprints: np.ndarray  # ascending
    points: np.ndarray
    runs: np.ndarray
    clusters: np.ndarray  # -1 outside all
    # By cluster.
    runtimes_s: np.ndarray  # [clusters, p10 p50 p90], NaN with no runtime

    def __post_init__(self) -> None:
        self.first_id = 1
        self.sizes = np.bincount(self.clusters + 1, self.runs, len(self.runtimes_s) + 1)[1:].astype(int)
        self.timed = np.append(~np.isnan(self.runtimes_s[:, 1]), False)  # by cluster, and for -1
        self._nearest = NearestNeighbours(self.points, self.timed[self.clusters])

    def nearest(self, points: np.ndarray, radius: float) -> list[NearestCluster | None]:
        """Among the clusters with a runtime. The distance is to its edge."""
        if not self._nearest:
            return [None] * len(points)
        distances, rows = self._nearest(points, 1)
        found = zip(self.clusters[rows[:, 0]].tolist(), distances[:, 0].tolist(), strict=True)
        return [self.describe(cluster, distance, distance <= radius) for cluster, distance in found]

    def describe(self, cluster: int, distance: float, member: bool) -> NearestCluster:
        median = float(self.runtimes_s[cluster, 1])
        return NearestCluster(
            self.first_id + cluster, int(self.sizes[cluster]), median, round(distance, 4), member
        )

    def summaries(self, engine: str, memory_unit: str, shift: float) -> Iterator[ClusterSummary]:
        """The flat map is the points' first two principal components, within 1 of (`shift`, 0)."""
        rows = np.flatnonzero(self.clusters >= 0)
        clusters, points = self.clusters[rows], self.points[rows] - self.points.mean(axis=0)
        sums = [np.bincount(clusters, self.runs[rows] * column, len(self.sizes)) for column in points.T]
        centres = np.transpose(sums / self.sizes)
        places = centres @ np.linalg.eigh(points.T @ points)[1][:, :-3:-1]
        places = (places / np.abs(places).max(initial=1e-3) + [shift, 0]).round(4).tolist()
        distances = np.linalg.norm(points - centres[clusters], axis=1)
        typical_first = self.fingerprints[rows[np.lexsort((distances, clusters))]]
        members = np.split(typical_first, np.bincount(clusters).cumsum())[:-1]
        for cluster, (plans, seconds) in enumerate(zip(members, self.runtimes_s.tolist(), strict=True)):
            runtime_s = None if isnan(seconds[1]) else Quantiles(*seconds)
            size, number = int(self.sizes[cluster]), self.first_id + cluster
            yield ClusterSummary(
                number, engine, memory_unit, size, runtime_s, plans.tolist(), *places[cluster]
            )

    def state_dict(self) -> StateDict:
        return StateDict(arrays=asdict(self))
