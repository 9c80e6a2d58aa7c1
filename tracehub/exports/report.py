"""What a run asked for, what it used and what it should ask for."""

from collections.abc import Callable, Iterable, Iterator
from statistics import fmean, median
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from tracehub.exports import as_configured, engines_for, first_attempts
from tracehub.exports.critical_path import critical_path
from tracehub.exports.diagnosis import find
from tracehub.exports.finding import ReportFinding
from tracehub.exports.regression import Regression, find_regressions, has_history, well_founded
from tracehub.exports.usage import Hours, Usage, attempt_memory, attempt_seconds, count_executors, task_usage
from tracehub.workflow.estimate import Estimate, ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.request import is_finished_run
from tracehub.workflow.types import Column, Measured, MemoryUnit, Requested, Status, Task, Workflow
from tracehub.workflow.units import MIB, format_cores, format_duration, format_memory

# A task is unusual when it is off by these factors, and by more than a difference that nobody would mind.
_BEYOND_RANGE = 1.5
_BEYOND_USUAL = 2
_SLIGHT_SECONDS = 10
_SLIGHT_CORES = 0.5
_SLIGHT_MEMORY = {"bytes": 128 * MIB, "machine_percent": 0.1}
# Sizing lets a rare outlier be killed. Advice below more of a run's attempts than this is of other work.
_OUTLIERS = 0.05

Measure = Literal["runtime_s", "memory", "cpu"]


class Sizes(Struct):
    """For one instance. `used` is the highest peak of memory, the longest time, and the mean of cores."""

    requested: float | None
    used: float | None
    recommended: float | None
    kept: bool = False  # `recommended` is merely the request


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
    gpus: float | None = None
    gpu_hours: float | None = None
    usage: Usage = field(default_factory=Usage)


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
    gpu_hours: float | None = None  # as granted: no engine records their use
    warnings: list[str] = []
    status: Status = "succeeded"
    cpu_efficiency: float | None = None
    memory_efficiency: float | None = None
    time_efficiency: float | None = None
    usage: Usage = field(default_factory=Usage)
    findings: list[ReportFinding] = []
    regressions: list[Regression] | None = None  # `None` where there is no history to compare with


def build_report(trace: Workflow, estimate: Estimate | None, history: Estimate | None = None) -> Report:
    """`estimate` is that of the trace as a plan, under the same ids. Without it nothing is recommended.

    Where it counted the run itself, `history` is one that did not, and says what is usual.
    """
    by_id = {answer.id: answer for answer in estimate.tasks} if estimate else {}
    answers = [by_id.get(task.id) or TaskEstimate(task.id) for task in trace.tasks]
    if estimate and not trace.shares_executors and len(engines := engines_for(trace)) == 1:
        whole = replace(estimate, tasks=answers)
        answers = as_configured(trace, whole, first_attempts(engines[0], [(trace, whole)])).tasks
    path = [trace.tasks[index].id for index in critical_path(trace)]
    critical = set(path)
    pairs = list(zip(trace.tasks, answers, strict=True))
    tasks = [_task_report(task, answer, trace, task.id in critical) for task, answer in pairs]
    contradicted = sum(
        any(
            advice.recommended is not None and not advice.kept and (sizes.kept or sizes.recommended is None)
            for sizes, advice in (
                (task.cpu, answer.cpu),
                (task.memory, answer.memory),
                (task.runtime_s, answer.runtime_s),
            )
        )
        for task, answer in zip(tasks, answers, strict=True)
    )
    warnings = list(estimate.warnings) if estimate else []
    if contradicted:
        warnings.append(
            f"This run needed more than the hub's evidence suggests in {contradicted:,} of its tasks, "
            "so that advice is left out. Upload the run to have it counted."
        )
    regressions = None
    if history and has_history(history) and is_finished_run(trace):
        regressions = well_founded(find_regressions(trace, history), trace, history.earlier_sizes or ())
    history = history or estimate
    # For a task without history in an unfamiliar plan, the estimate is only a guess.
    usual = {task.id: task for task in history.tasks if task.basis or not history.novel} if history else {}
    compared = [
        (task, usual[task.id]) for task in trace.tasks if task.id in usual and usual[task.id].comparable
    ]
    usage = Usage()
    for each in tasks:
        usage.add(each.usage)
    count_executors(usage, trace)
    report = Report(
        run_id=trace.run_id,
        engine=trace.engine,
        memory_unit=trace.memory_unit,
        runtime_s=trace.runtime_s,
        requested_core_hours=_total(task.requested_core_hours for task in tasks),
        wasted_core_hours=_total(task.wasted_core_hours for task in tasks),
        requested_gib_hours=_total(task.requested_gib_hours for task in tasks),
        wasted_gib_hours=_total(task.wasted_gib_hours for task in tasks),
        critical_path=path,
        unusual=[found for task, answer in compared for found in _unusual(task, answer, trace)],
        tasks=tasks,
        gpu_hours=_total(task.gpu_hours for task in tasks),
        warnings=warnings,
        status=trace.status,
        cpu_efficiency=usage.cpu.efficiency,
        memory_efficiency=usage.memory.efficiency,
        time_efficiency=usage.time_efficiency,
        usage=usage,
        findings=find(trace),
        regressions=regressions,
    )
    if trace.executors and trace.executors.held_s:
        if usage.cpu.assessed:
            report.requested_core_hours, report.wasted_core_hours = usage.cpu.assessed, usage.cpu.wasted
        if usage.memory.assessed:
            report.requested_gib_hours, report.wasted_gib_hours = usage.memory.assessed, usage.memory.wasted
    return report


