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
        order = plan_map.clusters.argsort(kind="stable")
        members = np.split(order, np.bincount(plan_map.clusters + 1).cumsum())[1:-1]
        for cluster, (rows, levels) in enumerate(zip(members, plan_map.quantiles.tolist(), strict=True)):
            centre = np.average(plan_map.points[rows], axis=0, weights=plan_map.runs[rows] + 1e-3)
            typical = rows[np.linalg.norm(plan_map.points[rows] - centre, axis=1).argsort(kind="stable")]
            x, y = ((centre - middle) @ axes).round(4).tolist()
            yield ClusterSummary(
                id=atlas.cluster_offsets[engine] + cluster,
                engine=engine,
                memory_unit=memory_unit,
                size=int(plan_map.sizes[cluster]),
                runtime_s=None if isnan(levels[1]) else Quantiles(*map(seconds, levels)),
                plans=plan_map.fingerprints[typical].tolist(),
                x=x,
                y=y,
            )
