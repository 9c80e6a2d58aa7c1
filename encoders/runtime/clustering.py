"""DBSCAN over distinct plans, in memory that grows with their number and not with its square."""

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

_LINKS = 12


class Neighbourhoods:
    """Each point's nearest others, found once for any radius up to `largest_radius`."""

    def __init__(self, points: np.ndarray, largest_radius: float) -> None:
        self._distances, self._others = KDTree(points).query(
            points, _LINKS, distance_upper_bound=largest_radius, workers=-1
        )

    def clusters(self, radius: float, runs: np.ndarray, least_runs: int = 2) -> np.ndarray:
        """Each point's cluster, or -1. A point stands for as many samples as it has `runs`."""
        points, ranks = np.nonzero(self._distances <= radius)
        others, everyone = self._others[points, ranks], np.arange(len(runs))
        ends = np.concatenate([points, others, everyone]), np.concatenate([others, points, everyone])
        links = coo_array((np.ones(len(ends[0])), ends), shape=(len(runs),) * 2).tocsr()
        links.data[:] = radius
        scan = DBSCAN(radius, min_samples=least_runs, metric="precomputed")
        return scan.fit_predict(links, sample_weight=runs)
