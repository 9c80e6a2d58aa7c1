"""What other accounts' runs may do for a task that the workspace has never measured.

Each account gives one figure, however many runs it has. The highest figure counts, so no account can lower it.
"""

from collections.abc import Sequence

MARGIN = 1.25  # above the worst that an account saw
_ACCOUNTS_TO_CUT = 3
_AGREEMENT = 1.5
# How far above the request, and above every other account, one account alone can raise a figure.
_LONE_REACH = 16


def pool(same_plan: Sequence[float], same_tool: Sequence[float], requested: float | None) -> float | None:
    """Below the request only where several accounts ran this very plan and agree with the highest."""
    if _agreed(same_plan):
        return max(same_plan)
    figures = sorted([*same_plan, *same_tool])
    if not figures:
        return None
    if not requested:
        return figures[-1]
    return max(requested, min(figures[-1], _LONE_REACH * max([requested, *figures[-2:-1]])))


def pool_cores(
    same_plan: Sequence[float], same_tool: Sequence[float], requested: float | None
) -> float | None:
    """Too few cores kill nothing, and a tool uses as many as its user gave it: take the middle figure."""
    if _agreed(same_plan):
        return max(same_plan)
    figures = sorted([*same_plan, *same_tool])
    return (requested or figures[len(figures) // 2]) if figures else None


def _agreed(figures: Sequence[float]) -> bool:
    highest = max(figures, default=0)
    return sum(figure * _AGREEMENT >= highest for figure in figures) >= _ACCOUNTS_TO_CUT
