"""The heap and the overhead that an executor needs."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from tracehub.estimates.methods.executors.partitions import follows_the_setting, is_cured_by_partitions
from tracehub.estimates.methods.executors.runs import ExecutorRun, at_once
from tracehub.workflow import pressure
from tracehub.workflow.estimate import ExecutorSetting
from tracehub.workflow.executors import ExecutorPeaks, Executors, TaskMetrics
from tracehub.workflow.types import Task
from tracehub.workflow.units import GIB, MIB, format_bytes

_MARGIN = 1.5  # over peaks, which are sampled, and over a heap that was too small
_RESERVED, _FRACTION = 300 * MIB, 0.6  # instances work and cache in a fraction of the heap beyond the reserve
_LEAST_HEAP, _STEP = GIB, 256 * MIB
_LARGEST_SPLIT = 128 * MIB
_WORTH_A_CUT = 0.9
_IN_MEMORY = 10  # the size of shuffled rows, as a multiple of that on the wire
_UNSAMPLED = 2  # an instance's own peak leaves out some of its operators
_SECONDS_TO_JUDGE_GC = 60
_SLIGHT_SPILL = 0.05  # of what the task read
_NOT_SAMPLED = (
    "no run sampled the executors' memory. Record one with spark.eventLog.logStageExecutorMetrics=true, "
    "spark.executor.metrics.pollingInterval=1s and spark.executor.processTreeMetrics.enabled=true"
)
_SUBPROCESSES = (
    "Python or another program shares the container, and no run measured it. "
    "Record one with spark.executor.processTreeMetrics.enabled=true"
)


class Layout(NamedTuple):
    executors: int
    cores: float  # of each
    partitions: float | None


def fits(asked: Executors, runs: Sequence[ExecutorRun], layout: Layout) -> bool:
    """Whether the runs' instances, and their cached data, fit so few executors of the requested heap."""
    return all(
        not run.is_pressed
        and (run.is_sampled or not run.executors.caches)
        and _managed_heap(run, layout, asked)
        <= max(asked.memory or 0, _managed_heap(run, _as_it_ran(run), asked, 1))
        # What subprocesses and users' own code hold is unknown unless it was sampled.
        and (not run.executors.subprocesses or _crowding(run, layout) == 1)
        for run in runs
    )


def size_memory(
    asked: Executors, runs: Sequence[ExecutorRun], layout: Layout, obstacle: str | None
) -> tuple[ExecutorSetting, ExecutorSetting | None]:
    """The heap, and the overhead where that must be set."""
    if not (now := asked.memory):
        return ExecutorSetting(None, None, "the log does not show one size for all executors"), None
    heap, overhead = _size_heap(asked, now, runs, layout, obstacle), asked.memory_overhead
    if overhead is None:
        return heap, None
    killing = [run.executors for run in runs if run.is_same_plan and run.executors.killed]
    tried = max([each.memory_overhead or 0 for each in killing], default=0)
    if killing and (wanted := _rounded(max(2 * tried, tried + GIB))) > overhead:
        cause = f"the cluster killed executors that outgrew an overhead of {format_bytes(tried)}"
        return heap, ExecutorSetting(overhead, wanted, cause)
    if (heap.recommended or now) >= now:
        return heap, None
    # The default is a share of the heap, and what lies outside the heap does not shrink with it.
    outside = max(_outside_the_heap(run) * _crowding(run, layout) * run.most_growth for run in runs)
    wanted = max(overhead, _rounded(_MARGIN * outside - (asked.memory_off_heap or 0)))
    if wanted + (heap.recommended or now) >= overhead + now:
        return ExecutorSetting(now, now, f"{format_bytes(outside)} outside the heap use the room"), None
    cause = f"up to {format_bytes(outside)} lie outside the heap, so the overhead must not shrink with it"
    return heap, ExecutorSetting(overhead, wanted, cause)


def _size_heap(
    asked: Executors, now: float, runs: Sequence[ExecutorRun], layout: Layout, obstacle: str | None
) -> ExecutorSetting:
    wanted, cause = max(
        (each for run in runs if run.is_same_plan for each in _raises(run, layout)), default=(0, "")
    )
    if wanted > now:
        return ExecutorSetting(now, _rounded(wanted), cause)
    if obstacle:
        return ExecutorSetting(now, None, obstacle)
    if any(run.is_pressed for run in runs):
        return ExecutorSetting(now, None, "a run spilled, ran out of memory or spent long collecting garbage")
    # A run that is not sampled counts where a sampled one stands for it.
    sampled = [run for run in runs if run.is_sampled]
    largest = max([_input(run) for run in sampled if run.is_same_plan], default=None)
    if largest is None or any(_input(run) > _MARGIN * largest for run in runs if not run.is_sampled):
        return ExecutorSetting(now, None, _NOT_SAMPLED)
    if asked.subprocesses and asked.manager != "standalone" and any(map(_lacks_subprocesses, sampled)):
        return ExecutorSetting(now, None, _SUBPROCESSES)
    needs = [(_MARGIN * run.heap_peak * _crowding(run, layout) * run.most_growth, run) for run in sampled]
    need, run = max(needs, key=lambda pair: pair[0])
    managed = max(_managed_heap(each, layout, asked) for each in runs)
    cause = f"the heap peaked at {format_bytes(run.heap_peak)}, and nothing spilled"
    if managed > max(need, _LEAST_HEAP):
        cause += "; a smaller heap would leave too little for sorts, joins and cached data"
    need = _rounded(max(need, managed, _LEAST_HEAP))
    if run.most_growth >= 1.05:
        cause += f"; scaled to an input up to {run.most_growth:,.1f} times as large"
    if (crowding := _crowding(run, layout)) > 1:
        cause += f"; an executor will hold up to {crowding:,.1f} times as much"
    return ExecutorSetting(now, need if need <= _WORTH_A_CUT * now else now, cause)


