"""What past attempts show of a task's time, cores and memory, and how much history is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.inputs import PastRun
from tracehub.workflow.types import NO_REQUEST, Column, Measured, Outcome, Requested, Task, Workflow

# How far above what was recorded the true need is taken to lie.
_ABOVE_SAMPLED_PEAK = 1.3
_ABOVE_MEAN = 1.5
_ABOVE_KILL, _ABOVE_KILL_SINCE_OUTGROWN = 1.5, 1.1
_NEAR_THE_LIMIT = 0.95
# Where nothing enforces a request, tasks do exceed it. This far beyond it, the unit is wrong.
_MOST_CORES_PER_REQUESTED, _CORES_OF_A_MACHINE, _MOST_MEMORY_PER_GRANTED = 24, 64, 100

# The newest runs are read until they hold this many tasks or attempts, but never fewer than the least.
_MOST_TASKS, _MOST_ATTEMPTS, _LEAST_RUNS = 1000, 20_000, 3
# Behind them, this many times as much is searched for each task's largest run.
_SEARCH_DEPTH = 20
RECENT_S = 180 * 86_400
_HALF_LIFE = 30  # runs

_GOOD = frozenset([None, "succeeded"])


class TaskUsage(NamedTuple):
    """Of the attempts that succeeded, where known and plausible."""

    cores: list[float]
    memory: list[float]
    seconds: list[float]


class _Attempts(NamedTuple):
    """One entry for each attempt."""

    cores: Column
    memory: Column
    seconds: Column
    outcomes: Sequence[Outcome | None]


def usage_of(task: Task, workflow: Workflow) -> TaskUsage:
    """Each list ascending."""
    *columns, outcomes = _attempts(task, workflow)
    if not _GOOD.issuperset(outcomes):
        columns = [
            [value for value, end in zip(each, outcomes, strict=True) if end in _GOOD] for each in columns
        ]
    return TaskUsage(*[sorted([value for value in column if value is not None]) for column in columns])


def teaches_tasks(run: PastRun, plan: Workflow) -> bool:
    """Told without unpacking it. Where memory is in bytes, a task's span alone is a time."""
    return run.measured or plan.memory_unit == "bytes"


def _attempts(task: Task, workflow: Workflow) -> _Attempts:
    measured, asked = task.measured or Measured(), task.requested or NO_REQUEST
    # A cluster trace's spans include waiting for parents, so there they are no instance's time.
    span = task.runtime_s if workflow.memory_unit == "bytes" else None
    count = measured.attempts or int(span is not None)
    unknown: list = [None] * count
    cores = measured.cpu_mean_cores or measured.cpu_peak_cores or unknown
    if asked.cpu_cores:
        cores = _at_most(cores, max(_MOST_CORES_PER_REQUESTED * asked.cpu_cores, _CORES_OF_A_MACHINE))
    memory = unknown if workflow.has_partial_peaks else measured.memory_peak or unknown
    if not all(memory):
        means = unknown if workflow.has_partial_peaks else measured.memory_mean or unknown
        memory = [peak or mean or None for peak, mean in zip(memory, means, strict=True)]
    if granted := max(filter(None, measured.memory_granted or ()), default=asked.memory):
        memory = _at_most(memory, _MOST_MEMORY_PER_GRANTED * granted)
    seconds = measured.runtime_s or [span] * count
    if count == task.instances == len(workflow.tasks) == 1 and workflow.memory_unit == "bytes":
        seconds = [workflow.full_runtime_s or seconds[0]]  # a lone instance is the whole run
    return _Attempts(cores, memory, seconds, measured.outcome or unknown)


def _at_most(column: Column, limit: float) -> Column:
    if max(filter(None, column), default=0) <= limit:
        return column
    return [None if value and value > limit else value for value in column]


