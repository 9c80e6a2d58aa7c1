"""What a run asked for, what it used and what it should ask for."""

from collections.abc import Iterable, Iterator
from statistics import median
from typing import Literal

from msgspec import Struct

from tracehub.exports.critical_path import critical_path
from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.types import Column, Measured, MemoryUnit, Requested, Task, Workflow
from tracehub.workflow.units import GIB, MIB, format_cores, format_duration, format_memory

_HOUR = 3600
# A task is unusual when it is off by this factor, and by more than a difference that nobody would mind.
_UNUSUAL_FACTOR = 1.5
_USUAL_USAGE_FACTOR = 2
_SLIGHT_SECONDS = 10
_SLIGHT_CORES = 0.5
_SLIGHT_MEMORY = {"bytes": 128 * MIB, "machine_percent": 0.1}

Measure = Literal["runtime_s", "memory", "cpu"]


class Sizes(Struct):
    """For one instance. `used` is the highest peak of memory, the longest time, and the mean of cores."""

    requested: float | None
    used: float | None
    recommended: float | None


class TaskReport(Struct):
    id: str
    instances: int
    killed: int  # attempts, for memory or time
    cpu: Sizes
    memory: Sizes
    runtime_s: Sizes
    requested_core_hours: float | None
    wasted_core_hours: float | None
    requested_gib_hours: float | None
    wasted_gib_hours: float | None
    critical: bool
    basis: str | None


class Unusual(Struct):
    task_id: str
    measure: Measure
    observed: float
    expected: float
    text: str


class Report(Struct):
    """The totals cover the attempts whose request, usage and time are all known."""

    run_id: str | None
    engine: str
    memory_unit: MemoryUnit
    runtime_s: float | None
    requested_core_hours: float | None
    wasted_core_hours: float | None
    requested_gib_hours: float | None
    wasted_gib_hours: float | None
    critical_path: list[str]
    unusual: list[Unusual]
    tasks: list[TaskReport]


def build_report(trace: Workflow, estimate: Estimate | None) -> Report:
    """`estimate` is that of the trace as a plan, under the same ids. Without it nothing is recommended."""
    by_id = {answer.id: answer for answer in estimate.tasks} if estimate else {}
    answers = [by_id.get(task.id) or TaskEstimate(task.id) for task in trace.tasks]
    path = [trace.tasks[index].id for index in critical_path(trace)]
    critical = set(path)
    pairs = list(zip(trace.tasks, answers, strict=True))
    tasks = [_task_report(task, answer, trace.memory_unit, task.id in critical) for task, answer in pairs]
    return Report(
        run_id=trace.run_id,
        engine=trace.engine,
        memory_unit=trace.memory_unit,
        runtime_s=trace.runtime_s,
        requested_core_hours=_total(task.requested_core_hours for task in tasks),
        wasted_core_hours=_total(task.wasted_core_hours for task in tasks),
        requested_gib_hours=_total(task.requested_gib_hours for task in tasks),
        wasted_gib_hours=_total(task.wasted_gib_hours for task in tasks),
        critical_path=path,
        unusual=[found for task, answer in pairs for found in _unusual(task, answer, trace.memory_unit)],
        tasks=tasks,
    )


def _task_report(task: Task, answer: TaskEstimate, unit: MemoryUnit, critical: bool) -> TaskReport:
    requested = task.requested or Requested()
    measured = task.measured or Measured()
    unknown: Column = [None] * measured.attempts
    seconds, cores, memory = _seconds(task), measured.cpu_mean_cores or unknown, _memory(measured)
    killed = [outcome in ("out_of_memory", "timeout") for outcome in measured.outcome or unknown]
    granted = [amount or requested.memory for amount in measured.memory_granted or unknown]
    core_hours = _hours([requested.cpu_cores] * measured.attempts, cores, seconds, killed, 1)
    gib_hours = _hours(granted, memory, seconds, killed, GIB) if unit == "bytes" else (None, None)
    asked_memory = requested.memory or min(_known(granted), default=None)
    return TaskReport(
        task.id,
        task.instances,
        sum(killed),
        Sizes(requested.cpu_cores, _mean_cores(cores, seconds), answer.cpu.recommended),
        Sizes(asked_memory, max(_known(memory), default=None), answer.memory.recommended),
        Sizes(requested.runtime_s, max(_known(seconds), default=None), answer.runtime_s.recommended),
        *core_hours,
        *gib_hours,
        critical,
        answer.basis,
    )


