"""The one predictive type. Quantiles, classes and requests are read from it.

Amounts are natural logarithms. Runs differ from one another, and the instances of one run differ among themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import exp, hypot, inf, log
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracehub.workflow.limits import MAX_NUMBER

Floats = NDArray[np.float64]
# Why evidence may lower no request.
Obstacle = Literal[
    "test",
    "larger",
    "asks more",
    "unsized",
    "other work",
    "other users",
    "unknown user",
    "unknown workflow",
    "unfinished",
    "killed",
    "few accounts",
]

Z90 = 1.2816  # standard deviations from a normal distribution's median to its p90
# From the median to p10 and p90, until runs show how much they vary.
PRIOR_HALF_WIDTH = 0.35
_LEAST_HALF_WIDTH, _UNTRIED_HALF_WIDTH = 0.01, 0.25
_HIGHEST = log(MAX_NUMBER)
_SLACK = 0.001  # for rounding
_ZERO = log(0.1)  # what a clock that counts whole seconds records as 0
_ALIKE = np.zeros(1)
_MOST_COMPARED_INSTANCES = 64


@dataclass(frozen=True)
class Distribution:
    median: float  # of a run's typical instance
    below: float  # how far that lies from its p10, over runs
    above: float
    standard_error: float  # of `median`
    runs: int = 1
    prior_share: float = 0  # how much of the half-widths no run has shown
    instances: Floats = field(default_factory=lambda: _ALIKE)  # one run's, less `median`, ascending
    mean: float = 0  # of those instances, less `median`

    @classmethod
    def of_runs(cls, medians: Floats, weights: Floats, prior: float = PRIOR_HALF_WIDTH) -> "Distribution":
        """From runs that differ in nothing that the hub knows of."""
        if len(medians) == 1:
            return cls(medians.item(), prior, prior, prior / Z90, 1, 1)
        order = medians.argsort(kind="stable")
        medians, weights = medians[order], weights[order]
        count = float(weights.sum() ** 2 / (weights @ weights))
        positions = (weights.cumsum() - weights / 2) / weights.sum()
        # The next run falls below the k-th of n with probability k / (n + 1).
        tail = (0.1 * (count + 1) - 0.5) / count
        low, median, high = np.interp([tail, 0.5, 1 - tail], positions, medians).tolist()
        # A few runs show little of the tails, and less of which one is longer.
        stretch, evenness, unseen = 1 + 6 / count**2, min(1, 3 / count), 1 / (1 + (count - 1) ** 2 / 2)
        below, above = (
            max(
                (1 - unseen) * stretch * (side + evenness * ((high - low) / 2 - side)) + unseen * prior,
                _LEAST_HALF_WIDTH,
            )
            for side in (median - low, high - median)
        )
        return cls(median, below, above, (below + above) / (2 * Z90 * count**0.5), len(medians), unseen)

    @classmethod
    def of_quantiles(cls, p10: float, p50: float, p90: float, runs: int = 1) -> "Distribution":
        low, median, high = map(logarithm, (p10, p50, p90))
        return cls(median, median - low, high - median, (high - low) / (2 * Z90), runs)

    def shifted(self, by: float) -> "Distribution":
        return replace(self, median=self.median + by) if by else self

    def widened(self, below: float, above: float) -> "Distribution":
        """By an independent doubt about the median, given as half-widths."""
        if not (below or above):
            return self
        error = hypot(self.standard_error, (below + above) / (2 * Z90))
        return replace(
            self, below=hypot(self.below, below), above=hypot(self.above, above), standard_error=error
        )

    def within(self, limit: float, *, whole_interval: bool) -> "Distribution":
        """With its expected value, or else its p90, at most the limit."""
        room = log(limit) - _SLACK - self.median
        if not whole_interval:
            return self.shifted(min(room - self.mean, 0))
        low, middle, high = (min(each - self.median, room) for each in self.log_quantiles)
        if high < room:
            return self
        return replace(
            self,
            median=self.median + middle,
            below=middle - low,
            above=high - middle,
            instances=_ALIKE,
            mean=0,
        )

    def spanning(self, low: float, high: float) -> "Distribution":
        """With these logarithms as its p10 and p90, or as near as its instances' own spread allows."""
        least, middle, most = replace(self, below=0, above=0).log_quantiles
        below, above = (
            max(max(wanted, 0) ** 2 - spread**2, 0) ** 0.5
            for wanted, spread in ((middle - low, middle - least), (high - middle, most - middle))
        )
        return replace(self, below=below, above=above)

    def at_least(self, other: "Distribution") -> "Distribution":
        """The higher of the two, at every quantile."""
        median, shares = max(self.median, other.median), even_shares([self, other])
        instances = np.maximum(*[each.median + each.offsets(shares) for each in (self, other)]) - median
        mean = max(each.median + each.mean for each in (self, other)) - median
        low, _, high = map(max, self.log_quantiles, other.log_quantiles)
        return replace(self, median=median, instances=instances, mean=mean).spanning(low, high)

    def doubted(self, untried: Sequence[str]) -> "Distribution":
        """For a plan with settings that no run has tried."""
        return self.widened(_UNTRIED_HALF_WIDTH, _UNTRIED_HALF_WIDTH) if untried else self

    @cached_property
    def log_quantiles(self) -> tuple[float, float, float]:
        """p10, p50 and p90 of one instance of the next run."""
        low, middle, high = (
            self.offsets(np.array([0.1, 0.5, 0.9])).tolist() if len(self.instances) > 1 else (0, 0, 0)
        )
        p50 = self.median + middle
        return p50 - hypot(middle - low, self.below), p50, p50 + hypot(high - middle, self.above)

    @cached_property
    def seconds(self) -> tuple[float, float, float]:
        """The same in real units, as they are shown."""
        low, middle, high = self.log_quantiles
        return 0.0 if low < _ZERO + _SLACK else shown(low), shown(middle), shown(high)

    def chance_within(self, amount: float) -> float:
        """Each side of the median is log-normal, so this is 0.9 at p90."""
        low, middle, high = self.log_quantiles
        gap = logarithm(amount) - middle
        return NormalDist().cdf(Z90 * gap / max(high - middle if gap > 0 else middle - low, _SLACK))

    def offsets(self, shares: Floats) -> Floats:
        """Quantiles of `instances`."""
        count = len(self.instances)
        return np.interp(shares * count - 0.5, np.arange(count), self.instances)

    def sample(self, count: int) -> Floats:
        """The amounts of so many instances of a typical run, the largest first."""
        return np.exp(
            np.minimum(self.median + self.offsets((np.arange(count, 0, -1) - 0.5) / count), _HIGHEST)
        )

    @property
    def expected(self) -> float:
        return amount_of(self.median + self.mean)

    @property
    def maximum(self) -> float:
        return amount_of(self.median + self.instances.item(-1))


