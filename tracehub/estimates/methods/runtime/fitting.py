"""Training an atlas: first without the validation runs, to choose and calibrate, and then with them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from encoders.parts import Progress, TrainingReport
from encoders.runtime.blend import Blend
from encoders.runtime.clustering import Neighbourhoods
from encoders.runtime.encoder import Encoder, Scaling
from encoders.runtime.features import CANDIDATE_TARGETS
from encoders.runtime.neighbours import Index
from encoders.runtime.statistics import find
from encoders.runtime.targets import vote
from encoders.runtime.training import Lesson, train_encoder
from tracehub.estimates.methods.runtime.atlas import Atlas, encode
from tracehub.estimates.methods.runtime.families import Families, enriched
from tracehub.estimates.methods.runtime.learned import Learned
from tracehub.estimates.methods.runtime.plan_map import PlanMap
from tracehub.estimates.methods.runtime.pool import Pool
from tracehub.estimates.methods.runtime.recipe import Recipe
from tracehub.estimates.methods.runtime.region import Question, Region
from tracehub.estimates.methods.runtime.scores import Scores

_RADII = (10**-3.5, 1e-3, 3e-3, 0.01, 0.02, 0.04, 0.08, 0.16)
_USUAL_RADIUS = 3e-3
_LEAST_VALIDATION_RUNS = 30
_MOST_VALIDATION_RUNS = 8000
_LEAST_PLANS_TO_LEARN = 30
_MOST_LEARNED_ENGINES = 12
_FURTHER_TRAINING = 0.3  # of the epochs, once the validation runs have joined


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
            atlas, report.curves[f"encoder loss ({unit})"], targets = _train(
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


def _heads(pool: Pool, recipe: Recipe) -> dict[int, int]:
    """For the engines that get a learned model, the encoder's head. Head 0 serves all others."""
    counts = np.bincount(pool.plan_engines[np.unique(pool.runs.timed.plans)], minlength=len(pool.engines))
    largest = (-counts).argsort(kind="stable")[: _MOST_LEARNED_ENGINES if recipe.opinions else 0]
    learned = [int(engine) for engine in largest if counts[engine] >= _LEAST_PLANS_TO_LEARN]
    return {engine: head for head, engine in enumerate(learned, start=1)}


def _covers(atlas: Atlas, pool: Pool, recipe: Recipe) -> bool:
    learned = {engine for engine, region in atlas.regions.items() if region.learned}
    return set(pool.engines) == set(atlas.regions) and learned == {
        pool.engines[each] for each in _heads(pool, recipe)
    }


def _update(atlas: Atlas, pool: Pool, scores: Scores, progress: Progress) -> Atlas:
    """The network and the trees stay, and are scored on the new runs. All tables are made again."""
    fresh = ~np.isnan(pool.runs.levels) & (find(atlas.seen, pool.runs.hashes) < 0)
    regions = {}
    for engine, name in enumerate(pool.engines):
        progress("Clustering plans", engine / len(pool.engines))
        scores.add(name, pool.of_engine(engine, ~fresh), _sample(pool.of_engine(engine, fresh)), atlas, None)
        own, old = pool.of_engine(engine), atlas.regions[name]
        plan_map = map_of(own, atlas.encoder, old.map.radius)
        regions[name] = _region(own, plan_map, old.learned.updated(own) if old.learned else None)
    return Atlas(atlas.encoder, regions, np.unique(pool.runs.timed.hashes))


def _train(
    pool: Pool, recipe: Recipe, current: Atlas | None, scores: Scores, progress: Progress
) -> tuple[Atlas, list[float], list[int]]:
    held_out = pool.validation()
    # An engine needs runs to learn from before any can be held out.
    engines = pool.plan_engines[pool.runs.plans]
    held_out &= np.isin(engines, engines[~held_out & ~np.isnan(pool.runs.levels)])
    heads = _heads(pool, recipe)
    lesson = lesson_of(pool.of_runs(~held_out), heads, None)
    encoder, course = train_encoder(
        lesson,
        recipe.form,
        recipe.epochs,
        progress=lambda done: progress("Training the graph encoder", done / 2),
    )
    encoder, targets = standardized(encoder, pool), lesson.targets
    del lesson

    progress("Choosing the radius and calibrating", 0.5)
    radii, blends = {}, {}
    for engine, name in enumerate(pool.engines):
        earlier, later = pool.of_engine(engine, ~held_out), _sample(pool.of_engine(engine, held_out))
        radii[engine], blends[engine] = recipe.radius or _USUAL_RADIUS, Blend.usual(recipe.opinions)
        if len(later.runs):
            region = _rehearse(earlier, later, encoder, recipe, heads.get(engine))
            scores.add(name, earlier, later, Atlas(encoder, {name: region}, np.empty(0)), current)
            radii[engine] = region.map.radius
            blends[engine] = region.learned.blend if region.learned else blends[engine]

    encoder, _ = train_encoder(
        lesson_of(pool, heads, targets),
        recipe.form,
        recipe.epochs * _FURTHER_TRAINING,
        start=encoder,
        progress=lambda done: progress("Training on the newest runs", 0.65 + 0.15 * done),
    )
    encoder = standardized(encoder, pool)
    regions = {}
    for engine, name in enumerate(pool.engines):
        progress("Clustering plans", 0.8 + 0.2 * engine / len(pool.engines))
        own = pool.of_engine(engine)
        learned = Learned.fit(own, heads[engine], blends[engine]) if engine in heads else None
        regions[name] = _region(own, map_of(own, encoder, radii[engine]), learned)
    return Atlas(encoder, regions, np.unique(pool.runs.timed.hashes)), course.losses, targets


