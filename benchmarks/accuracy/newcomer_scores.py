"""The newcomer protocol's truths, baselines and scores."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, geometric_mean, median
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.sizing_baselines import LEAST_REQUEST, Instances
from tracehub.estimates.methods.observations import usage_of
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import Task, Workflow

_FLOORS = np.array([10, LEAST_REQUEST])
_ATTEMPTS = 4


class Lab(NamedTuple):
    """One run of one lab."""

    lab: str
    pipeline: str
    is_real: bool
    run: Workflow


def truth(task: Task, run: Workflow) -> np.ndarray:
    """Its instances' median time and mean peak."""
    usage = usage_of(task, run)
    amounts = median(usage.seconds or [np.nan]), fmean(usage.memory or [np.nan])
    return np.maximum(amounts, _FLOORS)


def truths(run: Workflow) -> np.ndarray:
    return np.array([truth(task, run) for task in run.tasks])


def usual_task(pool: Sequence[Lab]) -> np.ndarray:
    return np.nanmedian(np.vstack([truths(each.run) for each in pool]), axis=0)


def power_law(pool: Sequence[Lab], plan: Workflow) -> np.ndarray:
    """For each process name, in the size of a sample."""

    def size(run: Workflow) -> float:
        return np.log(float(run.metadata["input_bytes"]) / float(run.metadata["samples"]))

    seen = defaultdict(list)
    for each in pool:
        for task, amounts in zip(each.run.tasks, truths(each.run), strict=True):
            if not np.isnan(amounts).any():
                seen[task.tool].append([size(each.run), *np.log(amounts)])
    predicted = np.full((len(plan.tasks), 2), np.nan)
    for row, task in enumerate(plan.tasks):
        if task.tool in seen:
            table = np.array(seen[task.tool])
            centred = table - table.mean(axis=0)
            # A ridge towards the usual exponents, for a tool that was seen at one size.
            slopes = (centred[:, 0] @ centred[:, 1:] + [0.7, 0.3]) / (centred[:, 0] @ centred[:, 0] + 1)
            predicted[row] = np.exp(table.mean(axis=0)[1:] + slopes * (size(plan) - table[:, 0].mean()))
    return predicted


def figures_of(estimate: Estimate) -> np.ndarray:
    return np.array([(task.runtime_s.p50, task.memory.expected) for task in estimate.tasks], dtype=float)


def error_factors(predicted: np.ndarray, run: Workflow, usual: np.ndarray) -> list[float]:
    """For time, memory and task-hours. A task with no answer is scored as the pool's usual one."""
    actual, predicted = truths(run), np.maximum(np.where(np.isnan(predicted), usual, predicted), _FLOORS)
    counts = np.array([task.instances for task in run.tasks]) * ~np.isnan(actual[:, 0])
    hours = counts @ predicted[:, 0] / (counts @ np.nan_to_num(actual[:, 0]))
    return [*np.exp(np.nanmean(np.abs(np.log(predicted / actual)), axis=0)), max(hours, 1 / hours)]


def over_runs(factors: Sequence[Sequence[float]]) -> list[float]:
    return [geometric_mean(column) for column in zip(*factors, strict=True)]


def held_by_the_interval(estimate: Estimate, run: Workflow) -> list[bool]:
    return [
        answer.runtime_s.p10 <= median(seconds) <= answer.runtime_s.p90
        for answer, task in zip(estimate.tasks, run.tasks, strict=True)
        if answer.runtime_s.p10 and answer.runtime_s.p90 and (seconds := usage_of(task, run).seconds)
    ]


def first_config(estimate: Estimate, run: Workflow) -> np.ndarray:
    """Waste with it and with the old requests, which a retry gets; first attempts killed, and all of them."""
    totals = np.zeros(4)
    for answer, task in zip(estimate.tasks, run.tasks, strict=True):
        if task.measured and task.requested and (asked := task.requested.memory):
            actual, granted = Instances.of(task), answer.memory.recommended or asked
            killed = actual.peaks > granted
            held = np.where(killed, granted + max(asked, granted), granted)
            wasted = [np.maximum(each - actual.peaks, 0) @ actual.seconds for each in (held, asked)]
            totals += [*wasted, killed.sum(), len(killed)]
    return totals


def lost_processes(estimate: Estimate, run: Workflow) -> int:
    """Those with an instance that its last attempt's memory or time would not hold."""
    answers, lost = {answer.id: answer for answer in estimate.tasks}, 0
    for task in run.tasks:
        if (answer := answers.get(task.id)) is None:
            continue
        usage = usage_of(task, run)
        lost += any(
            used and resource.recommended and not resource.kept
            and used[-1] > max(_ATTEMPTS * resource.recommended, resource.retry or 0)
            for used, resource in ((usage.memory, answer.memory), (usage.seconds, answer.runtime_s))
        )  # fmt: skip
    return lost
