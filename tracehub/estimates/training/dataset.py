"""The validation split, for every model."""

import numpy as np

from encoders.statistics import ranks_within

VALIDATION_SHARE = 0.2
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def validation_split(workspaces: np.ndarray, starts: np.ndarray, configurations: np.ndarray) -> np.ndarray:
    """Which of one engine's runs to hold out: the newest fifth of each workspace's.

    `starts` is NaN where unknown. Such runs are drawn by `configurations`, 64-bit hashes of plan and
    metadata, so that repeats stay on one side. Of runs that started together, the last given count as newest.
    """
    lateness = (configurations.astype(np.int64).view(np.uint64) * _GOLDEN_RATIO >> 11) / 2**53
    dated = ~np.isnan(starts)
    lateness[dated] = ranks_within(workspaces[dated], starts[dated])
    return lateness > 1 - VALIDATION_SHARE
