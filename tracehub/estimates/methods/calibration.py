"""A workflow's runtime from its schedule. Each whole run shows a capacity and an overhead for it."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf, log
from statistics import median
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tracehub.estimates.methods.capacity import held_at_once, held_by, inferred_parents
from tracehub.estimates.methods.distribution import Distribution, logarithm
from tracehub.estimates.methods.inputs import Graph, PastRun
from tracehub.estimates.methods.observations import recency_weights
from tracehub.estimates.methods.schedule import Capacity, Load, Schedule
from tracehub.estimates.methods.tasks import TaskEvidence, TaskForecast
from tracehub.estimates.methods.whole_runs import RuntimeForecast, typical_error
from tracehub.workflow.dag import Dag, build_dag
from tracehub.workflow.metadata_values import amount
from tracehub.workflow.types import Metadata

_MOST_SAMPLED = 2048  # of a task's instances
# A run that took this much longer than it would have on an unlimited cluster has shown where its cluster ends.
_QUEUED, _QUEUED_BY_RUNTIME_ALONE = 1.1, 1.3
_UNSEEN_ROOM = 2  # times what a run held, where it never waited
# Half-widths, for each unit of log runtime that is owed to an unseen capacity, or that lies beyond the run's own.
_DOUBT_OF_UNSEEN_ROOM, _DOUBT_OF_A_CHANGE = 0.6, 0.13
_MOST_CONSIDERED = 30  # distinct runs
_NONE = np.empty(0)


class Cluster(NamedTuple):
    """What one past run ran on."""

    capacity: Capacity = Capacity()
    is_seen: bool = False  # otherwise the capacity is a guess
    metadata: Metadata = {}
    latency: float = 0
    factor: float = 1  # what the schedule still misses

    def capacity_for(self, plan: Metadata) -> tuple[Capacity, set[str]]:
        """Under the plan's metadata, and the keys that count. A cluster grows by machines like its own."""
        cores, memory, machines = (
            amount(plan, key) for key in ("cluster_cores", "cluster_memory", "machine_count")
        )
        its_cores, its_memory, its_machines = (
            amount(self.metadata, key) for key in ("cluster_cores", "cluster_memory", "machine_count")
        )
        capacity, used = self.capacity, {"cluster_cores", "cluster_memory"}
        if cores and cores != its_cores:
            if capacity.cores == inf or not (self.is_seen or its_cores):
                capacity = Capacity(cores)
            else:
                capacity = Capacity(*[each * cores / (its_cores or capacity.cores) for each in capacity])
        elif machines and its_machines and min(capacity) < inf:
            capacity = Capacity(*[each * machines / its_machines for each in capacity])
            used.add("machine_count")
        if memory and memory != its_memory:
            capacity = capacity._replace(
                memory=min(memory, capacity.memory * memory / its_memory) if its_memory else memory
            )
        return capacity, used

    def runtime(self, schedule: Schedule, plan: Metadata) -> float:
        return self.factor * schedule.runtime(self.capacity_for(plan)[0], self.latency)


def dag_for(plan: Graph, evidence: TaskEvidence, runs: Sequence[PastRun], *, own: bool) -> Dag:
    """The plan's or, where its edges are unknown, the order that a run of it kept."""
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


def schedule_of(plan: Graph, dag: Dag, times: Sequence[Distribution | None]) -> Schedule:
    """A task with no time does not run."""
    loads = []
    for task, role, time in zip(plan.workflow.tasks, plan.roles, times, strict=True):
        seconds = time.sample(min(task.instances, _MOST_SAMPLED)) if time else _NONE
        loads.append(Load(task.instances if time else 0, seconds, *held_by(task), role == "sample"))
    return Schedule(dag, loads)


def times_of(forecasts: Sequence[TaskForecast], *, own: bool) -> list[Distribution | None]:
    """Beside the workspace's own runs, no stranger's time counts."""
    return [
        None if not each.time or (own and "time" in each.borrowed) else each.time.distribution
        for each in forecasts
    ]


