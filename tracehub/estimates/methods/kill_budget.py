"""Memory requests that waste the least while a workflow's expected kills stay within a budget.

A kill costs its attempt, a retry with twice as much, and a price that is the same for every task. The price
is the lowest that keeps the budget, so short and small tasks get wide margins, and costly ones tight margins.
"""

from collections.abc import Sequence
from math import fsum
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.distribution import Floats, Tail

_KILL_BUDGET = 0.008  # of a workflow's first attempts
_PRICES = np.geomspace(0.25, 4096, 57)  # in units of the workflow's mean cost of an instance
# More than twice the worst case is never asked for: that is what a retry brings.
_MARGINS = np.concatenate([[0], np.geomspace(0.002, 1, 40)])
# A lone sample shows no spread, so its tail is all guesswork: it is followed half as far.
_ABOVE, _ABOVE_A_LONE_SAMPLE = 1 + _MARGINS, 1 + _MARGINS / 2
_STEPS_BELOW = np.linspace(0, 1, 24, endpoint=False)
# One sample is trusted to about this share of its value, n samples to an nth of it.
_DOUBT = 0.1
# Other machines or another batch of inputs can move all instances at once, which no one run shows.
_DRIFT_CHANCE, _DRIFT = 0.1, 1.01
_PRIOR_SHAPE = 2


class Demand(NamedTuple):
    """A task at the size that it was seen at, so that a margin does not depend on the plan's."""

    tail: Tail
    instances: int
    seconds: float  # of a typical instance


def allocate(demands: Sequence[Demand]) -> list[float]:
    """For each demand, the request as a multiple of its highest need."""
    if not demands:
        return []
    amounts = [_candidates(demand.tail) for demand in demands]
    total = fsum(demand.instances for demand in demands)
    usual_cost = fsum(
        each[0] * demand.seconds * demand.instances for each, demand in zip(amounts, demands, strict=True)
    )
    prices = _PRICES[:, None] * usual_cost / total
    kills, chosen = np.zeros(len(prices)), []
    for each, demand in zip(amounts, demands, strict=True):
        risks = chance_of_exceeding(demand.tail.past, each)
        best = (each * demand.seconds * (1 + 2 * risks) + prices * risks).argmin(axis=1)
        kills += risks[best] * demand.instances
        chosen.append(each[best] / demand.tail.past[-1])
    price = min(np.count_nonzero(kills > _KILL_BUDGET * total), len(prices) - 1)
    return [by_price[price].item() for by_price in chosen]


def chance_of_exceeding(ascending: Floats, amounts: Floats) -> Floats:
    count, top = len(ascending), ascending.item(-1)
    both = np.array([amounts, amounts / _DRIFT])
    # A new sample is as likely to take any rank among the old ones.
    chances = np.interp(both, ascending, np.arange(count, 0, -1) / (count + 1))
    # Above them all the tail is exponential, with an uncertain scale read from the highest few.
    tail = min(round(count**0.5) + 1, count - 1)
    excess = ascending[count - tail :].sum() - tail * ascending.item(-tail - 1) + _DOUBT * top / count
    chances *= (1 + np.maximum(both - top, 0) / excess) ** -(tail + _PRIOR_SHAPE)
    return (1 - _DRIFT_CHANCE) * chances[0] + _DRIFT_CHANCE * chances[1]


def _candidates(tail: Tail) -> Floats:
    top = tail.past.item(-1)
    above = top * (_ABOVE_A_LONE_SAMPLE if len(tail.past) == 1 else _ABOVE)
    return (
        np.concatenate([tail.least + (top - tail.least) * _STEPS_BELOW, above]) if tail.least < top else above
    )
