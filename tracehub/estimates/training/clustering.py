"""Finding an engine's clusters: its pipelines or, for merely numbered tasks, the plans that run alike."""

import numpy as np

from encoders.graph_encoder.clustering import Links, dbscan
from encoders.statistics import ranks_within
from tracehub.estimates.learned.cluster_index import ClusterIndex
from tracehub.estimates.learned.pipelines import MOST_SIMILAR_PLANS, Pipelines, pipeline_keys
from tracehub.estimates.training.history import History

_RADII = (10**-3.5, 1e-3, 3e-3, 0.01, 0.02, 0.04, 0.08, 0.16)


def embedding_clusters(history: History, points: np.ndarray, radius: float) -> ClusterIndex:
    return cluster_index(history, points, _scan(history, Links.among(points, radius), radius))


def best_radius(earlier: History, points: np.ndarray, later: History, later_points: np.ndarray) -> float:
    """That at which the nearest cluster's median is closest to the later runs, in seconds."""
    links, actual = Links.among(points, max(_RADII)), np.expm1(later.runs.log_runtimes)

    def error(radius: float) -> float:
        found = cluster_index(earlier, points, _scan(earlier, links, radius)).nearest(later_points, radius)
        return later.runs.weights @ np.abs([each.median_runtime_s for each in found if each] - actual)

    return min(_RADII, key=error)


def find_pipelines(history: History) -> Pipelines:
    plans = history.plans
    keys, firsts, key_of_plan = np.unique(pipeline_keys(plans), return_index=True, return_inverse=True)
    links = Links(np.arange(len(plans)), firsts[key_of_plan], np.zeros(len(plans)))
    # One run of a distinctive DAG is a pipeline already.
    clusters = _scan(history, links, 1, extra_runs=plans.distinctive)
    index = cluster_index(history, plans.features.outlines, clusters)
    return Pipelines(index, keys, clusters[firsts], *_representatives(history, key_of_plan))


def cluster_index(history: History, points: np.ndarray, clusters: np.ndarray) -> ClusterIndex:
    runs = history.runs.timed
    runs = runs[clusters[runs.plans] >= 0]
    seconds, count = np.expm1(runs.log_runtimes), clusters.max() + 1
    quantiles = [runs.quantiles(seconds, clusters[runs.plans], count, share) for share in (0.1, 0.5, 0.9)]
    counts = np.bincount(history.runs.plans)
    return ClusterIndex(
        history.plans.fingerprints, points, counts, clusters, np.transpose(quantiles).round(3)
    )


def _scan(history: History, links: Links, radius: float, extra_runs: np.ndarray | int = 0) -> np.ndarray:
    runs = np.bincount(history.runs.plans) + extra_runs
    clusters = dbscan(links, radius, runs)
    if (clusters[history.runs.timed.plans] >= 0).any():
        return clusters
    # Until a plan with a runtime recurs, each run is a cluster.
    return dbscan(links, radius, runs, least_runs=1)


def _representatives(history: History, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets by key, and fingerprints. Accounts take turns, each with its largest plan and then its newest."""
    runs = history.runs[history.plans.distinctive[history.runs.plans]]
    of_runs = keys[runs.plans]
    sources = np.unique(np.column_stack([of_runs, runs.accounts]), axis=0, return_inverse=True)[1]

    def places(values: np.ndarray) -> np.ndarray:
        return ranks_within(sources, -values) * np.bincount(sources)[sources]

    sizes = history.plans.features.plans["total_instances"][runs.plans]
    turns = np.where(places(sizes) < 1, 0, places(np.nan_to_num(runs.starts))).round(1)
    ordered = runs.plans[np.lexsort((turns, of_runs))]
    ordered = ordered[np.sort(np.unique(ordered, return_index=True)[1])]
    offsets = keys[ordered].searchsorted(np.arange(keys.max() + 2))
    kept = ordered[np.arange(len(ordered)) - offsets[keys[ordered]] < MOST_SIMILAR_PLANS]
    return keys[kept].searchsorted(np.arange(keys.max() + 2)), history.plans.fingerprints[kept]
