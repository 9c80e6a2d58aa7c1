"""The chance that the next instance needs more than some amount, given past samples in ascending order."""

import numpy as np

from tracehub.estimates.methods.sizing.trend import DOUBT, Floats

# Other machines or another batch of inputs can move all instances at once, which no one run shows.
_DRIFT_CHANCE = 0.1
_DRIFT = 1.01
_PRIOR_SHAPE = 2


def chance_of_exceeding(ascending: Floats, amounts: Floats) -> Floats:
    count, top = len(ascending), ascending.item(-1)
    both = np.array([amounts, amounts / _DRIFT])
    # A new sample is as likely to take any rank among the old ones.
    chances = np.interp(both, ascending, np.arange(count, 0, -1) / (count + 1))
    # Above them all the tail is exponential, with an uncertain scale read from the highest few.
    tail = min(round(count**0.5) + 1, count - 1)
    excess = ascending[count - tail :].sum() - tail * ascending.item(-tail - 1) + DOUBT * top / count
    chances *= (1 + np.maximum(both - top, 0) / excess) ** -(tail + _PRIOR_SHAPE)
    return (1 - _DRIFT_CHANCE) * chances[0] + _DRIFT_CHANCE * chances[1]
