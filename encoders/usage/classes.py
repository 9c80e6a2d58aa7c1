"""Low, medium and high: K-means on the logarithms of the mean and the maximum of a task's instances."""

from dataclasses import dataclass

import numpy as np

from encoders.usage.columns import CLASSED, log_usage

CLASSES = 3
UNKNOWN = -1
_SPARE_STEP = np.log(4)
_SOFTNESS = 0.18


@dataclass
class ResourceClasses:
    centres: np.ndarray  # [cpu and memory, low to high, log mean and log maximum]; NaN where never measured
    memory_floor: float

    @classmethod
    def fit(cls, usage: np.ndarray, memory_floor: float) -> "ResourceClasses":
        points = log_usage(usage, memory_floor)[:, CLASSED].reshape(-1, 2, 2)
        return cls(np.stack([_centres(points[:, 0]), _centres(points[:, 1])]), memory_floor)

    def labels(self, usage: np.ndarray) -> np.ndarray:
        """[..., usage columns] -> [..., 2]: the nearest centre for CPU and for memory, or `UNKNOWN`."""
        distances = self._squared_distances(usage)
        return np.where(np.isnan(distances[..., 0]), UNKNOWN, distances.argmin(-1))

    def soft_labels(self, usage: np.ndarray) -> np.ndarray:
        """[..., 2, classes]: a task near a border counts for both sides, as it might have fallen on either."""
        distances = self._squared_distances(usage)
        spacing = np.square(np.diff(self.centres, axis=1)).sum(-1).min(-1, keepdims=True)
        odds = np.exp((distances.min(-1, keepdims=True) - distances) / (_SOFTNESS * spacing))
        # Shares too small to matter would be slow to compute with in single precision.
        return np.nan_to_num(odds / odds.sum(-1, keepdims=True)).round(6)

    def _squared_distances(self, usage: np.ndarray) -> np.ndarray:
        points = log_usage(usage, self.memory_floor)[..., CLASSED].reshape(*usage.shape[:-1], 2, 1, 2)
        return np.square(points - self.centres).sum(-1)


def one_hot(labels: np.ndarray) -> np.ndarray:
    """[...] -> [..., classes], all zero where the label is `UNKNOWN`."""
    return labels[..., None] == np.arange(CLASSES)


def _centres(points: np.ndarray) -> np.ndarray:
    # scikit-learn takes 100 MB, which a process that only answers plans must not pay.
    from sklearn.cluster import KMeans

    distinct, counts = np.unique(points[~np.isnan(points[:, 0])].round(6), axis=0, return_counts=True)
    if not len(distinct):
        return np.full((CLASSES, 2), np.nan)
    if len(distinct) < CLASSES:
        return _spread_out(distinct)
    fitted = KMeans(CLASSES, n_init=8, tol=1e-7, random_state=0).fit(distinct, sample_weight=counts)
    centres = fitted.cluster_centers_.round(6)
    return centres[centres.sum(1).argsort()]


def _spread_out(points: np.ndarray) -> np.ndarray:
    """One point is medium. Two are low and high."""
    low, high = (points[0] - _SPARE_STEP, points[0] + _SPARE_STEP) if len(points) == 1 else points
    return np.stack([low, (low + high) / 2, high])
