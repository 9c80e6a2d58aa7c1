"""What a past run had to run on, and in which order its tasks went, as its times show."""

from math import inf

import numpy as np

from tracehub.estimates.methods.distribution import Floats
from tracehub.estimates.methods.schedule import Capacity
from tracehub.estimates.methods.sizes import RunSize
from tracehub.workflow.types import Task, Workflow

# Clocks are rounded, so an instance may seem to start just before the one that made room for it ended.
_SHARE_OF_TIME = 0.98


def held_by(task: Task) -> tuple[float, float]:
    """The cores and memory that one instance takes from the cluster. With no request it takes one slot."""
    asked = task.requested
    return (asked and asked.cpu_cores) or 1, (asked and asked.memory) or 0


def held_at_once(run: Workflow) -> Capacity | None:
    """`None` where the run does not say when anything started."""
    rows = [
        np.vstack([starts, ends, np.outer(held_by(task), counts)])
        for task in run.tasks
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
    return Capacity(*peaks) if min(peaks) < inf else None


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
        ends: np.ndarray = np.where(flows * per_sample, first_ends, last_ends)
        ends[(ends > start + 1) | (starts >= start)] = -inf
        if ends.max() > -inf:
            parents[index] = indices[ends.argmax()]
    return parents
