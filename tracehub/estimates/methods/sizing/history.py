"""What past attempts of one task say about its needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from tracehub.workflow.types import Measured, Outcome, Task

# How far above what was recorded the true need is taken to lie.
_ABOVE_SAMPLED_PEAK = 1.3
_ABOVE_MEAN = 1.5
_ABOVE_KILL = 1.5
_ABOVE_KILL_SINCE_OUTGROWN = 1.1
_NEAR_THE_LIMIT = 0.95


class Sample(NamedTuple):
    value: float
    size: float | None  # the instance's own input
    share: float | None  # the run's whole input, divided among the task's instances


@dataclass(slots=True)
class Series:
    """Samples of one need, memory or time."""

    samples: list[Sample] = field(default_factory=list)
    highest: float = 0  # as recorded, of the attempts that succeeded
    successes: int = 0
    kills: int = 0
    open_kills: int = 0  # of which nothing has shown how much more was needed
    _unfinished: Sample | None = None

    def add_success(self, sample: Sample, recorded: float) -> None:
        self.samples.append(sample)
        self.successes += 1
        if recorded > self.highest:
            self.highest = recorded

    def add_kill(self, limit: Sample, retried: bool) -> None:
        settled = retried or self.highest >= limit.value
        factor = _ABOVE_KILL_SINCE_OUTGROWN if settled else _ABOVE_KILL
        self.samples.append(limit._replace(value=limit.value * factor))
        self.kills += 1
        self.open_kills += not settled

    def add_unfinished(self, sample: Sample) -> None:
        """An attempt that ended for another reason needed at least this much."""
        if self._unfinished is None or sample.value > self._unfinished.value:
            self._unfinished = sample

    def close(self) -> None:
        if self.samples and self._unfinished and self._unfinished.value > self.highest:
            self.samples.append(self._unfinished)


@dataclass(slots=True)
class History:
    memory: Series = field(default_factory=Series)
    time: Series = field(default_factory=Series)
    cores: list[tuple[float, float]] = field(default_factory=list)  # mean cores, and for how many seconds
    runs: int = 0
    attempts: int = 0
    sampled_peaks: bool = False
    means_only: bool = False
    _executions: set[tuple[str, Outcome | None]] = field(default_factory=set)

    def add_run(self, tasks: Sequence[Task], sampled_peaks: bool, input_bytes: float | None) -> None:
        """Newest run first, so that a kill is judged by what happened since."""
        before = self.attempts
        for task in tasks:
            self._add_task(task, sampled_peaks, input_bytes and input_bytes / task.instances)
        self.runs += self.attempts > before

    def close(self) -> "History":
        self.memory.close()
        self.time.close()
        return self

    def _add_task(self, task: Task, sampled_peaks: bool, share: float | None) -> None:
        succeeded = set()
        ended_early = []
        for instance, execution, outcome, seconds, cores, peak, mean, granted in _attempts(task):
            finished = outcome is None or outcome == "succeeded"
            if finished:
                succeeded.add(instance)
            if execution is not None:
                if (execution, outcome) in self._executions:
                    continue
                self._executions.add((execution, outcome))
            self.attempts += 1
            sizes = task.input_bytes or ()
            size = sizes[instance] if instance is not None and instance < len(sizes) else None
            if not finished:
                ended_early.append((instance, outcome, seconds or 0, peak or mean or 0, granted, size))
                continue
            if seconds is not None:
                self.time.add_success(Sample(seconds, size, share), seconds)
            if cores is not None:
                self.cores.append((cores, seconds or 1))
            if peak:
                self.sampled_peaks |= sampled_peaks
                need = peak * _ABOVE_SAMPLED_PEAK if sampled_peaks else peak
                self.memory.add_success(Sample(need, size, share), peak)
            elif mean:
                self.means_only = True
                self.memory.add_success(Sample(mean * _ABOVE_MEAN, size, share), mean)
        asked = task.requested
        for instance, outcome, seconds, memory, granted, size in ended_early:
            retried = instance is not None and instance in succeeded
            limit = granted or (asked and asked.memory) or 0
            if outcome == "out_of_memory" or (outcome == "failed" and 0 < _NEAR_THE_LIMIT * limit <= memory):
                if limit or memory:
                    self.memory.add_kill(Sample(max(limit, memory), size, share), retried)
            else:
                self.memory.add_unfinished(Sample(memory, size, share))
            if outcome == "timeout" and (allowed := max(seconds, (asked and asked.runtime_s) or 0)):
                self.time.add_kill(Sample(allowed, size, share), retried)
            else:
                self.time.add_unfinished(Sample(seconds, size, share))


def _attempts(task: Task) -> Iterator[tuple]:
    measured = task.measured or Measured()
    count = measured.attempts or int(task.runtime_s is not None)
    unknown = [None] * count
    return zip(
        measured.instance or range(count),
        measured.execution_id or unknown,
        measured.outcome or unknown,
        # No instance outlasts its task, so the span stands in where the instances were not timed.
        measured.runtime_s or repeat(task.runtime_s, count),
        measured.cpu_mean_cores or measured.cpu_peak_cores or unknown,
        measured.memory_peak or unknown,
        measured.memory_mean or unknown,
        measured.memory_granted or unknown,
        strict=True,
    )