@dataclass
class Series:
    """One quantity of one task, over attempts. The lists are of equal length."""

    values: list[float] = field(default_factory=list)  # as recorded or, for a kill, the limit
    needs: list[float] = field(default_factory=list)  # what the attempt is taken to have needed
    succeeded: list[bool] = field(default_factory=list)  # the others are only lower bounds
    runs: list[int] = field(default_factory=list)  # positions in `TaskHistory.runs`
    sizes: Column = field(default_factory=list)  # each instance's own input
    highest: float = 0  # of those that succeeded
    kills: int = 0
    open_kills: int = 0  # of which nothing has shown how much more was needed

    def add(
        self, values: Column, sizes: Column, run: int, factor: float = 1, *, succeeded: bool = True
    ) -> None:
        known = [value for value in values if value is not None]
        if len(known) < len(values):
            sizes = [size for value, size in zip(values, sizes, strict=True) if value is not None]
        self.values += known
        self.needs += known if factor == 1 else [value * factor for value in known]
        self.succeeded += [succeeded] * len(known)
        self.runs += [run] * len(known)
        self.sizes += sizes
        if succeeded and known:
            self.highest = max(self.highest, *known)

    def add_kill(self, limit: float, size: float | None, run: int, retried: bool) -> None:
        settled = retried or self.highest >= limit
        self.add(
            [limit], [size], run, _ABOVE_KILL_SINCE_OUTGROWN if settled else _ABOVE_KILL, succeeded=False
        )
        self.kills += 1
        self.open_kills += not settled

    def add_unfinished(self, value: float | None, size: float | None, run: int) -> None:
        """An attempt that ended for another reason needed at least this much. Alone, it shows nothing."""
        if self.values and value and value > self.highest:
            self.add([value], [size], run, succeeded=False)


class Occurrence(NamedTuple):
    """A past run's counterpart of a planned task."""

    run: PastRun
    index: int  # type: ignore[assignment]

    @property
    def task(self) -> Task:
        return self.run.graph.workflow.tasks[self.index]


class TaskHistory:
    """A task's attempts in one account's runs. An execution that a resumed run repeats counts once."""

    def __init__(self, occurrences: Iterable[Occurrence]) -> None:
        """Newest first, so that a kill is judged by what happened since."""
        self.time, self.cores, self.memory = Series(), Series(), Series()
        self.core_seconds: list[float] = []  # how long each of `cores` lasted
        self.runs: list[Occurrence] = []
        self.attempts = 0
        self.memory_kind = "peak"
        # The newest run lost an instance for memory, and recorded neither its limit nor its peak.
        self.killed_unmeasured = False
        self.timed_by_spans = False
        self.requested = self.granted = NO_REQUEST  # the most in any run
        executions: set[str | tuple[str, Outcome | None]] = set()
        for occurrence in occurrences:
            self._add(occurrence, executions)

    def _add(self, occurrence: Occurrence, executions: set[str | tuple[str, Outcome | None]]) -> None:
        task, workflow = occurrence.task, occurrence.run.graph.workflow
        measured, attempts = task.measured or Measured(), _attempts(task, workflow)
        outcomes, count, run = attempts.outcomes, len(attempts.outcomes), len(self.runs)
        new = (
            _first_seen(measured.execution_id, outcomes, executions)
            if measured.execution_id
            else range(count)
        )
        if not new:
            return
        self.runs.append(occurrence)
        self.attempts += len(new)
        self._add_requests(task, measured)
        self.timed_by_spans |= task.instances > 1 and not measured.runtime_s
        instances = measured.instance or range(count)
        sizes: Column = [None] * count
        if task.input_bytes:
            sizes = list(map(dict[int | None, float | None](enumerate(task.input_bytes)).get, instances))
        good = new if _GOOD.issuperset(outcomes) else [at for at in new if outcomes[at] in _GOOD]
        columns = [attempts.cores, attempts.memory, attempts.seconds, sizes]
        if len(good) < count:
            columns = [[column[at] for at in good] for column in columns]
        cores, memory, seconds, good_sizes = columns
        self.time.add(seconds, good_sizes, run)
        self.cores.add(cores, good_sizes, run)
        self.core_seconds += [
            time or 1 for used, time in zip(cores, seconds, strict=True) if used is not None
        ]
        self.memory.add(
            memory, good_sizes, run, self._above_recorded(measured, workflow) if any(memory) else 1
        )
        if len(good) < len(new):
            done = {number for number, end in zip(instances, outcomes, strict=True) if end == "succeeded"}
            for at in sorted(set(new) - set(good)):
                self._add_failure(task, attempts, at, sizes[at], instances[at] in done - {None})

    def _above_recorded(self, measured: Measured, workflow: Workflow) -> float:
        if not any(measured.memory_peak or ()):
            self.memory_kind = "mean"
            return _ABOVE_MEAN
        if workflow.sampled_peaks:
            self.memory_kind = "sampled peak"
            return _ABOVE_SAMPLED_PEAK
        return 1

    def _add_requests(self, task: Task, measured: Measured) -> None:
        asked = task.requested or NO_REQUEST
        if asked != self.requested:
            self.requested = largest([self.requested, asked])
        granted = max(filter(None, measured.memory_granted or ()), default=None)
        if granted or asked != self.granted:
            self.granted = largest([self.granted, asked, Requested(memory=granted)])

    def _add_failure(
        self, task: Task, attempts: _Attempts, at: int, size: float | None, retried: bool
    ) -> None:
        run, asked, outcome = len(self.runs) - 1, task.requested or NO_REQUEST, attempts.outcomes[at]
        grants = task.measured and task.measured.memory_granted
        used, granted = attempts.memory[at] or 0, (grants and grants[at]) or asked.memory or 0
        starved = outcome == "out_of_memory" or (
            outcome == "failed" and 0 < _NEAR_THE_LIMIT * granted <= used
        )
        if starved and (granted or used):
            self.memory.add_kill(max(granted, used), size, run, retried)
        else:
            self.killed_unmeasured |= starved and not retried and not run
            self.memory.add_unfinished(used, size, run)
        seconds = attempts.seconds[at] or 0
        if outcome == "timeout" and (allowed := max(seconds, asked.runtime_s or 0)):
            self.time.add_kill(allowed, size, run, retried)
        else:
            self.time.add_unfinished(seconds, size, run)