def lesson_of(pool: Pool, heads: dict[int, int], targets: list[int] | None) -> Lesson:
    runs, count = pool.runs.timed, len(pool.plans)
    levels = runs.medians(runs.plans, count)
    # A plan that recurs is drawn a little more often, and one with no runtime seldom.
    weights = (
        np.maximum(np.bincount(runs.plans, runs.weights, count) ** 0.2, 0.1) * pool.plans.features.stakes
    )
    # A small engine is drawn more often than its share.
    weights /= np.bincount(pool.plan_engines, weights)[pool.plan_engines] ** 0.3
    of_engines = np.array([heads.get(engine, 0) for engine in range(len(pool.engines))])
    features = pool.plans.features
    targets = targets or vote(features.plans, levels)
    return Lesson(features, targets, levels, of_engines[pool.plan_engines], len(heads) + 1, weights)


def standardized(encoder: Encoder, pool: Pool) -> Encoder:
    sample = pool.plans.take(np.arange(0, len(pool.plans), len(pool.plans) // 10_000 + 1))
    return replace(encoder, output=Scaling.of(encode(encoder, sample)[0], 0.05))


def _sample(pool: Pool) -> Pool:
    weights = pool.runs.weights
    return pool.of_runs(np.random.default_rng(0).random(len(weights)) * weights.sum() < _MOST_VALIDATION_RUNS)


def _rehearse(earlier: Pool, later: Pool, encoder: Encoder, recipe: Recipe, head: int | None) -> Region:
    """The region of the `earlier` runs, with the radius and the blend that suit the `later` ones."""
    runs = later.runs
    plans = later.plans.take(runs.plans)
    asked = Question(plans, later.settings(runs), runs.starts, *encode(encoder, plans))
    points = encode(encoder, earlier.plans)[0]
    radius = recipe.radius or _best_radius(earlier, points, later, asked.points)
    plan_map = PlanMap.of(earlier, points, _clusters(earlier, Neighbourhoods(points, radius), radius), radius)
    learned = Learned.fit(earlier, head, Blend.usual(recipe.opinions)) if head else None
    region = _region(earlier, plan_map, learned)
    if learned and len(runs) >= _LEAST_VALIDATION_RUNS:
        near, nearest = plan_map.neighbours(asked.points), plan_map.nearest_clusters(asked.points)
        learned.blend = learned.blend.fitted(
            region.opinions(learned, asked, near, nearest), runs.levels, runs.weights
        )
    return region


def _best_radius(earlier: Pool, points: np.ndarray, later: Pool, later_points: np.ndarray) -> float:
    """That at which the nearest cluster's median is closest to the later runs, in seconds."""
    if len(later.runs) < _LEAST_VALIDATION_RUNS:
        return _USUAL_RADIUS
    neighbourhoods, timed = Neighbourhoods(points, max(_RADII)), earlier.runs.timed

    def error(radius: float) -> float:
        clusters = _clusters(earlier, neighbourhoods, radius)
        medians = timed.medians(clusters[timed.plans] + 1, clusters.max() + 2)[clusters + 1]
        rows = Index(points, (clusters >= 0) & ~np.isnan(medians)).nearest(later_points, 1)[1]
        return later.runs.weights @ np.abs(np.exp(medians[rows[:, 0]]) - np.exp(later.runs.levels))

    return min(_RADII, key=error)


def _clusters(pool: Pool, neighbourhoods: Neighbourhoods, radius: float) -> np.ndarray:
    runs = np.bincount(pool.runs.plans)
    clusters = neighbourhoods.clusters(radius, runs)
    if (clusters[pool.runs.timed.plans] >= 0).any():
        return clusters
    # Until a plan with a runtime recurs, each run is a cluster.
    return neighbourhoods.clusters(radius, runs, least_runs=1)


def map_of(pool: Pool, encoder: Encoder, radius: float) -> PlanMap:
    points = encode(encoder, pool.plans)[0]
    return PlanMap.of(pool, points, _clusters(pool, Neighbourhoods(points, radius), radius), radius)


def _region(pool: Pool, plan_map: PlanMap, learned: Learned | None) -> Region:
    runs = pool.runs.timed
    # Unless a name or metadata sets its runs apart, a learned model already knows all that a family would.
    return Region(plan_map, Families.of(pool, enriched(pool, runs) if learned else runs), learned)
