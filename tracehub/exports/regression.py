"""The one rule for a run that was clearly worse than its own history, given its size.

A figure counts only if it is far from the typical one, outside the range that earlier runs explain, and large
enough to matter. A run has dozens of tasks, and an alarm that is often false is soon ignored.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from statistics import fmean, median
from typing import Literal

from msgspec import Struct

from tracehub.exports.usage import attempt_memory, attempt_seconds
from tracehub.workflow.estimate import Estimate, Quantiles, TaskEstimate
from tracehub.workflow.size_figures import SizeFigures
from tracehub.workflow.types import NO_REQUEST, Column, Measured, Outcome, Task, Workflow
from tracehub.workflow.units import MIB, format_duration, format_memory

_RUN_FACTOR = 1.5  # times the median
_WAITING_FACTOR = 2  # where the tasks took their usual time: queues vary, and are not the workflow's fault
_TASK_FACTOR = 2  # a task's time varies more than a run's
_MEMORY_FACTOR = 1.5
_BEYOND_RANGE = 1.25  # times p90, or the highest peak so far
_SLIGHT_SECONDS = 60
_SLIGHT_SHARE = 0.1  # of the run's time, or of all its tasks' time
_SLIGHT_MEMORY = {"bytes": 512 * MIB, "machine_percent": 0.25}
_LIKE_SIZE, _FAR_LARGER = 1.5, 4.5
# With no earlier run of a like size, the expectation is scaled from others.
_LEAST_RUNS_TO_SCALE, _SCALED_FACTOR = 3, 3

RegressionKind = Literal["run_time", "task_time", "task_memory", "timeout", "out_of_memory"]


class Regression(Struct, frozen=True):
    """`observed` and `expected` are seconds, or memory in the run's unit. For a kill, `observed` is the limit."""

    kind: RegressionKind
    task_id: str | None  # `None` for the whole run
    observed: float
    expected: float
    text: str  # what follows the name of the task or the run: "took 2h, against the expected 40m"

    def sentence(self, name: str | None = None) -> str:
        """`name` stands for a task whose id is a pseudonym."""
        return f"{name or self.task_id or 'The run'} {self.text}."


def has_history(history: Estimate) -> bool:
    """Whether there is anything to compare with. Other people's runs are no measure of one's own."""
    if any(task.evidence for task in history.tasks):
        return bool(_own_tasks(history))
    return not history.novel and history.runtime_s is not None


def _own_tasks(history: Estimate) -> dict[str, TaskEstimate]:
    return {task.id: task for task in history.tasks if task.evidence == "own" and task.comparable}


def well_founded(
    found: list[Regression], trace: Workflow, earlier: Sequence[SizeFigures]
) -> list[Regression] | None:
    """What the `earlier` successful runs bear out, or `None` if they say nothing of a run of this size."""
    if not is_comparable(trace):
        return None
    size = SizeFigures.of(trace)
    ratios = [list(size.ratios(each, whole=trace.status == "succeeded")) for each in earlier]
    if any(all(1 / _LIKE_SIZE < ratio < _LIKE_SIZE for ratio in each) for each in ratios):
        return found
    if len(earlier) < _LEAST_RUNS_TO_SCALE or all(max(each) > _FAR_LARGER for each in ratios):
        return None
    return [each for each in found if each.observed > _SCALED_FACTOR * each.expected]


def is_comparable(trace: Workflow) -> bool:
    """Jobs with a default name, such as `wrap`, share nothing but their requests."""
    return "workflow" in trace.metadata or not (trace.traits.lone_jobs and trace.positional_ids)


def find_regressions(trace: Workflow, history: Estimate) -> list[Regression]:
    """The run's own finding first, then its tasks', the worst first.

    `history` is the estimate of `trace` as a plan, under the same ids and made without that run
    (`EstimateRequest.ignore_stored_run`), so it is already scaled to the run's size.
    """
    if trace.status not in ("succeeded", "failed") or not has_history(history):
        return []
    own = _own_tasks(history)
    all_seconds = sum(seconds or 0 for task in trace.tasks for seconds in attempt_seconds(task))
    found = [
        each
        for task in trace.tasks
        if task.id in own
        for each in (*_time(task, own[task.id], trace, all_seconds), *_memory(task, own[task.id], trace))
    ]
    found.sort(key=lambda each: -each.observed / each.expected)
    is_stretched = sum(not task.comparable for task in history.tasks) > len(own)
    return [*_run_time(trace, None if is_stretched else history.runtime_s, own), *found]


