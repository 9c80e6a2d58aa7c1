"""What the plan says about each task, and the scales that bring features near 0 and 1."""

from dataclasses import dataclass

import numpy as np

from encoders.graphs import Graphs
from encoders.usage.columns import DEPTH, INSTANCES, PLAN

# The columns of `plan_features` that are compared with a precedent's come first.
COMPARED_FEATURES = 6
PLAN_FEATURES = 24
_LOG_OFFSET = 0.01
_LIMIT = 6.0


def plan_features(graphs: Graphs) -> np.ndarray:
    """[tasks, PLAN_FEATURES], on a log scale; NaN where the plan does not say or the neighbour is absent."""
    nodes, owners, starts = graphs.nodes, graphs.owners, graphs.offsets[:-1]
    own = np.log(nodes[:, PLAN].astype(np.float64) + _LOG_OFFSET)
    asked = own[:, [0, 2, 3]]  # instances, cores, memory
    of_parents = _mean_into(graphs.children, asked[graphs.parents], graphs.in_degrees)
    of_children = _mean_into(graphs.parents, asked[graphs.children], graphs.out_degrees)
    of_plan = (np.add.reduceat(asked, starts) / graphs.sizes[:, None])[owners]
    depths = nodes[:, DEPTH].astype(np.float64)
    below = np.maximum.reduceat(depths, starts)[owners] - depths
    counts = np.log1p([graphs.sizes[owners], depths, below, graphs.in_degrees, graphs.out_degrees])
    instances = nodes[:, INSTANCES]
    ends = [(graphs.children, graphs.parents), (graphs.parents, graphs.children)]
    flows = [np.bincount(near, instances[far], len(nodes)) for near, far in ends]
    columns = [
        own[:, :2].T,
        [of_parents[:, 0], of_children[:, 0], of_plan[:, 0]],
        counts,
        own[:, 2:].T,
        of_parents[:, 1:].T,
        of_children[:, 1:].T,
        of_plan[:, 1:].T,
        [np.maximum.reduceat(own[:, 0], starts)[owners], own[:, 0] - of_parents[:, 0], own[:, 0] < 0.5],
    ]
    return np.concatenate([*columns, np.log1p(flows)]).T


def _mean_into(receivers: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, receivers, values)
    return sums / np.where(counts, counts, np.nan)[:, None]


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
        scaled = ((values - self.centre) / self.spread).clip(-_LIMIT, _LIMIT)
        scaled[np.isnan(scaled)] = 0
        return scaled

    def restore(self, scaled: np.ndarray, columns: list[int]) -> np.ndarray:
        """NaN in a column that had no value to be scaled by."""
        return scaled.clip(-_LIMIT, _LIMIT) * self.spread[columns] + self.centre[columns]
