"""What deserves a look while a run goes on."""

from collections.abc import Iterator

from tracehub.workflow.estimate import TaskState
from tracehub.workflow.types import Progress, Requested
from tracehub.workflow.units import format_bytes, format_duration

_NEAR_LIMIT = 0.9
_FAR_SLOWER = 2
_LEAST_DELAY_S = 10


def task_alerts(progress: Progress, requested: Requested | None, state: TaskState | None) -> Iterator[str]:
    """Each follows the task's name. Without `state`, which the hub gives, only the limits are checked."""
    asked, running = requested or Requested(), progress.running_for_s or 0
    longest = max(running, progress.longest_s or 0)
    took = f"an instance {'has run for' if running >= longest else 'took'} {format_duration(longest)}"
    if progress.kills:
        yield f"{progress.kills:,} attempt{'s were' if progress.kills > 1 else ' was'} killed for memory or time"
    if asked.runtime_s and longest >= _NEAR_LIMIT * asked.runtime_s:
        # Only a retry, or an executor that enforces nothing, gets past it.
        where = "near" if longest <= asked.runtime_s else "past"
        yield f"{took}, {where} its limit of {format_duration(asked.runtime_s)}"
    if (progress.memory_share or 0) >= _NEAR_LIMIT:
        size = f" of {format_bytes(asked.memory)}" if asked.memory and not progress.failures else ""
        yield f"an instance used {progress.memory_share:.0%} of its memory limit{size}"
    if not (state and state.usual_s is not None and state.usual_longest_s is not None):
        return
    mean = progress.busy_s / max(progress.done - progress.cached, 1)
    if _is_far_above(longest, state.usual_longest_s):
        yield f"slower than usual: {took}, where {format_duration(state.usual_s)} is usual"
    elif progress.done - progress.cached > 2 and _is_far_above(mean, state.usual_s):
        yield f"slower than usual: instances take {format_duration(mean)}, not {format_duration(state.usual_s)}"


def _is_far_above(seconds: float, usual: float) -> bool:
    return seconds > _FAR_SLOWER * usual + _LEAST_DELAY_S