def _run_time(trace: Workflow, usual: Quantiles | None, own: dict[str, TaskEstimate]) -> Iterator[Regression]:
    # A failed or resumed run did less than the whole, so it is the worse for taking longer.
    if not (took := trace.runtime_s) or not usual or not usual.p50:
        return
    timed = [
        (sum(filter(None, attempt_seconds(task))), p50 * task.instances)
        for task in trace.tasks
        if task.id in own and (p50 := own[task.id].runtime_s.p50)
    ]
    worked, expected = sum(pair[0] for pair in timed), sum(pair[1] for pair in timed)
    only_waited = 0 < worked < _BEYOND_RANGE * expected
    if _is_slow(took, usual.p50, usual.p90, _WAITING_FACTOR if only_waited else _RUN_FACTOR):
        yield Regression("run_time", None, took, usual.p50, _took(took, usual.p50))


def _time(task: Task, answer: TaskEstimate, trace: Workflow, all_seconds: float) -> Iterator[Regression]:
    p50, p90 = answer.runtime_s.p50, answer.runtime_s.p90
    if not p50 or not p90:
        return
    seconds = attempt_seconds(task)
    times, limit = _ended(task, seconds, "succeeded"), max(_ended(task, seconds, "timeout"), default=0)
    if times and _is_slow(took := median(times), p50, p90, _TASK_FACTOR):
        extra = took - p50
        delays = extra > _SLIGHT_SHARE * (trace.runtime_s or all_seconds)
        if delays or extra * len(times) > _SLIGHT_SHARE * all_seconds:
            yield Regression("task_time", task.id, took, p50, _took(took, p50))
    # A limit that earlier runs outlasted too was merely too short.
    elif _is_slow(limit, p50, max(p90, answer.runtime_s.highest or 0), _RUN_FACTOR):
        text = f"ran out of time after {format_duration(limit)}, against the expected {format_duration(p50)}"
        yield Regression("timeout", task.id, limit, p50, text)


def _memory(task: Task, answer: TaskEstimate, trace: Workflow) -> Iterator[Regression]:
    usual, unit = answer.memory.expected, trace.memory_unit
    if not usual:
        return
    highest = max(usual, answer.memory.highest or 0)
    against = f"against the expected {format_memory(usual, unit)}"
    peaks = _ended(task, attempt_memory(task, trace), "succeeded")
    measured, asked = task.measured or Measured(), (task.requested or NO_REQUEST).memory
    grants = [granted or asked for granted in measured.memory_granted or [None] * measured.attempts]
    limit = max(_ended(task, grants, "out_of_memory"), default=0)
    if (
        peaks
        and (used := fmean(peaks)) > max(_MEMORY_FACTOR * usual, usual + _SLIGHT_MEMORY[unit])
        and max(peaks) > _BEYOND_RANGE * highest
    ):
        yield Regression("task_memory", task.id, used, usual, f"used {format_memory(used, unit)}, {against}")
    elif limit > _BEYOND_RANGE * highest:
        text = f"ran out of memory at {format_memory(limit, unit)}, {against}"
        yield Regression("out_of_memory", task.id, limit, usual, text)


def _is_slow(seconds: float, p50: float, p90: float, factor: float) -> bool:
    return seconds > max(factor * p50, _BEYOND_RANGE * p90, p50 + _SLIGHT_SECONDS)


def _took(seconds: float, usual: float) -> str:
    return f"took {format_duration(seconds)}, against the expected {format_duration(usual)}"


def _ended(task: Task, column: Column, outcome: Outcome) -> list[float]:
    """The known values of the attempts that ended so. Those that an earlier run made are not this run's."""
    measured = task.measured or Measured()
    return [
        value
        for value, ending, cached in zip_longest(column, measured.outcome or (), measured.cached or ())
        if value is not None and not cached and (ending or "succeeded") == outcome
    ]
