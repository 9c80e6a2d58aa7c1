"""What two parts of a run's files have in common, as texts, so that hashes of them are enough to know it again.

This is `identity.is_same_run` for a run that is gone: its `marks` meet the `sought_marks` of its other parts.
"""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import islice, product

from tracehub.workflow.identity import (
    CLOCK_SLACK_S,
    ZONE_STEP_S,
    executions,
    has_local_clock,
    has_weak_id,
    is_only_cached,
    may_have_another_id,
)
from tracehub.workflow.types import Workflow

_EXECUTIONS = 8
_RULES = 4
_DAY_S = 86_400


def marks(run: Workflow) -> set[str]:
    if not may_have_another_id(run):
        return set()
    if run.engine == "nextflow":
        return _first_rows(run, "opens" if is_only_cached(run) else "repeats")
    weak, local = has_weak_id(run), has_local_clock(run)
    return {
        _job(rule, start, weak, local, in_any_zone)
        for rule, start in _first_jobs(run)
        for in_any_zone in (True, local)
    }


def sought_marks(run: Workflow) -> set[str]:
    if not may_have_another_id(run):
        return set()
    if run.engine == "nextflow":
        cached = _first_rows(run, "repeats") if is_only_cached(run) else set()
        return cached | _first_rows(run, "opens")
    sought = set()
    for weak, local in product({True, not has_weak_id(run)}, (True, False)):
        in_any_zone = local or has_local_clock(run)
        shifts = product(
            (-_DAY_S, 0, _DAY_S) if in_any_zone else (0,), range(-CLOCK_SLACK_S, CLOCK_SLACK_S + 1)
        )
        for (rule, start), (days, seconds) in product(_first_jobs(run), shifts):
            sought.add(_job(rule, start + days + seconds, weak, local, in_any_zone))
    return sought


def _first_rows(run: Workflow, kind_of_cached: str) -> set[str]:
    """A trace grows by a row as each task ends, so every cut of it starts with the same ones."""
    ended = nsmallest(_EXECUTIONS, _ends(run))
    cached = islice(executions(run, cached=True), _EXECUTIONS)
    return {f"ran {name}" for _, name in ended} | {f"{kind_of_cached} {name}" for name in cached}


def _ends(run: Workflow) -> Iterator[tuple[float, str]]:
    fresh = set(executions(run, cached=False))
    for measured in (task.measured for task in run.tasks if task.measured):
        columns = measured.execution_id, measured.start_offset_s, measured.runtime_s
        for name, start, runtime in zip(*(column or () for column in columns), strict=False):
            if name in fresh and start is not None and runtime is not None:
                yield start + runtime, name


def _first_jobs(run: Workflow) -> list[tuple[str, float]]:
    if (origin := run.start_time) is None:
        return []
    starts = [
        (task.id, origin + task.start_offset_s) for task in run.tasks if task.start_offset_s is not None
    ]
    return nsmallest(_RULES, starts, key=lambda job: job[::-1])


def _job(rule: str, start: float, weak: bool, local: bool, in_any_zone: bool) -> str:
    when = f"{int(start // _DAY_S)} {int(start % ZONE_STEP_S)}" if in_any_zone else int(start)
    return f"job {rule} {weak} {local} {when}"
