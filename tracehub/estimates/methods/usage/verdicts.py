"""What each account's runs say of a plan's tasks, and what the accounts say together."""

from dataclasses import dataclass
from statistics import median

import numpy as np

from encoders.usage.arrays import clip
from encoders.usage.classes import CLASSES, ResourceClasses, one_hot
from encoders.usage.columns import (
    MEASURE_OF_COLUMN,
    MEASURES,
    QUANTITIES,
    USAGE,
)

_MEASURED = np.array(MEASURES[:-1])  # cores, memory and runtime
_MEASURE_OF_COLUMN = np.array([*MEASURE_OF_COLUMN[:-1], 2])  # the span follows the runtime
_QUANTITIES = np.array(QUANTITIES)
_MIDDLES = np.array([0, 1, 3])  # those of the quantities that are `_MEASURED`
_MIDDLE_OF_QUANTITY = np.array([0, 1, 2, 2, 2])
_OLDER_RUN_WEIGHT = 0.9
# A run counts e times less for each such gap in log usage between its tasks and the plan's finished ones.
_UNLIKE = 0.2
# The power of its input by which a task's cores, memory and runtime grow, until its runs show another.
_USUAL_GROWTH = np.array([0.0, 0.1, 0.6])
_GROWTH_INERTIA = 0.05
# Where inputs differ, a run of unknown input counts as this much further off than the furthest.
_UNSIZED = 1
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
    def of(
        cls, plan: np.ndarray, runs: np.ndarray, growth: np.ndarray, classes: ResourceClasses | None
    ) -> "Verdict":
        """`plan` is [tasks, columns] with the finished tasks' usage, and `runs` is [runs, accounts, tasks, columns].

        `growth` is as in `PastUsage`. Each account has one voice, however many runs it has.
        """
        logs, votes = _by_account(plan, runs, growth, classes)
        if len(logs) == 1:
            return cls(logs[0], votes[0])
        known = ~np.isnan(logs)
        centre = _median(logs, known)
        gap = _median(np.abs(logs[..., 3] - centre[:, 3]), known[..., 3])
        _add_deviation(centre, _DEVIATION_PER_MEDIAN_GAP * gap)
        return cls(centre, (votes / clip(votes.sum(-1, keepdims=True), 1, None)).sum(0))

    def before(self, other: "Verdict") -> "Verdict":
        """`other` is heard only where this one has nothing to say."""
        silent = np.isnan(self.logs)
        return Verdict(
            np.where(silent, other.logs, self.logs), np.where(silent[:, :2, None], other.votes, self.votes)
        )


def held_within(logs: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """The quantities, moved until cores, memory and the median runtime lie among those of the runs."""
    past, middles = _log(runs[..., USAGE].take(_MEASURED, -1)), logs.take(_MIDDLES, 1)
    moves = np.fmin(np.fmax(middles, np.fmin.reduce(past)), np.fmax.reduce(past)) - middles
    return logs + moves.take(_MIDDLE_OF_QUANTITY, 1)


def _by_account(
    plan: np.ndarray, runs: np.ndarray, growth: np.ndarray, classes: ResourceClasses | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each account's logs and votes."""
    seen, logs = _log(plan[:, USAGE].take(_MEASURED, 1)), _log(runs[..., USAGE])
    begun, ages = not np.isnan(seen).all(), np.arange(len(runs))[:, None, None]
    distances: np.ndarray | float = 0
    stretch: np.ndarray | float = 0
    if (np.abs(growth) > 0).any():
        sized = ~np.isnan(growth)
        growth = clip(np.where(sized, growth, 0), -5, 5)
        measured = np.where(sized[..., None], logs.take(_MEASURED, -1), np.nan)
        logs += growth[..., None] * _powers(growth, measured).take(_MEASURE_OF_COLUMN, -1)
        gaps = np.abs(growth)
        distances = np.where(sized, gaps, gaps.max(0) + _UNSIZED * gaps.any(0))
        stretch = distances.min(0)
    if begun:
        distances = distances + _distances(seen, logs.take(_MEASURED, -1))[..., None]
    quantities = logs.take(_QUANTITIES, -1)
    weights = (_OLDER_RUN_WEIGHT**ages * np.exp(-np.minimum(distances, 30)))[..., None] * ~np.isnan(
        quantities
    )
    weights /= clip(weights.max(0), 1e-300, None)
    if classes:
        votes = (one_hot(classes.labels(np.exp(logs))) * weights[..., :2, None]).sum(0)
    else:
        votes = np.zeros((*logs.shape[1:3], 2, CLASSES))
    centre = _median(quantities, weights)
    _widen(centre, quantities[..., 3], weights[..., 3], stretch)
    if begun:
        for of_account in centre:
            of_account[:, 2:] += _pace(seen[:, 2] - of_account[:, 3])
    return centre, votes


def _log(usage: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(usage, _TINY))


def _powers(growth: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """[accounts, tasks, measures]: a ridge regression of log usage on log input, over the runs."""
    known = logs > np.log(_TINY)
    counts = known.sum(0).clip(min=1)
    inputs = -growth[..., None] * known
    inputs = (inputs - inputs.sum(0) / counts) * known
    covariance = (inputs * np.where(known, logs, 0)).sum(0)
    return (
        (covariance + _GROWTH_INERTIA * _USUAL_GROWTH) / (np.square(inputs).sum(0) + _GROWTH_INERTIA)
    ).clip(0, 1.2)


def _distances(seen: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """[runs, accounts]: how unlike the plan's finished tasks each run was."""
    gaps = np.minimum(np.abs(logs - seen), 3)
    known = ~np.isnan(gaps)
    return (np.where(known, gaps, 0).sum((2, 3)) + _UNLIKE) / (known.sum((2, 3)) + 1) / _UNLIKE


def _pace(gaps: np.ndarray) -> float:
    """How much slower than expected the rest will be, by the finished tasks."""
    usable = gaps[np.abs(gaps) < 5].tolist()
    return median(usable) * len(usable) / (len(usable) + 1.5) if usable else 0


def _median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the first axis; midway between two values that split the weight evenly. NaN must have no weight."""
    if len(values) == 1:
        return values[0].copy()
    order = values.argsort(0)
    cells = order * values[0].size + np.arange(values[0].size).reshape(values.shape[1:])
    ascending, weights = values.take(cells), weights.take(cells)
    below = weights.cumsum(0)
    half = below[-1] * (0.5 - 1e-9)
    middle = np.where((below >= half) & (below[-1] - below + weights >= half), ascending, np.nan)
    return (np.fmin.reduce(middle) + np.fmax.reduce(middle)) / 2


def _widen(centre: np.ndarray, medians: np.ndarray, weights: np.ndarray, stretch: np.ndarray | float) -> None:
    """Runs differ too, not only a run's instances. Few runs, or an input unlike theirs, leave more doubt."""
    squares = np.minimum(np.square(np.where(weights > 0, medians - centre[..., 3], 0)), 4)
    variance = ((weights * squares).sum(0) + _USUAL_DEVIATION**2) / clip(weights.sum(0), 1, None)
    _add_deviation(centre, np.sqrt(variance + (stretch / 4) ** 2))


def _add_deviation(centre: np.ndarray, deviations: np.ndarray) -> None:
    medians, margins = centre[..., 3], _DEVIATIONS_TO_P90 * deviations
    centre[..., 2] = medians - np.hypot(medians - centre[..., 2], margins)
    centre[..., 4] = medians + np.hypot(centre[..., 4] - medians, margins)
