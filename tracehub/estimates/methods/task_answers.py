"""Each task's figures: its forecast, sharpened by the tasks that have finished and by the network."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.classes import classify, probabilities_of
from tracehub.estimates.methods.distribution import Distribution, rounded, rounded_all
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.observations import TaskUsage, usage_of
from tracehub.estimates.methods.predictions import Classes, UsagePrediction
from tracehub.estimates.methods.progress import at_this_runs_pace
from tracehub.estimates.methods.tasks import NO_FORECAST, QUANTITIES, TaskForecast
from tracehub.workflow.estimate import TaskEstimate, TimeEstimate

# Beside runs that match by name, the network's classes count as this much of a run. Where only the plan matches,
# it counts as so many runs, as it has learned to tell unrelated jobs apart.
_NETWORK_VOTES, _VOTES_PER_LEARNED_RUN = 0.2, 4
_NOTHING: list[float | None] = [None] * 5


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
    is_known = any(usages) or any(map(any, figures))
    predicted = [_NOTHING] * len(tasks)
    if prediction:
        amounts = np.column_stack([prediction.runtime_s, prediction.cores, prediction.memory])
        predicted = np.where(np.isnan(amounts), None, rounded_all(amounts)).tolist()  # type: ignore[call-overload]
    answers = []
    for task, forecast, usage, (time, cores, memory), row in zip(
        tasks, forecasts, usages, figures, predicted, strict=True
    ):
        answer = TaskEstimate(task.id, usage is not None, evidence=forecast.evidence)
        if usage:
            _report(answer, usage)
        else:
            answer.runtime_s = TimeEstimate(*(time.seconds if time else row[:3]))
            answer.cpu.expected = rounded(cores.expected) if cores else row[3]
            answer.memory.expected = rounded(memory.expected) if memory else row[4]
            answer.evidence = answer.evidence or ("model" if any(row) else None)
        answers.append(answer)
    if classes and is_known:
        votes = probabilities_of(
            classes, [usage or each[1:] for usage, each in zip(usages, figures, strict=True)]
        )
        classify(
            answers,
            _with_the_network(votes, figures, usages, prediction, learned_share) if prediction else votes,
        )
    elif classes and prediction:
        classify(answers, np.nan_to_num(prediction.probabilities))
    return answers, figures


def _figures(
    plan: Graph, forecasts: Sequence[TaskForecast], usages: Sequence[TaskUsage | None]
) -> list[Figures]:
    if all(each is NO_FORECAST for each in forecasts):
        return [Figures(None, None, None)] * len(forecasts)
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
    usages: Sequence[TaskUsage | None],
    prediction: UsagePrediction,
    learned_share: float,
) -> np.ndarray:
    runs = np.array([[each.runs if each else 0 for each in pair[1:]] for pair in figures])[..., None]
    network = np.nan_to_num(prediction.probabilities) * (
        _NETWORK_VOTES + _VOTES_PER_LEARNED_RUN * learned_share * runs
    )
    finished = np.array([usage is not None for usage in usages])[:, None, None]
    return np.where(finished, votes, votes * runs * (1 - learned_share) + network)


def _report(answer: TaskEstimate, usage: TaskUsage) -> None:
    """What was measured."""
    if seconds := usage.seconds:
        tail = len(seconds) // 10
        answer.runtime_s = TimeEstimate(seconds[tail], median(seconds), seconds[-1 - tail])
    answer.cpu.expected, answer.memory.expected = (
        sum(each) / len(each) if each else None for each in usage[:2]
    )
