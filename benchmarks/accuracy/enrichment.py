"""The enrichment protocol: three Spark jobs whose runs differ only in metadata, at unseen configurations."""

import numpy as np
from sklearn.feature_extraction import DictVectorizer

from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.runtime_baselines import boosted_trees, overall_median, runtimes
from benchmarks.accuracy.runtime_scores import answered_by, interval_metrics, quantiles
from tracehub.workflow.types import Workflow

_ERROR = "Mean relative error (%)"
_TARGETS = {_ERROR: "at most 7", "p10-p90 holds (%)": "70 to 90"}


def run(hub: Hub) -> list[Figure]:
    history, test = read("spark-metadata/history.jsonl.gz"), read("spark-metadata/test.jsonl.gz")
    actual = runtimes(test)
    results = {}
    for method, baseline in (
        ("The job's median", overall_median),
        ("Boosted trees per job", _metadata_trees),
    ):
        predicted = np.empty(len(test))
        for job in {run.metadata["workflow"] for run in test}:
            asked = [position for position, run in enumerate(test) if run.metadata["workflow"] == job]
            seen = [run for run in history if run.metadata["workflow"] == job]
            predicted[asked] = baseline(seen, [test[position] for position in asked])
        results[method] = {_ERROR: 100 * np.abs(predicted / actual - 1).mean()}
    answers = {
        "TraceHub, own runs and no snapshot": answered_by(None, hub.queries(test)),
        "TraceHub, asked by another account": hub.estimate(test, user="newcomer"),
        "TraceHub": hub.estimate(test),
    }
    for method, estimates in answers.items():
        predicted = quantiles(estimates)
        results[method] = {_ERROR: 100 * np.abs(predicted[:, 1] / actual - 1).mean()} | interval_metrics(
            predicted, actual
        )
    return [
        Figure(
            f"Enrichment: spark-metadata, {len(test)} runs", method, metric, value, _TARGETS.get(metric, "")
        )
        for method, metrics in results.items()
        for metric, value in metrics.items()
    ]


def _metadata_trees(history: list[Workflow], plans: list[Workflow]) -> np.ndarray:
    columns = DictVectorizer(sparse=False)
    seen = columns.fit_transform([run.metadata for run in history])
    return boosted_trees(
        seen, runtimes(history), columns.transform([plan.metadata for plan in plans]), least_rows=5
    )
