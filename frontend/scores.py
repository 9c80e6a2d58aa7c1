"""A snapshot's validation scores, in a member's words."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from tracehub.workflow.units import format_duration

_NOT_BASELINES = ("model", "current")


class Score(NamedTuple):
    measure: str
    value: str
    baseline: str  # the strongest one, if any was scored
    baseline_value: str


def _share(value: float) -> str:
    return f"{value:.0%}"


def _factor(log_error: float) -> str:
    return f"{math.exp(log_error):.2f}\N{MULTIPLICATION SIGN}"


# The model, its metric, what to call it, how to spell it, and what picks the strongest baseline.
_MEASURES = (
    ("runtime", "runtime log error", "Typical factor by which a runtime is off", _factor, min),
    ("runtime", "runtime MAE (s)", "Mean error of a runtime", format_duration, min),
    ("runtime", "share within p10 to p90", "Runs within their range (the aim is 80%)", _share, max),
    ("usage", "cpu class accuracy", "Tasks with the right CPU class", _share, max),
    ("usage", "memory class accuracy", "Tasks with the right memory class", _share, max),
    ("usage", "instance runtime within a factor of two", "Task times within a factor of two", _share, max),
)


def score_rows(reports: Mapping[str, Any]) -> list[Score]:
    rows = []
    for model, metric, measure, spell, strongest in _MEASURES:
        methods = reports.get(model, {}).get("scores", {}).get(metric, {})
        if "model" in methods:
            baselines = methods.keys() - _NOT_BASELINES
            best = strongest(sorted(baselines), key=methods.__getitem__, default="")
            rows.append(Score(measure, spell(methods["model"]), best, spell(methods[best]) if best else ""))
    return rows


def held_out_runs(reports: Mapping[str, Any]) -> int | None:
    return reports.get("runtime", {}).get("facts", {}).get("validation runs")