class Tail(NamedTuple):
    """The upper end of a task's need, in real units. Kills count here, and nothing that is uncertain lowers it."""

    past: Floats  # the needs in the large past runs, ascending
    least: float  # of those, what a request must cover at any price
    growth: float = 1  # from `past` to the plan, read cautiously
    recorded: float = 0  # the most that was recorded, grown as is expected
    each: Floats | None = None  # every planned instance's need, as a share of `highest`
    obstacle: Obstacle | None = None
    scatter: float = inf  # the widest margin that `each` needs, as sizes explain the rest

    @property
    def highest(self) -> float:
        return min(self.past.item(-1) * self.growth, MAX_NUMBER)


def even_shares(distributions: Sequence[Distribution]) -> Floats:
    """The quantiles at which to compare their instances."""
    points = min(max(len(each.instances) for each in distributions), _MOST_COMPARED_INSTANCES)
    return (np.arange(points) + 0.5) / points


def logarithm(amount: float) -> float:
    return log(max(amount, 1e-6)) if amount else _ZERO


def logarithms(amounts: Floats) -> Floats:
    return np.where(amounts > 0, np.log(np.maximum(amounts, 1e-6)), _ZERO)


def amount_of(logarithm: float) -> float:
    return exp(min(logarithm, _HIGHEST))


def ratio(amount: float, base: float) -> float:
    """Finite, however small the base."""
    return min(amount / base, MAX_NUMBER)


def rounded(amount: float) -> float:
    return float(f"{amount:.4g}")


def rounded_all(amounts: Floats) -> Floats:
    places = 3 - np.floor(np.log10(np.maximum(amounts, 1e-9)))
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    return np.rint(amounts * up / down) * down / up


def shown(logarithm: float) -> float:
    # The nudge keeps a measured 1.0005 from rounding either way by chance.
    return rounded(amount_of(logarithm + 1e-11))
