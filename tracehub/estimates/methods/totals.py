"""What follows from the tasks together: the workflow's least runtime, and what the run will hold."""

from collections.abc import Sequence
from math import exp

from msgspec.structs import astuple

from tracehub.estimates.methods.distribution import rounded
from tracehub.estimates.methods.inputs import Graph, Query
from tracehub.estimates.methods.placement import Placement
from tracehub.estimates.methods.task_answers import Figures
from tracehub.estimates.methods.workflow_runtime import LEAST_TIMED_SHARE
from tracehub.workflow.estimate import Bottleneck, Estimate, Quantiles, RunTotals, TaskEstimate
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB

_HOUR = 3600
_LEAST_SHRINKING = 1e-3
_BELOW_THE_CHAIN = 3  # a factor that p10 stays within
_ROUNDING = 1.0006  # keeps a sum of rounded figures within the rounded sum


def reconcile(plan: Graph, estimate: Estimate, yielding: Sequence[bool]) -> None:
    """No workflow is shorter than its longest chain or task. A `yielding` task's time rests on farther evidence."""
    times, whole = [task.runtime_s for task in estimate.tasks], estimate.runtime_s
    if whole is None:
        return
    if plan.is_one_job and not estimate.tasks[0].finished:
        times[0].p10, times[0].p50, times[0].p90 = whole.p10, whole.p50, whole.p90
        return
    if not any(time.p50 for time in times):
        return
    chain = plan.dag.longest([time.p50 or 0 for time in times])
    if chain > whole.p50 and any(yielding):
        firm = plan.dag.longest(
            [0 if yields else time.p50 or 0 for time, yields in zip(times, yielding, strict=True)]
        )
        factor = (
            max((whole.p50 - firm) / (chain - firm) / _ROUNDING**2, _LEAST_SHRINKING) if chain > firm else 1
        )
        for time, yields in zip(times, yielding, strict=True):
            if yields and time.p10 and time.p50 and time.p90:
                time.p10, time.p50, time.p90 = (
                    rounded(factor * each) for each in (time.p10, time.p50, time.p90)
                )
        chain = plan.dag.longest([time.p50 or 0 for time in times])
    if chain > whole.p50:
        whole.p50 = rounded(chain) if rounded(chain) >= chain else rounded(chain * _ROUNDING)
    if not any(yielding):
        whole.p10 = max(whole.p10, rounded(chain / _BELOW_THE_CHAIN))
    whole.p90 = max(whole.p90, whole.p50)
    for time, yields in zip(times, yielding, strict=True):
        if time.p10 is None or time.p90 is None:
            continue
        if yields:
            time.p10, time.p90 = min(time.p10, whole.p10), min(time.p90, whole.p90)
        whole.p10, whole.p90 = max(whole.p10, time.p10), max(whole.p90, time.p90)


def add_held_hours(plan: Graph, estimate: Estimate, figures: Sequence[Figures], expected_tasks: int) -> None:
    """At the recommended requests or, where there is none, at the expected use."""
    held = [_recommended(answer) for answer in estimate.tasks]
    estimate.core_hours, estimate.memory_gib_hours = _held_hours(
        plan, estimate, figures, held, expected_tasks
    )


def add_schedule(
    query: Query, placement: Placement, estimate: Estimate, figures: Sequence[Figures], expected_tasks: int
) -> None:
    """What limits the run, and what the recommended requests gain."""
    plan, whole = placement.work.plan, estimate.runtime_s
    if whole is None:
        return
    ids = [task.id for task in estimate.tasks]
    resource, tasks = placement.bottleneck
    estimate.limited_by = Bottleneck(resource, [ids[task] for task in tasks])
    requested = [
        (asked.cpu_cores or cores, asked.memory or memory) if (asked := task.requested) else (cores, memory)
        for task, (cores, memory) in zip(plan.workflow.tasks, map(_recommended, estimate.tasks), strict=True)
    ]
    estimate.as_requested = RunTotals(whole, *_held_hours(plan, estimate, figures, requested, expected_tasks))
    gain = placement.gain(
        [Requested(task.cpu.recommended, task.memory.recommended) for task in estimate.tasks]
    )
    least = _least_runtime(plan, estimate) if gain < 1 else (0, 0, 0)
    faster = [
        max(rounded(gain * each), min(floor, each)) for each, floor in zip(astuple(whole), least, strict=True)
    ]
    # A running workflow keeps its requests.
    runtime = whole if estimate.remaining_s or gain == 1 else Quantiles(*faster)
    estimate.as_recommended = RunTotals(runtime, estimate.core_hours, estimate.memory_gib_hours)
    if query.with_timeline:
        estimate.timeline = placement.timeline(ids, whole.p50)


def _least_runtime(plan: Graph, estimate: Estimate) -> tuple[float, float, float]:
    times = [task.runtime_s for task in estimate.tasks]
    chain = rounded(_ROUNDING * plan.dag.longest([time.p50 or 0 for time in times]))
    low = max(rounded(chain / _BELOW_THE_CHAIN), *[time.p10 or 0 for time in times])
    return low, chain, max(chain, *[time.p90 or 0 for time in times])


def _recommended(answer: TaskEstimate) -> tuple[float, float | None]:
    cores = answer.cpu.recommended or max(answer.cpu.expected or 1, 1)
    return cores, answer.memory.recommended or answer.memory.expected


def _held_hours(
    plan: Graph,
    estimate: Estimate,
    figures: Sequence[Figures],
    held: Sequence[tuple[float, float | None]],
    expected_tasks: int,
) -> tuple[Quantiles | None, Quantiles | None]:
    """Core-hours and GiB-hours."""
    cores, memory = [], []
    rows = zip(plan.workflow.tasks, estimate.tasks, figures, held, strict=True)
    for task, answer, (time, _, _), (its_cores, its_memory) in rows:
        if answer.runtime_s.p50 is None:
            continue
        hours, below, above = task.instances * answer.runtime_s.p50 / _HOUR, 0.0, 0.0
        if time and not answer.finished:
            hours, below, above = hours * time.expected / max(time.seconds[1], 1e-9), time.below, time.above
        spread = hours * exp(-below), hours, hours * exp(min(above, 40))
        p10, p90 = answer.runtime_s.p10, answer.runtime_s.p90
        if not time and not answer.finished and p10 and p90:
            spread = task.instances * p10 / _HOUR, hours, task.instances * p90 / _HOUR
        cores.append((its_cores, spread))
        if its_memory and plan.workflow.memory_unit == "bytes":
            memory.append((its_memory / GIB, spread))
    return _summed(cores, expected_tasks), _summed(memory, expected_tasks)


def _summed(held: list[tuple[float, tuple[float, float, float]]], expected_tasks: int) -> Quantiles | None:
    """A slow run is slow in all its tasks, so quantiles add up."""
    if not held or len(held) < LEAST_TIMED_SHARE * expected_tasks:
        return None
    return Quantiles(*[rounded(sum([amount * hours[at] for amount, hours in held])) for at in range(3)])
