"""The stored plans that lie nearest in the embedding."""

import numpy as np
from scipy.spatial import KDTree

# A neighbour may be up to twice as far as the true one, which keeps a search short in any number of plans.
_SLACK = 1.0


class Index:
    def __init__(self, points: np.ndarray, included: np.ndarray) -> None:
        self._rows = np.flatnonzero(included)
        self._tree = KDTree(points[self._rows], leafsize=24, balanced_tree=False)

    def __len__(self) -> int:
        return len(self._rows)

    def nearest(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows, [points, at most `count`], the nearest first. The index must not be empty."""
        distances, found = self._tree.query(points, min(count, len(self)), eps=_SLACK)
        # Rounded, because an embedding's last bits depend on the batch that it was computed in.
        return distances.reshape(len(points), -1).round(5), self._rows[found.reshape(len(points), -1)]
