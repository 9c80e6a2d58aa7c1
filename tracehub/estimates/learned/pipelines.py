"""Which stored plans are the same pipeline as a given one, whatever their size, requests and version."""

from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from encoders.checkpoint import StateDict
from encoders.statistics import find
from tracehub.estimates.learned.cluster_index import ClusterIndex
from tracehub.estimates.learned.dag_search import DagSearch, NearbyDag, searchable
from tracehub.estimates.learned.plans import Plans
from tracehub.workflow.estimate import NearestCluster

MOST_SIMILAR_PLANS = 32
_REMEMBERED_SHAPES = 5000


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
    search: DagSearch
    keys: np.ndarray  # ascending
    clusters: np.ndarray  # by key
    # For each key of a distinctive DAG, some of its plans.
    offsets: np.ndarray
    plans: np.ndarray

    def __post_init__(self) -> None:
        self._searched: dict[int, list[NearbyDag]] = {}

    def match(self, plans: Plans) -> list[Match]:
        keys, stored = pipeline_keys(plans).tolist(), find(self.index.fingerprints, plans.fingerprints)
        nearest, searches = self.index.nearest(plans.features.outlines, radius=-1), searchable(plans)
        matches = []
        for at, key in enumerate(keys):
            candidates = [NearbyDag(key, 1, 1), *(self._versions(plans, at) if searches[at] else ())]
            rows = find(self.keys, np.array([each.shape for each in candidates])).tolist()
            found = [(row, each) for row, each in zip(rows, candidates, strict=True) if row >= 0]
            # Another workspace's run of this very plan has other names, and so may have another key.
            options = [(self.index.clusters[stored[at]], candidates[0])] if stored[at] >= 0 else []
            options += [(self.clusters[row], each) for row, each in found]
            described = (
                self.index.describe(int(cluster), 1 - each.agreement, each.same_pipeline)
                for cluster, each in options
                if self.index.timed[cluster]
            )
            similar = self._in_turns([row for row, each in found if each.same_pipeline])
            matches.append(
                Match(
                    next(described, nearest[at]),
                    known=any(each.same_pipeline for _, each in options),
                    similar_plans=tuple(plan for plan in similar if plan != plans.fingerprints[at]),
                )
            )
        return matches

    def _versions(self, plans: Plans, at: int) -> list[NearbyDag]:
        shape = int(plans.shapes[at])
        if (found := self._searched.get(shape)) is None:
            if len(self._searched) >= _REMEMBERED_SHAPES:
                self._searched.clear()
            found = self._searched[shape] = self.search.candidates(
                plans.features.graphs.parents_of(at), shape
            )
        return found

    def _in_turns(self, rows: list[int]) -> list[int]:
        """The choice does not depend on the asked plan's size, or a larger plan could get less time."""
        turns = zip_longest(*[self.plans[self.offsets[row] : self.offsets[row + 1]].tolist() for row in rows])
        return list(islice((plan for plan in chain(*turns) if plan is not None), MOST_SIMILAR_PLANS))

    def state_dict(self) -> StateDict:
        own = StateDict(
            arrays={name: getattr(self, name) for name in ("keys", "clusters", "offsets", "plans")}
        )
        return StateDict.joined(index=self.index.state_dict(), search=self.search.state_dict(), own=own)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Pipelines":
        index, search = (
            ClusterIndex(**state.child("index").arrays),
            DagSearch.from_state_dict(state.child("search")),
        )
        return cls(index, search, **state.child("own").arrays)
