"""What past attempts of one task say about its needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tracehub.estimates.methods.sizing.trend import Trend
from tracehub.workflow.types import Column, Measured, Outcome, Requested, Task

# How far above what was recorded the true need is taken to lie.
_ABOVE_SAMPLED_PEAK = 1.3
_ABOVE_MEAN = 1.5
_ABOVE_KILL = 1.5
_ABOVE_KILL_SINCE_OUTGROWN = 1.1
_NEAR_THE_LIMIT = 0.95
_BUSY_QUANTILE = 0.95

_GOOD = frozenset([None, "succeeded"])
_Sample = tuple[float, float | None, float | None]


@dataclass
class Series:
    """Samples of one need, memory or time."""

    values: list[float] = field(default_factory=list)
    sizes: Column = field(default_factory=list)  # each instance's own input
    shares: Column = field(default_factory=list)  # its run's whole input, divided among the task's instances
    highest: float = 0  # as recorded, of the attempts that succeeded
    successes: int = 0
    kills: int = 0
    open_kills: int = 0  # of which nothing has shown how much more was needed
    _unfinished: _Sample = (0, None, None)

    def add_successes(self, recorded: Column, sizes: Column, share: float | None, factor: float = 1) -> int:
        values = [value for value in recorded if value is not None]
        if not values:
            return 0
        if len(values) < len(recorded):
            sizes = [size for value, size in zip(recorded, sizes, strict=True) if value is not None]
        self.values += values if factor == 1 else [value * factor for value in values]
        self.sizes += sizes
        self.shares += [share] * len(values)
        self.highest = max(self.highest, *values)
        self.successes += len(values)
        return len(values)

    def add_kill(self, limit: float, size: float | None, share: float | None, retried: bool) -> None:
        settled = retried or self.highest >= limit
        self.values.append(limit * (_ABOVE_KILL_SINCE_OUTGROWN if settled else _ABOVE_KILL))
        self.sizes.append(size)
        self.shares.append(share)
        self.kills += 1
        self.open_kills += not settled

    def add_unfinished(self, value: float, size: float | None, share: float | None) -> None:
        """An attempt that ended for another reason needed at least this much. Alone, it shows nothing."""
        if value > self._unfinished[0]:
            self._unfinished = (value, size, share)

    @cached_property
    def trend(self) -> Trend:
        """Read it only once every sample is in."""
        columns: list[Sequence[float | None]] = [self.values, self.sizes, self.shares]
        if self._unfinished[0] > self.highest:
            columns = [[*column, last] for column, last in zip(columns, self._unfinished, strict=True)]
        return Trend(*columns)


@dataclass
class History:
    memory: Series = field(default_factory=Series)
    time: Series = field(default_factory=Series)
    runs: int = 0
    attempts: int = 0
    sampled_peaks: bool = False
    means_only: bool = False
    instances: int = 1  # in the newest run
    # The newest run lost an instance for memory, and recorded neither its limit nor its peak.
    killed_unmeasured: bool = False
    _cores: list[float] = field(default_factory=list)
    _core_seconds: list[float] = field(default_factory=list)
    _executions: set[str | tuple[str, Outcome | None]] = field(
        default_factory=set
    )  # with the outcome, if bad

    @cached_property
    def busy_cores(self) -> float | None:
        """The mean use that nearly all of the task's running time stayed within."""
        if not self._cores:
            return None
        order = np.array(self._cores).argsort()
        elapsed = np.array(self._core_seconds)[order].cumsum()
        return self._cores[order[elapsed.searchsorted(_BUSY_QUANTILE * elapsed[-1])]]

    def add_run(self, tasks: Sequence[Task], sampled_peaks: bool, input_bytes: float | None) -> None:
        """Newest run first, so that a kill is judged by what happened since."""
        before = self.attempts
        for task in tasks:
            if not self.runs:
                self.instances = task.instances
            self._add_task(task, sampled_peaks, input_bytes and input_bytes / task.instances)
        self.runs += self.attempts > before

    def close(self) -> None:
        """Every run is in."""
        self._executions.clear()

    def _add_task(self, task: Task, sampled_peaks: bool, share: float | None) -> None:
        measured = task.measured or Measured()
        count = len(measured.runtime_s or ()) or measured.attempts or int(task.runtime_s is not None)
        unknown: list = [None] * count
        instances, outcomes, sizes = measured.instance or range(count), measured.outcome or unknown, unknown
        if task.input_bytes:
            sizes = list(map(dict[int | None, float | None](enumerate(task.input_bytes)).get, instances))
        new = (
            self._not_seen_before(measured.execution_id, outcomes) if measured.execution_id else range(count)
        )
        self.attempts += len(new)
        good = (
            new if _GOOD.issuperset(outcomes) else [attempt for attempt in new if outcomes[attempt] in _GOOD]
        )
        columns = [
            sizes,
            # No instance outlasts its task, so the span stands in where the instances were not timed.
            measured.runtime_s or [task.runtime_s] * count,
            measured.cpu_mean_cores or measured.cpu_peak_cores or unknown,
            measured.memory_peak or unknown,
            measured.memory_mean or unknown,
        ]
        if len(good) < count:
            columns = [[column[attempt] for attempt in good] for column in columns]
        self._add_successes(columns, sampled_peaks, share)
        if len(good) < len(new):
            pairs = zip(instances, outcomes, strict=True)
            done = {number for number, outcome in pairs if outcome == "succeeded"} - {None}
            for attempt in sorted(set(new) - set(good)):
                self._add_failure(task, measured, attempt, sizes[attempt], share, instances[attempt] in done)

    def _add_successes(self, columns: list[Column], sampled_peaks: bool, share: float | None) -> None:
        sizes, seconds, cores, peaks, means = columns
        self.time.add_successes(seconds, sizes, share)
        for used, time in zip(cores, seconds, strict=True):
            if used is not None:
                self._cores.append(used)
                self._core_seconds.append(time or 1)
        if not all(peaks):
            means = [None if peak else mean or None for peak, mean in zip(peaks, means, strict=True)]
            peaks = [peak or None for peak in peaks]
        if self.memory.add_successes(peaks, sizes, share, _ABOVE_SAMPLED_PEAK if sampled_peaks else 1):
            self.sampled_peaks |= sampled_peaks
        if None in peaks:
            self.means_only |= self.memory.add_successes(means, sizes, share, _ABOVE_MEAN) > 0

    def _not_seen_before(self, executions: list[str | None], outcomes: Sequence[Outcome | None]) -> list[int]:
        new, seen = [], self._executions
        for attempt, (execution, outcome) in enumerate(zip(executions, outcomes, strict=True)):
            if execution is None:
                new.append(attempt)
            elif (key := execution if outcome in _GOOD else (execution, outcome)) not in seen:
                seen.add(key)
                new.append(attempt)
        return new

    def _add_failure(
        self,
        task: Task,
        measured: Measured,
        attempt: int,
        size: float | None,
        share: float | None,
        retried: bool,
    ) -> None:
        def cell(column: Column | None) -> float:
            return (column[attempt] or 0) if column else 0

        outcome, asked = measured.outcome and measured.outcome[attempt], task.requested or Requested()
        used = cell(measured.memory_peak) or cell(measured.memory_mean)
        granted = cell(measured.memory_granted) or asked.memory or 0
        starved = outcome == "out_of_memory" or (
            outcome == "failed" and 0 < _NEAR_THE_LIMIT * granted <= used
        )
        if starved and (granted or used):
            self.memory.add_kill(max(granted, used), size, share, retried)
        else:
            self.killed_unmeasured |= starved and not retried and not self.runs
            self.memory.add_unfinished(used, size, share)
        seconds = cell(measured.runtime_s)
        if outcome == "timeout" and (allowed := max(seconds, asked.runtime_s or 0)):
            self.time.add_kill(allowed, size, share, retried)
        else:
            self.time.add_unfinished(seconds, size, share)
