"""From a pool's embedded plans to its clusters and its region: what full training and a warm start share."""

import numpy as np

from encoders.runtime.clustering import Neighbourhoods
from tracehub.estimates.methods.runtime.families import Families, enriched
from tracehub.estimates.methods.runtime.learned import Learned
from tracehub.estimates.methods.runtime.plan_map import PlanMap
from tracehub.estimates.methods.runtime.pool import Pool
from tracehub.estimates.methods.runtime.recipe import Recipe
from tracehub.estimates.methods.runtime.region import Region

_LEAST_PLANS_TO_LEARN = 30
_MOST_LEARNED_ENGINES = 12


def heads_of(pool: Pool, recipe: Recipe) -> dict[int, int]:
    """For the engines that get a learned model, the encoder's head. Head 0 serves all others."""
    counts = np.bincount(pool.plan_engines[np.unique(pool.runs.timed.plans)], minlength=len(pool.engines))
    largest = (-counts).argsort(kind="stable")[: _MOST_LEARNED_ENGINES if recipe.opinions else 0]
    learned = [int(engine) for engine in largest if counts[engine] >= _LEAST_PLANS_TO_LEARN]
    return {engine: head for head, engine in enumerate(learned, start=1)}


def clusters_of(pool: Pool, neighbourhoods: Neighbourhoods, radius: float) -> np.ndarray:
    runs = np.bincount(pool.runs.plans)
    clusters = neighbourhoods.clusters(radius, runs)
    if (clusters[pool.runs.timed.plans] >= 0).any():
        return clusters
    # Until a plan with a runtime recurs, each run is a cluster.
    return neighbourhoods.clusters(radius, runs, least_runs=1)


def map_at(pool: Pool, points: np.ndarray, radius: float) -> PlanMap:
    return PlanMap.of(pool, points, clusters_of(pool, Neighbourhoods(points, radius), radius), radius)


def region_of(pool: Pool, plan_map: PlanMap, learned: Learned | None) -> Region:
    runs = pool.runs.timed
    # Unless a name or metadata sets its runs apart, a learned model already knows all that a family would.
    return Region(plan_map, Families.of(pool, enriched(pool, runs) if learned else runs), learned)
