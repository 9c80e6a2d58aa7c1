"""A refresh's atlases: the published ones brought up to date where that will do, and otherwise new ones."""

from collections.abc import Mapping

import numpy as np

from encoders.runtime.encoder import Encoder
from encoders.runtime.features import CANDIDATE_TARGETS
from encoders.statistics import find
from tracehub.estimates.methods.runtime.atlas import Atlas, encode
from tracehub.estimates.methods.runtime.mapping import heads_of, map_at, region_of
from tracehub.estimates.methods.runtime.plan_map import PlanMap
from tracehub.estimates.methods.runtime.pool import Pool
from tracehub.estimates.methods.runtime.recipe import Recipe
from tracehub.estimates.methods.runtime.scores import Scores, validation_sample
from tracehub.estimates.training.report import Progress, TrainingReport


def fit_atlases(
    pools: Mapping[str, Pool],
    recipe: Recipe,
    current: Mapping[str, Atlas],
    warm_start: bool,
    progress: Progress,
) -> tuple[dict[str, Atlas], TrainingReport]:
    atlases, scores, report = {}, Scores(), TrainingReport()
    bounds = np.cumsum([0, *[len(pool.plans) for pool in pools.values()]])
    for (unit, pool), start, end in zip(pools.items(), bounds / max(bounds[-1], 1), bounds[1:], strict=False):

        def tell(stage: str, done: float, start: float = start, end: float = end / bounds[-1]) -> None:
            progress(stage, float(start + done * (end - start)))

        previous = current.get(unit)
        warm = bool(warm_start and previous and _covers(previous, pool, recipe))
        if warm and previous:
            atlas = _update(previous, pool, scores, tell)
        else:
            # Loading torch would take as long as the rest of a warm start.
            from tracehub.estimates.methods.runtime.fitting import fit_atlas

            atlas, report.curves[f"encoder loss ({unit})"], targets = fit_atlas(
                pool, recipe, previous, scores, tell
            )
            report.facts[f"encoder targets ({unit})"] = [CANDIDATE_TARGETS[target] for target in targets]
        atlases[unit] = atlas
        report.facts[f"warm start ({unit})"] = warm
        report.facts[f"radius ({unit})"] = {
            engine: region.map.radius for engine, region in atlas.regions.items()
        }
    scores.write(report)
    return atlases, report


def _covers(atlas: Atlas, pool: Pool, recipe: Recipe) -> bool:
    learned = {engine for engine, region in atlas.regions.items() if region.learned}
    return set(pool.engines) == set(atlas.regions) and learned == {
        pool.engines[each] for each in heads_of(pool, recipe)
    }


def _update(atlas: Atlas, pool: Pool, scores: Scores, progress: Progress) -> Atlas:
    """The network and the trees stay, and are scored on the new runs. All tables are made again."""
    fresh = ~np.isnan(pool.runs.levels) & (find(atlas.seen, pool.runs.hashes) < 0)
    regions = {}
    for engine, name in enumerate(pool.engines):
        progress("Clustering plans", engine / len(pool.engines))
        later = validation_sample(pool.of_engine(engine, fresh))
        scores.add(name, pool.of_engine(engine, ~fresh), later, atlas, None)
        own, old = pool.of_engine(engine), atlas.regions[name]
        plan_map = map_at(own, _points(own, atlas.encoder, old.map), old.map.radius)
        regions[name] = region_of(own, plan_map, old.learned.updated(own) if old.learned else None)
    return Atlas(atlas.encoder, regions, np.unique(pool.runs.timed.hashes))


def _points(pool: Pool, encoder: Encoder, earlier: PlanMap) -> np.ndarray:
    rows = find(earlier.fingerprints, pool.fingerprints)
    points, new = earlier.points[rows], np.flatnonzero(rows < 0)
    if len(new):
        points[new] = encode(encoder, pool.plans.take(new))[0]
    return points
