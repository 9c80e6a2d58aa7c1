"""The evidence behind a task's recommendations, in words."""

from tracehub.estimates.methods.sizing.history import History
from tracehub.estimates.methods.sizing.trend import Projection
from tracehub.workflow.types import MemoryUnit
from tracehub.workflow.units import format_duration, format_memory


def own_basis(history: History, projection: Projection | None, unit: MemoryUnit) -> str:
    memory, time = history.memory, history.time
    parts = [f"{_count(history.attempts, 'attempt')} in {history.runs} of your runs"]
    if memory.successes:
        kind = "mean" if history.means_only else "sampled peak" if history.sampled_peaks else "peak"
        parts.append(f"highest {kind} {format_memory(memory.highest, unit)}")
    if time.successes:
        parts.append(f"longest {format_duration(time.highest)}")
    if memory.kills:
        parts.append(f"{memory.kills} killed for memory")
    if history.killed_unmeasured:
        parts.append("a kill at an unknown memory limit, so memory is left as it is")
    if time.kills:
        parts.append(f"{time.kills} killed for time")
    if projection and projection.beyond >= 1.05:
        parts.append(f"scaled to an input {projection.beyond:,.1f} times the largest seen")
    elif projection and projection.uses_size:
        parts.append("scaled by input size")
    return ", ".join(parts)


def others_basis(same_plan: int, same_tool: int) -> str:
    sources = ((same_plan, "plan"), (same_tool, "tool"))
    return " and ".join(
        f"shared runs of this {what} from {_count(accounts, 'account')}"
        for accounts, what in sources
        if accounts
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
