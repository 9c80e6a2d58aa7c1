"""What scaling leaves unexplained: how runs differ from one another, and instances within a run."""

from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np

from encoders.statistics import grouped_quantile
from tracehub.estimates.methods.distribution import Distribution, Floats
from tracehub.estimates.methods.observations import recency_weights

_ALIKE = np.zeros(1)
_GOLDEN_RATIO = 0.6180339887


class Residuals(NamedTuple):
    runs: Distribution
    offsets: Floats  # of instances from their run's median, ascending
    mean: float  # the logarithm of a run's mean over its mean level, less its median residual

    @classmethod
    def of(
        cls, logs: Floats, residuals: Floats, runs: np.ndarray, prior: float, *, dated: bool
    ) -> "Residuals":
        """`runs` ascend, from the newest."""
        if runs[0] == runs[-1]:
            ascending = np.sort(residuals)
            middle = (ascending[len(runs) // 2] + ascending[(len(runs) - 1) // 2]).item() / 2
            mean = log(np.exp(logs).sum() / np.exp(logs - residuals).sum()) - middle
            return cls(Distribution.of_runs(np.array([middle]), _ALIKE, prior), ascending - middle, mean)
        firsts = np.flatnonzero(np.diff(runs, prepend=-1))
        weights = recency_weights(len(firsts), dated)
        if len(firsts) == len(runs):
            return cls(Distribution.of_runs(residuals, weights, prior), _ALIKE, 0)
        groups = np.searchsorted(runs[firsts], runs)
        medians = grouped_quantile(residuals, groups, len(firsts), np.ones(len(runs)))
        totals, levels = (np.add.reduceat(np.exp(each), firsts) for each in (logs, logs - residuals))
        mean = np.median(np.log(totals / levels) - medians).item()
        return cls(Distribution.of_runs(medians, weights, prior), np.sort(residuals - medians[groups]), mean)

    def around(self, levels: Floats) -> Distribution:
        """`levels` are the planned instances', or one for them all."""
        centre, offsets, mean = float(levels.mean()), self.offsets, self.mean
        if len(levels) > 1:
            count = max(len(levels), len(offsets))
            spread = np.sort(levels - centre)[np.arange(count) * len(levels) // count]
            # This pairs sizes with residuals evenly, and the same way every time.
            ranks = ((np.arange(count) * _GOLDEN_RATIO + 0.5) % 1).argsort().argsort()
            offsets = np.sort(spread + offsets[(2 * ranks + 1) * len(offsets) // (2 * count)])
            mean += log(np.exp(levels - centre).mean())
        return replace(self.runs, median=self.runs.median + centre, instances=offsets, mean=mean)
