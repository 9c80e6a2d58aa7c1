"""Charts with a row for each task."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.utils.safestring import SafeString

from frontend.charts.scales import TimeScale
from frontend.charts.svg import chart, percent, tag, tooltip
from tracehub.exports.report import Sizes
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import format_duration

_MOST_ROWS = 300
_ROW = 22
_AXIS = 22
_OVER = 1.1  # of a request; less than this is noise


@dataclass
class TaskSpansChart:
    labels: list[str]
    axis: SafeString
    bars: SafeString
    left_out: int


def timeline(trace: Workflow, labels: Sequence[str], critical: Collection[int]) -> TaskSpansChart | None:
    """`None` where no task has both a start and a runtime."""
    spans = [
        (task.start_offset_s, task.runtime_s, position)
        for position, task in enumerate(trace.tasks)
        if task.start_offset_s is not None and task.runtime_s is not None
    ]
    if not spans:
        return None
    scale = TimeScale(0, max(start + seconds for start, seconds, _ in spans))
    return spans_chart(spans, scale, labels, critical)


def spans_chart(
    spans: Sequence[tuple[float, float, int]],
    scale: TimeScale,
    labels: Sequence[str],
    critical: Collection[int],
) -> TaskSpansChart:
    """A span is a task's start, seconds and position. Of very many, the longest are shown."""
    shown = sorted(sorted(spans, key=lambda span: (span[2] not in critical, -span[1]))[:_MOST_ROWS])
    ticks, height = scale.ticks(), len(shown) * _ROW
    marks = [tag("line", "grid", x1=percent(at), x2=percent(at), y1=0, y2=height) for at, _ in ticks]
    for row, (start, seconds, position) in enumerate(shown):
        words = f"{labels[position]}: {format_duration(seconds)}, from {format_duration(start)} into the run"
        marks.append(
            tag(
                "rect",
                "bar critical" if position in critical else "bar",
                tooltip(words),
                x=percent(scale.share(start)),
                width=percent(max(scale.share(seconds), 0.003)),
                y=row * _ROW + 5,
                height=_ROW - 10,
                rx=2,
            )
        )
    return TaskSpansChart(
        [labels[position] for _, _, position in shown],
        chart(
            "Time since the start", _AXIS, *(tag("text", "", text, x=percent(at), y=14) for at, text in ticks)
        ),
        chart("Each task from its start to its end", height, *marks),
        len(spans) - len(shown),
    )


def usage_bar(sizes: Sizes) -> str:
    """What was used, within what was requested, and a tick at what is recommended."""
    largest = max(sizes.requested or 0, sizes.used or 0, sizes.recommended or 0)
    if not largest or sizes.used is None or not sizes.requested:
        return ""
    used = "bar over" if sizes.used > _OVER * sizes.requested else "bar"
    marks = [
        tag("rect", "track", y=2, height=8, width=percent(sizes.requested / largest)),
        tag("rect", used, y=2, height=8, width=percent(sizes.used / largest)),
    ]
    if sizes.recommended:
        at = percent(sizes.recommended / largest)
        marks.append(tag("line", "tick", x1=at, x2=at, y1=0, y2=12))
    return chart(f"{sizes.used / sizes.requested:.0%} of the request was used", 12, *marks, css="usage")
