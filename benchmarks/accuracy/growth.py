"""The growth protocol: each size of each Pegasus or Makeflow application, from the application's other sizes."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.runtime_baselines import runtimes
from benchmarks.accuracy.runtime_scores import as_array, interval_metrics
from tests.real_data import DATA
from tracehub.workflow.estimate import Quantiles
from tracehub.workflow.types import Workflow

_ERROR = "Median relative error (%)"
_TARGETS = {_ERROR: "at most 21", "p10-p90 holds (%)": "70 to 90"}
_NO_ANSWER = Quantiles(np.nan, np.nan, np.nan)


def run(hub: Hub) -> list[Figure]:
    """Each fold is the history of a new account, alone on the hub."""
    predictions, actual = defaultdict(list), []
    for fold, (history, test) in enumerate(_folds()):
        user = f"growth-{fold}"
        hub.withdraw_all()
        hub.upload(history, user=user)
        hub.refresh()
        actual.append(runtimes(test))
        predictions["Runs of the nearest size"].append(_nearest_size(history, test))
        predictions["Power law"].append(_power_law(history, test))
        for method, asker in (("TraceHub, asked by another account", "newcomer"), ("TraceHub", user)):
            answers = [each.runtime_s or _NO_ANSWER for each in hub.estimate(test, user=asker)]
            predictions[method].append(as_array(answers))
    seconds, figures = np.concatenate(actual), []
    for method, parts in predictions.items():
        predicted = np.concatenate(parts)
        middle = predicted[:, 1] if predicted.ndim == 2 else predicted
        answered = ~np.isnan(middle)
        metrics = {
            "Answered (%)": 100 * answered.mean(),
            _ERROR: 100 * np.nanmedian(np.abs(middle / seconds - 1)),
        }
        if predicted.ndim == 2:
            metrics |= interval_metrics(predicted[answered], seconds[answered])
        protocol = f"Growth: wfformat, {len(seconds)} runs"
        figures += [
            Figure(protocol, method, name, value, _TARGETS.get(name, "")) for name, value in metrics.items()
        ]
    return figures


def _folds() -> Iterator[tuple[list[Workflow], list[Workflow]]]:
    for application in sorted((DATA / "wfformat").iterdir()):
        sizes = defaultdict(list)
        for file in sorted(application.iterdir()):
            # Repeats of one size differ only in the number that ends their file's name.
            sizes[re.sub(r"-\d+\.json.*", "", file.name)] += [
                run for run in read(file) if run.engine != "nextflow"
            ]
        for size, test in sizes.items():
            if test and (history := [run for other, runs in sizes.items() if other != size for run in runs]):
                yield history, test


def _sizes(workflows: list[Workflow]) -> np.ndarray:
    """Logarithms of the task count, the machine count and the input."""
    return np.log(
        [
            [
                sum(task.instances for task in run.tasks),
                *(run.metadata.get(key, 1) for key in ("machine_count", "input_bytes")),
            ]
            for run in workflows
        ]
    )


def _nearest_size(history: list[Workflow], plans: list[Workflow]) -> np.ndarray:
    gaps = np.abs(_sizes(plans)[:, :1] - _sizes(history)[:, 0])
    return np.array([np.median(runtimes(history)[row == row.min()]) for row in gaps])


def _power_law(history: list[Workflow], plans: list[Workflow]) -> np.ndarray:
    seen, levels = _sizes(history), np.log(runtimes(history))
    centred = seen - seen.mean(axis=0)
    # A slight ridge, since the three often move together or not at all.
    exponents = np.linalg.solve(centred.T @ centred + 0.01 * np.eye(3), centred.T @ levels)
    return np.exp(levels.mean() + (_sizes(plans) - seen.mean(axis=0)) @ exponents)
