"""What other accounts' runs do for a task that the workspace has never measured.

Each account gives one figure, however many runs it has. The highest counts, so no account can lower it.
"""

from dataclasses import dataclass, field

from tracehub.estimates.methods.sizing import needs
from tracehub.estimates.methods.sizing.history import History
from tracehub.estimates.methods.sizing.trend import Inputs
from tracehub.workflow.types import MemoryUnit, Requested

_MARGIN = 1.25  # above the worst that an account saw
_ACCOUNTS_TO_CUT = 3
_AGREEMENT = 1.5
# How far above the request, and above every other account, one account alone can raise a figure.
_LONE_REACH = 16

ByAccount = dict[int, float]


@dataclass
class Figures:
    """What each account's own history would recommend."""

    accounts: int = 0
    cores: ByAccount = field(default_factory=dict)
    memory: ByAccount = field(default_factory=dict)
    seconds: ByAccount = field(default_factory=dict)


def figures_of(
    histories: dict[int, History], inputs: Inputs, requested: Requested, unit: MemoryUnit
) -> Figures:
    figures = Figures()
    for account, history in histories.items():
        memory, time = history.memory, history.time
        if cores := needs.cores_for(history, requested.cpu_cores):
            figures.cores[account] = cores
        if memory.values:
            projection = memory.trend.project(inputs)
            amount = projection.worst * _MARGIN
            figures.memory[account] = needs.memory_for(amount, projection, memory, requested.memory, unit)
        if time.values:
            figures.seconds[account] = needs.time_for(time.trend.project(inputs), time, requested, cores)
        figures.accounts += bool(cores or memory.values or time.values)
    return figures


def pool_limit(same_plan: ByAccount, same_tool: ByAccount, requested: float | None) -> float | None:
    """Below the request only where several accounts ran this very plan and agree with the highest."""
    if _agreed(same_plan):
        return max(same_plan.values())
    figures = _one_each(same_plan, same_tool)
    if not figures or not requested:
        return max(figures, default=None)
    return max(requested, min(figures[-1], _LONE_REACH * max([requested, *figures[-2:-1]])))


def pool_cores(same_plan: ByAccount, same_tool: ByAccount, requested: float | None) -> float | None:
    """Too few cores kill nothing, and a tool uses as many as it is given: only agreement changes a request."""
    if _agreed(same_plan):
        return max(same_plan.values())
    figures = _one_each(same_plan, same_tool)
    return (requested or figures[len(figures) // 2]) if figures else None


def _agreed(figures: ByAccount) -> bool:
    highest = max(figures.values(), default=0)
    return sum(figure * _AGREEMENT >= highest for figure in figures.values()) >= _ACCOUNTS_TO_CUT


def _one_each(same_plan: ByAccount, same_tool: ByAccount) -> list[float]:
    return sorted(
        max(same_plan.get(account, 0), same_tool.get(account, 0)) for account in same_plan | same_tool
    )
