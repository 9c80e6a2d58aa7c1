"""What each account's runs say of a plan's tasks, and what the accounts say together."""

from dataclasses import dataclass

import numpy as np

from encoders.usage.classes import CLASSES, ResourceClasses, one_hot
from encoders.usage.columns import (
    INPUT_BYTES,
    MEASURE_OF_COLUMN,
    MEASURES,
    QUANTITIES,
    RUNTIME_P50,
    USAGE,
)

_MEASURED = MEASURES[:-1]  # cores, memory and runtime
_OLDER_RUN_WEIGHT = 0.9
# A run counts e times less for each such gap in log usage between its tasks and the plan's finished ones.
_UNLIKE = 0.2
# The power of its input by which a task's cores, memory and runtime grow, until its runs show another.
_USUAL_GROWTH = np.array([0.0, 0.1, 0.6])
_GROWTH_INERTIA = 0.05
# How far log runtime strays from one run to the next, until the runs show it.
_USUAL_DEVIATION = 0.25
_DEVIATIONS_TO_P90 = 1.2816
_DEVIATION_PER_MEDIAN_GAP = 1.4826
# Logarithms need more than 0; this is far below anything that is measured.
_TINY = 1e-9


@dataclass
class Verdict:
    logs: np.ndarray  # [tasks, quantities], as in `Answers`; NaN where no run measured it
    votes: np.ndarray  # [tasks, cpu and memory, classes], in runs

    @classmethod
    def of_account(cls, plan: np.ndarray, runs: np.ndarray, classes: ResourceClasses | None) -> "Verdict":
        """`plan` is [tasks, columns] with the finished tasks' usage, and `runs` is [runs, tasks, columns]."""
        seen, logs = _log(plan[:, USAGE]), _log(runs[..., USAGE])
        growth = np.nan_to_num(np.log1p(plan[:, INPUT_BYTES]) - np.log1p(runs[..., INPUT_BYTES])).clip(-5, 5)
        if growth.any():
            logs += growth[..., None] * _powers(growth, logs[..., _MEASURED])[:, [*MEASURE_OF_COLUMN[:-1], 2]]
        distances = np.abs(growth) + _distances(seen, logs)[:, None]
        weights = _OLDER_RUN_WEIGHT ** np.arange(len(runs))[:, None] * np.exp(-distances.clip(max=30))
        weights = weights[..., None] * ~np.isnan(logs[..., QUANTITIES])
        weights /= weights.max(0).clip(min=1e-300)
        votes = np.zeros((len(plan), 2, CLASSES))
        if classes:
            votes = (one_hot(classes.labels(np.exp(logs))) * weights[..., :2, None]).sum(0)
        centre = _median(logs[..., QUANTITIES], weights)
        _widen(centre, logs[..., RUNTIME_P50], weights[..., 3], np.abs(growth).min(0))
        centre[:, 2:] += _pace(seen[:, RUNTIME_P50] - centre[:, 3])
        return cls(centre, votes)

    @classmethod
    def pooled(cls, verdicts: list["Verdict"]) -> "Verdict":
        """Each account has one voice, however many runs it has."""
        if len(verdicts) == 1:
            return verdicts[0]
        logs, votes = np.array([each.logs for each in verdicts]), np.array([each.votes for each in verdicts])
        known = ~np.isnan(logs)
        centre = _median(logs, known)
        _add_deviation(
            centre, _DEVIATION_PER_MEDIAN_GAP * _median(np.abs(logs[..., 3] - centre[:, 3]), known[..., 3])
        )
        return cls(centre, (votes / votes.sum(-1, keepdims=True).clip(min=1)).sum(0))

    def before(self, other: "Verdict") -> "Verdict":
        """`other` is heard only where this one has nothing to say."""
        silent = np.isnan(self.logs)
        return Verdict(
            np.where(silent, other.logs, self.logs), np.where(silent[:, :2, None], other.votes, self.votes)
        )


def held_within(logs: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """The quantities, moved until cores, memory and the median runtime lie among those of the runs."""
    past, middles = _log(runs[..., USAGE][..., _MEASURED]), logs[:, [0, 1, 3]]
    moves = np.fmin(np.fmax(middles, np.fmin.reduce(past)), np.fmax.reduce(past)) - middles
    return logs + moves[:, [0, 1, 2, 2, 2]]


def _log(usage: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(usage, _TINY))


def _powers(growth: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """[tasks, measures]: a ridge regression of log usage on log input, over the runs."""
    known = logs > np.log(_TINY)
    counts = known.sum(0).clip(min=1)
    inputs = -growth[..., None] * known
    inputs = (inputs - inputs.sum(0) / counts) * known
    covariance = (inputs * np.where(known, logs, 0)).sum(0)
    return (
        (covariance + _GROWTH_INERTIA * _USUAL_GROWTH) / (np.square(inputs).sum(0) + _GROWTH_INERTIA)
    ).clip(0, 1.2)


def _distances(seen: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """[runs]: how unlike the plan's finished tasks each run was."""
    gaps = np.abs(logs[..., _MEASURED] - seen[:, _MEASURED]).clip(max=3)
    known = ~np.isnan(gaps)
    return (np.where(known, gaps, 0).sum((1, 2)) + _UNLIKE) / (known.sum((1, 2)) + 1) / _UNLIKE


def _pace(gaps: np.ndarray) -> float:
    """How much slower than expected the rest will be, by the finished tasks."""
    gaps = gaps[np.abs(gaps) < 5]
    return float(np.median(gaps)) * len(gaps) / (len(gaps) + 1.5) if len(gaps) else 0


def _median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the first axis; midway between two values that split the weight evenly. NaN must have no weight."""
    if len(values) == 1:
        return values[0].copy()
    below = (weights[:, None] * (values[:, None] <= values)).sum(0)
    above = (weights[:, None] * (values[:, None] >= values)).sum(0)
    half = weights.sum(0) * (0.5 - 1e-9)
    middle = np.where((below >= half) & (above >= half), values, np.nan)
    return (np.fmin.reduce(middle) + np.fmax.reduce(middle)) / 2


def _widen(centre: np.ndarray, medians: np.ndarray, weights: np.ndarray, stretch: np.ndarray) -> None:
    """Runs differ too, not only a run's instances. Few runs, or an input unlike theirs, leave more doubt."""
    gaps = np.where(weights > 0, medians - centre[:, 3], 0).clip(-2, 2)
    runs = weights.sum(0).clip(min=1)
    variance = ((weights * np.square(gaps)).sum(0) + _USUAL_DEVIATION**2) / runs
    _add_deviation(centre, np.sqrt(variance + np.square(stretch / 4)))


def _add_deviation(centre: np.ndarray, deviations: np.ndarray) -> None:
    margins = _DEVIATIONS_TO_P90 * deviations
    centre[:, 2] = centre[:, 3] - np.hypot(centre[:, 3] - centre[:, 2], margins)
    centre[:, 4] = centre[:, 3] + np.hypot(centre[:, 4] - centre[:, 3], margins)
