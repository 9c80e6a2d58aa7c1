"""Table I of Trace-EC (Scheinert et al. 2021), on any part of Alibaba's batch_task table or on all of it.

python -m benchmarks.accuracy.trace_ec PATH...
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.accuracy.figures import Figure, show
from benchmarks.accuracy.published_encoder import RADIUS, history_of, standardized, trace_ec
from encoders.graph_encoder.clustering import Links, dbscan
from encoders.graph_encoder.embedding import embed
from encoders.graph_encoder.targets import vote
from encoders.graph_encoder.train import export_encoder, new_encoder, random_batches, train
from tracehub import formats
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.training.history import TrainingRuns
from tracehub.estimates.training.regressor import EPOCHS, LEARNING_RATE, examples_of
from tracehub.workflow.types import Workflow

_LEAST_TASKS = 10
_LONGEST_S = 3600
_PERIODS_S = (900, 3600, 86_400)
_TOLERANCE = 0.03


def table_one(paths: Sequence[Path]) -> list[Figure]:
    history = history_of(_jobs(paths))
    if len(history.plans) < 5:
        raise SystemExit(f"Too few finished jobs of {_LEAST_TASKS} tasks or more were found there.")
    # Every fifth job in the order of runtime: a split that is stratified by it.
    tested = history.runs.log_runtimes.argsort(kind="stable").argsort() % 5 == 2
    training, test = history.where(~tested), history.where(tested)
    starts, runtimes, plans = test.runs.starts, np.expm1(test.runs.log_runtimes), test.runs.plans
    published = trace_ec(training).embed(test.plans.features)
    clusterings = {"Isomorphic and periodic": periodic_clusters(test.plans.shapes[plans], starts)}
    for name, points in (
        ("Trace-EC", standardized(published, published)),
        ("TraceHub's encoder, the same radius", _our_points(training, test)),
    ):
        clusterings[name] = dbscan(Links.among(points, RADIUS), RADIUS, np.bincount(plans))[plans]
    protocol = f"Trace-EC's Table I: {len(starts):,} test jobs of {len(history.runs):,}"
    return [
        Figure(protocol, name, metric, value)
        for name, clusters in clusterings.items()
        for metric, value in cluster_metrics(clusters, starts, runtimes).items()
    ]


def _jobs(paths: Sequence[Path]) -> Iterator[TrainingRun]:
    """Those that the paper keeps."""
    for job in formats.read_paths(paths):
        if not isinstance(job, Workflow) or job.full_runtime_s is None or job.start_time is None:
            continue
        if len(job.tasks) >= _LEAST_TASKS and job.full_runtime_s <= _LONGEST_S:
            yield TrainingRun(job)


def _our_points(training: TrainingRuns, test: TrainingRuns) -> np.ndarray:
    data = training.training_set()
    examples = examples_of(data, vote(data.features.plans, data.medians))
    encoder = new_encoder(examples)
    train(encoder, random_batches(examples, EPOCHS), LEARNING_RATE, lambda done: None)
    return embed(export_encoder(encoder), test.plans.features)[0]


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