def largest(requests: Iterable[Requested]) -> Requested:
    rows = [(each.cpu_cores, each.memory, each.runtime_s) for each in requests]
    return Requested(*[max(filter(None, column), default=None) for column in zip(*rows, strict=True)])


def _first_seen(
    ids: list[str | None], outcomes: Sequence[Outcome | None], seen: set[str | tuple[str, Outcome | None]]
) -> list[int]:
    new = []
    for attempt, (execution, outcome) in enumerate(zip(ids, outcomes, strict=True)):
        if execution is None:
            new.append(attempt)
        elif (key := execution if outcome in _GOOD else (execution, outcome)) not in seen:
            seen.add(key)
            new.append(attempt)
    return new


def recency_weights(count: int, dated: bool) -> np.ndarray:
    """For so many runs, newest first. The order of undated runs means nothing."""
    return 0.5 ** (np.arange(count) / _HALF_LIFE) if dated else np.ones(count)


def newest(runs: Sequence[PastRun], share: float = 1) -> list[PastRun]:
    """The first of `runs` that fit this share of the window."""
    tasks = attempts = 0
    for count, run in enumerate(runs):
        if count >= _LEAST_RUNS and (tasks >= share * _MOST_TASKS or attempts >= share * _MOST_ATTEMPTS):
            return list(runs[:count])
        its_tasks = run.graph.workflow.tasks
        tasks += len(its_tasks)
        attempts += sum([task.instances for task in its_tasks if task.measured])
    return list(runs)


def newest_and_largest(runs: Sequence[PastRun]) -> list[PastRun]:
    """The window, and the recent runs behind it in which some task took the most time or memory."""
    chosen = newest(runs)
    older = [run for run in runs[len(chosen) :] if run.recency >= runs[0].recency - RECENT_S]
    if not older:
        return chosen
    older.sort(key=lambda run: run.runtime_s or 0, reverse=True)
    records: dict[tuple[str, int], tuple[float, int]] = {}
    for run in chosen + newest(older, _SEARCH_DEPTH):
        for task in run.graph.workflow.tasks:
            for quantity, column in enumerate(_attempts(task, run.graph.workflow)[1:3]):
                most = max(filter(None, column), default=0)
                if most > records.get((task.id, quantity), (0, 0))[0]:
                    records[task.id, quantity] = most, id(run)
    holders = {holder for _, holder in records.values()}
    return chosen + [run for run in runs[len(chosen) :] if id(run) in holders]
