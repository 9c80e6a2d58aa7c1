"""What a past run had to run on, and in which order its tasks went, as its times show."""

from collections.abc import Sequence
from math import inf

import numpy as np

from tracehub.estimates.methods.distribution import Floats
from tracehub.estimates.methods.schedule import Resources
from tracehub.estimates.methods.sizes import RunSize
from tracehub.workflow.types import Requested, Task, Workflow

# Clocks are rounded, so an instance may seem to start just before the one that made room for it ended.
_SHARE_OF_TIME = 0.98
_MOMENTS, _ROUNDS, _FULLEST = 512, 8, 0.9


def held_by(asked: Requested | None, otherwise: Resources = Resources(1, 0)) -> Resources:  # noqa: B008
    """What one instance takes from the cluster."""
    if asked is None:
        return otherwise
    return Resources(asked.cpu_cores or otherwise.cores, asked.memory or otherwise.memory)


def demands_of(run: Workflow) -> tuple[Resources, ...]:
    """With no request an instance takes the whole cores that it kept busy, and at least one."""
    demands = []
    for task in run.tasks:
        used = list(filter(None, (task.measured and task.measured.cpu_mean_cores) or ()))
        demands.append(held_by(task.requested, Resources(max(round(sum(used) / max(len(used), 1)), 1), 0)))
    return tuple(demands)


def held_at_once(run: Workflow, demands: Sequence[Resources]) -> Resources | None:
    """`None` where the run does not say when anything started."""
    rows = [
        np.vstack([starts, ends, np.outer(demand, counts)])
        for task, demand in zip(run.tasks, demands, strict=True)
        for starts, ends, counts in _intervals(task)
    ]
    if not rows:
        return None
    starts, ends, *held = np.hstack(rows)
    moments = np.concatenate([ends, starts])
    order = moments.argsort(kind="stable")
    durations = np.diff(moments[order], append=moments.max())
    peaks = []
    for amounts in held:
        levels = np.concatenate([-amounts, amounts])[order].cumsum()
        ascending = levels.argsort()
        work = (durations * levels.clip(min=0))[ascending].cumsum()
        peaks.append(
            levels[ascending[work.searchsorted(_SHARE_OF_TIME * work[-1])]].item() if work[-1] > 0 else inf
        )
    return Resources(*peaks) if min(peaks) < inf else None


def inferred_demands(run: Workflow, demands: Sequence[Resources]) -> tuple[Resources, ...]:
    """For a run that records no requests. A task whose instances took turns held enough to fill the cluster.

    Together the tasks hold as many core-hours as by `demands`.
    """
    intervals = {index: each for index, task in enumerate(run.tasks) for each in _intervals(task)}
    if not intervals:
        return tuple(demands)
    moments = np.linspace(0, max(ends.max() for _, ends, _ in intervals.values()), _MOMENTS)
    running = np.zeros((len(demands), _MOMENTS))
    for index, (starts, ends, counts) in intervals.items():
        begun, ended = (np.sort(each).searchsorted(moments, "right") for each in (starts, ends))
        running[index] = (begun - ended) * counts[0]
    at_once, cores = running.max(axis=1), np.array([each.cores for each in demands], dtype=float)
    queued = np.flatnonzero((at_once > 0) & (at_once < [task.instances for task in run.tasks]))
    if not len(queued):
        return tuple(demands)
    shares = np.full(len(demands), 1 / running.sum(axis=0).max())
    # Each task's level at the moments when it ran, and last those when it did not.
    absent, fullest = (
        np.where(running[queued], 0, inf),
        (_FULLEST * (running[queued] > 0).sum(axis=1)).astype(int),
    )
    for _ in range(_ROUNDS):
        shares[queued] /= np.sort(shares @ running + absent)[range(len(queued)), fullest]
    work = running.sum(axis=1)
    held = shares * (cores @ work) / (shares @ work)
    return tuple(Resources(each, 0) for each in held.tolist())


def _intervals(task: Task) -> list[tuple[Floats, Floats, Floats]]:
    """Starts, ends, and how many instances ran between them."""
    measured = task.measured
    if measured and measured.start_offset_s and measured.runtime_s:
        both = np.array([measured.start_offset_s, measured.runtime_s], dtype=float)
        starts, seconds = both[:, ~np.isnan(both).any(axis=0)]
        return [(starts, starts + seconds, np.ones(len(starts)))] if len(starts) else []
    if task.start_offset_s is None or not task.runtime_s:
        return []
    busy = sum(filter(None, (measured and measured.runtime_s) or ()))
    at_once = min(np.ceil(busy / task.runtime_s - 0.01), task.instances) if busy else task.instances
    return [
        (
            np.array([task.start_offset_s]),
            np.array([task.start_offset_s + task.runtime_s]),
            np.array([at_once]),
        )
    ]


def inferred_parents(run: Workflow) -> dict[int, int]:
    """For a run with no known edges: by position, the task whose end each one's start followed most closely."""
    size, times = RunSize.of(run), {}
    for index, task in enumerate(run.tasks):
        for begun, ended, _ in _intervals(task):
            times[index] = begun.min(), ended.min(), ended.max(), size.is_per_sample(task)
    if not times:
        return {}
    indices, (starts, first_ends, last_ends, per_sample) = (
        list(times),
        np.array(list(times.values()), float).T,
    )
    parents = {}
    for index, start, flows in zip(indices, starts, per_sample, strict=True):
        ends = np.asarray(np.where(flows * per_sample, first_ends, last_ends))
        ends[(ends > start + 1) | (starts >= start)] = -inf
        if ends.max() > -inf:
            parents[index] = indices[ends.argmax()]
    return parents
