"""Clustering an engine's plans."""

import numpy as np

from encoders.graph_encoder.clustering import Links, dbscan
from tracehub.estimates.learned.cluster_index import ClusterIndex
from tracehub.estimates.training.history import TrainingRuns

_RADII = (10**-3.5, 1e-3, 3e-3, 0.01, 0.02, 0.04, 0.08, 0.16)
_ALMOST = 1.03


def embedding_clusters(history: TrainingRuns, points: np.ndarray, radius: float) -> ClusterIndex:
    return cluster_index(history, points, scan(history, Links.among(points, radius), radius))


def best_radius(
    earlier: TrainingRuns, points: np.ndarray, later: TrainingRuns, later_points: np.ndarray
) -> float:
    """The smallest at which the nearest cluster's median is about the closest to the later runs, in seconds."""
    links, actual = Links.among(points, max(_RADII)), np.expm1(later.runs.log_runtimes)

    def error(radius: float) -> float:
        found = cluster_index(earlier, points, scan(earlier, links, radius)).nearest(later_points, radius)
        return later.runs.weights @ np.abs([each.median_runtime_s for each in found if each] - actual)

    # A radius that is too large chains plans into one cluster, and the final embedding is denser than this one.
    errors = np.array([error(radius) for radius in _RADII])
    return _RADII[(errors <= _ALMOST * errors.min()).argmax()]


def cluster_index(history: TrainingRuns, points: np.ndarray, clusters: np.ndarray) -> ClusterIndex:
    runs = history.runs.timed
    runs = runs[clusters[runs.plans] >= 0]
    seconds, count = np.expm1(runs.log_runtimes), clusters.max() + 1
    quantiles = [runs.quantiles(seconds, clusters[runs.plans], count, share) for share in (0.1, 0.5, 0.9)]
    counts = np.bincount(history.runs.plans)
    return ClusterIndex(
        history.plans.fingerprints, points, counts, clusters, np.transpose(quantiles).round(3)
    )


def scan(history: TrainingRuns, links: Links, radius: float, extra_runs: np.ndarray | int = 0) -> np.ndarray:
    runs = np.bincount(history.runs.plans) + extra_runs
    clusters = dbscan(links, radius, runs)
    if (clusters[history.runs.timed.plans] >= 0).any():
        return clusters
    # Until a plan with a runtime recurs, each run is a cluster.
    return dbscan(links, radius, runs, least_runs=1)