def _raises(run: ExecutorRun, layout: Layout) -> Iterator[tuple[float, str]]:
    if not (had := run.executors.memory):
        return
    more, heap = _MARGIN * had * layout.cores / (run.executors.cores or layout.cores), format_bytes(had)
    for task in run.tasks:
        metrics = task.metrics or TaskMetrics()
        # Where the cluster killed the container, it was the overhead that ran out.
        if pressure.memory_kills(task) and not (run.executors.killed and run.executors.memory_overhead):
            yield more, f"{task.id} ran out of memory in a heap of {heap}"
        read = (metrics.shuffle_read_bytes or 0) + sum(filter(None, task.input_bytes or ()))
        is_split = is_cured_by_partitions(run, task) and (layout.partitions or 0) > task.instances
        if (spilled := pressure.spilled_bytes(task)) > _SLIGHT_SPILL * read and not is_split:
            each = (metrics.largest_execution_memory or 0) + (metrics.largest_spill or 0)
            need = _heap_around(each * at_once(task, layout.executors, layout.cores), run.executors)
            yield (
                min(max(need, more), 2 * more / _MARGIN),
                f"{task.id} spilled {format_bytes(spilled)} in a heap of {heap}",
            )
    if run.is_gc_bound and pressure.attempt_seconds(run.tasks) >= _SECONDS_TO_JUDGE_GC:
        yield more, f"{run.gc_share:.0%} of the tasks' time went to garbage collection in a heap of {heap}"


def _managed_heap(run: ExecutorRun, layout: Layout, asked: Executors, growth: float | None = None) -> float:
    """The heap in whose managed part the run would not spill."""
    most, ran, growth = 0.0, _as_it_ran(run), growth or run.most_growth
    for task in run.tasks:
        metrics = task.metrics or TaskMetrics()
        peaks = metrics.executor_peaks or ExecutorPeaks(0)
        before, after = at_once(task, *ran[:2]), at_once(task, *layout[:2], growth)
        each = metrics.largest_execution_memory or 0
        each = max(peaks.execution / before, each) if peaks.heap else _UNSAMPLED * each
        if follows_the_setting(run, task) and layout.partitions and layout.partitions < task.instances:
            each += _IN_MEMORY * (metrics.shuffle_read_bytes or 0) / layout.partitions
        each *= _enlargement(task, run, layout)
        most = max(most, each * after + peaks.storage * _concentration(run, layout))
    return _heap_around(_MARGIN * most * growth, asked)


def _heap_around(managed: float, executors: Executors) -> float:
    return _RESERVED + managed / (executors.memory_fraction or _FRACTION)


def _as_it_ran(run: ExecutorRun) -> Layout:
    return Layout(run.executors.count, run.executors.cores or 1, run.executors.shuffle_partitions)


def _concentration(run: ExecutorRun, layout: Layout) -> float:
    """Every executor has each broadcast, while they share the cached data."""
    return max(run.executors.count / layout.executors, 1) if run.executors.caches else 1


def _enlargement(task: Task, run: ExecutorRun, layout: Layout) -> float:
    """Small data is split into one part for each core, so fewer cores get larger parts."""
    read = task.metrics and task.metrics.largest_read_bytes
    if not read or task.instances > run.executors.count * (run.executors.cores or 1):
        return 1
    return max(min(task.instances / (layout.executors * layout.cores), _LARGEST_SPLIT / read), 1)


def _crowding(run: ExecutorRun, layout: Layout) -> float:
    """How much more one executor holds than in the run."""
    ran = _as_it_ran(run)
    ratios = [
        at_once(task, *layout[:2]) / at_once(task, *ran[:2]) * _enlargement(task, run, layout)
        for task in run.tasks
    ]
    return max(*ratios, _concentration(run, layout))


def _outside_the_heap(run: ExecutorRun) -> float:
    return max(
        [peaks.native + (peaks.subprocesses or 0) for peaks in pressure.executor_peaks(run.workflow)],
        default=0,
    )


def _lacks_subprocesses(run: ExecutorRun) -> bool:
    return not any(peaks.subprocesses for peaks in pressure.executor_peaks(run.workflow))


def _input(run: ExecutorRun) -> float:
    return sum(sum(filter(None, task.input_bytes or ())) for task in run.tasks)


def _rounded(amount: float) -> float:
    step = _STEP if amount < 8 * GIB else GIB
    return float(ceil(amount / step) * step)
