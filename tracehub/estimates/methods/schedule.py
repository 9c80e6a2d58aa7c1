"""How instances fill a capacity along the DAG.

Instances are taken in the order in which they could start on an unlimited cluster, and each gets the cores and memory
that are free soonest. A greedy scheduler can take longer on a larger cluster (Graham, 1969). With a fixed order that
cannot happen: every start is a maximum of earlier ends.
"""

from collections.abc import Sequence
from heapq import heappop, heappush, heapreplace
from math import inf, log
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.distribution import Floats
from tracehub.workflow.dag import Dag

# A task with more instances runs in batches: as many as keep the whole run within its number.
_BATCHES_OF_A_TASK, _BATCHES_OF_A_RUN = (128, 96, 64, 48, 32, 24, 16, 8, 4), 1500
_BATCHES_AT_ONCE = 12  # a batch is narrow enough that so many fit the capacity
_REMEMBERED = 4  # settings


class Resources(NamedTuple):
    """What a cluster or a machine has, or what one instance holds."""

    cores: float
    memory: float


UNLIMITED = Resources(inf, inf)


class Load(NamedTuple):
    """One task's instances."""

    instances: int
    seconds: Floats  # theirs, the largest first; at most one an instance
    per_sample: bool  # it need not wait for its parents' work on other samples


class Provision(NamedTuple):
    """What a schedule is put on."""

    capacity: Resources = UNLIMITED
    demands: Sequence[Resources] = ()  # of each task's instances
    latency: float = 0  # what each instance spends on being dispatched and staged
    paces: Sequence[float] = ()  # a factor on each task's times


class InstanceGroup(NamedTuple):
    task: int
    start: float
    end: float
    width: float  # instances at once


class _Step(NamedTuple):
    """A batch or, with no instances, the join of all of a task's batches."""

    number: int
    task: int
    instances: float
    seconds: float
    before: Sequence[int]


class Schedule:
    """A run's work, ready to be put on any capacity."""

    def __init__(self, dag: Dag, loads: Sequence[Load]) -> None:
        self.dag, self.loads = dag, loads
        for most in _BATCHES_OF_A_TASK:
            if sum([min(load.instances, most) for load in loads]) <= _BATCHES_OF_A_RUN:
                break
        steps: list[_Step] = []
        joins: dict[int, int] = {}
        spans: dict[int, range] = {}
        for task in dag.order:
            load, first = loads[task], len(steps)
            flowing = [spans[p] for p in dag.parents[task] if load.per_sample and p in spans]
            awaited = [joins[p] for p in dag.parents[task] if not (load.per_sample and p in spans)]
            batches = _batches(load, most)
            for number, (instances, seconds) in enumerate(batches):
                before = [step for span in flowing for step in _same_samples(span, number, len(batches))]
                steps.append(_Step(len(steps), task, instances, seconds, awaited + before))
            its_steps = range(first, len(steps))
            if load.per_sample:
                spans[task] = its_steps if batches else max(flowing, key=len, default=its_steps)
            joins[task] = len(steps)
            joined = its_steps or awaited + [step for span in flowing for step in span]
            steps.append(_Step(len(steps), task, 0, 0, joined))
        self._steps = steps
        self._orders: dict[float, list[_Step]] = {}
        self._runtimes: dict[Provision, float] = {}

    def runtime(self, setting: Provision) -> float:
        """The last few are remembered, so the sequences in `setting` are tuples."""
        if (runtime := self._runtimes.get(setting)) is None:
            if len(self._runtimes) >= _REMEMBERED:
                self._runtimes.clear()
            runtime = self._runtimes[setting] = max(self._run(setting, self._order(setting.latency))[1])
        return runtime

    def batches(self, setting: Provision) -> list[InstanceGroup]:
        starts, ends = self._run(setting, self._order(setting.latency))
        widths = [each[0] for each in self._needs(setting)]
        return [
            InstanceGroup(task, starts[number], ends[number], min(instances, widths[task]))
            for number, task, instances, _, _ in self._steps
            if instances
        ]

    def _order(self, latency: float) -> list[_Step]:
        """Latencies within a factor of four share one. Where it outweighs the tasks' times, it decides the order."""
        rough = 4.0 ** round(log(max(latency, 1), 4))
        if rough not in self._orders:
            starts, _ = self._run(Provision(latency=rough), self._steps)
            self._orders[rough] = sorted(self._steps, key=lambda step: starts[step.number])
        return self._orders[rough]

    def _run(self, setting: Provision, order: Sequence[_Step]) -> tuple[list[float], list[float]]:
        starts, ends = [0.0] * len(self._steps), [0.0] * len(self._steps)
        free_cores, free_memory = ([(0.0, amount)] for amount in setting.capacity)
        needs, latency, end_of = self._needs(setting), setting.latency, ends.__getitem__
        for number, task, instances, seconds, before in order:
            start = end = ends[before[0]] if len(before) == 1 else max(map(end_of, before), default=0.0)
            if instances:
                width, pace, cores, memory, width_by_cores, width_by_memory = needs[task]
                seconds = seconds * pace + latency
                if instances > 1:
                    if instances > width:
                        seconds *= instances / width
                    # What it holds of one resource must not grow with the capacity of the other.
                    cores *= instances if instances < width_by_cores else width_by_cores
                    memory *= instances if instances < width_by_memory else width_by_memory
                if cores and (moment := _take(free_cores, cores)) > start:
                    start = moment
                if memory and (moment := _take(free_memory, memory)) > start:
                    start = moment
                end = start + seconds
                if cores:
                    heappush(free_cores, (end, cores))
                if memory:
                    heappush(free_memory, (end, memory))
            starts[number], ends[number] = start, end
        return starts, ends

    def _needs(self, setting: Provision) -> list[tuple[float, ...]]:
        """For each task: the most instances that a batch runs at once, its pace, and the same by limited resource.

        What cannot fit takes all there is.
        """
        count, needs = len(self.loads), list[tuple[float, ...]]()
        for demand, pace in zip(
            setting.demands or [Resources(0, 0)] * count, setting.paces or [1] * count, strict=True
        ):
            cores, by_cores = _need(demand.cores, setting.capacity.cores)
            memory, by_memory = _need(demand.memory, setting.capacity.memory)
            needs.append((min(by_cores, by_memory), pace, cores, memory, by_cores, by_memory))
        return needs


def packed(demand: Resources, machine: Resources) -> Resources:
    """No instance spans machines, so each also takes its part of what its like leave over on one."""
    return Resources(
        *[
            has / max(has / held * (1 + 1e-9) // 1, 1) if held and has < inf else held
            for held, has in zip(demand, machine, strict=True)
        ]
    )


def _need(held: float, capacity: float) -> tuple[float, float]:
    if not held or capacity == inf:
        return 0, inf
    return min(held, capacity), max(capacity / held / _BATCHES_AT_ONCE, 1)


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
        moment, held = free[0]
        amount -= held
        if amount < -least:
            heapreplace(free, (moment, -amount))
        else:
            heappop(free)
    return moment
