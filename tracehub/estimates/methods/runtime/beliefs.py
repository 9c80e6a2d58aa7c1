"""What one kind of evidence says about a runtime, and how two of them are weighed.

Everything is in levels, log(1 + seconds).
"""

from collections.abc import Sequence
from math import expm1, hypot
from statistics import median, median_low
from typing import NamedTuple

import numpy as np

from encoders.statistics import quantile
from tracehub.workflow.estimate import Quantiles

Z90 = 1.2816  # standard deviations from a normal distribution's median to its p90
_GUESSED_REACH = 0.35  # from the median to p10 and p90, where nothing shows how much runs vary
_LEAST_REACH = 0.01
_HIGHEST_LEVEL = 42.0  # the largest number that a trace may hold
_DISSENT = 5  # typical gaps between accounts
_LEAST_DISSENT = 0.3


class Belief(NamedTuple):
    level: float  # the median
    below: float  # how far p10 lies below it
    above: float
    doubt: float  # the standard error of `level`
    runs: int
    guess: float = 0.0  # the share of `below` and `above` that no run has shown

    def widened(self, factor: float) -> "Belief":
        return self._replace(below=self.below * factor, above=self.above * factor, doubt=self.doubt * factor)

    def in_seconds(self) -> Quantiles:
        return Quantiles(
            seconds(self.level - self.below), seconds(self.level), seconds(self.level + self.above)
        )


def seconds(level: float) -> float:
    return rounded(expm1(min(max(level, 0), _HIGHEST_LEVEL)))


def rounded(amount: float) -> float:
    return float(f"{amount:.4g}")


def of_repeats(levels: np.ndarray, weights: np.ndarray) -> Belief:
    """From runs that differ in nothing that the hub knows of."""
    order = levels.argsort(kind="stable")
    levels, weights = levels[order], weights[order]
    count = float(weights.sum() ** 2 / (weights @ weights))
    positions = (weights.cumsum() - weights / 2) / weights.sum()
    # The next run falls below the k-th of n with probability k / (n + 1).
    tail = (0.1 * (count + 1) - 0.5) / count
    low, level, high = np.interp([tail, 0.5, 1 - tail], positions, levels).tolist()
    # A few runs show little of the tails, and less of which one is longer.
    stretch, evenness, guess = 1 + 6 / count**2, min(1, 3 / count), 1 / (1 + (count - 1) ** 2 / 2)
    below, above = (
        max(
            _LEAST_REACH,
            (1 - guess) * stretch * (side + evenness * ((high - low) / 2 - side)) + guess * _GUESSED_REACH,
        )
        for side in (level - low, high - level)
    )
    return Belief(level, below, above, (below + above) / (2 * Z90 * count**0.5), len(levels), guess)


def of_accounts(beliefs: Sequence[Belief]) -> Belief:
    """One belief from each account. None counts for more than the median one, or against all the rest."""
    if len(beliefs) == 1:
        return beliefs[0]
    if len(beliefs) > 3:
        middle = median(belief.level for belief in beliefs)
        limit = max(_LEAST_DISSENT, _DISSENT * median_low(abs(belief.level - middle) for belief in beliefs))
        beliefs = [belief for belief in beliefs if abs(belief.level - middle) <= limit]
    levels, below, above, doubts, runs, guesses = np.array(beliefs).T
    weights = 1 / (doubts**2 + _GUESSED_REACH**2)
    level = quantile(levels, np.minimum(weights, median_low(weights)))
    between = 1.5 * float(np.median(np.abs(levels - level)))
    reaches = [hypot(median(side), Z90 * between) for side in (below, above)]
    doubt = hypot(median(doubts), between) / len(beliefs) ** 0.5
    return Belief(level, reaches[0], reaches[1], doubt, int(runs.sum()), float(guesses.mean()) / len(beliefs))


def combine(near: Belief | None, far: Belief | None, leeway: float = _HIGHEST_LEVEL) -> Belief | None:
    """`far` moves the median of `near` by at most the share `leeway`.

    The two often rest on the same runs, so the surer one takes most of the weight and gains no certainty.
    """
    if near is None or far is None:
        return near or far
    below = near.below + near.guess * (max(far.below, _GUESSED_REACH / 2) - _GUESSED_REACH)
    above = near.above + near.guess * (max(far.above, _GUESSED_REACH / 2) - _GUESSED_REACH)
    doubt = near.doubt * (below + above) / (near.below + near.above)
    share = doubt**4 / (doubt**4 + far.doubt**4 + 1e-30)
    gap, limit = far.level - near.level, leeway * -expm1(-max(near.level, 0))
    shift = min(max(share * gap, -limit), limit)
    # The pull that was refused shows in the interval instead.
    refused = share * gap - shift
    taken = share * shift / (share * gap) if refused else share
    below += taken * (far.below - below) + max(-refused, 0)
    above += taken * (far.above - above) + max(refused, 0)
    doubt += taken * (far.doubt - doubt)
    return Belief(near.level + shift, below, above, doubt, max(near.runs, far.runs), near.guess * (1 - taken))
