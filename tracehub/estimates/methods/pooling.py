"""Weights that keep one account from outvoting the others, however many runs it sends."""

import numpy as np


def account_weights(accounts: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """A weight in (0, 1] for each run. `groups`, such as fingerprints, are weighed apart from one another.

    An account's runs together weigh at most as much as those of its group's median account (the lower of
    two). So a sole contributor loses nothing, and the largest one never outweighs the next.
    """
    if groups is None:
        groups = np.zeros(len(accounts), np.int64)
    group_of_run = np.unique(groups, return_inverse=True)[1]
    account_of_run = np.unique(accounts, return_inverse=True)[1]
    pairs, pair_of_run, counts = np.unique(
        group_of_run * len(accounts) + account_of_run, return_inverse=True, return_counts=True
    )
    group_of_pair = pairs // max(len(accounts), 1)
    members = np.bincount(group_of_pair)
    ascending = counts[np.lexsort((counts, group_of_pair))]
    caps = ascending[members.cumsum() - members + (members - 1) // 2]
    return np.minimum(1, caps[group_of_pair] / counts)[pair_of_run]
