"""Which stored plans are the same pipeline as a given one, whatever their size and requests."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from encoders.checkpoint import StateDict
from encoders.statistics import find
from tracehub.estimates.learned.cluster_index import ClusterIndex
from tracehub.estimates.learned.plans import Plans
from tracehub.workflow.estimate import NearestCluster

MOST_SIMILAR_PLANS = 32


class Match(NamedTuple):
    cluster: NearestCluster | None
    known: bool
    similar_plans: tuple[int, ...]


def pipeline_keys(plans: Plans) -> np.ndarray:
    """Plans with one key are one pipeline: they have a distinctive DAG in common, or else their tasks' names."""
    return np.where(plans.distinctive, plans.shapes, np.where(plans.names, plans.names, plans.fingerprints))


@dataclass
class Pipelines:
    index: ClusterIndex  # its points are the plans' outlines
    keys: np.ndarray  # ascending
    clusters: np.ndarray  # by key
    # For each key of a distinctive DAG, some of its plans.
    offsets: np.ndarray
    plans: np.ndarray

    def match(self, plans: Plans) -> list[Match]:
        nearest = self.index.nearest(plans.features.outlines, radius=-1)
        keys, rows = find(self.keys, pipeline_keys(plans)), find(self.index.fingerprints, plans.fingerprints)
        matches = []
        for at, (key, row) in enumerate(zip(keys.tolist(), rows.tolist(), strict=True)):
            own = int(self.clusters[key] if key >= 0 else self.index.clusters[row] if row >= 0 else -1)
            cluster = self.index.describe(own, 0, True) if self.index.timed[own] else nearest[at]
            similar = self.plans[self.offsets[key] : self.offsets[key + 1]] if key >= 0 else self.plans[:0]
            others = tuple(similar[similar != plans.fingerprints[at]].tolist())
            matches.append(Match(cluster, key >= 0 or row >= 0, others))
        return matches

    def state_dict(self) -> StateDict:
        arrays = {name: getattr(self, name) for name in ("keys", "clusters", "offsets", "plans")}
        return StateDict.joined(index=self.index.state_dict(), own=StateDict(arrays=arrays))

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Pipelines":
        return cls(ClusterIndex(**state.child("index").arrays), **state.child("own").arrays)
