"""From an engine's record of each attempt to a task with columns."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from tracehub.workflow.types import Measured, Outcome, Requested, Task
from tracehub.workflow.units import MIB

LAUNCHERS = (
    "usage is unknown where almost no CPU or memory was measured: that is the launcher of a container, "
    "whose own processes the engine cannot see"
)
_MEASURED = (
    "runtime_s",
    "cpu_mean_cores",
    "memory_peak",
    "memory_granted",
    "outcome",
    "instance",
    "execution_id",
    "cached",
    "read_bytes",
)


class Attempt(Struct, kw_only=True, gc=False):
    """One try at one instance. `start` and `end` are Unix seconds."""

    instance: int = 0
    requested: Requested = Requested()
    input_bytes: float | None = None
    start: float | None = None
    end: float | None = None
    runtime_s: float | None = None
    cpu_mean_cores: float | None = None
    memory_peak: float | None = None
    memory_granted: float | None = None
    read_bytes: float | None = None
    # `None` for an attempt that is only planned, or has not ended.
    outcome: Outcome | None = None
    execution_id: str | None = None
    cached: bool | None = None


def measures_a_launcher(runtime_s: float | None, cores: float | None, peak: float | None) -> bool:
    """A process that long does nothing, in next to no memory, only waits for a container or another machine."""
    if runtime_s is None or cores is None or not peak:
        return False
    return runtime_s >= 30 and cores < 0.005 and peak < 64 * MIB


def build_task(name: str, attempts: Sequence[Attempt], origin: float | None) -> Task:
    """`attempts` are in order, with instances numbered from 0 as they appear. `origin` is the run's start."""
    first = list({attempt.instance: attempt for attempt in reversed(attempts)}.values())
    sizes: list[float | None] = [None] * len(first)
    for attempt in attempts:
        if attempt.input_bytes is not None:
            sizes[attempt.instance] = attempt.input_bytes
    # Where instances ask for different amounts, only the largest is safe for all of them.
    requested = Requested(
        *(
            _largest(getattr(attempt.requested, key) for attempt in first)
            for key in Requested.__struct_fields__
        )
    )
    task = Task(
        id=name,
        instances=len(first),
        requested=None if requested == Requested() else requested,
        input_bytes=_column(sizes),
    )
    if ended := [attempt for attempt in attempts if attempt.outcome]:
        columns = {key: _column([getattr(attempt, key) for attempt in ended]) for key in _MEASURED}
        offsets = [None if attempt.cached else elapsed(origin, attempt.start) for attempt in ended]
        task.measured = Measured(**columns, start_offset_s=_column(offsets))
        fresh = [attempt for attempt in ended if not attempt.cached]
        start = earliest(attempt.start for attempt in fresh)
        task.start_offset_s = elapsed(origin, start)
        task.runtime_s = elapsed(start, last_end(fresh))
    return task


def earliest(times: Iterable[float | None]) -> float | None:
    return min((time for time in times if time is not None), default=None)


def last_end(attempts: Iterable[Attempt]) -> float | None:
    return _largest(attempt.end for attempt in attempts)


def elapsed(start: float | None, end: float | None) -> float | None:
    """Never negative: the clocks of a cluster's machines disagree."""
    return None if start is None or end is None else round(max(0.0, end - start), 3)


def _largest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _column(values: list) -> list | None:
    return values if any(value is not None for value in values) else None
