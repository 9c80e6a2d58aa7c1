"""Training an atlas: first without the validation runs, to choose and calibrate, and then with them."""

from dataclasses import replace

import numpy as np

from encoders.runtime.blend import Blend
from encoders.runtime.clustering import Neighbourhoods
from encoders.runtime.encoder import Encoder, Scaling
from encoders.runtime.neighbours import Index
from encoders.runtime.targets import vote
from encoders.runtime.training import Lesson, train_encoder
from tracehub.estimates.methods.runtime.atlas import Atlas, encode
from tracehub.estimates.methods.runtime.learned import Learned
from tracehub.estimates.methods.runtime.mapping import clusters_of, heads_of, map_at, region_of
from tracehub.estimates.methods.runtime.plan_map import PlanMap
from tracehub.estimates.methods.runtime.pool import Pool
from tracehub.estimates.methods.runtime.recipe import Recipe
from tracehub.estimates.methods.runtime.region import Question, Region
from tracehub.estimates.methods.runtime.scores import Scores, validation_sample
from tracehub.estimates.training.report import Progress

_RADII = (10**-3.5, 1e-3, 3e-3, 0.01, 0.02, 0.04, 0.08, 0.16)
_USUAL_RADIUS = 3e-3
_LEAST_VALIDATION_RUNS = 30
_FURTHER_TRAINING = 0.3  # of the epochs, once the validation runs have joined


def fit_atlas(
    pool: Pool, recipe: Recipe, current: Atlas | None, scores: Scores, progress: Progress
) -> tuple[Atlas, list[float], list[int]]:
    """Also the encoder's losses and its targets."""
    held_out = pool.validation()
    # An engine needs runs to learn from before any can be held out.
    engines = pool.plan_engines[pool.runs.plans]
    held_out &= np.isin(engines, engines[~held_out & ~np.isnan(pool.runs.levels)])
    heads = heads_of(pool, recipe)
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
        earlier, later = (
            pool.of_engine(engine, ~held_out),
            validation_sample(pool.of_engine(engine, held_out)),
        )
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
        regions[name] = region_of(own, map_of(own, encoder, radii[engine]), learned)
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


def _rehearse(earlier: Pool, later: Pool, encoder: Encoder, recipe: Recipe, head: int | None) -> Region:
    """The region of the `earlier` runs, with the radius and the blend that suit the `later` ones."""
    runs = later.runs
    plans = later.plans.take(runs.plans)
    asked = Question(plans, later.settings(runs), runs.starts, *encode(encoder, plans))
    points = encode(encoder, earlier.plans)[0]
    radius = recipe.radius or _best_radius(earlier, points, later, asked.points)
    plan_map = map_at(earlier, points, radius)
    learned = Learned.fit(earlier, head, Blend.usual(recipe.opinions)) if head else None
    region = region_of(earlier, plan_map, learned)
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
        clusters = clusters_of(earlier, neighbourhoods, radius)
        medians = timed.medians(clusters[timed.plans] + 1, clusters.max() + 2)[clusters + 1]
        rows = Index(points, (clusters >= 0) & ~np.isnan(medians)).nearest(later_points, 1)[1]
        return later.runs.weights @ np.abs(np.exp(medians[rows[:, 0]]) - np.exp(later.runs.levels))

    return min(_RADII, key=error)


def map_of(pool: Pool, encoder: Encoder, radius: float) -> PlanMap:
    return map_at(pool, encode(encoder, pool.plans)[0], radius)
