"""The workflow's distribution: from its schedule where tasks were timed, else from whole runs and the model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from tracehub.estimates.methods.calibration import Calibration, Cluster, dag_for, schedule_of, times_of
from tracehub.estimates.methods.distribution import Distribution, logarithm
from tracehub.estimates.methods.inputs import Evidence, Graph, PastRun
from tracehub.estimates.methods.pooling import QUORUM, by_account, combined, pooled
from tracehub.estimates.methods.schedule import Capacity, Schedule
from tracehub.estimates.methods.tasks import TaskEvidence, TaskForecast, is_beyond_tests
from tracehub.estimates.methods.whole_runs import RuntimeForecast, WholeRuns
from tracehub.workflow.dag import Dag
from tracehub.workflow.metadata_values import amount

_CALIBRATED_RUNS = 6  # distinct ones, each of which costs a schedule
LEAST_TIMED_SHARE = 2 / 3
# How far farther evidence may move the log median of one, two, and more runs, and of three accounts.
_LEEWAY, _LEEWAY_OF_ACCOUNTS = (0.085, 0.06, 0.04), 0.015
# Half-widths: of another lab's cluster, and of a schedule that no whole run has calibrated.
_BETWEEN_CLUSTERS, _UNCALIBRATED = 0.5, (0.4, 0.9)
_USUAL_LATENCY_S = 15
_LEAST_ERROR = 0.03
_NEWEST_TOLD_APART = 200


class Runtime(NamedTuple):
    distribution: Distribution | None = None
    used: frozenset[str] = frozenset()
    own_runs: int = 0
    shared_runs: int = 0
    leeway: float = inf  # for the model
    schedule: Schedule | None = None
    cluster: Cluster | None = None  # the one that the schedule was put on


class RuntimeEvidence:
    def __init__(self, plan: Graph, evidence: Evidence, tasks: TaskEvidence) -> None:
        self._plan, self._evidence, self._tasks = plan, evidence, tasks

    def forecast(self, plan: Graph, forecasts: Sequence[TaskForecast], *, by_schedule: bool) -> Runtime:
        own = _at_a_like_scale(
            [run for run in self._evidence.own if run.runtime_s is not None], plan, self._by_size
        )
        shared = (
            [run for run in self._evidence.shared if run.runtime_s is not None]
            if by_schedule and not own
            else []
        )
        if by_schedule and (scheduled := self._scheduled(plan, forecasts, own, shared)):
            return scheduled
        return self._from_whole_runs(plan, own)

    @cached_property
    def _by_size(self) -> bool:
        return self._plan.workflow.engine == "nextflow"

    def _shared(self, plan: Graph) -> dict[int, list[PastRun]]:
        accounts = by_account(run for run in self._evidence.shared if run.runtime_s is not None)
        if not self._by_size or not accounts:
            return accounts
        # Each account's newest, or one account's flood would hide the others.
        alike = {
            account: found
            for account, runs in accounts.items()
            if (found := _alike(runs[: _NEWEST_TOLD_APART // len(accounts)], plan))
        }
        newest = [run for runs in accounts.values() for run in runs[:_CALIBRATED_RUNS]]
        return alike or ({} if newest[0].graph.is_test and is_beyond_tests(plan, newest) else accounts)

    def _whole_runs(self, runs: list[PastRun], plan: Graph, own: bool) -> RuntimeForecast:
        key = WholeRuns, own, runs[0], len(runs)
        return self._evidence.derived(key, lambda: WholeRuns(self._plan, runs, own=own)).forecast(plan)

    def _from_whole_runs(self, plan: Graph, own: list[PastRun]) -> Runtime:
        # Own runs that match by name are the same work. Those that only share the plan may not be.
        accounts = {} if own and self._evidence.by_name else self._shared(plan)
        said = [self._whole_runs(runs, plan, own=False) for runs in accounts.values()]
        shared_runs = sum(map(len, accounts.values()))
        distribution = pooled([each.distribution for each in said]) if said else None
        used = frozenset[str]().union(*[each.used for each in said])
        if own:
            mine = self._whole_runs(own, plan, own=True)
            leeway = 0 if self._evidence.by_name else _leeway(len(own))
            return Runtime(
                combined(mine.distribution, distribution, leeway), mine.used, len(own), shared_runs, leeway
            )
        is_repeat = any(each.is_repeat for each in said)
        leeway = _LEEWAY_OF_ACCOUNTS if len(said) >= QUORUM else _leeway(shared_runs) if is_repeat else 0
        return Runtime(distribution, used, 0, shared_runs, leeway)

    def _scheduled(
        self, plan: Graph, forecasts: Sequence[TaskForecast], own: list[PastRun], shared: list[PastRun]
    ) -> Runtime | None:
        accounts = {0: own} if own else self._shared(plan) if shared else {}
        times = times_of(forecasts, own=bool(own))
        expected = self._expected_tasks(accounts, bool(own))
        if not any(times) or sum(map(bool, times)) < LEAST_TIMED_SHARE * expected:
            return None
        if not accounts:
            return self._uncalibrated(plan, forecasts, times)
        dag = self._dag(next(iter(accounts.values())), bool(own))
        schedule, metadata = schedule_of(plan, dag, times), plan.workflow.metadata
        said, most = [], max(_CALIBRATED_RUNS // len(accounts), 1)
        for runs in accounts.values():
            calibration = self._evidence.derived(
                (Calibration, runs[0], len(runs)),
                lambda runs=runs: Calibration(self._plan, dag, self._tasks, runs, own=bool(own), most=most),  # type: ignore[misc]
            )
            scheduled = calibration.forecast(schedule, metadata)
            scheduled = scheduled._replace(
                distribution=scheduled.distribution.widened(*_extrapolation(plan, forecasts))
            )
            said.append(
                _blended(scheduled, self._whole_runs(runs, plan, bool(own))) if scheduled.error else scheduled
            )
        distribution = pooled([each.distribution for each in said])
        used = frozenset[str]().union(*[each.used for each in said])
        count = sum(map(len, accounts.values()))
        if own:
            return Runtime(distribution, used, count, 0, 0, schedule, calibration.newest)
        if any(runs[0].fingerprint != plan.fingerprint.plan for runs in accounts.values()):
            distribution = distribution.widened(*[_BETWEEN_CLUSTERS / len(accounts) ** 0.5] * 2)
        return Runtime(distribution, used, 0, count, 0, schedule, calibration.newest)

    def _expected_tasks(self, accounts: dict[int, list[PastRun]], own: bool) -> int:
        """A DAG file lists tasks that no run has."""
        if not accounts:
            return len(self._plan.workflow.tasks)
        return sum(map(bool, self._tasks.counterparts(next(iter(accounts.values()))[0], own=own)))

    def _dag(self, runs: Sequence[PastRun], own: bool) -> Dag:
        return self._evidence.derived(
            (Dag, *runs[:1]), lambda: dag_for(self._plan, self._tasks, runs, own=own)
        )

    def _uncalibrated(
        self, plan: Graph, forecasts: Sequence[TaskForecast], times: list[Distribution | None]
    ) -> Runtime | None:
        """From the tools' times, or a resumed run's. A run that failed or was cut short may lack the longest tasks."""
        resumed = [
            run for run in self._tasks.own_runs if run in self._evidence.own and _was_resumed_to_its_end(run)
        ]
        if not resumed and not any(each.evidence == "tool" for each in forecasts):
            return None
        dag = self._dag(resumed, own=True)
        if len(times) > 1 and not (plan.workflow.edges_known or any(dag.parents)):
            return None
        usual = median(time.median for time in times if time)
        filler = Distribution(usual, 0, 0, 0)
        schedule = schedule_of(plan, dag, times if resumed else [time or filler for time in times])
        stated = [amount(plan.workflow.metadata, key) or inf for key in ("cluster_cores", "cluster_memory")]
        cluster = Cluster(Capacity(*stated), min(stated) < inf, plan.workflow.metadata, _USUAL_LATENCY_S)
        below, above = _weighted(
            plan, forecasts, lambda time: (time.distribution.below, time.distribution.above)
        )
        distribution = Distribution(
            logarithm(cluster.runtime(schedule, plan.workflow.metadata)), below, above, above
        )
        used = frozenset(["cluster_cores", "cluster_memory"])
        return Runtime(
            distribution.widened(*_UNCALIBRATED), used, leeway=0, schedule=schedule, cluster=cluster
        )


def _was_resumed_to_its_end(run: PastRun) -> bool:
    workflow = run.graph.workflow
    return workflow.status == "succeeded" and any(
        any(task.measured.cached or ()) for task in workflow.tasks if task.measured
    )


def _at_a_like_scale(runs: list[PastRun], plan: Graph, by_size: bool) -> list[PastRun]:
    """Test runs for a test, and real ones otherwise, where there are any."""
    if not by_size:
        return runs
    return _alike(runs[:_NEWEST_TOLD_APART], plan) or runs


def _alike(runs: list[PastRun], plan: Graph) -> list[PastRun]:
    return [run for run in runs if run.graph.is_test == plan.is_test]


def _leeway(runs: int) -> float:
    return _LEEWAY[min(runs, QUORUM) - 1]


def _weighted(
    plan: Graph, forecasts: Sequence[TaskForecast], pair: Callable[[Any], tuple[float, float]]
) -> list[float]:
    """The mean of the tasks' half-widths, by their shares of the work."""
    timed = [
        (task, each.time)
        for task, each in zip(plan.workflow.tasks, forecasts, strict=True)
        if each.time and each.time.distribution
    ]
    work = [task.instances * time.distribution.expected for task, time in timed if time.distribution]
    return np.average([pair(time) for _, time in timed], axis=0, weights=work).tolist()


def _extrapolation(plan: Graph, forecasts: Sequence[TaskForecast]) -> list[float]:
    return _weighted(plan, forecasts, lambda time: time.extrapolation)


def _blended(scheduled: RuntimeForecast, regressed: RuntimeForecast) -> RuntimeForecast:
    """Where a schedule misses the runs by more than a regression on their metadata does, that takes its weight."""
    if scheduled.error is None or regressed.error is None:
        return scheduled
    first, second = scheduled.distribution, regressed.distribution
    ratio = (max(scheduled.error, _LEAST_ERROR) / max(regressed.error, _LEAST_ERROR)) ** 4
    share = ratio / (1 + ratio)
    mixed = {
        name: (1 - share) * getattr(first, name) + share * getattr(second, name)
        for name in ("median", "below", "above", "standard_error")
    }
    return RuntimeForecast(replace(first, **mixed), scheduled.used | regressed.used)
