"""What the plan says about each task, and the scales that bring features near 0 and 1."""

from dataclasses import dataclass

import numpy as np

from encoders.data import Graphs
from encoders.usage.arrays import clip, sum_into
from encoders.usage.columns import DEPTH, INSTANCES, PLAN

# The columns of `plan_features` that are compared with a precedent's come first.
COMPARED_FEATURES = 6
PLAN_FEATURES = 24
_LOG_OFFSET = 0.01
_LIMIT = 6.0
_ASKED = np.array([0, 2, 3])  # instances, cores and memory, within the plan's columns
# `plan_features` works out like columns together. This is the order in which they were learned.
_ORDER = np.array([0, 1, 5, 8, 11, 14, 15, 16, 17, 18, 2, 3, 4, 6, 7, 9, 10, 12, 13, 21, 22, 23, 19, 20])


def plan_features(graphs: Graphs) -> np.ndarray:
    """[tasks, PLAN_FEATURES], on a log scale; NaN where the plan does not say or the neighbour is absent."""
    nodes, owners, starts, count = graphs.nodes, graphs.owners, graphs.offsets[:-1], len(graphs.nodes)
    own = np.log(nodes[:, PLAN].astype(np.float64) + _LOG_OFFSET)
    asked, depths = own.take(_ASKED, 1), nodes[:, DEPTH]
    # The first half of the rows is about each task's parents, and the second about its children.
    near = np.concatenate([graphs.children, graphs.parents + count])
    far = np.concatenate([graphs.parents, graphs.children])
    degrees = np.bincount(near, minlength=2 * count)
    around = sum_into(near, asked.take(far, 0), 2 * count) / np.where(degrees, degrees, np.nan)[:, None]
    flows = np.bincount(near, nodes[far, INSTANCES], 2 * count)
    below = np.maximum.reduceat(depths, starts)[owners] - depths
    counts = np.concatenate([graphs.sizes[owners], depths, below, degrees, flows])
    instances = own[:, 0]
    most = np.maximum.reduceat(instances, starts)[owners]
    columns = [
        own,
        around[:count],
        around[count:],
        (np.add.reduceat(asked, starts) / graphs.sizes[:, None]).take(owners, 0),
        np.log1p(counts).reshape(-1, count).T,
        np.array([most, instances - around[:count, 0], instances < 0.5]).T,
    ]
    return np.concatenate(columns, 1).take(_ORDER, 1)


@dataclass
class Scale:
    centre: np.ndarray
    spread: np.ndarray  # NaN for a column that never varied: the network has learned nothing of it

    @classmethod
    def standard(cls, values: np.ndarray, least_spread: float = 0) -> "Scale":
        known = np.ma.masked_invalid(values)
        return cls._of(known.mean(0), np.maximum(known.std(0), least_spread))

    @classmethod
    def min_max(cls, values: np.ndarray) -> "Scale":
        known = np.ma.masked_invalid(values)
        return cls._of(known.min(0), known.max(0) - known.min(0))

    @classmethod
    def _of(cls, centre: np.ma.MaskedArray, spread: np.ma.MaskedArray) -> "Scale":
        return cls(centre.filled(np.nan), np.where(spread.filled(0) > 1e-6, spread.filled(0), np.nan))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Bounded, so that a plan far from the training data is answered like the nearest within it."""
        scaled = clip((values - self.centre) / self.spread, -_LIMIT, _LIMIT)
        scaled[np.isnan(scaled)] = 0
        return scaled

    def restore(self, scaled: np.ndarray, columns: list[int]) -> np.ndarray:
        """NaN in a column that had no value to be scaled by."""
        return clip(scaled, -_LIMIT, _LIMIT) * self.spread.take(columns) + self.centre.take(columns)
