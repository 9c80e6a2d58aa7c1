"""How instances fill a capacity along the DAG.

Instances are taken in the order in which they could start on an unlimited cluster, and each gets the cores and memory
that are free soonest. A greedy scheduler can take longer on a larger cluster (Graham, 1969). With a fixed order that
cannot happen: every start is a maximum of earlier ends.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.distribution import Floats
from tracehub.workflow.dag import Dag

# A task with more instances than this runs in so many batches.
_MOST_BATCHES, _LEAST_BATCHES, _BATCHES_OF_A_RUN = 48, 4, 4000
_BATCHES_AT_ONCE = 12  # a batch is narrow enough that so many fit the capacity


class Capacity(NamedTuple):
    cores: float = inf
    memory: float = inf


class Load(NamedTuple):
    """One task's instances."""

    instances: int
    seconds: Floats  # theirs, the largest first; at most one an instance
    cores: float
    memory: float
    per_sample: bool  # it need not wait for its parents' work on other samples


class Batch(NamedTuple):
    task: int
    start: float
    end: float
    width: float  # instances at once


class Schedule:
    """A run's work, ready to be put on any capacity."""

    def __init__(self, dag: Dag, loads: Sequence[Load]) -> None:
        self._loads = loads
        most = min(max(_BATCHES_OF_A_RUN // len(loads), _LEAST_BATCHES), _MOST_BATCHES)
        # For each batch, and for each join of all of a task's batches: its task, instances, seconds and predecessors.
        self._steps: list[tuple[int, float, float, Sequence[int]]] = []
        self._joins: dict[int, int] = {}
        spans: dict[int, range] = {}
        for task in dag.order:
            load, first = loads[task], len(self._steps)
            flowing = [spans[p] for p in dag.parents[task] if load.per_sample and p in spans]
            awaited = [self._joins[p] for p in dag.parents[task] if not (load.per_sample and p in spans)]
            batches = _batches(load, most)
            for number, (instances, seconds) in enumerate(batches):
                before = [step for span in flowing for step in _same_samples(span, number, len(batches))]
                self._steps.append((task, instances, seconds, awaited + before))
            its_steps = range(first, len(self._steps))
            if load.per_sample:
                spans[task] = its_steps if batches else max(flowing, key=len, default=its_steps)
            self._joins[task] = len(self._steps)
            self._steps.append(
                (task, 0, 0, its_steps or awaited + [step for span in flowing for step in span])
            )
        starts, _ = self._run(range(len(self._steps)), Capacity(), 0)
        self._order = sorted(range(len(starts)), key=starts.__getitem__)

    def runtime(self, capacity: Capacity, latency: float = 0) -> float:
        """`latency` is what each instance spends on being dispatched and staged."""
        return max(self._run(self._order, capacity, latency)[1])

    def ends(self, capacity: Capacity, latency: float = 0) -> list[float]:
        """Of each task."""
        ends = self._run(self._order, capacity, latency)[1]
        return [ends[self._joins[task]] for task in range(len(self._loads))]

    def _run(
        self, order: Sequence[int], capacity: Capacity, latency: float
    ) -> tuple[list[float], list[float]]:
        starts, ends = [0.0] * len(order), [0.0] * len(order)
        free_cores, free_memory = [(0.0, capacity.cores)], [(0.0, capacity.memory)]
        needs = [_needs(load, capacity) for load in self._loads]
        for step in order:
            task, instances, seconds, before = self._steps[step]
            start = end = max([ends[other] for other in before], default=0.0)
            if instances:
                cores, memory, widest = needs[task]
                width = min(instances, widest)
                if cores:
                    start = max(start, _take(free_cores, cores * width))
                if memory:
                    start = max(start, _take(free_memory, memory * width))
                end = start + (seconds + latency) * instances / width
                if cores:
                    heappush(free_cores, (end, cores * width))
                if memory:
                    heappush(free_memory, (end, memory * width))
            starts[step], ends[step] = start, end
        return starts, ends


def _needs(load: Load, capacity: Capacity) -> tuple[float, float, float]:
    """Of each limited resource, and the most instances that a batch runs at once. What cannot fit takes it all."""
    cores = min(load.cores, capacity.cores) if capacity.cores < inf else 0
    memory = min(load.memory, capacity.memory) if capacity.memory < inf else 0
    slots = min(capacity.cores / cores if cores else inf, capacity.memory / memory if memory else inf)
    return cores, memory, max(slots / _BATCHES_AT_ONCE, 1)


def _batches(load: Load, most: int) -> list[tuple[float, float]]:
    """Instances and their mean time. The longest instance stands alone, as the run may wait for it."""
    if load.instances <= most:
        return [(1, seconds) for seconds in load.seconds.tolist()]
    bounds = np.linspace(1, len(load.seconds), most).astype(int)
    counts = np.diff(bounds)
    means = np.add.reduceat(load.seconds, bounds[:-1]) / counts
    instances = counts * (load.instances - 1) / counts.sum()
    return [(1, load.seconds.item(0)), *zip(instances.tolist(), means.tolist(), strict=True)]


def _same_samples(span: range, number: int, count: int) -> range:
    return span[number * len(span) // count : -(-(number + 1) * len(span) // count)]


def _take(free: list[tuple[float, float]], amount: float) -> float:
    """Takes the amount that is free soonest, and returns when all of it is."""
    moment, least = 0.0, amount * 1e-9
    while amount > least and free:
        moment, held = heappop(free)
        amount -= held
    if amount < -least:
        heappush(free, (moment, -amount))
    return moment