def _seconds(task: Task) -> Column:
    if task.measured and task.measured.runtime_s:
        return task.measured.runtime_s
    # The span of a task is an attempt's time only where there was just one.
    attempts = task.measured.attempts if task.measured else 0
    return [task.runtime_s] if task.instances == 1 and attempts <= 1 else [None] * attempts


def _memory(measured: Measured) -> Column:
    unknown = [None] * measured.attempts
    pairs = zip(measured.memory_peak or unknown, measured.memory_mean or unknown, strict=True)
    return [mean if peak is None else peak for peak, mean in pairs]


def _hours(
    granted: Column, used: Column, seconds: Column, killed: list[bool], unit: float
) -> tuple[float | None, float | None]:
    """Unit-hours granted and wasted. A killed attempt wastes all that it was given."""
    given, wasted = [], []
    for amount, usage, time, lost in zip(granted, used, seconds, killed, strict=False):
        useful = 0 if lost else usage
        if amount is not None and useful is not None and time is not None:
            given.append(amount / unit * time / _HOUR)
            wasted.append(max(amount - useful, 0) / unit * time / _HOUR)
    return _total(given), _total(wasted)


def _mean_cores(cores: Column, seconds: Column) -> float | None:
    timed = [(used, time or 1) for used, time in zip(cores, seconds, strict=False) if used is not None]
    return sum(used * time for used, time in timed) / sum(time for _, time in timed) if timed else None


def _unusual(task: Task, answer: TaskEstimate, unit: MemoryUnit) -> Iterator[Unusual]:
    measured = task.measured or Measured()
    time = answer.runtime_s
    seconds = _typical(_seconds(task), measured)
    if seconds is not None and time.p10 is not None and time.p50 is not None and time.p90 is not None:
        if _outside(seconds, time.p10, time.p90, _UNUSUAL_FACTOR, _SLIGHT_SECONDS):
            usual = f"{format_duration(time.p10)} to {format_duration(time.p90)}"
            text = f"took {format_duration(seconds)}, where {usual} is usual"
            yield Unusual(task.id, "runtime_s", seconds, time.p50, text)
    memory, expected = _typical(_memory(measured), measured), answer.memory.expected
    if memory is not None and expected is not None:
        if _outside(memory, expected, expected, _USUAL_USAGE_FACTOR, _SLIGHT_MEMORY[unit]):
            text = f"used {format_memory(memory, unit)}, where {format_memory(expected, unit)} is usual"
            yield Unusual(task.id, "memory", memory, expected, text)
    cores, expected = _typical(measured.cpu_mean_cores or [], measured), answer.cpu.expected
    if cores is not None and expected is not None:
        if _outside(cores, expected, expected, _USUAL_USAGE_FACTOR, _SLIGHT_CORES):
            text = f"used {format_cores(cores)} cores, where {format_cores(expected)} is usual"
            yield Unusual(task.id, "cpu", cores, expected, text)


def _typical(column: Column, measured: Measured) -> float | None:
    if measured.outcome:
        pairs = zip(column, measured.outcome, strict=False)
        column = [value for value, outcome in pairs if outcome in (None, "succeeded")]
    known = _known(column)
    return median(known) if known else None


def _outside(value: float, low: float, high: float, factor: float, slight: float) -> bool:
    return value > max(high * factor, high + slight) or value < min(low / factor, low - slight)


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _total(values: Iterable[float | None]) -> float | None:
    known = _known(values)
    return sum(known) if known else None
