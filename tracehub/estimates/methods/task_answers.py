"""Each task's figures: its forecast, sharpened by the tasks that have finished and by the network."""

from collections.abc import Sequence
from math import isnan
from statistics import median
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.classes import classify, probabilities_of
from tracehub.estimates.methods.distribution import Distribution, logarithm, rounded
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.observations import Usage, usage_of
from tracehub.estimates.methods.predictions import Classes, UsagePrediction
from tracehub.estimates.methods.progress import at_this_runs_pace
from tracehub.estimates.methods.tasks import QUANTITIES, TaskForecast
from tracehub.workflow.estimate import TaskEstimate, TimeEstimate

# Beside runs that match by name, the network's classes count as this much of a run. Where only the plan matches,
# it counts as so many runs, as it has learned to tell unrelated jobs apart.
_NETWORK_VOTES, _VOTES_PER_LEARNED_RUN = 0.2, 4
_NETWORK_HALF_WIDTH = 0.3  # of its cores and memory


class Figures(NamedTuple):
    time: Distribution | None
    cores: Distribution | None
    memory: Distribution | None


def task_answers(
    plan: Graph,
    forecasts: Sequence[TaskForecast],
    prediction: UsagePrediction | None,
    classes: Classes | None,
    learned_share: float,
) -> tuple[list[TaskEstimate], list[Figures]]:
    """`learned_share` of the matching runs were in the network's training set, and match by their plan alone."""
    tasks = plan.workflow.tasks
    usages = [usage_of(task, plan.workflow) if task.has_outcome else None for task in tasks]
    figures = _figures(plan, forecasts, usages)
    votes = None
    if classes:
        votes = probabilities_of(
            classes, [usage or each[1:] for usage, each in zip(usages, figures, strict=True)]
        )
    if prediction:
        if votes is not None:
            votes = _with_the_network(votes, figures, usages, prediction, learned_share)
        rows = zip(
            figures,
            prediction.runtime_s.tolist(),
            prediction.cores.tolist(),
            prediction.memory.tolist(),
            strict=True,
        )
        figures = [_with_predicted(*row, learned_share) for row in rows]
    answers = []
    for task, forecast, usage, (time, cores, memory) in zip(tasks, forecasts, usages, figures, strict=True):
        answer = TaskEstimate(task.id, usage is not None, evidence=forecast.evidence)
        if usage:
            _report(answer, usage)
        else:
            if time:
                answer.runtime_s = TimeEstimate(*time.seconds)
            answer.cpu.expected = rounded(cores.expected) if cores else None
            answer.memory.expected = rounded(memory.expected) if memory else None
            answer.evidence = answer.evidence or ("model" if time or cores or memory else None)
        answers.append(answer)
    if votes is not None:
        classify(answers, votes)
    return answers, figures


def _figures(plan: Graph, forecasts: Sequence[TaskForecast], usages: Sequence[Usage | None]) -> list[Figures]:
    columns = []
    for quantity, column in zip(QUANTITIES, ("seconds", "cores", "memory"), strict=True):
        found = [
            forecast.distribution if (forecast := getattr(each, quantity)) else None for each in forecasts
        ]
        if any(usages) and any(found):
            seen = [getattr(usage, column, ()) for usage in usages]
            found = at_this_runs_pace(
                plan, quantity, found, [quantity in each.borrowed for each in forecasts], seen
            )
        columns.append(found)
    return list(map(Figures, *columns))


def _with_the_network(
    votes: np.ndarray,
    figures: Sequence[Figures],
    usages: Sequence[Usage | None],
    prediction: UsagePrediction,
    learned_share: float,
) -> np.ndarray:
    runs = np.array([[each.runs if each else 0 for each in pair[1:]] for pair in figures])[..., None]
    network = np.nan_to_num(prediction.probabilities) * (
        _NETWORK_VOTES + _VOTES_PER_LEARNED_RUN * learned_share * runs
    )
    finished = np.array([usage is not None for usage in usages])[:, None, None]
    return np.where(finished, votes, votes * runs * (1 - learned_share) + network)


def _with_predicted(
    figures: Figures, seconds: list[float], cores: float, memory: float, learned_share: float
) -> Figures:
    p10, p50, p90 = seconds
    predicted = [None if isnan(p50) else Distribution.of_quantiles(p10, p50, p90)]
    predicted += [
        None
        if isnan(amount)
        else Distribution(logarithm(amount), _NETWORK_HALF_WIDTH, _NETWORK_HALF_WIDTH, _NETWORK_HALF_WIDTH)
        for amount in (cores, memory)
    ]
    if learned_share == 1:
        return Figures(*[far or near for near, far in zip(figures, predicted, strict=True)])
    return Figures(*[near or far for near, far in zip(figures, predicted, strict=True)])


def _report(answer: TaskEstimate, usage: Usage) -> None:
    """What was measured."""
    if seconds := usage.seconds:
        tail = len(seconds) // 10
        answer.runtime_s = TimeEstimate(seconds[tail], median(seconds), seconds[-1 - tail])
    answer.cpu.expected, answer.memory.expected = (
        sum(each) / len(each) if each else None for each in usage[:2]
    )
