"""The upper end of a task's need, carried from the past instances to the planned ones."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from math import exp
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.distribution import Floats, Tail, amount_of

# A request may fall below a run's highest few needs only where the run has many.
_MANY, _MOST_SKIPPED = 100, 0.03
_MOST_GROWTH = 40
_LEAST_NEED = 1e-6
_DOUBT_OF_A_FIT = 1  # over the number of instances, as a few lie on some curve by chance


class Needs(NamedTuple):
    """Past attempts, by ascending size. Amounts are logarithms."""

    sizes: Floats
    runs: np.ndarray
    needs: Floats
    recorded: Floats  # a kill's is its need
    levels: Floats  # what the size predicts

    def tail(self, expected: Floats, upper: Floats, *, may_skip: bool, may_shrink: bool) -> Tail:
        """`expected` and `upper` are the planned instances' levels, read plainly and cautiously."""
        top, highest = self.needs.max(), self._highest(self.needs, upper.max())
        growth = exp(min(highest - top if may_shrink else max(highest - top, 0), _MOST_GROWTH))
        by_run = self.runs.argsort()
        return Tail(
            *of_large_runs(np.exp(self.needs[by_run]).tolist(), self.runs[by_run].tolist(), may_skip),
            growth,
            amount_of(self._highest(self.recorded, expected.max())),
        )

    def shares(self, tail: Tail, planned: Floats, upper: Floats) -> Floats:
        """An instance may stray from its level as far as any did that was smaller, or among the next larger."""
        strays = np.maximum.accumulate(self.needs - self.levels)
        each = upper + strays.take(self.sizes.searchsorted(planned) + _MANY, mode="clip")
        return np.exp(np.minimum(each - np.log(tail.highest), 1))

    @property
    def scatter(self) -> float:
        """The factor between the instances that lie furthest below and above their levels."""
        return exp(min(np.ptp(self.needs - self.levels) + _DOUBT_OF_A_FIT / len(self.needs), _MOST_GROWTH))

    def _highest(self, amounts: Floats, level: float) -> float:
        """Larger instances' amounts fall to the level. Above them all, every amount rises."""
        return float((amounts + np.minimum(level - self.levels, 0)).max() + max(level - self.levels.max(), 0))


def of_large_runs(needs: Sequence[float], runs: Sequence[int], may_skip: bool) -> tuple[Floats, float]:
    """The needs in the runs that came within half of the highest, and the most that any run insists on.

    `runs` ascend.
    """
    large, least, half = list[float](), _LEAST_NEED, max(needs) / 2
    for first, end in pairwise([*(bisect_left(runs, run) for run in dict.fromkeys(runs)), len(runs)]):
        its_needs = sorted(needs[first:end])
        skipped = int(len(its_needs) * _MOST_SKIPPED) if may_skip and len(its_needs) >= _MANY else 0
        least = max(least, its_needs[-1 - skipped])
        if its_needs[-1] >= half:
            large += its_needs
    return np.array(sorted(large), dtype=float).clip(min=_LEAST_NEED), least