def _task_report(task: Task, answer: TaskEstimate, trace: Workflow, critical: bool) -> TaskReport:
    requested = task.requested or Requested()
    measured = task.measured or Measured()
    unknown: Column = [None] * measured.attempts
    seconds, memory = attempt_seconds(task), attempt_memory(task, trace)
    cores, usage = measured.cpu_mean_cores or unknown, task_usage(task, trace)
    granted = [amount or requested.memory for amount in measured.memory_granted or unknown]
    asked_memory = requested.memory or min(_known(granted), default=None)
    outcomes = measured.outcome or unknown
    starved = [
        amount for amount, outcome in zip(granted, outcomes, strict=False) if outcome == "out_of_memory"
    ]
    late = [time for time, outcome in zip(seconds, outcomes, strict=False) if outcome == "timeout"]
    mean_cores = _mean_cores(cores, seconds)
    # Too few cores only slow a task down, and one that overran its request need not ask for more.
    least_cores = mean_cores and min(mean_cores, requested.cpu_cores or mean_cores) - _SLIGHT_CORES
    cpu = _sizes(requested.cpu_cores, [least_cores], [], answer.cpu)
    return TaskReport(
        task.id,
        task.instances,
        usage.killed,
        replace(cpu, used=mean_cores),
        _sizes(asked_memory, memory, starved, answer.memory),
        _sizes(requested.runtime_s, seconds, late, answer.runtime_s),
        *_assessed(usage.cpu),
        *_assessed(usage.memory),
        critical,
        answer.basis,
        requested.gpus,
        usage.gpu_hours or None,
        usage,
    )


def _assessed(hours: Hours) -> tuple[float | None, float | None]:
    return (hours.assessed, hours.wasted) if hours.assessed else (None, None)


def _sizes(
    requested: float | None, used: Column, killed_at: Column, advice: ResourceEstimate | TimeEstimate
) -> Sizes:
    """Advice that this very run shows to be too little gives way to the request, if that was enough."""
    peaks, limits = _known(used), _known(killed_at)
    highest = max(peaks, default=None)

    def failures(amount: float) -> int:
        return max(sum(peak > amount for peak in peaks), sum(limit >= amount for limit in limits))

    if (recommended := advice.recommended) is None:
        return Sizes(requested, highest, None)
    if not failures(recommended):
        return Sizes(requested, highest, recommended, advice.kept)
    if (
        highest
        and not advice.kept
        and failures(recommended) <= _OUTLIERS * len(peaks)
        and not failures(highest)
    ):
        return Sizes(requested, highest, highest)
    if requested and not failures(requested):
        return Sizes(requested, highest, requested, kept=True)
    return Sizes(requested, highest, None)


def _mean_cores(cores: Column, seconds: Column) -> float | None:
    timed = [(used, time or 1) for used, time in zip(cores, seconds, strict=False) if used is not None]
    return sum(used * time for used, time in timed) / sum(time for _, time in timed) if timed else None


def _unusual(task: Task, answer: TaskEstimate, trace: Workflow) -> Iterator[Unusual]:
    measured, unit = task.measured or Measured(), trace.memory_unit
    time, seconds = answer.runtime_s, _typical(median, attempt_seconds(task), measured)
    if seconds is not None and time.p10 is not None and time.p50 is not None and time.p90 is not None:
        # A run that was uploaded is part of its own history, and has stretched the range towards itself.
        low = max(time.p10 / _BEYOND_RANGE, min(time.p10, time.p50 / _BEYOND_USUAL))
        high = min(time.p90 * _BEYOND_RANGE, max(time.p90, time.p50 * _BEYOND_USUAL))
        if not low < seconds < high and abs(seconds - time.p50) > _SLIGHT_SECONDS:
            yield _found(task, "runtime_s", "took", seconds, time.p50, format_duration)
    memory = _typical(fmean, attempt_memory(task, trace), measured)
    cores = _typical(fmean, measured.cpu_mean_cores or [], measured)
    if memory is not None and (usual := answer.memory.expected) and _far(memory, usual, _SLIGHT_MEMORY[unit]):
        yield _found(task, "memory", "used", memory, usual, lambda amount: format_memory(amount, unit))
    if cores is not None and (usual := answer.cpu.expected) and _far(cores, usual, _SLIGHT_CORES):
        yield _found(task, "cpu", "used", cores, usual, lambda amount: f"{format_cores(amount)} cores")


def _found(
    task: Task, measure: Measure, verb: str, observed: float, usual: float, spell: Callable[[float], str]
) -> Unusual:
    text = f"{verb} {spell(observed)}, against the usual {spell(usual)}"
    return Unusual(task.id, measure, observed, usual, text)


def _typical(average: Callable[[list[float]], float], column: Column, measured: Measured) -> float | None:
    if measured.outcome:
        pairs = zip(column, measured.outcome, strict=False)
        column = [value for value, outcome in pairs if outcome in (None, "succeeded")]
    known = _known(column)
    return average(known) if known else None


def _far(value: float, usual: float, slight: float) -> bool:
    return abs(value - usual) > slight and not usual / _BEYOND_USUAL < value < usual * _BEYOND_USUAL


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _total(values: Iterable[float | None]) -> float | None:
    known = _known(values)
    return sum(known) if known else None
