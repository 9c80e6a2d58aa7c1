"""An atlas's clusters, as the hub lists and draws them."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from tracehub.estimates.methods.clusters import ClusterSummary
from tracehub.estimates.methods.runtime.atlas import Atlas
from tracehub.estimates.methods.runtime.beliefs import seconds
from tracehub.workflow.estimate import Quantiles


def summarize(atlas: Atlas, memory_unit: str) -> Iterator[ClusterSummary]:
    """The flat map is the embedding's first two principal components."""
    points = np.concatenate([region.map.points for region in atlas.regions.values()])
    middle = points.mean(axis=0)
    axes = np.linalg.eigh((points - middle).T @ (points - middle))[1][:, :-3:-1]
    for engine, region in atlas.regions.items():
        plan_map = region.map
        rows = np.flatnonzero(plan_map.clusters >= 0)
        clusters, weights = plan_map.clusters[rows], plan_map.runs[rows] + 1e-3
        sums = [np.bincount(clusters, weights * column) for column in plan_map.points[rows].T]
        centres = np.transpose(sums / np.bincount(clusters, weights))
        distances = np.linalg.norm(plan_map.points[rows] - centres[clusters], axis=1)
        typical_first = plan_map.fingerprints[rows[np.lexsort((distances, clusters))]]
        members = np.split(typical_first, np.bincount(clusters).cumsum())[:-1]
        places = ((centres - middle) @ axes).round(4).tolist()
        for cluster, (plans, levels, (x, y)) in enumerate(
            zip(members, plan_map.quantiles.tolist(), places, strict=True)
        ):
            yield ClusterSummary(
                id=atlas.cluster_offsets[engine] + cluster,
                engine=engine,
                memory_unit=memory_unit,
                size=int(plan_map.sizes[cluster]),
                runtime_s=None if isnan(levels[1]) else Quantiles(*map(seconds, levels)),
                plans=plans.tolist(),
                x=x,
                y=y,
            )
