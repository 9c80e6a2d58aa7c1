"""A snapshot's scores as tables, and its training curves as points for SVG."""

from collections.abc import Mapping, Sequence
from typing import Any

# The plot's corners, within the template's view box.
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 310, 12, 120


def describe_reports(reports: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "objection": report["objection"],
            **_table(report["scores"]),
            "curves": [_curve(title, values) for title, values in report["curves"].items() if values],
        }
        for name, report in reports.items()
    ]


def _table(scores: Mapping[str, Mapping[str, float]]) -> dict[str, Any]:
    methods = list(dict.fromkeys(method for by_method in scores.values() for method in by_method))
    rows = [
        (_spaced(metric), [_figure(by_method[method]) if method in by_method else "-" for method in methods])
        for metric, by_method in scores.items()
    ]
    return {"methods": list(map(_spaced, methods)), "rows": rows}


def _curve(title: str, values: Sequence[float]) -> dict[str, Any]:
    low, high = min(values), max(values)
    step = (_RIGHT - _LEFT) / max(1, len(values) - 1)
    heights = [
        _BOTTOM - (_BOTTOM - _TOP) * ((value - low) / (high - low) if high > low else 0.5) for value in values
    ]
    points = [f"{_LEFT + step * position:.1f},{height:.1f}" for position, height in enumerate(heights)]
    return {
        "title": _spaced(title),
        # The repeat lets a single value show, as a dot.
        "points": " ".join([points[0], *points]),
        "steps": len(values),
        **{
            name: _figure(value)
            for name, value in (("low", low), ("high", high), ("first", values[0]), ("last", values[-1]))
        },
    }


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def _spaced(name: str) -> str:
    return name.replace("_", " ")
