"""The stored plans that lie nearest in the embedding."""

import numpy as np
from scipy.spatial import KDTree

# A neighbour may be further than the true one by this share, which keeps a search short. Among many plans,
# a search is longer and the next best is closer.
_SLACK, _SLACK_AMONG_MANY, _MANY = 1.0, 4.0, 15_000


class Index:
    def __init__(self, points: np.ndarray, included: np.ndarray) -> None:
        self._rows = np.flatnonzero(included)
        self._tree = KDTree(points[self._rows], leafsize=24, balanced_tree=False)

    def __len__(self) -> int:
        return len(self._rows)

    def nearest(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows, [points, at most `count`], the nearest first. The index must not be empty."""
        slack = _SLACK if len(self) < _MANY else _SLACK_AMONG_MANY
        distances, found = self._tree.query(points, min(count, len(self)), eps=slack)
        # Rounded, because an embedding's last bits depend on the batch that it was computed in.
        return distances.reshape(len(points), -1).round(5), self._rows[found.reshape(len(points), -1)]
