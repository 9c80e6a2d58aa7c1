"""DBSCAN over distinct plans, in memory that grows with their number and not with its square."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

_LINKS = 12


class Links(NamedTuple):
    """The pairs of plans that may be near, and how far apart they are. All others count as far."""

    firsts: np.ndarray
    seconds: np.ndarray
    distances: np.ndarray

    @classmethod
    def among(cls, points: np.ndarray, largest_radius: float) -> "Links":
        distances, others = KDTree(points).query(
            points, _LINKS, distance_upper_bound=largest_radius, workers=-1
        )
        near = np.isfinite(distances)
        return cls(near.nonzero()[0], others[near], distances[near])


def dbscan(links: Links, radius: float, runs: np.ndarray, least_runs: int = 2) -> np.ndarray:
    """Each plan's cluster, or -1. A plan stands for as many samples as it has `runs`."""
    near, everyone = links.distances <= radius, np.arange(len(runs))
    firsts, seconds = links.firsts[near], links.seconds[near]
    ends = np.concatenate([firsts, seconds, everyone]), np.concatenate([seconds, firsts, everyone])
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(runs),) * 2).tocsr()
    graph.data[:] = radius
    return DBSCAN(radius, min_samples=least_runs, metric="precomputed").fit_predict(graph, sample_weight=runs)
