"""One engine's plans in the embedding, and their clusters."""

from dataclasses import dataclass, fields

import numpy as np

from encoders.checkpoint import StateDict
from encoders.runtime.neighbours import Index
from encoders.statistics import grouped_quantile
from tracehub.estimates.methods.pooling import account_weights
from tracehub.estimates.methods.runtime.pool import Pool

_NEIGHBOURS = 8


@dataclass
class Neighbours:
    """For each of several plans."""

    rows: np.ndarray  # [plans, neighbours], the nearest first
    distances: np.ndarray  # to the nearest
    levels: np.ndarray
    scatter: np.ndarray
    runs: np.ndarray


@dataclass
class PlanMap:
    # By plan.
    fingerprints: np.ndarray
    points: np.ndarray
    outlines: np.ndarray
    levels: np.ndarray  # NaN with no runtime
    runs: np.ndarray  # with a runtime, as capped for each account
    clusters: np.ndarray  # -1 outside all
    # By cluster.
    sizes: np.ndarray
    quantiles: np.ndarray  # [clusters, 3] levels, NaN with no runtime
    radius: float

    def __post_init__(self) -> None:
        self.highest_level = np.fmax.reduce(self.levels)
        self.timed = Index(self.points, ~np.isnan(self.levels))
        self.clustered = Index(self.points, ~np.isnan(np.append(self.quantiles[:, 1], np.nan)[self.clusters]))

    @classmethod
    def of(cls, pool: Pool, points: np.ndarray, clusters: np.ndarray, radius: float) -> "PlanMap":
        timed, count = pool.runs.timed, clusters.max() + 1
        members = timed[clusters[timed.plans] >= 0]
        groups = clusters[members.plans]
        weights = account_weights(members.accounts, groups)
        median = members.medians(groups, count)
        low, high = (grouped_quantile(members.levels, groups, count, weights, share) for share in (0.1, 0.9))
        return cls(
            pool.fingerprints,
            points,
            pool.plans.features.outlines,
            timed.medians(timed.plans, len(points)),
            np.bincount(timed.plans, timed.weights, len(points)),
            clusters,
            np.bincount(clusters[pool.runs.plans] + 1, minlength=count + 1)[1:],
            np.column_stack([np.minimum(low, median), median, np.maximum(high, median)]),
            radius,
        )

    def neighbours(self, points: np.ndarray) -> Neighbours:
        """Among the plans with a runtime, of which there must be one."""
        distances, rows = self.timed.nearest(points, _NEIGHBOURS)
        levels, runs = self.levels[rows], self.runs[rows]
        weights = np.sqrt(runs) / (distances + 0.01) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        level = (weights * levels).sum(axis=1)
        return Neighbours(
            rows, distances[:, 0], level, np.abs(levels - level[:, None]).mean(axis=1), runs.sum(axis=1)
        )

    def nearest_clusters(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Among those with a runtime, of which there must be one: the cluster, and how far its edge is."""
        distances, rows = self.clustered.nearest(points, 1)
        return self.clusters[rows[:, 0]], distances[:, 0]

    def state_dict(self) -> StateDict:
        return StateDict(
            {"radius": self.radius}, {each.name: getattr(self, each.name) for each in fields(self)[:-1]}
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "PlanMap":
        return cls(**{**state.arrays, **state.config})
