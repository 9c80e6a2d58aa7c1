"""Each choice of machines, by its runtime and its cost."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from django.utils.safestring import SafeString

from frontend.charts.scales import TimeScale
from frontend.charts.svg import chart, percent, tag, tooltip
from tracehub.workflow.cost import Choice, CostComparison, format_cost
from tracehub.workflow.estimate import Quantiles
from tracehub.workflow.units import format_duration

_TOP, _BOTTOM, _HEIGHT = 26, 286, 336
_COLOURS = 5  # the other types share a sixth
_MOST_POINTS, _MOST_LABELLED = 200, 24
_DEAREST = 4  # times the cost of the choice to take; dearer ones would flatten the rest


class CostChart(NamedTuple):
    svg: SafeString
    legend: list[str]  # by the number of their series
    left_out: int


class _Point(NamedTuple):
    cost: float
    runtime: Quantiles
    choice: Choice


def time_against_cost(comparison: CostComparison) -> CostChart | None:
    priced = [_Point(each.cost or 0, each.runtime_s, each) for each in comparison.choices if each.runtime_s]
    if not priced:
        return None
    priced.sort(key=lambda point: (not point.choice.recommended, point.cost))
    dearest = _DEAREST * next((point.cost for point in priced if point.cost), 0)
    points = [point for point in priced if point.cost <= dearest][:_MOST_POINTS]
    deadline = comparison.deadline_s
    times = [points[0].runtime.p10, points[0].runtime.p90, *(point.runtime.p50 for point in points)]
    scale, levels = (
        TimeScale.around([*times, *filter(None, [deadline])]),
        _levels(max(point.cost for point in points)),
    )

    def place(point: _Point) -> tuple[str, float]:
        return percent(scale.share(point.runtime.p50)), _height(point.cost, levels)

    marks = _axes(scale, levels, deadline)
    by_type: dict[str, list[_Point]] = defaultdict(list)
    for point in points:
        by_type[point.choice.machine_type].append(point)
    for number, its_points in reversed(list(enumerate(by_type.values()))):
        its_points.sort(key=lambda point: point.choice.machine_count)
        series = [
            tag("line", "link", x1=x1, y1=y1, x2=x2, y2=y2)
            for (x1, y1), (x2, y2) in pairwise(map(place, its_points))
        ]
        for point in its_points:
            series += _marks(point, *place(point), scale, labelled=len(points) <= _MOST_LABELLED)
        marks.append(tag("g", f"series-{min(number, _COLOURS)}", *series))
    legend = [*list(by_type)[:_COLOURS], *["Other types"] * (len(by_type) > _COLOURS)]
    svg = chart("Each choice's cost against its runtime", _HEIGHT, *marks, css="with-y-axis")
    return CostChart(svg, legend, len(priced) - len(points))


def _levels(highest: float) -> list[float]:
    """Round costs from 0 to beyond the highest."""
    least = (highest or 1) / 5
    step = next(
        step for each in (1, 2, 5, 10) if (step := each * 10.0 ** math.floor(math.log10(least))) >= least
    )
    return [count * step for count in range(int(highest / step) + 2)]


def _height(cost: float, levels: list[float]) -> float:
    return _BOTTOM - (_BOTTOM - _TOP) * cost / levels[-1]


def _axes(scale: TimeScale, levels: list[float], deadline: float | None) -> list[SafeString]:
    marks = [tag("text", "end", "Cost", x=-10, y=12), tag("text", "", "Runtime", x="50%", y=_BOTTOM + 42)]
    for level in levels:
        y = _height(level, levels)
        marks += [
            tag("line", "grid", x1=0, x2="100%", y1=y, y2=y),
            tag("text", "end", f"{level:,.6g}", x=-10, y=y + 4),
        ]
    for at, text in scale.ticks():
        marks.append(tag("line", "axis", x1=percent(at), x2=percent(at), y1=_BOTTOM, y2=_BOTTOM + 5))
        marks.append(tag("text", "", text, x=percent(at), y=_BOTTOM + 22))
    if deadline:
        at = scale.share(deadline)
        words, anchor = (
            f"Deadline, {format_duration(deadline)}",
            "end" if at > 0.8 else "start" if at < 0.2 else "",
        )
        marks += [
            tag("rect", "late", x=percent(at), width=percent(1 - at), y=_TOP, height=_BOTTOM - _TOP),
            tag("line", "limit", x1=percent(at), x2=percent(at), y1=_TOP - 6, y2=_BOTTOM),
            tag("text", anchor, words, x=percent(at), y=12),
        ]
    return marks


def _marks(point: _Point, x: str, y: float, scale: TimeScale, *, labelled: bool) -> list[SafeString]:
    cost, runtime, choice = point
    low, high = (percent(scale.share(seconds)) for seconds in (runtime.p10, runtime.p90))
    words = f"{choice.machine_count:,} x {choice.machine_type}: {format_duration(runtime.p50)}, for {format_cost(cost)}"
    marks = [tag("circle", "dot", tooltip(words), cx=x, cy=y, r=4.5)]
    if choice.recommended:
        marks = [
            tag("line", "range", x1=low, x2=high, y1=y, y2=y),
            tag("circle", "chosen", cx=x, cy=y, r=9),
            *marks,
        ]
        marks.append(tag("text", "halo", f"{choice.machine_count:,} x {choice.machine_type}", x=x, y=y + 25))
    elif labelled:
        marks.append(tag("text", "halo", f"{choice.machine_count:,}", x=x, y=y - 9))
    return marks
