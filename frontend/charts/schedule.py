"""The expected schedule: the cores and memory that a run holds, above its tasks."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from statistics import fmean
from typing import NamedTuple

from django.utils.safestring import SafeString

from frontend.charts.scales import TimeScale
from frontend.charts.svg import chart, percent, tag, tooltip
from frontend.charts.tasks import TaskSpansChart, spans_chart
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.units import format_cores, format_duration, format_memory

_MOST_BARS = 120
_TOP, _BOTTOM, _HEIGHT = 18, 72, 80


class HeldPanel(NamedTuple):
    label: str
    peak: str
    svg: SafeString


class ScheduleChart(NamedTuple):
    tasks: TaskSpansChart
    held: list[HeldPanel]


def schedule_chart(estimate: Estimate, labels: Sequence[str]) -> ScheduleChart | None:
    if not (expected := estimate.timeline) or not expected.tasks:
        return None
    positions = {task.id: position for position, task in enumerate(estimate.tasks)}
    spans = [(span.start_s, span.end_s - span.start_s, positions[span.id]) for span in expected.tasks]
    limiting = {positions[name] for name in estimate.limited_by.tasks} if estimate.limited_by else set()
    scale = TimeScale(0, max(expected.step_s * len(expected.cores), *(span.end_s for span in expected.tasks)))
    resources: list[tuple[str, list[float], float | None, Callable[[float], str]]] = [
        (
            "Cores",
            expected.cores,
            expected.cluster_cores,
            lambda cores: format_cores(round(cores, cores < 10)),
        ),
        (
            "Memory",
            expected.memory,
            expected.cluster_memory,
            partial(format_memory, unit=estimate.memory_unit),
        ),
    ]
    held = [_held(*resource, expected.step_s, scale) for resource in resources if any(resource[1])]
    return ScheduleChart(spans_chart(spans, scale, labels, limiting), held)


def _held(
    label: str,
    amounts: list[float],
    limit: float | None,
    spell: Callable[[float], str],
    step_s: float,
    scale: TimeScale,
) -> HeldPanel:
    peak, together = max(amounts), ceil(len(amounts) / _MOST_BARS)
    top = max(peak, limit or 0)
    marks = [
        tag("line", "grid", x1=percent(at), x2=percent(at), y1=_TOP, y2=_HEIGHT) for at, _ in scale.ticks()
    ]
    for first in range(0, len(amounts), together):
        part = amounts[first : first + together]
        left, right = scale.share(first * step_s), scale.share((first + len(part)) * step_s)
        height = (_BOTTOM - _TOP) * fmean(part) / top
        words = tooltip(f"{label}: {spell(fmean(part))}, at {format_duration(first * step_s)}")
        marks.append(
            tag(
                "rect",
                "held",
                words,
                x=percent(left),
                width=percent(right - left),
                y=_BOTTOM - height,
                height=height,
            )
        )
    if limit:
        y = _BOTTOM - (_BOTTOM - _TOP) * limit / top
        marks.append(tag("line", "limit", x1=0, x2="100%", y1=y, y2=y))
        marks.append(tag("text", "end", f"The cluster: {spell(limit)}", x="100%", y=y - 5))
    return HeldPanel(
        label, spell(peak), chart(f"{label} held over time, at most {spell(peak)}", _HEIGHT, *marks)
    )
