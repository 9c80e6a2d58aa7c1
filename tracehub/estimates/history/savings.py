"""What lower requests have saved, against each task's request in the first real run that had one."""

from itertools import zip_longest

from msgspec import Struct

from tracehub.exports.usage import HOUR, Hours, Usage, attempt_seconds
from tracehub.workflow.types import NO_REQUEST, Measured, Task
from tracehub.workflow.units import GIB

_OTHER_WORK = 0.5  # of the first run's use. Below it, a request may be lower merely as the input is.


class Holding(Struct, array_like=True, gc=False):
    """One task's cores or GiB, in one run."""

    requested: float  # by an instance; 0 where unknown
    hours: float
    wasted_hours: float
    used: float | None  # by an instance, on average over its time


class TaskHours(Struct, array_like=True, gc=False):
    id: str
    killed: int
    useful_hours: float  # of the attempts that were not killed
    cpu: Holding
    memory: Holding


class Baseline(Struct, array_like=True, gc=False):
    """The cores or GiB of one instance."""

    requested: float
    held: float  # less than that, where instances had requests of their own
    used: float | None


def task_hours(task: Task, usage: Usage) -> TaskHours:
    asked, measured = task.requested or NO_REQUEST, task.measured or Measured()
    attempts = zip_longest(attempt_seconds(task), measured.outcome or (), measured.cached or ())
    paid = useful = 0.0
    for seconds, outcome, cached in attempts:
        if seconds and not cached:
            paid += seconds
            useful += 0 if outcome in ("out_of_memory", "timeout") else seconds
    memory = asked.memory or min(filter(None, measured.memory_granted or ()), default=0)

    def held(requested: float, hours: Hours) -> Holding:
        share = hours.efficiency
        used = share * hours.held / (paid / HOUR) if share is not None else None
        return Holding(requested, hours.held, hours.wasted, used)

    return TaskHours(
        task.id,
        usage.killed,
        useful / HOUR,
        held(asked.cpu_cores or 0, usage.cpu),
        held(memory / GIB, usage.memory),
    )


def baseline(held: Holding, useful_hours: float) -> Baseline | None:
    if not (held.requested and held.hours and useful_hours):
        return None
    mean = min(held.requested, held.hours / useful_hours)
    return Baseline(held.requested, mean, held.used)


def saved(held: Holding, useful_hours: float, first: Baseline | None) -> float:
    """The lower request is charged with all that its killed attempts and their retries held."""
    if not first or not held.hours or not 0 < held.requested < first.requested:
        return 0
    would_hold, used = first.held, held.used
    if first.used and used is not None and used < _OTHER_WORK * first.used:
        would_hold *= used / first.used
        if would_hold <= held.requested:
            return 0
    return would_hold * useful_hours - held.hours
