"""Whether two sets of task names are one workflow."""

from typing import Literal

_SAME_WORKFLOW = 0.7  # of their union is in both
_RELATED = 0.5  # of the smaller is in both
_LEAST_WITHIN_AN_OUTLINE = 5


def likeness(common: int, planned: int, ran: int, *, outline: bool) -> Literal["same", "related"] | None:
    """Related runs inform the tasks that they have. A bare DAG file often lists many more tasks than run."""
    within_outline = outline and common >= max(_LEAST_WITHIN_AN_OUTLINE, 0.9 * ran, planned / 4)
    if within_outline or common >= _SAME_WORKFLOW * (ran + planned - common):
        return "same"
    return "related" if common >= _RELATED * min(ran, planned) else None
