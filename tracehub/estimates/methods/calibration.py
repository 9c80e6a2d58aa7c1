"""A workflow's runtime from its schedule. Each whole run shows a capacity and an overhead for it.

Each quantile is a schedule's runtime under its own assumptions, joined with half-widths that do not depend on the
plan. So none of them rises on a larger cluster, or falls with more work.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import exp, hypot, inf, log
from statistics import median

import numpy as np
from msgspec.structs import replace

from tracehub.estimates.methods.capacity import demands_of, held_at_once, inferred_demands, inferred_parents
from tracehub.estimates.methods.cluster import (
    MACHINE_KEYS,
    P10,
    P50,
    P90,
    ComputeCluster,
    stated,
    stated_capacity,
)
from tracehub.estimates.methods.distribution import Distribution, Floats, logarithm
from tracehub.estimates.methods.executors.driver import driver_share, in_the_drivers_order
from tracehub.estimates.methods.inputs import Graph, PastRun
from tracehub.estimates.methods.observations import recency_weights
from tracehub.estimates.methods.schedule import UNLIMITED, Provision, Resources, Schedule, packed
from tracehub.estimates.methods.tasks import TaskEvidence
from tracehub.estimates.methods.whole_runs import typical_error
from tracehub.estimates.methods.workload import Workload
from tracehub.workflow.dag import Dag, build_dag
from tracehub.workflow.types import Metadata, Workflow

# A run that took this much longer than it would have on an unlimited cluster has shown where its cluster ends.
_QUEUED, _QUEUED_BY_RUNTIME_ALONE = 1.1, 1.3
_DOUBT_OF_A_CHANGE = 0.13  # a half-width, for each unit of log runtime that lies beyond the runs' own
_CLOSE_ENOUGH = 0.01  # of a runtime. A factor takes up the rest.
_MOST_CONSIDERED = 30  # distinct runs


def dag_for(plan: Graph, evidence: TaskEvidence, runs: Sequence[PastRun], *, own: bool) -> Dag:
    """The plan's or, where its edges are unknown, the order that a run of it kept."""
    if runs and plan.workflow.shares_executors:
        return in_the_drivers_order(plan, runs[0].graph.workflow, evidence.counterparts(runs[0], own=own))
    if plan.workflow.edges_known or any(plan.dag.parents) or not runs:
        return plan.dag
    run = next((run for run in runs if run.graph.workflow.edges_known), runs[0])
    tasks = plan.workflow.tasks
    planned = {
        places[0]: task.id
        for task, places in zip(tasks, evidence.counterparts(run, own=own), strict=True)
        if places
    }
    parents = run.graph.dag.parents
    if not any(parents):
        inferred = inferred_parents(run.graph.workflow)
        parents = [[inferred[index]] if index in inferred else [] for index in range(len(parents))]
    found = {
        name: [planned[parent] for parent in parents[place] if parent in planned]
        for place, name in planned.items()
    }
    return build_dag([replace(task, parents=found.get(task.id, [])) for task in tasks])


def around(logs: Sequence[float], below: float, above: float) -> Floats:
    """Widens p10, p50 and p90 by independent half-widths. Each result rises with each of `logs`."""
    low, middle, high = logs
    return np.array(
        [middle - hypot(max(middle - low, 0), below), middle, middle + hypot(max(high - middle, 0), above)]
    )


class Calibration:
    """One account's whole runs, newest first."""

    def __init__(
        self, plan: Graph, dag: Dag, evidence: TaskEvidence, runs: Sequence[PastRun], *, own: bool, most: int
    ) -> None:
        repeats: dict[tuple, list[int]] = defaultdict(list)
        for age, run in enumerate(runs):
            repeats[run.fingerprint, *run.metadata.items()].append(age)
        groups = _newest_and_spread(list(repeats.values()), runs, most)
        self.clusters: list[ComputeCluster] = []
        self.saw_a_queue = False
        usual, works = [], []
        for ages in groups:
            run, runtime = runs[ages[0]], max(median(runs[age].runtime_s or 0 for age in ages), 1e-3)
            past, absent = _as_planned(plan, run, evidence, own)
            work = Workload(past, evidence.forecasts(past, ["time"]))
            times = [None if gone else time for time, gone in zip(work.times(own=own), absent, strict=True)]
            works.append((work, work.schedule(dag, times), run.metadata))
            cluster, has_starts = _cluster_of(works[-1][1], past.workflow, runtime)
            self.saw_a_queue |= has_starts and cluster.is_seen
            idle_s = runtime * driver_share(run.graph.workflow)
            cluster = _with_overhead(cluster, *works[-1][:2], runtime - idle_s)
            self.clusters.append(cluster._replace(idle_s=idle_s))
            usual.append(log(runtime))
        self._usual, self._longest = np.array(usual), works[np.argmax(usual)][:2]
        ages = [age for group in groups for age in group]
        self._groups = np.repeat(range(len(groups)), list(map(len, groups)))
        self._residuals = (
            np.array([logarithm(runs[age].runtime_s or 0) for age in ages]) - self._usual[self._groups]
        )
        self._weights = recency_weights(len(runs), runs[0].started_at is not None)[ages]
        # How much the runs disagree about the newest of them.
        self._spread = Distribution.of_runs(self._by_run(*works[0], P50), self._weights)
        self.error = typical_error(
            [
                logarithm(self.clusters[at - 1].runtime(*work)) - usual[at]
                for at, work in enumerate(works)
                if len(works) > 2
            ]
        )

    def forecast(self, work: Workload, schedule: Schedule, metadata: Metadata) -> Floats:
        """The logarithms of p10, p50 and p90."""
        low, middle, high = (
            Distribution.of_runs(self._by_run(work, schedule, metadata, quantile), self._weights).median
            for quantile in (P10, P50, P90)
        )
        low, high = (
            each + side * _DOUBT_OF_A_CHANGE * np.abs(each - self._usual).min().item()
            for side, each in ((-1, low), (1, high))
        )
        return around([low, middle, high], self._spread.below, self._spread.above)

    def forecast_again(self, metadata: Metadata) -> Floats:
        """The same for the longest run's own work."""
        return self.forecast(*self._longest, metadata)

    def _by_run(self, work: Workload, schedule: Schedule, metadata: Metadata, quantile: int) -> Floats:
        logs = [logarithm(cluster.runtime(work, schedule, metadata, quantile)) for cluster in self.clusters]
        return np.array(logs)[self._groups] + self._residuals


