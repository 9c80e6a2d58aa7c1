"""The runtime protocol: five days of Alibaba jobs as history, and every job of the sixth answered."""

import re

import numpy as np
from msgspec.structs import replace

from benchmarks.accuracy import runtime_baselines as baselines
from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.published_encoder import RADIUS, history_of, standardized, trace_ec
from benchmarks.accuracy.runtime_plot import plot
from benchmarks.accuracy.runtime_scores import (
    answered_by,
    as_array,
    coverage,
    pinball_loss,
    quantiles,
)
from encoders.runtime.stacking import PRIOR_WEIGHTS
from tracehub.estimates.learned.plans import Plans
from tracehub.estimates.learned.runtime import RuntimeModel
from tracehub.estimates.loading import published_models
from tracehub.estimates.methods.inputs import Graph, TrainingRun
from tracehub.estimates.training.clustering import embedding_clusters
from tracehub.workflow.types import Workflow

_LONGEST_S = 3600
_LARGE = 10
# A stricter reader drops the few jobs with such names, and the targets were set without them.
_IRREGULAR_NAME = re.compile(r"_(Stg\d+)?$")
_TARGETS = {
    "MAE (s)": "at most 66.5",
    "MAE, 10+ tasks (s)": "at most 138",
    "p10-p90 holds, small (%)": "76 to 86",
    "p10-p90 holds, 10+ tasks (%)": "76 to 86",
}


def run(hub: Hub) -> list[Figure]:
    history = [job for job in read("alibaba-week/history") if job.full_runtime_s is not None]
    test = [
        job
        for job in read("alibaba-week/test")
        if job.full_runtime_s is not None and job.runtime_s <= _LONGEST_S
    ]
    actual, large = baselines.runtimes(test), np.array([len(job.tasks) >= _LARGE for job in test])
    estimates, queries = hub.estimate(test), hub.queries(test)
    methods = {
        "Median of all history": baselines.overall_median(history, test),
        "Trace-EC, nearest cluster's median": _trace_ec(history, test),
        "Median of isomorphic DAGs": baselines.isomorphic_median(history, test),
        "Boosted trees on 20 DAG features": baselines.dag_trees(history, test),
        "TraceHub, nearest cluster's median": np.array([each.cluster.median_runtime_s for each in estimates]),
        "TraceHub without the encoder": quantiles(answered_by(_without("network", "neighbours"), queries)),
        "TraceHub without the trees": quantiles(
            answered_by(_without("encoded_trees", "plain_trees"), queries)
        ),
        "TraceHub, asked by another account": quantiles(hub.estimate(test, user="newcomer")),
        "TraceHub": quantiles(estimates),
    }
    plot(methods["TraceHub"], actual, large)
    regular = np.array([not any(_IRREGULAR_NAME.search(task.id) for task in job.tasks) for job in test])
    figures = []
    for name, chosen in (
        ("every valid job", np.ones(len(test), bool)),
        ("jobs with regular task names", regular),
    ):
        protocol = (
            f"Runtime: alibaba-week, {name} ({chosen.sum():,}, of which {large[chosen].sum()} have 10+ tasks)"
        )
        figures += [
            Figure(protocol, method, metric, value, _TARGETS.get(metric, ""))
            for method, predicted in methods.items()
            for metric, value in _metrics(predicted[chosen], actual[chosen], large[chosen]).items()
        ]
    return figures + _remaining(hub, test, methods["TraceHub"])


def _trace_ec(history: list[Workflow], test: list[Workflow]) -> np.ndarray:
    runs = history_of(map(TrainingRun, history))
    network = trace_ec(runs)
    seen, asked = network.embed(runs.plans.features), network.embed(Plans.of(list(map(Graph, test))).features)
    clusters = embedding_clusters(runs, standardized(seen, seen), RADIUS)
    return np.array([each.median_runtime_s for each in clusters.nearest(standardized(asked, seen), RADIUS)])


def _without(*names: str) -> RuntimeModel:
    """The hub's model, with these predictions' weights in the stacking given to the others."""
    model = RuntimeModel.from_state_dict(published_models().models.runtime.state_dict())
    stacker = model.engines["alibaba", "machine_percent"].regressor.stacker
    stacker.weights = stacker.weights * [name not in names for name in PRIOR_WEIGHTS]
    stacker.weights /= stacker.weights.sum(axis=1, keepdims=True)
    return model


def _metrics(predicted: np.ndarray, actual: np.ndarray, large: np.ndarray) -> dict[str, float]:
    errors = np.abs((predicted[:, 1] if predicted.ndim == 2 else predicted) - actual)
    metrics = {
        "MAE (s)": errors.mean(),
        "MAE, 10+ tasks (s)": errors[large].mean(),
        "Median error, 10+ tasks (s)": np.median(errors[large]),
    }
    if predicted.ndim == 2:
        metrics["p10-p90 holds, small (%)"] = coverage(predicted[~large], actual[~large])
        metrics["p10-p90 holds, 10+ tasks (%)"] = coverage(predicted[large], actual[large])
        metrics["Pinball loss (s)"] = pinball_loss(predicted, actual)
    return metrics


def _remaining(hub: Hub, test: list[Workflow], before: np.ndarray) -> list[Figure]:
    stopped = [(position, *found) for position, job in enumerate(test) if (found := halfway(job))]
    positions, running, elapsed = map(list, zip(*stopped, strict=True))
    actual = baselines.runtimes(test)[positions] - elapsed
    methods = {
        "The first estimate less the time so far": np.maximum(
            before[positions] - np.array(elapsed)[:, None], 0
        ),
        "TraceHub": as_array(each.remaining_s for each in hub.estimate(running)),
    }
    protocol = f"Time remaining: alibaba-week, {len(running):,} jobs with half their tasks finished"
    return [
        Figure(protocol, method, metric, value)
        for method, predicted in methods.items()
        for metric, value in {
            "MAE (s)": np.abs(predicted[:, 1] - actual).mean(),
            "p10-p90 holds (%)": coverage(predicted, actual),
            "Pinball loss (s)": pinball_loss(predicted, actual),
        }.items()
    ]


def halfway(job: Workflow) -> tuple[Workflow, float] | None:
    """The job as it stood when half its tasks had ended, and that time. None if all had by then."""
    ends = [(task.start_offset_s or 0) + (task.runtime_s or 0) for task in job.tasks]
    now = sorted(ends)[(len(ends) - 1) // 2]
    if now == max(ends):
        return None
    tasks = [
        task if end <= now else replace(task, runtime_s=None, start_offset_s=None)
        for task, end in zip(job.tasks, ends, strict=True)
    ]
    return replace(job, status="running", runtime_s=None, tasks=tasks), now
