"""How long a set of runs took: their spread, and their trend."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from itertools import pairwise
from statistics import median

from django.utils.safestring import SafeString

from frontend.charts.scales import TimeScale
from frontend.charts.svg import chart, percent, tag, tooltip
from tracehub.workflow.estimate import Quantiles
from tracehub.workflow.units import format_duration

_BINS = 36
_TOP, _BOTTOM, _HEIGHT = 24, 160, 194
_PERIODS = 24


def histogram(
    runtimes: Collection[float], *, expected: Quantiles | None = None, own: Collection[float] = ()
) -> str:
    """`expected` is laid over the runs as a band, and `own` runs are dots on the axis."""
    quantiles = [expected.p10, expected.p90] if expected else []
    if not runtimes and not quantiles:
        return ""
    scale = TimeScale.around([*runtimes, *quantiles, *own])
    marks = []
    if expected:
        left, right = scale.share(expected.p10), scale.share(expected.p90)
        band = {"x": percent(left), "width": percent(right - left), "y": _TOP - 4}
        marks.append(tag("rect", "band", height=_BOTTOM - _TOP + 4, **band))
    marks += _bars(runtimes, scale)
    marks.append(tag("line", "axis", x1=0, x2="100%", y1=_BOTTOM, y2=_BOTTOM))
    for at, text in scale.ticks():
        marks.append(tag("line", "axis", x1=percent(at), x2=percent(at), y1=_BOTTOM, y2=_BOTTOM + 5))
        marks.append(tag("text", "", text, x=percent(at), y=_BOTTOM + 22))
    for seconds in own:
        words = tooltip(f"Your run: {format_duration(seconds)}")
        marks.append(tag("circle", "own", words, cx=percent(scale.share(seconds)), cy=_BOTTOM, r=4))
    if expected:
        middle = percent(scale.share(expected.p50))
        marks.append(tag("line", "median", x1=middle, x2=middle, y1=_TOP - 4, y2=_BOTTOM))
        marks.append(tag("text", "strong", format_duration(expected.p50), x=middle, y=_TOP - 10))
    return chart(f"The runtimes of {len(runtimes):,} runs", _HEIGHT, *marks, css="inset")


def trend(runs: Sequence[tuple[date, float]]) -> str:
    """Each run on its day, and a line through the medians. Empty unless the runs fall on several days."""
    if len(days := {day for day, _ in runs}) < 2:
        return ""
    first, span = min(days), (max(days) - min(days)).days
    scale = TimeScale.around([seconds for _, seconds in runs])

    def height(share: float) -> float:
        return _BOTTOM - share * (_BOTTOM - 6)

    marks = []
    for at, text in scale.ticks():
        marks.append(tag("line", "grid", x1=0, x2="100%", y1=height(at), y2=height(at)))
        marks.append(tag("text", "end", text, x=-10, y=height(at) + 4))
    for offset, anchor in ((0, "start"), (span, "end")):
        day = first + timedelta(offset)
        marks.append(tag("text", anchor, day.isoformat(), x=percent(offset / span), y=_BOTTOM + 22))
    periods = defaultdict(list)
    for day, seconds in runs:
        x, y = (day - first).days / span, height(scale.share(seconds))
        periods[round(x * _PERIODS)].append((x, y))
        marks.append(tag("circle", "run", cx=percent(x), cy=y, r=2.5))
    medians = [tuple(map(median, zip(*periods[period], strict=True))) for period in sorted(periods)]
    for (x1, y1), (x2, y2) in pairwise(medians):
        marks.append(tag("line", "median", x1=percent(x1), y1=y1, x2=percent(x2), y2=y2))
    return chart("Runtime by the day of the start", _HEIGHT, *marks, css="with-y-axis")


def _bars(runtimes: Collection[float], scale: TimeScale) -> list[SafeString]:
    counts = Counter(min(int(scale.share(seconds) * _BINS), _BINS - 1) for seconds in runtimes)
    tallest = max(4, *counts.values(), 0)
    bars = []
    for position, count in counts.items():
        low, high = (format_duration(scale.seconds(edge / _BINS)) for edge in (position, position + 1))
        height = max((_BOTTOM - _TOP - 6) * count / tallest, 2.0)
        place = {"x": percent((position + 0.06) / _BINS), "width": percent(0.88 / _BINS)}
        words = tooltip(f"{low} to {high}: {count:,} of the runs")
        bars.append(tag("rect", "count", words, y=_BOTTOM - height, height=height, rx=1.5, **place))
    return bars