class Calibration:
    """One account's whole runs, newest first."""

    def __init__(
        self, plan: Graph, dag: Dag, evidence: TaskEvidence, runs: Sequence[PastRun], *, own: bool, most: int
    ) -> None:
        repeats: dict[tuple, list[int]] = defaultdict(list)
        for age, run in enumerate(runs):
            repeats[run.fingerprint, *run.metadata.items()].append(age)
        groups = _newest_and_spread(list(repeats.values()), runs, most)
        self._clusters: list[Cluster] = []
        usual, schedules = [], []
        for ages in groups:
            run, runtime = runs[ages[0]], max(median(runs[age].runtime_s or 0 for age in ages), 1e-3)
            past, absent = _as_planned(plan, run, evidence, own)
            times = times_of(evidence.forecasts(past, ["time"]), own=own)
            schedules.append(
                schedule_of(
                    past, dag, [None if gone else time for time, gone in zip(times, absent, strict=True)]
                )
            )
            self._clusters.append(_calibrated(schedules[-1], run, runtime))
            usual.append(log(runtime))
        self._usual = np.array(usual)
        ages = [age for group in groups for age in group]
        self._groups = np.repeat(range(len(groups)), list(map(len, groups)))
        self._residuals = (
            np.array([logarithm(runs[age].runtime_s or 0) for age in ages]) - self._usual[self._groups]
        )
        self._weights = recency_weights(len(runs), runs[0].started_at is not None)[ages]
        errors = [
            logarithm(self._clusters[at - 1].runtime(schedule, self._clusters[at].metadata)) - usual[at]
            for at, schedule in enumerate(schedules)
            if len(schedules) > 2
        ]
        self._error = typical_error(errors)

    @property
    def newest(self) -> Cluster:
        return self._clusters[0]

    def forecast(self, schedule: Schedule, metadata: Metadata) -> RuntimeForecast:
        logs = np.array([logarithm(cluster.runtime(schedule, metadata)) for cluster in self._clusters])
        distribution = Distribution.of_runs(logs[self._groups] + self._residuals, self._weights)
        doubt = _DOUBT_OF_A_CHANGE * float(np.abs(distribution.median - self._usual).min())
        distribution = distribution.widened(doubt, doubt)
        newest = self.newest
        if not any(cluster.is_seen for cluster in self._clusters) and not amount(metadata, "cluster_cores"):
            unlimited = logarithm(newest.factor * schedule.runtime(Capacity(), newest.latency))
            doubt = _DOUBT_OF_UNSEEN_ROOM * max(logs[0] - unlimited, 0)
            distribution = distribution.widened(doubt, min(doubt, log(_UNSEEN_ROOM)))
        used = frozenset[str]().union(*[cluster.capacity_for(metadata)[1] for cluster in self._clusters])
        return RuntimeForecast(distribution, used, error=self._error)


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
    tasks = [
        replace(ran.workflow.tasks[found[0]], id=task.id, tool=task.tool) if found else task
        for task, found in zip(plan.workflow.tasks, places, strict=True)
    ]
    past = Graph(replace(ran.workflow, tasks=tasks))
    past.fingerprint, past.dag, past.size, past.is_test = plan.fingerprint, plan.dag, ran.size, ran.is_test
    past.roles = [ran.roles[found[0]] if found else "gather" for found in places]
    return past, [not found for found in places]


def _calibrated(schedule: Schedule, run: PastRun, runtime: float) -> Cluster:
    stated = Capacity(*[amount(run.metadata, key) or inf for key in ("cluster_cores", "cluster_memory")])
    unlimited, held = schedule.runtime(Capacity()), held_at_once(run.graph.workflow)
    if not unlimited:
        return Cluster(metadata=run.metadata)
    if held and min(schedule.runtime(held), runtime) > _QUEUED * unlimited:
        capacity, is_seen = held, True
    elif min(stated) < inf:
        capacity, is_seen = stated, True
    elif held:
        capacity, is_seen = Capacity(*[_UNSEEN_ROOM * each for each in held]), False
    elif (
        runtime > _QUEUED_BY_RUNTIME_ALONE * unlimited and schedule.runtime(Capacity(1)) > _QUEUED * unlimited
    ):
        capacity, is_seen = _capacity_that_explains(schedule, runtime), True
    else:
        capacity, is_seen = Capacity(), False
    latency, took = 0.0, schedule.runtime(capacity)
    if took < runtime:
        # Runtime is convex in latency, so a secant from beyond the answer closes in on it.
        latency, base = runtime - took, took
        for _ in range(3):
            latency *= (runtime - base) / max(schedule.runtime(capacity, latency) - base, 1e-9)
        took = schedule.runtime(capacity, latency)
    return Cluster(capacity, is_seen, run.metadata, latency, runtime / took)


def _capacity_that_explains(schedule: Schedule, runtime: float) -> Capacity:
    """The fewest cores on which the schedule is done in time, for a run that gives no starts."""
    low, high = 0.0, log(1e6)
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if schedule.runtime(Capacity(np.exp(middle).item())) > runtime else (low, middle)
        )
    return Capacity(np.exp(high).item())
