"""Knowing a run again where two parts of its files gave it two ids.

A Nextflow run is named after its first task, which a trace lacks until that has ended. Snakemake's metadata holds
nothing of the id in its log.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator

from tracehub.workflow.types import Task, Workflow

ENGINES = ("nextflow", "snakemake")
# Two records of a run may be in two time zones, which differ by quarters of an hour.
LARGEST_ZONE_S = 15 * 3600
ZONE_STEP_S = 900
CLOCK_SLACK_S = 2


def may_have_another_id(workflow: Workflow) -> bool:
    """Whether it is of an engine's files that can name one run in two ways, and shows which run."""
    measured = [task.measured for task in workflow.tasks if task.measured]
    if workflow.engine == "nextflow":
        return any(each.execution_id and (each.start_offset_s or workflow.resumed) for each in measured)
    return workflow.engine == "snakemake" and any(each.start_offset_s for each in measured)


def within_zone(gap_s: float) -> float:
    """What is left of a gap between two clocks once their zones are allowed for."""
    return abs(math.remainder(gap_s, ZONE_STEP_S))


def is_same_run(one: Workflow, other: Workflow) -> bool:
    if (one.engine, one.pseudonym_key_id) != (other.engine, other.pseudonym_key_id):
        return False
    # A trace keeps the key of its first part, and takes the id of its fullest.
    if one.run_id and one.run_id == other.run_id:
        return True
    if one.engine == "nextflow":
        shares_work = not set(executions(one, cached=False)).isdisjoint(executions(other, cached=False))
        return shares_work or _opens(one, other) or _opens(other, one)
    return any(
        has_weak_id(part) and _jobs_are_among(part, whole) for part, whole in ((one, other), (other, one))
    )


def _opens(part: Workflow, whole: Workflow) -> bool:
    if not (is_only_cached(part) and whole.resumed):
        return False
    repeated = set(executions(part, cached=True))
    return bool(repeated) and repeated <= set(executions(whole, cached=True))


def is_only_cached(part: Workflow) -> bool:
    """A resumed run's trace starts with cached rows, which alone say nothing of the run that they are in."""
    return part.resumed and part.status_inferred and not any(executions(part, cached=False))


def executions(workflow: Workflow, *, cached: bool) -> Iterator[str]:
    return (
        execution
        for task in workflow.tasks
        if task.measured and task.measured.execution_id and task.measured.cached
        for execution, is_cached in zip(task.measured.execution_id, task.measured.cached, strict=True)
        if execution and bool(is_cached) == cached
    )


def has_local_clock(workflow: Workflow) -> bool:
    """Only a Snakemake log's clock is local, and only where no metadata lay beside it."""
    return not (workflow.start_time and workflow.start_time % 1)


def has_weak_id(workflow: Workflow) -> bool:
    """Two logs with two ids are two runs, however alike. Release 0.2.0 marked no run as lacking its log."""
    lacks_log = workflow.status_inferred or not any(task.requested for task in workflow.tasks)
    return lacks_log or workflow.run_id is None


def _jobs_are_among(part: Workflow, whole: Workflow) -> bool:
    """Whether each job began when one of its rule in `whole` did, by the clock of one time zone."""
    if part.start_time is None or whole.start_time is None:
        return False
    by_attempt = all(
        any(t.measured and t.measured.start_offset_s for t in each.tasks) for each in (part, whole)
    )
    theirs = {task.id: _starts(task, whole.start_time, by_attempt) for task in whole.tasks}
    ours = [(task.id, start) for task in part.tasks for start in _starts(task, part.start_time, by_attempt)]
    # A running run leaves out the jobs of its unfinished rules.
    ours = [(rule, start) for rule, start in ours if whole.status != "running" or theirs.get(rule)]
    is_local = has_local_clock(part) or has_local_clock(whole)
    steps = LARGEST_ZONE_S // ZONE_STEP_S if is_local else 0
    return bool(ours) and any(
        all(_is_near(start + step * ZONE_STEP_S, theirs.get(rule, [])) for rule, start in ours)
        for step in range(-steps, steps + 1)
    )


def _starts(task: Task, origin: float, by_attempt: bool) -> list[float]:
    offsets = task.measured.start_offset_s if by_attempt and task.measured else [task.start_offset_s]
    return sorted(origin + offset for offset in offsets or () if offset is not None)


def _is_near(time: float, times: list[float]) -> bool:
    position = bisect_left(times, time - CLOCK_SLACK_S)
    return position < len(times) and times[position] <= time + CLOCK_SLACK_S
