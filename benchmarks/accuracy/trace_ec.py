"""Table I of Trace-EC (Scheinert et al. 2021), on any part of Alibaba's batch_task table or on all of it.

python -m benchmarks.accuracy.trace_ec PATH...
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.accuracy.figures import Figure, show
from encoders.runtime.training import train_encoder
from tracehub import formats
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.runtime.fitting import lesson_of, map_of, standardized
from tracehub.estimates.methods.runtime.pool import Pool, PoolBuilder
from tracehub.estimates.methods.runtime.recipe import TRACE_EC, Recipe
from tracehub.workflow.types import Workflow

_LEAST_TASKS = 10
_LONGEST_S = 3600
_PERIODS_S = (900, 3600, 86_400)
_TOLERANCE = 0.03


def table_one(paths: Sequence[Path]) -> list[Figure]:
    pool, shapes = _read(paths)
    # Every fifth job in the order of runtime: a split that is stratified by it.
    tested = pool.runs.levels.argsort(kind="stable").argsort() % 5 == 2
    training, test = pool.of_runs(~tested), pool.of_runs(tested)
    starts, runtimes = test.runs.starts, np.expm1(test.runs.levels)
    test_shapes = np.array([shapes[plan] for plan in test.fingerprints.tolist()])[test.runs.plans]
    clusterings = {"Isomorphic and periodic": periodic_clusters(test_shapes, starts)}
    for name, recipe in (("Trace-EC", TRACE_EC), ("TraceHub's encoder, the same radius", Recipe())):
        encoder, _ = train_encoder(
            lesson_of(training, {}, None), recipe.form, recipe.epochs, progress=lambda done: None
        )
        clusterings[name] = map_of(test, standardized(encoder, test), TRACE_EC.radius).clusters[
            test.runs.plans
        ]
    protocol = f"Trace-EC's Table I: {len(starts):,} test jobs of {len(pool.runs):,}"
    return [
        Figure(protocol, name, metric, value)
        for name, clusters in clusterings.items()
        for metric, value in cluster_metrics(clusters, starts, runtimes).items()
    ]


def _read(paths: Sequence[Path]) -> tuple[Pool, dict[int, int]]:
    """The paper's jobs, and each plan's shape."""
    builder, shapes = PoolBuilder(), {}
    for job in formats.read_paths(paths):
        if not isinstance(job, Workflow) or job.full_runtime_s is None or job.start_time is None:
            continue
        if len(job.tasks) >= _LEAST_TASKS and job.full_runtime_s <= _LONGEST_S:
            builder.add(run := TrainingRun(job))
            if run.fingerprint.plan not in shapes:
                shapes[run.fingerprint.plan] = run.shape.plan
    if len(shapes) < 5:
        raise SystemExit(f"Too few finished jobs of {_LEAST_TASKS} tasks or more were found there.")
    return builder.build(), shapes


def periodic_clusters(shapes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Jobs are linked where they are isomorphic and start a period apart. One with no link gets -1."""
    # One time line, on which different shapes lie further apart than any period.
    times = np.unique(shapes, return_inverse=True)[1] * (np.ptp(starts) + 2 * max(_PERIODS_S)) + starts
    order = times.argsort(kind="stable")
    times, count, sources, targets = times[order], len(times), [], []
    for period in _PERIODS_S:
        firsts = times.searchsorted(times + period * (1 - _TOLERANCE))
        ends = times.searchsorted(times + period * (1 + _TOLERANCE), side="right")
        linked = np.flatnonzero(ends > firsts)
        # A link to the first job in the window and a chain through the rest join them all, in linear memory.
        windows = np.bincount(firsts[linked], minlength=count) - np.bincount(
            ends[linked] - 1, minlength=count
        )
        chained = np.flatnonzero(windows.cumsum() > 0)
        sources += [linked, chained]
        targets += [firsts[linked], chained + 1]
    pairs = order[np.concatenate(sources)], order[np.concatenate(targets)]
    components = connected_components(
        coo_array((np.ones(len(pairs[0])), pairs), shape=(count, count)), directed=False
    )[1]
    return np.where(np.bincount(components)[components] > 1, components, -1)


def cluster_metrics(clusters: np.ndarray, starts: np.ndarray, runtimes: np.ndarray) -> dict[str, float]:
    """Each cluster's newest job is predicted as the mean of its others."""
    order = np.lexsort((starts, clusters))
    order = order[clusters[order] >= 0]
    groups = [
        each
        for each in np.split(runtimes[order], np.flatnonzero(np.diff(clusters[order])) + 1)
        if len(each) > 1
    ]
    metrics = {"Outliers (%)": 100 - 100 * sum(map(len, groups)) / len(clusters), "Clusters": len(groups)}
    if groups:
        errors = np.array([group[:-1].mean() - group[-1] for group in groups])
        metrics["Mean size"] = np.mean([len(group) for group in groups])
        metrics["MAE (s)"] = np.abs(errors).mean()
        metrics["MSE"] = (errors**2).mean()
        metrics["Mean variance in a cluster"] = np.mean([group.var() for group in groups])
    return metrics


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="batch_task files, or their folders")
    show(table_one(parser.parse_args().paths))
