"""A plan's tasks as work to be scheduled. It does not depend on the cluster, so what-ifs share it."""

from collections.abc import Sequence
from functools import cached_property
from math import exp

import numpy as np

from tracehub.estimates.methods.capacity import held_by
from tracehub.estimates.methods.distribution import Distribution
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.schedule import Load, Resources, Schedule
from tracehub.estimates.methods.tasks import TaskForecast
from tracehub.workflow.dag import Dag
from tracehub.workflow.types import Requested

_MOST_SAMPLED = 2048  # of a task's instances
_NEGLIGIBLE = 0.05  # a half-width. Within it one schedule serves all three quantiles.
_NONE = np.empty(0)


class Workload:
    def __init__(self, plan: Graph, forecasts: Sequence[TaskForecast]) -> None:
        self.plan, self.forecasts = plan, forecasts
        self._schedule: Schedule | None = None

    def times(self, *, own: bool) -> list[Distribution | None]:
        """Beside the workspace's own runs, a task that they never had does not count."""
        return [
            None
            if not each.time or (own and "time" in each.borrowed and not each.own)
            else each.time.distribution
            for each in self.forecasts
        ]

    def schedule(self, dag: Dag, times: Sequence[Distribution | None]) -> Schedule:
        """Made once. A task with no time does not run."""
        if self._schedule is None:
            loads = []
            rows = zip(self.plan.workflow.tasks, self.plan.roles, times, self.forecasts, strict=True)
            for task, role, time, forecast in rows:
                seconds = time.sample(min(task.instances, _MOST_SAMPLED)) if time else _NONE
                if time and forecast.time:
                    # A small instance's fixed costs must not be carried over to the largest, which the run waits for.
                    seconds = seconds.clip(max=max(forecast.time.tail.recorded, time.seconds[2]))
                # A shuffle waits for all of its parent.
                flows = role == "sample" and not self.plan.workflow.shares_executors
                loads.append(Load(task.instances if time else 0, seconds, flows))
            self._schedule = Schedule(dag, loads)
        return self._schedule

    @cached_property
    def paces(self) -> list[tuple[float, ...]]:
        """Factors on the tasks' times, for p10, p50 and p90 of how they follow the plan's size and settings."""
        widths = [each.time.extrapolation if each.time else (0, 0) for each in self.forecasts]
        return [
            tuple(exp(-max(below - _NEGLIGIBLE, 0)) for below, _ in widths),
            (1.0,) * len(widths),
            tuple(exp(min(max(above - _NEGLIGIBLE, 0), 40)) for _, above in widths),
        ]

    @cached_property
    def busy_cores(self) -> list[float]:
        """How many each task keeps busy, of those that it asks for."""
        return [
            min(each.cores.distribution.expected, demand.cores)
            if each.cores and each.cores.distribution
            else 0
            for each, demand in zip(self.forecasts, self.demands, strict=True)
        ]

    @cached_property
    def used_memory(self) -> list[float]:
        in_bytes = self.plan.workflow.memory_unit == "bytes"
        peaks = [each.memory and each.memory.distribution for each in self.forecasts]
        return [peak.expected if peak and in_bytes else 0 for peak in peaks]

    @cached_property
    def knows_requests(self) -> list[bool]:
        """For each task, whether the plan or a run says what it asks for."""
        pairs = zip(self.plan.workflow.tasks, map(_requested_in_runs, self.forecasts), strict=True)
        return [
            any(each and (each.cpu_cores or each.memory) for each in (task.requested, ran))
            for task, ran in pairs
        ]

    @cached_property
    def demands(self) -> tuple[Resources, ...]:
        """The plan's requests or, where it has none, those of the runs."""
        return tuple(
            held_by(task.requested, held_by(_requested_in_runs(each)))
            for task, each in zip(self.plan.workflow.tasks, self.forecasts, strict=True)
        )


def _requested_in_runs(forecast: TaskForecast) -> Requested | None:
    history = forecast.own or next((source.forecaster.history for source in forecast.others), None)
    return history.requested if history else None
