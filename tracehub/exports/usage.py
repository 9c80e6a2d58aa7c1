"""What attempts held, used and wasted: the one place for this arithmetic."""

from itertools import repeat

from msgspec import Struct, field

from tracehub.workflow.pressure import core_seconds, executor_peaks, is_sampled
from tracehub.workflow.types import NO_REQUEST, Column, Measured, Task, Workflow
from tracehub.workflow.units import GIB

HOUR = 3600
# Clouds charge about as much for a core as for this much memory.
_GIB_PER_CORE = 8
_NOTHING = Measured()
_UNKNOWN = repeat(None)


class Hours(Struct, gc=False):
    """Core-hours or GiB-hours. An attempt whose use is unknown is in `held` alone, unless it was killed."""

    held: float = 0
    measured: float = 0  # the part of `held` whose use is known
    used: float = 0
    assessed: float = 0  # the part of `held` whose waste is known: `measured`, and the killed attempts
    wasted: float = 0  # held and not used, and all that a killed attempt held
    killed: float = 0  # the latter part of `wasted`

    @property
    def efficiency(self) -> float | None:
        return self.used / self.measured if self.measured else None

    @property
    def wasted_share(self) -> float | None:
        return self.wasted / self.assessed if self.assessed else None

    def count(self, granted: float, used: float | None, hours: float, killed: bool) -> None:
        held = granted * hours
        self.held += held
        if used is not None:
            self.measured += held
            self.used += used * hours
        if killed:
            self.assessed += held
            self.wasted += held
            self.killed += held
        elif used is not None:
            self.assessed += held
            if used < granted:
                self.wasted += held - used * hours

    def add(self, other: "Hours") -> None:
        self.held += other.held
        self.measured += other.measured
        self.used += other.used
        self.assessed += other.assessed
        self.wasted += other.wasted
        self.killed += other.killed


class Usage(Struct, gc=False):
    """Of a task, a run or many runs. Memory counts an attempt's peak for all of its time."""

    attempts: int = 0
    out_of_memory: int = 0
    timeouts: int = 0
    failed: int = 0  # in any other way
    hours: float = 0  # that the attempts took
    cpu: Hours = field(default_factory=Hours)
    memory: Hours = field(default_factory=Hours)  # stays empty where memory is a percentage of a machine
    gpu_hours: float = 0  # as granted: no engine records their use
    limit_hours: float = 0  # the time limits, of the attempts that had one
    limited_hours: float = 0  # what those attempts took

    @property
    def killed(self) -> int:
        return self.out_of_memory + self.timeouts

    @property
    def time_efficiency(self) -> float | None:
        return self.limited_hours / self.limit_hours if self.limit_hours else None

    @property
    def rank(self) -> tuple[float, float, float]:
        """Orders by waste and, where that is unknown, by what was held and then by time."""
        return (
            core_equivalents(self.cpu.wasted, self.memory.wasted),
            core_equivalents(self.cpu.held, self.memory.held),
            self.hours,
        )

    def add(self, other: "Usage") -> None:
        self.attempts += other.attempts
        self.out_of_memory += other.out_of_memory
        self.timeouts += other.timeouts
        self.failed += other.failed
        self.hours += other.hours
        self.cpu.add(other.cpu)
        self.memory.add(other.memory)
        self.gpu_hours += other.gpu_hours
        self.limit_hours += other.limit_hours
        self.limited_hours += other.limited_hours


def core_equivalents(cores: float, gib: float) -> float:
    return cores + gib / _GIB_PER_CORE


def run_usage(trace: Workflow, *, with_cached: bool = True) -> Usage:
    """To add up runs, leave out the cached attempts, which an earlier run paid for."""
    usage = Usage()
    for task in trace.tasks:
        count_task(usage, task, trace, with_cached=with_cached)
    count_executors(usage, trace)
    return usage


def count_executors(usage: Usage, trace: Workflow) -> None:
    """What they held beyond their tasks' cores: the idle ones, and all the memory."""
    executors = trace.executors
    if not (executors and executors.held_s):
        return
    if executors.cores:
        usage.cpu.count(1, 0, max(executors.held_s * executors.cores - core_seconds(trace), 0) / HOUR, False)
    if executors.total_memory:
        peaks = [each.heap + each.native + (each.subprocesses or 0) for each in executor_peaks(trace)]
        used = max(peaks) / GIB if peaks and is_sampled(trace) else None
        usage.memory.count(executors.total_memory / GIB, used, executors.held_s / HOUR, False)


def task_usage(task: Task, trace: Workflow, *, with_cached: bool = True) -> Usage:
    usage = Usage()
    count_task(usage, task, trace, with_cached=with_cached)
    return usage


def _held_memory(task: Task, trace: Workflow) -> Column | None:
    grants, asked = task.measured and task.measured.memory_granted, task.requested and task.requested.memory
    if not (grants and asked and trace.traits.limits_above_requests):
        return grants or None
    # A retry's request is taken to grow as its limit does.
    first = min(filter(None, grants), default=asked)
    return [grant and asked * grant / first for grant in grants]


def count_task(usage: Usage, task: Task, trace: Workflow, *, with_cached: bool = True) -> None:
    requested, measured = task.requested or NO_REQUEST, task.measured or _NOTHING
    in_bytes = trace.memory_unit == "bytes"
    for seconds, cores, memory, granted, outcome, cached in zip(
        attempt_seconds(task),
        measured.cpu_mean_cores or _UNKNOWN,
        attempt_memory(task, trace) or _UNKNOWN,
        _held_memory(task, trace) or _UNKNOWN,
        measured.outcome or _UNKNOWN,
        measured.cached or _UNKNOWN,
        strict=False,
    ):
        if cached and not with_cached:
            continue
        usage.attempts += 1
        killed = False
        if outcome == "out_of_memory":
            usage.out_of_memory += 1
            killed = True
        elif outcome == "timeout":
            usage.timeouts += 1
            killed = True
        elif outcome == "failed":
            usage.failed += 1
        if seconds is None:
            continue
        hours = seconds / HOUR
        usage.hours += hours
        if requested.cpu_cores:
            usage.cpu.count(requested.cpu_cores, cores, hours, killed)
        if in_bytes and (granted := granted or requested.memory):
            usage.memory.count(granted / GIB, memory and memory / GIB, hours, killed)
        if requested.gpus:
            usage.gpu_hours += requested.gpus * hours
        if requested.runtime_s:
            usage.limit_hours += requested.runtime_s / HOUR
            usage.limited_hours += hours


def attempt_seconds(task: Task) -> Column:
    if task.measured and task.measured.runtime_s:
        return task.measured.runtime_s
    # The span of a task is an attempt's time only where there was just one.
    attempts = task.measured.attempts if task.measured else 0
    if task.instances == 1 and attempts <= 1 and task.runtime_s is not None:
        return [task.runtime_s]
    return [None] * attempts


def attempt_memory(task: Task, trace: Workflow) -> Column:
    """Each attempt's peak, or else its mean. Empty where neither was measured."""
    measured = task.measured or _NOTHING
    peaks = None if trace.has_partial_peaks else measured.memory_peak
    if not peaks or not measured.memory_mean:
        return peaks or measured.memory_mean or []
    return [mean if peak is None else peak for peak, mean in zip(peaks, measured.memory_mean, strict=True)]
