"""Order statistics of many groups at once."""

import numpy as np


def grouped_quantile(
    values: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray, share: float = 0.5
) -> np.ndarray:
    """A weighted quantile for each of the groups 0 to `count` - 1, or NaN for an empty one.

    A value stands in the middle of its weight, so equal weights give the ordinary median.
    """
    result = np.full(count, np.nan)
    if not len(values):
        return result
    order = np.lexsort((weights, values, groups))
    values, groups, weights = values[order], groups[order], weights[order]
    positions = weights.cumsum() - weights / 2
    present, firsts = np.unique(groups, return_index=True)
    lasts = np.append(firsts[1:], len(groups)) - 1
    wanted = positions[firsts] - weights[firsts] / 2 + share * np.add.reduceat(weights, firsts)
    result[present] = np.interp(wanted.clip(positions[firsts], positions[lasts]), positions, values)
    return result


def quantile(values: np.ndarray, weights: np.ndarray, share: float = 0.5) -> float:
    return float(grouped_quantile(values, np.zeros(len(values), np.int64), 1, weights, share)[0])


def ranks_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where each value lies in its group, between 0 and 1. Ties keep their order."""
    order = np.lexsort((values, groups))
    _, firsts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    ranks = np.empty(len(values))
    ranks[order] = (np.arange(len(values)) - firsts.repeat(sizes) + 0.5) / sizes.repeat(sizes)
    return ranks


def find(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each wanted key's position, or -1."""
    if not len(ascending):
        return np.full(wanted.shape, -1)
    # In ascending order, each search finds most of its path in the processor's cache.
    order, positions = wanted.argsort(axis=None), np.empty(wanted.shape, np.intp)
    positions.flat[order] = np.minimum(ascending.searchsorted(wanted.take(order)), len(ascending) - 1)
    return np.where(ascending[positions] == wanted, positions, -1)