def _newest_and_spread(groups: list[list[int]], runs: Sequence[PastRun], most: int) -> list[list[int]]:
    """Half are the newest, and the others range from the shortest of the rest to the longest."""
    newest = (most + 1) // 2
    if len(groups) <= most:
        return groups
    rest = sorted(groups[newest:_MOST_CONSIDERED], key=lambda ages: runs[ages[0]].runtime_s or 0)
    return groups[:newest] + [rest[at] for at in np.linspace(0, len(rest) - 1, most - newest).astype(int)]


def _as_planned(plan: Graph, run: PastRun, evidence: TaskEvidence, own: bool) -> tuple[Graph, list[bool]]:
    """The run, as a plan that lists the same tasks as this one, and which of them it lacked."""
    places, ran = evidence.counterparts(run, own=own), run.graph
    tasks = list(plan.workflow.tasks)
    for index, (task, found) in enumerate(zip(plan.workflow.tasks, places, strict=True)):
        if found:
            its = ran.workflow.tasks[found[0]]
            tasks[index] = replace(its, id=task.id, tool=task.tool, requested=its.requested or task.requested)
    past = Graph(replace(ran.workflow, metadata=run.metadata, tasks=tasks))
    past.fingerprint, past.dag, past.size, past.is_test = plan.fingerprint, plan.dag, ran.size, ran.is_test
    past.roles = [ran.roles[found[0]] if found else "gather" for found in places]
    return past, [not found for found in places]


def _cluster_of(schedule: Schedule, run: Workflow, runtime: float) -> tuple[ComputeCluster, bool]:
    """And whether the run says when its instances started."""
    demands, given, machine = (
        demands_of(run),
        stated_capacity(run.metadata),
        stated(run.metadata, MACHINE_KEYS),
    )

    if run.executors and given.cores < inf:
        return ComputeCluster(demands, given, True, run.metadata), True

    def takes(capacity: Resources, demands: Sequence[Resources] = demands) -> float:
        return schedule.runtime(Provision(capacity, tuple(packed(each, machine) for each in demands)))

    if not any(task.requested for task in run.tasks) and given.cores < inf:
        demands = (Resources(1, 0),) * len(demands)
    shares = demands if any(task.requested for task in run.tasks) else inferred_demands(run, demands)
    held = held_at_once(run, [packed(each, machine) for each in shares])
    least = takes(given, demands)
    if held and min(takes(held, shares), runtime) > _QUEUED * least:
        if shares != demands and given.cores < inf:
            shares = tuple(Resources(each.cores * given.cores / held.cores, 0) for each in shares)
            held = given
        return ComputeCluster(shares, held, True, run.metadata), True
    if min(given) < inf:
        return ComputeCluster(demands, given, True, run.metadata), bool(held)
    if held:
        return ComputeCluster(demands, held_at_once(run, demands) or UNLIMITED, False, run.metadata), True
    if runtime <= _QUEUED_BY_RUNTIME_ALONE * least or takes(Resources(1, inf)) <= _QUEUED * least:
        return ComputeCluster(demands, metadata=run.metadata), False
    # The fewest cores on which the schedule is done in time.
    low, high = 0.0, log(1e6)
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (middle, high) if takes(Resources(exp(middle), inf)) > runtime else (low, middle)
    return ComputeCluster(demands, Resources(exp(high), inf), True, run.metadata), False


def _with_overhead(
    cluster: ComputeCluster, work: Workload, schedule: Schedule, runtime: float
) -> ComputeCluster:
    setting = cluster.setting(work, cluster.metadata)
    latency, took = 0.0, schedule.runtime(setting)
    if not took:
        return cluster
    if took < runtime:
        # Runtime is convex in latency, so a secant from beyond the answer closes in on it.
        latency, base = runtime - took, took
        took = schedule.runtime(setting._replace(latency=latency))
        for _ in range(3):
            if abs(took - runtime) <= _CLOSE_ENOUGH * runtime:
                break
            latency *= (runtime - base) / max(took - base, 1e-9)
            took = schedule.runtime(setting._replace(latency=latency))
    return cluster._replace(latency=latency, factor=runtime / took)
