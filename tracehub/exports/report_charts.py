"""The report page's charts, as SVG bars between HTML labels, so that they fit any width and need no script."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from html import escape
from itertools import accumulate

from tracehub.exports.usage import Hours, Usage
from tracehub.exports.wording import compact, percent
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import format_duration

_MOST_COLUMNS = 62
_MOST_SPANS = 100
_PERIODS: dict[str, Callable[[date], date]] = {
    "day": lambda day: day,
    "week": lambda day: day - timedelta(day.weekday()),
    "month": lambda day: day.replace(day=1),
    "year": lambda day: day.replace(month=1, day=1),
}
LEGEND = (
    '<p class="legend"><i class="used"></i>used <i class="wasted"></i>wasted '
    '<i class="unknown"></i>use not recorded</p>'
)


def bars(title: str, rows: Sequence[tuple[str, Hours]]) -> str:
    """What each held, split into used and wasted. Empty where nothing was held."""
    if not (most := max((hours.held for _, hours in rows), default=0)):
        return ""
    lines = (
        _row(label, _stack(hours, most, upright=False), compact(hours.held or None)) for label, hours in rows
    )
    return _figure(title, f'<div class="bars">{"".join(lines)}</div>')


def periods(days: Mapping[int, Usage]) -> tuple[str, list[tuple[date, Usage]]]:
    """The shortest period that gives few enough columns, and the usage in each, with the idle ones."""
    epoch = date(1970, 1, 1)
    for name, start_of in _PERIODS.items():  # noqa: B007
        starts = dict.fromkeys(start_of(epoch + timedelta(day)) for day in range(min(days), max(days) + 1))
        if len(starts) <= _MOST_COLUMNS:
            break
    sums = {start: Usage() for start in starts}
    for day, usage in days.items():
        sums[start_of(epoch + timedelta(day))].add(usage)
    return name, list(sums.items())


def columns(title: str, steps: Sequence[tuple[date, Hours]]) -> str:
    if not (most := max(hours.held for _, hours in steps)):
        return ""
    boxes = "".join(_stack(hours, most, upright=True, name=f"{start}: ") for start, hours in steps)
    axis = _axis([steps[0][0], steps[-1][0]])
    return _figure(title, f'<p class="axis">{compact(most)}</p><div class="columns">{boxes}</div>{axis}')


def timeline(trace: Workflow, labels: Mapping[str, str], critical: Iterable[str]) -> str:
    """When each task ran. Of very many, the longest."""
    spans = [
        (task.start_offset_s, task.runtime_s, task.id)
        for task in trace.tasks
        if task.start_offset_s is not None and task.runtime_s
    ]
    if len(spans) < 2:
        return ""
    end, on_path = max(start + seconds for start, seconds, _ in spans), set(critical)
    shown = sorted(sorted(spans, key=lambda span: -span[1])[:_MOST_SPANS])
    lines = (
        _row(
            labels[name],
            f"<svg>{_box('critical' if name in on_path else 'span', start / end, seconds / end)}</svg>",
            format_duration(seconds),
        )
        for start, seconds, name in shown
    )
    scale = f"<span></span>{_axis(['start', format_duration(end)])}"
    which = "each task" if len(shown) == len(spans) else f"the {len(shown)} longest tasks"
    title = f"When {which} ran" + (", with the critical path in orange" if on_path else "")
    return _figure(title, f'<div class="bars">{"".join(lines)}{scale}</div>')


def _row(label: str, bar: str, figure: str) -> str:
    return f'<span title="{escape(label)}">{escape(label)}</span>{bar}<b>{escape(figure)}</b>'


def _stack(hours: Hours, most: float, *, upright: bool, name: str = "") -> str:
    parts = {
        "used": hours.assessed - hours.wasted,
        "wasted": hours.wasted,
        "unknown": hours.held - hours.assessed,
    }
    boxes = "".join(
        _box(kind, start / most, part / most, upright=upright)
        for (kind, part), start in zip(parts.items(), accumulate(parts.values(), initial=0.0), strict=False)
        if part > 0
    )
    words = f"{name}{compact(hours.held)} held, {percent(hours.wasted_share)} wasted"
    return f'<svg role="img"><title>{escape(words)}</title>{boxes}</svg>'


def _box(kind: str, start: float, length: float, *, upright: bool = False) -> str:
    """`start` and `length` are shares of the chart."""
    if upright:
        return f'<rect class="{kind}" y="{1 - start - length:.2%}" height="{length:.2%}" width="100%"/>'
    return f'<rect class="{kind}" x="{start:.2%}" width="{length:.2%}" height="100%"/>'


def _axis(ends: Iterable[object]) -> str:
    return f'<p class="axis">{"".join(f"<span>{end}</span>" for end in ends)}</p>'


def _figure(title: str, chart: str) -> str:
    return f"<figure><figcaption>{escape(title)}</figcaption>{chart}</figure>"
