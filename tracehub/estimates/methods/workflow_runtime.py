"""The workflow's distribution: from its schedule where tasks were timed, else from whole runs and the model."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from math import inf
from statistics import median
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.calibration import Calibration, around, dag_for
from tracehub.estimates.methods.cluster import CLUSTER_KEYS, MACHINE_KEYS, P10, P50, P90, ComputeCluster
from tracehub.estimates.methods.covariates import CAPACITY_KEYS, SIZE_KEYS, with_the_same_settings
from tracehub.estimates.methods.distribution import (
    PRIOR_HALF_WIDTH,
    Distribution,
    Floats,
    amount_of,
    logarithm,
)
from tracehub.estimates.methods.inputs import Evidence, Graph, PastRun, Query
from tracehub.estimates.methods.pooling import QUORUM, by_account, combined, pooled
from tracehub.estimates.methods.schedule import Schedule
from tracehub.estimates.methods.tasks import TaskEvidence
from tracehub.estimates.methods.toy_inputs import is_beyond_tests, is_near_tests, runtime_bounds
from tracehub.estimates.methods.whole_runs import RuntimeForecast, WholeRuns
from tracehub.estimates.methods.workload import Workload
from tracehub.workflow.dag import Dag
from tracehub.workflow.types import Metadata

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
    cluster: ComputeCluster | None = None  # the one that the schedule was put on
    metadata: Metadata = {}  # and under which


class _Runs(NamedTuple):
    """Whole runs by account: the workspace's, or else the others'."""

    accounts: dict[int, list[PastRun]] = {}
    own: bool = False

    @property
    def all(self) -> list[PastRun]:
        return [run for runs in self.accounts.values() for run in runs]


class RuntimeEvidence:
    def __init__(self, plan: Query, evidence: Evidence, tasks: TaskEvidence) -> None:
        self._plan, self._evidence, self._tasks = plan, evidence, tasks

    def forecast(self, plan: Graph, work: Workload, *, by_schedule: bool) -> Runtime:
        """`plan` is that of `work`, on some cluster."""

        def from_(runs: _Runs) -> Runtime:
            return (by_schedule and self._scheduled(plan, work, runs)) or self._from_whole_runs(plan, runs)

        tests, real = self._own if any(runs.accounts for runs in self._own) else self._shared
        if not tests.accounts:
            return from_(real)
        if tests.own and not real.accounts:
            real = self._shared[1]
        is_near = is_near_tests(plan, tests.all)
        borrowed = sum("time" in each.borrowed for each in work.forecasts)
        # A workflow of one's own tools may simply be small.
        is_replaced = real.accounts or not tests.own or borrowed >= LEAST_TIMED_SHARE * len(work.forecasts)
        runtime = from_(tests if is_near or not is_replaced else real)
        if not runtime.distribution:
            return from_(tests) if tests.own or not is_beyond_tests(plan, tests.all) else runtime
        if not (is_near or is_replaced):
            return runtime
        most, least = runtime_bounds(self._of_a_test(plan, tests), real.all if real.own == tests.own else ())
        logs = np.array(runtime.distribution.log_quantiles)
        # Only the workspace's own runs can show that the smaller takes longer.
        bounded = np.minimum(logs, most if tests.own else least) if is_near else np.maximum(logs, least)
        return runtime if (bounded == logs).all() else runtime._replace(distribution=_distribution(bounded))

    @cached_property
    def _own(self) -> tuple[_Runs, _Runs]:
        """The test-sized and the real."""
        runs = [run for run in self._evidence.own if run.runtime_s is not None]
        tests, real = (_Runs({0: part} if part else {}, True) for part in self._told_apart([runs]))
        return tests, real

    @cached_property
    def _shared(self) -> tuple[_Runs, _Runs]:
        accounts = by_account(run for run in self._evidence.shared if run.runtime_s is not None)
        tests, real = self._told_apart(list(accounts.values()))
        # A real plan that is given a tiny input does not move to the small machines that tests run on.
        is_toy = self._plan.workflow.test_profile or any(
            run.fingerprint == self._plan.fingerprint.plan for run in tests
        )
        return _Runs(by_account(tests if is_toy or not real else ())), _Runs(by_account(real))

    def _told_apart(self, accounts: Sequence[list[PastRun]]) -> tuple[list[PastRun], list[PastRun]]:
        if self._plan.workflow.engine != "nextflow":
            return [], [run for runs in accounts for run in runs]
        # Each account's newest, or one account's flood would hide the others.
        recent = [run for runs in accounts for run in runs[: _NEWEST_TOLD_APART // len(accounts)]]
        return [run for run in recent if run.graph.is_test], [run for run in recent if not run.graph.is_test]

    def _of_a_test(self, plan: Graph, tests: _Runs) -> Floats:
        """What the longest would take on the plan's cluster."""
        said = []
        for runs, calibration, metadata in self._calibrations(plan, tests):
            # Where no task was timed, a schedule is empty.
            is_timed, longest = any(run.measured for run in runs), max(run.runtime_s or 0 for run in runs)
            said.append(calibration.forecast_again(metadata) if is_timed else _as_it_ran(longest))
        return self._of_all(plan, tests, said)

    def _calibrations(
        self, plan: Graph, runs: _Runs
    ) -> Iterator[tuple[list[PastRun], Calibration, Metadata]]:
        """For each account: its runs that count, what they show, and the plan's metadata as they read it."""
        most = max(_CALIBRATED_RUNS // len(runs.accounts), 1)
        for its_runs in runs.accounts.values():
            alike = with_the_same_settings(its_runs, plan.workflow.metadata)
            make = partial(
                Calibration, self._plan, self._dag(runs), self._tasks, alike, own=runs.own, most=most
            )
            metadata = self._without_carried_over(plan.workflow.metadata, alike)
            yield alike, self._evidence.derived((Calibration, *alike), make), metadata

    def _of_all(self, plan: Graph, runs: _Runs, said: Sequence[Floats]) -> Floats:
        logs = _across_accounts(said)
        if runs.own or all(each[0].fingerprint == plan.fingerprint.plan for each in runs.accounts.values()):
            return logs
        return around(logs.tolist(), *[_BETWEEN_CLUSTERS / len(said) ** 0.5] * 2)

    def _whole_runs(self, runs: list[PastRun], plan: Graph, own: bool) -> RuntimeForecast:
        key = WholeRuns, own, *runs
        return self._evidence.derived(key, lambda: WholeRuns(self._plan, runs, own=own)).forecast(plan)

    def _from_whole_runs(self, plan: Graph, runs: _Runs) -> Runtime:
        own = runs.all if runs.own else []
        # Own runs that match by name are the same work. Those that only share the plan may not be.
        # Evidence that is weighed by how sure it is could give more time on more machines, so a plan that states
        # its size or its cluster hears only the nearest.
        is_sized = any(key in plan.workflow.metadata for key in (*SIZE_KEYS, *CAPACITY_KEYS))
        is_alone = is_sized or self._evidence.by_name
        accounts = runs.accounts if not own else {} if is_alone else self._shared[1].accounts
        said = [self._whole_runs(its_runs, plan, own=False) for its_runs in accounts.values()]
        shared_runs = sum(map(len, accounts.values()))
        used = frozenset[str]().union(*[each.used for each in said])
        if said and is_sized:
            logs = _across_accounts([each.distribution.log_quantiles for each in said])
            return Runtime(_distribution(logs), used, 0, shared_runs, 0)
        distribution = pooled([each.distribution for each in said]) if said else None
        if own:
            mine = self._whole_runs(own, plan, own=True)
            leeway = 0 if is_alone else _leeway(len(own))
            return Runtime(
                combined(mine.distribution, distribution, leeway), mine.used, len(own), shared_runs, leeway
            )
        is_repeat = any(each.is_repeat for each in said)
        leeway = _LEEWAY_OF_ACCOUNTS if len(said) >= QUORUM else _leeway(shared_runs) if is_repeat else 0
        return Runtime(distribution, used, 0, shared_runs, leeway)

    def _scheduled(self, plan: Graph, work: Workload, whole: _Runs) -> Runtime | None:
        own = whole.own and bool(whole.accounts)
        times = work.times(own=own)
        if not any(times) or sum(map(bool, times)) < LEAST_TIMED_SHARE * self._expected_tasks(whole):
            return None
        if not whole.accounts:
            return self._uncalibrated(plan, work, times)
        schedule = work.schedule(self._dag(whole), times)
        said, clusters, used = [], [], set[str]()
        for runs, calibration, metadata in self._calibrations(plan, whole):
            logs = calibration.forecast(work, schedule, metadata)
            used.update(*[cluster.keys_used(metadata) for cluster in calibration.clusters])
            if calibration.error is not None and (not calibration.saw_a_queue or _span_clusters(runs)):
                regressed = self._whole_runs(runs, plan, own)
                # It must not water down a capacity that it knows nothing of.
                if regressed.used.issuperset(metadata.keys() & {*CLUSTER_KEYS, *MACHINE_KEYS}):
                    logs = _blended(logs, calibration.error, regressed)
                    used |= regressed.used
            said.append(logs)
            clusters.append((calibration.clusters[0], metadata))
        logs, count = self._of_all(plan, whole, said), len(whole.all)
        typical = np.abs(np.array(said)[:, P50] - logs[P50]).argmin()
        counts = (count, 0) if own else (0, count)
        return Runtime(_distribution(logs), frozenset(used), *counts, 0, schedule, *clusters[typical])

    def _without_carried_over(self, plan: Metadata, runs: Sequence[PastRun]) -> Metadata:
        """Where only the number of machines was changed, the cluster's old totals no longer hold."""
        original, machines = self._plan.original_metadata, plan.get("machine_count")
        if original is None:
            is_new = all(run.metadata.get("machine_count") != machines for run in runs)
            original = runs[0].metadata if is_new else plan
        if machines is None or original.get("machine_count", machines) == machines:
            return plan
        return {
            key: value for key, value in plan.items() if key not in CLUSTER_KEYS or value != original.get(key)
        }

    def _expected_tasks(self, runs: _Runs) -> int:
        """A DAG file lists tasks that no run has."""
        if not runs.accounts:
            return len(self._plan.workflow.tasks)
        return sum(map(bool, self._tasks.counterparts(runs.all[0], own=runs.own)))

    def _dag(self, runs: _Runs) -> Dag:
        first = next(iter(runs.accounts.values()), [])
        return self._evidence.derived(
            (Dag, *first[:1]), lambda: dag_for(self._plan, self._tasks, first, own=runs.own)
        )

    def _uncalibrated(self, plan: Graph, work: Workload, times: list[Distribution | None]) -> Runtime | None:
        """From the tools' times, or a resumed run's. A run that failed or was cut short may lack the longest tasks."""
        resumed = [
            run for run in self._tasks.own_runs if run in self._evidence.own and _was_resumed_to_its_end(run)
        ]
        if not resumed and not any(each.evidence == "tool" for each in work.forecasts):
            return None
        dag = self._dag(_Runs({0: resumed}, True))
        if len(times) > 1 and not (plan.workflow.edges_known or any(dag.parents)):
            return None
        usual = median(time.median for time in times if time)
        filler = Distribution(usual, 0, 0, 0)
        schedule = work.schedule(dag, times if resumed else [time or filler for time in times])
        cluster, metadata = ComputeCluster(work.demands, latency=_USUAL_LATENCY_S), plan.workflow.metadata
        logs = []
        for quantile in (P10, P50, P90):
            # A slow run is slow in all its tasks.
            paces = [amount_of((-time.below, 0, time.above)[quantile]) if time else 1 for time in times]
            setting = cluster.setting(work, metadata)
            paces = [pace * usual for pace, usual in zip(paces, setting.paces, strict=True)]
            logs.append(logarithm(schedule.runtime(setting._replace(paces=tuple(paces)))))
        distribution, used = (
            _distribution(around(logs, *_UNCALIBRATED)),
            frozenset(cluster.keys_used(metadata)),
        )
        return Runtime(distribution, used, 0, 0, 0, schedule, cluster, metadata)


def _was_resumed_to_its_end(run: PastRun) -> bool:
    workflow = run.graph.workflow
    return workflow.status == "succeeded" and any(
        any(task.measured.cached or ()) for task in workflow.tasks if task.measured
    )


def _as_it_ran(runtime_s: float) -> Floats:
    return logarithm(runtime_s) + PRIOR_HALF_WIDTH * np.array([-1, 0, 1])


def _leeway(runs: int) -> float:
    return _LEEWAY[min(runs, QUORUM) - 1]


def _across_accounts(logs: Sequence[Sequence[float] | Floats]) -> Floats:
    """Quartiles show how much accounts disagree and, unlike a spread, rise with each account's figure."""
    return (
        np.quantile(np.array(logs), [0.25, 0.5, 0.75], axis=0).diagonal()
        if len(logs) > 1
        else np.array(logs[0])
    )


def _distribution(logs: Floats) -> Distribution:
    p10, p50, p90 = map(amount_of, logs.tolist())
    return Distribution.of_quantiles(p10, p50, p90)


def _span_clusters(runs: Sequence[PastRun]) -> bool:
    """Whether there are enough, on enough machine counts, for a regression to know what a capacity does."""
    return len(runs) > 2 * _CALIBRATED_RUNS and len({run.metadata.get("machine_count") for run in runs}) > 2


def _blended(scheduled: Floats, error: float, regressed: RuntimeForecast) -> Floats:
    """Where a schedule misses the runs by more than a regression on their metadata does, that takes its weight."""
    if regressed.error is None:
        return scheduled
    ratio = (max(error, _LEAST_ERROR) / max(regressed.error, _LEAST_ERROR)) ** 4
    ratio *= max(regressed.distribution.runs / _CALIBRATED_RUNS, 1)  # it has learned from so many more runs
    return (scheduled + ratio * np.array(regressed.distribution.log_quantiles)) / (1 + ratio)
