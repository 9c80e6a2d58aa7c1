"""Memory requests that waste the least while a workflow's expected kills stay within a budget.

A kill costs its attempt, a retry with twice as much, and a price that is the same for every task. The price
is the lowest that keeps the budget, so short and small tasks get wide margins, and costly ones tight margins.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracehub.estimates.methods.sizing.trend import DOUBT, Floats, Projection

KILL_BUDGET = 0.005  # of a workflow's first attempts
_PRICES = np.geomspace(1, 4096, 49)  # in units of the workflow's mean cost of an instance
_MARGINS = np.concatenate([[0], np.geomspace(0.002, 1, 40)])
# A request may fall below the highest few samples only where there are many.
_MANY = 100
_MOST_SKIPPED = 0.03


@dataclass
class Demand:
    projection: Projection
    instances: int
    seconds: float  # of a typical instance
    may_skip: bool


def allocate(demands: Sequence[Demand]) -> list[Floats]:
    """For each demand, the memory to ask for at each of its projection's levels."""
    if not demands:
        return []
    total = sum(demand.instances for demand in demands)
    costs = [demand.seconds * demand.projection.levels.mean() * demand.instances for demand in demands]
    prices = _PRICES * sum(sorted(costs)) / total
    kills = np.zeros(len(prices))
    choices = []
    for demand in demands:
        levels = demand.projection.levels
        for band in demand.projection.bands:
            ratios, risks = _options(band.ratios, demand.may_skip)
            cost = demand.seconds * levels[band.instances].mean() * ratios * (1 + 2 * risks)
            best = (cost + prices[:, None] * risks).argmin(axis=1)
            kills += risks[best] * demand.instances * len(band.instances) / len(levels)
            choices.append(ratios[best])
    price = min(int((kills > KILL_BUDGET * total).sum()), len(prices) - 1)
    chosen = iter(choices)
    allocations = []
    for demand in demands:
        memory = demand.projection.levels.copy()
        for band in demand.projection.bands:
            memory[band.instances] *= next(chosen)[price]
        allocations.append(memory)
    return allocations


def _options(ratios: Floats, may_skip: bool) -> tuple[Floats, Floats]:
    """Ratios worth asking for, and the chance that a new instance exceeds each."""
    count, top = len(ratios), ratios[-1]
    # Above the highest sample the tail is exponential, with an uncertain scale read from the highest few.
    tail = min(round(count**0.5) + 1, count - 1)
    excess = (ratios[count - tail :] - ratios[count - tail - 1]).sum() + DOUBT * top / count**0.5
    margins = top * _MARGINS * (0.5 if count == 1 else 1)
    risks = (1 + margins / excess) ** -(tail + 1.0) / (count + 1)
    skipped = np.arange(int(count * _MOST_SKIPPED) if may_skip and count >= _MANY else 0, 0, -1)
    return (
        np.concatenate([ratios[count - 1 - skipped], top + margins]),
        np.concatenate([(skipped + 1) / (count + 1), risks]),
    )
