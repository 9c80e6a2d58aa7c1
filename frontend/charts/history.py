"""A workflow's runs side by side, the oldest on the left."""

from collections.abc import Sequence
from typing import Literal

from django.urls import reverse
from django.utils.safestring import SafeString

from frontend.charts.scales import TimeScale
from frontend.charts.svg import chart, percent, tag, tooltip
from tracehub.exports.history import AssessedRun
from tracehub.workflow.units import format_duration, format_number, format_start

_TOP, _BOTTOM, _HEIGHT = 8, 180, 210
_LOW_BOTTOM, _LOW_HEIGHT = 110, 140
_WIDEST = 0.06  # of the chart, for one run
_WHOLE_RANGE = 3  # times the expected runtime, either way
_SPARK_WIDTH, _SPARK_HEIGHT = 96, 22


def runtime_chart(runs: Sequence[AssessedRun]) -> str:
    """A dot for each run, over the range that was expected of it."""
    if not (times := [run.runtime_s for run in runs if run.runtime_s is not None]):
        return ""
    # A very wide range must not flatten the runs, so it is cut at the chart's edge.
    for each in filter(None, (run.expected_runtime_s for run in runs)):
        times += [max(each.p10, each.p50 / _WHOLE_RANGE), min(each.p90, each.p50 * _WHOLE_RANGE)]
    scale = TimeScale.around(times)

    def height(seconds: float) -> float:
        return _BOTTOM - scale.share(seconds) * (_BOTTOM - _TOP)

    marks = [mark for at, text in scale.ticks() for mark in _level(_BOTTOM - at * (_BOTTOM - _TOP), text)]
    for run, (left, middle, width) in zip(runs, _places(len(runs)), strict=True):
        words = f"{_start(run)}: {format_duration(run.runtime_s)}"
        if said := run.expected_runtime_s:
            top, y = height(said.p90), height(said.p50)
            size = {"width": percent(width), "height": max(height(said.p10) - top, 1.0)}
            marks.append(tag("rect", "band", x=percent(left), y=top, **size))
            marks.append(tag("line", "expected", x1=percent(left), x2=percent(left + width), y1=y, y2=y))
            words += f", against the expected {format_duration(said.p50)}"
        if run.runtime_s is not None:
            kind = "worse" if run.regressions else "whole" if run.is_whole else "partial"
            dot = tag("circle", kind, tooltip(words), cx=percent(middle), cy=height(run.runtime_s), r=4.5)
            marks.append(tag("a", "", dot, href=reverse("trace", args=[run.trace_id]), tabindex=-1))
    description = "Each run's runtime, against what was expected"
    return chart(description, _HEIGHT, *marks, *_dates(runs, _BOTTOM), css="with-y-axis")


def waste_chart(runs: Sequence[AssessedRun], resource: Literal["cpu", "memory"]) -> str:
    """A bar of the hours that each run held, whose upper part went unused."""
    hours = [getattr(run.usage, resource) for run in runs]
    if not (most := max((each.assessed for each in hours), default=0)):
        return ""
    unit, pixels = "core-hours" if resource == "cpu" else "GiB-hours", (_LOW_BOTTOM - _TOP) / most
    marks = [*_level(_LOW_BOTTOM, "0"), *_level(_TOP, format_number(most))]
    for run, each, (left, _, width) in zip(runs, hours, _places(len(runs)), strict=True):
        words = tooltip(
            f"{_start(run)}: {format_number(each.wasted)} of {format_number(each.assessed)} {unit} unused"
        )
        for css, amount in (("count", each.assessed), ("bar", each.assessed - each.wasted)):
            size = {"width": percent(width), "height": max(amount * pixels, 0.0)}
            marks.append(tag("rect", css, words, x=percent(left), y=_LOW_BOTTOM - amount * pixels, **size))
    description = f"The {unit} that each run held and used"
    return chart(description, _LOW_HEIGHT, *marks, *_dates(runs, _LOW_BOTTOM), css="with-y-axis")


def sparkline(runtimes: Sequence[float]) -> str:
    """From zero, so that noise looks as small as it is."""
    if len(runtimes) < 2 or not (longest := max(runtimes)):
        return ""
    step = _SPARK_WIDTH / (len(runtimes) - 1)
    points = " ".join(
        f"{step * place:.0f},{2 + (_SPARK_HEIGHT - 4) * (1 - seconds / longest):.1f}"
        for place, seconds in enumerate(runtimes)
    )
    label = (
        f"The last {len(runtimes)} runtimes: {format_duration(min(runtimes))} to {format_duration(longest)}"
    )
    line = tag("polyline", "", points=points)
    return tag("svg", "spark", line, width=_SPARK_WIDTH, height=_SPARK_HEIGHT, role="img", aria_label=label)


def _places(count: int) -> list[tuple[float, float, float]]:
    """Each run's left edge, middle and width, as shares of the chart."""
    width = min(0.7 / count, _WIDEST)
    return [((place + 0.5) / count - width / 2, (place + 0.5) / count, width) for place in range(count)]


def _level(y: float, text: str) -> list[SafeString]:
    return [tag("line", "grid", x1=0, x2="100%", y1=y, y2=y), tag("text", "end", text, x=-10, y=y + 4)]


def _dates(runs: Sequence[AssessedRun], bottom: int) -> list[SafeString]:
    ends = [(runs[0], "start", 0), (runs[-1], "end", 1)] if len(runs) > 1 else [(runs[0], "", 0.5)]
    return [tag("text", anchor, _start(run)[:10], x=percent(at), y=bottom + 22) for run, anchor, at in ends]


def _start(run: AssessedRun) -> str:
    return format_start(run.uploaded_at if run.started_at is None else run.started_at, mine=True)
