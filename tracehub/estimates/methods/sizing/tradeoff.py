"""Memory requests that waste the least while a workflow's expected kills stay within a budget.

A kill costs its attempt, a retry with twice as much, and a price that is the same for every task. The price
is the lowest that keeps the budget, so short and small tasks get wide margins, and costly ones tight margins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum

import numpy as np

from tracehub.estimates.methods.sizing.risk import chance_of_exceeding
from tracehub.estimates.methods.sizing.trend import Band, Floats, Projection

# Shares of a workflow's first attempts. Per-instance requests get less, as they also stop at the single one.
_KILL_BUDGET = 0.005
_KILL_BUDGET_PER_INSTANCE = 0.004
_PRICES = np.geomspace(1, 4096, 49)  # in units of the workflow's mean cost of an instance
# More than twice the worst case is never asked for: that is what a retry brings.
_MARGINS = np.concatenate([[0], np.geomspace(0.002, 1, 40)])
# A lone sample shows no spread, so its tail is all guesswork: it is followed half as far.
_ABOVE, _ABOVE_A_LONE_SAMPLE = 1 + _MARGINS, 1 + _MARGINS / 2
_STEPS_BELOW = np.linspace(0, 1, 24, endpoint=False)
# A request may fall below the highest few samples only where there are many.
_MANY = 100
_MOST_SKIPPED = 0.03
_LEVELS_TRIED = 64


@dataclass
class Demand:
    projection: Projection
    instances: int
    seconds: float  # of a typical instance
    may_skip: bool

    def least(self, ascending: Floats) -> float:
        count = len(ascending)
        return ascending.item(-1 - (int(count * _MOST_SKIPPED) if self.may_skip and count >= _MANY else 0))


@dataclass
class _Options:
    """Amounts that some instances could ask for, each with an instance's cost and chance of a kill."""

    amounts: Floats
    costs: Floats
    risks: Floats
    instances: float


def allocate(demands: Sequence[Demand]) -> list[tuple[float, Floats]]:
    """For each demand: one request for all its instances, and one for each level of its projection."""
    if not demands:
        return []
    singles = _choose([_single_options(demand) for demand in demands], _KILL_BUDGET)
    if all(len(demand.projection.levels) == 1 for demand in demands):
        return [(single, np.array([single])) for single in singles]
    by_band = [_band_options(demand, band) for demand in demands for band in demand.projection.bands]
    ratios = iter(_choose(by_band, _KILL_BUDGET_PER_INSTANCE))
    allocations = []
    for demand, single in zip(demands, singles, strict=True):
        each = demand.projection.levels.copy()
        for band in demand.projection.bands:
            each[band.instances] *= next(ratios)
        allocations.append((single, each))
    return allocations


def _choose(choices: list[_Options], budget: float) -> list[float]:
    total = fsum(options.instances for options in choices)
    prices = _PRICES[:, None] * (fsum(options.costs[0] * options.instances for options in choices) / total)
    kills = np.zeros(len(prices))
    amounts = []
    for options in choices:
        best = (options.costs * (1 + 2 * options.risks) + prices * options.risks).argmin(axis=1)
        kills += options.risks[best] * options.instances
        amounts.append(options.amounts[best])
    price = min(np.count_nonzero(kills > budget * total), len(prices) - 1)
    return [float(by_price[price]) for by_price in amounts]


def _single_options(demand: Demand) -> _Options:
    projection = demand.projection
    bands = [(sorted(projection.levels[band.instances].tolist()), band.ratios) for band in projection.bands]
    # It covers what was seen, unless the plan's inputs are smaller, and the usual need of the largest input.
    covering = max(levels[-1] * demand.least(ratios) for levels, ratios in bands)
    usual = max(levels[-1] * ratios.item(len(ratios) // 2) for levels, ratios in bands)
    least = max(min(covering, demand.least(projection.values)), usual)
    amounts = _candidates(least, projection.worst, len(projection.values))
    risks = np.zeros(len(amounts))
    for levels, ratios in bands:
        tried = levels[:: -(len(levels) // _LEVELS_TRIED + 1)]
        weight = len(levels) / len(tried) / len(projection.levels)
        risks += chance_of_exceeding(ratios, amounts[:, None] / np.array(tried)).sum(axis=1) * weight
    return _Options(amounts, demand.seconds * amounts, risks, demand.instances)


def _band_options(demand: Demand, band: Band) -> _Options:
    levels = demand.projection.levels
    ratios = _candidates(demand.least(band.ratios), band.ratios[-1], len(band.ratios))
    costs = demand.seconds * levels[band.instances].mean() * ratios
    instances = demand.instances * len(band.instances) / len(levels)
    return _Options(ratios, costs, chance_of_exceeding(band.ratios, ratios), instances)


def _candidates(least: float, top: float, samples: int) -> Floats:
    above = top * (_ABOVE_A_LONE_SAMPLE if samples == 1 else _ABOVE)
    return np.concatenate([least + (top - least) * _STEPS_BELOW, above]) if least < top else above
