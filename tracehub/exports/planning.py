"""What limits a run and what its config gains, in the words that the command and the pages share."""

from collections.abc import Callable, Iterator, Mapping

from tracehub.workflow.estimate import Estimate
from tracehub.workflow.units import format_duration, format_number

_LIMITS = {
    "cores": "cores, held most by",
    "memory": "memory, held most by",
    "chain": "the longest chain of tasks, most of it in",
}
_TOTALS: list[tuple[str, str, Callable[[float | None], str]]] = [
    ("Runtime", "runtime_s", format_duration),
    ("Core-hours", "core_hours", format_number),
    ("GiB-hours", "memory_gib_hours", format_number),
]


def limit_in_words(estimate: Estimate, labels: Mapping[str, str]) -> str:
    """Empty where no schedule tells, or one task is all there is."""
    if not (limit := estimate.limited_by) or not limit.tasks:
        return ""
    if limit.resource == "chain" and len(estimate.tasks) == 1:
        return ""
    return f"{_LIMITS[limit.resource]} {', '.join(labels[name] for name in limit.tasks)}"


def gains(estimate: Estimate) -> Iterator[tuple[str, list[tuple[str, ...]]]]:
    """For each total, its p50, p10 and p90 as requested and as recommended. Nothing where these are the same."""
    if (
        not (estimate.as_requested and estimate.as_recommended)
        or estimate.as_requested == estimate.as_recommended
    ):
        return
    for label, name, spell in _TOTALS:
        pair = [getattr(totals, name) for totals in (estimate.as_requested, estimate.as_recommended)]
        if all(pair):
            yield label, [tuple(map(spell, (each.p50, each.p10, each.p90))) for each in pair]
