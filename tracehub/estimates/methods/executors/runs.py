"""Which of the workspace's runs size a plan's executors, and whether they may lower anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from math import ceil

from tracehub.estimates.methods.counterparts import is_distinctive
from tracehub.estimates.methods.distribution import Obstacle
from tracehub.estimates.methods.forecasts import LIKE_SIZE
from tracehub.estimates.methods.inputs import PastRun, Query
from tracehub.estimates.methods.observations import RECENT_S, newest
from tracehub.estimates.methods.tasks import TaskForecast
from tracehub.workflow import pressure
from tracehub.workflow.executors import Executors
from tracehub.workflow.metadata_values import amount
from tracehub.workflow.types import Task, Workflow

_FAR_SMALLER = 2  # than a run that is nearer to the plan's size
_ROOMY_HEAP = 0.7
_NEWEST, _LARGEST = 10, 3


@dataclass
class ExecutorRun:
    workflow: Workflow
    executors: Executors
    growth: float  # the plan's input over this run's, and at least 1
    # The same, were all of the run's input what its largest task read. It may have read one file many times.
    most_growth: float
    is_same_plan: bool  # otherwise it is a run of the job with other tasks, which may only stop a cut

    @property
    def tasks(self) -> list[Task]:
        return self.workflow.tasks

    @cached_property
    def gc_share(self) -> float:
        return pressure.gc_share(self.tasks) or 0

    @cached_property
    def heap_peak(self) -> float:
        return max([peaks.heap for peaks in pressure.executor_peaks(self.workflow)], default=0)

    @cached_property
    def is_sampled(self) -> bool:
        return pressure.is_sampled(self.workflow)

    @cached_property
    def is_gc_bound(self) -> bool:
        """Collections in a heap that never came near full are a start-up's, or a busy machine's."""
        has_room = self.is_sampled and self.heap_peak < _ROOMY_HEAP * (self.executors.memory or 0)
        return self.gc_share >= pressure.GC_BOUND and not has_room

    @cached_property
    def is_pressed(self) -> bool:
        """Whether it showed any want of memory, so that its peaks are only lower bounds."""
        return (
            bool(self.executors.killed)
            or self.is_gc_bound
            or any(pressure.spilled_bytes(task) or pressure.memory_kills(task) for task in self.tasks)
        )


def at_once(task: Task, count: float, cores: float, growth: float = 1) -> int:
    """How many of a task's instances share an executor."""
    room = cores // ((task.requested and task.requested.cpu_cores) or 1)
    return max(min(int(room), ceil(task.instances * growth / count)), 1)


def has_own_executors(query: Query) -> bool:
    """Then the workspace's runs say more than any model of like plans."""
    return bool(query.workflow.executors and query.evidence.own and query.evidence.own[0].measured)


def runs_for(query: Query) -> list[ExecutorRun]:
    """Those of the same plan first, and the newest first among them."""
    plan, evidence = query.workflow, query.evidence
    own = _newest_and_largest(evidence.own)
    others = [*_newest_and_largest(evidence.own_by_workflow), *query.at_hand]
    runs, seen = [], set()
    for position, run in enumerate([*own, *others]):
        is_same_plan = position < len(own)
        is_this_job = _has_its_name(plan, run) or (is_same_plan and None in (plan.job_key, run.job_key))
        if run.executors and is_this_job and (key := run.run_id or id(run)) not in seen:
            seen.add(key)
            runs.append(ExecutorRun(run, run.executors, *_growths(query, run), is_same_plan))
    real = [run for run in runs if not _is_test(run)]
    return real if any(run.is_same_plan for run in real) else runs


def nearest_in_size(runs: Sequence[ExecutorRun]) -> list[ExecutorRun]:
    """A small run's fixed costs must not be stretched where a larger run shows the need."""
    whole = [run.growth for run in runs if run.is_same_plan and run.workflow.status == "succeeded"]
    return [run for run in runs if not whole or run.growth <= _FAR_SMALLER * min(whole)]


def obstacle_for(
    query: Query, runs: Sequence[ExecutorRun], forecasts: Sequence[TaskForecast]
) -> Obstacle | None:
    """Why `runs`, of which one is of the same plan, may lower nothing."""
    return next(_obstacles(query, [run for run in runs if run.is_same_plan], forecasts), None)


def _obstacles(
    query: Query, runs: list[ExecutorRun], forecasts: Sequence[TaskForecast]
) -> Iterator[Obstacle]:
    plan = query.workflow
    whole = [run for run in runs if run.workflow.status == "succeeded"]
    if all(map(_is_test, runs)):
        yield "test"
    if not whole:
        yield "unfinished"
    if min(run.most_growth for run in whole) > LIKE_SIZE:
        yield "larger"
    for key in ("input_bytes", "samples"):
        if amount(plan.metadata, key) and not any(amount(run.workflow.metadata, key) for run in whole):
            yield "unsized"
    granted = max((run.executors.memory or 0) * run.executors.count for run in whole)
    if plan.executors and (plan.executors.memory or 0) * plan.executors.count > granted > 0:
        yield "asks more"
    is_known = any(_has_its_name(plan, run.workflow) for run in whole)
    if not (is_known or is_distinctive(query)):
        yield "other work"
    for each in forecasts:
        if each.time and each.time.tail.obstacle in ("larger", "other work"):
            yield each.time.tail.obstacle


def _is_test(run: ExecutorRun) -> bool:
    return run.workflow.test_profile or run.executors.manager == "local"


def _has_its_name(plan: Workflow, run: Workflow) -> bool:
    if plan.engine != run.engine:
        return False
    names = [each.metadata.get("workflow") for each in (plan, run)]
    if all(names):
        return str(names[0]).casefold() == str(names[1]).casefold()
    return any(ours and ours == its for ours, its in ((plan.job_key, run.job_key), (plan.run_id, run.run_id)))


def _newest_and_largest(runs: Sequence[PastRun]) -> list[Workflow]:
    recent = [run for run in runs if run.recency >= runs[0].recency - RECENT_S]
    chosen = [
        *newest(runs[:_NEWEST]),
        *nlargest(_LARGEST, recent, key=lambda run: amount(run.metadata, "input_bytes") or 0),
        *nlargest(_LARGEST, recent, key=lambda run: run.runtime_s or 0),
    ]
    return [run.graph.workflow for run in dict.fromkeys(chosen)]


def _growths(query: Query, run: Workflow) -> tuple[float, float]:
    plan = query.workflow
    stated, its = (amount(each.metadata, "input_bytes") for each in (plan, run))
    samples, its_samples = (amount(each.metadata, "samples") for each in (plan, run))
    growth = max(
        stated / its if stated and its else 1, samples / its_samples if samples and its_samples else 1, 1
    )
    is_typed = "input_bytes" not in plan.derived_keys and "input_bytes" in run.derived_keys
    read = max(sum(filter(None, task.input_bytes or ())) for task in run.tasks)
    return growth, max(growth, stated / read if is_typed and stated and read and stated != its else 1)
