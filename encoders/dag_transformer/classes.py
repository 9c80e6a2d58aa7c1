"""Low, medium and high: K-means on the logarithms of the mean and the maximum of a task's instances."""

from dataclasses import dataclass

import numpy as np

from encoders.dag_transformer.columns import stack

RESOURCES = ("cpu", "memory")
CLASSES = 3
UNKNOWN = -1
_SPARE_STEP = np.log(4)
_SOFTNESS = 0.18


def class_points(tasks: np.ndarray) -> np.ndarray:
    """[tasks, cpu and memory, log mean and log maximum]"""
    return stack(tasks, ("cpu mean", "cpu max", "memory mean", "memory max")).reshape(-1, 2, 2)


def one_hot(labels: np.ndarray) -> np.ndarray:
    """[...] -> [..., classes], all zero where the label is `UNKNOWN`."""
    return labels[..., None] == np.arange(CLASSES)


@dataclass
class ResourceClasses:
    centres: np.ndarray  # [cpu and memory, low to high, log mean and log maximum]; NaN where never measured
    floors: np.ndarray  # [cpu and memory]: traces round small amounts to 0, which has no logarithm

    @classmethod
    def fit(cls, points: np.ndarray, weights: np.ndarray, floors: np.ndarray) -> "ResourceClasses":
        """`points` are `class_points`, with a weight for each."""
        return cls(
            np.stack([_centres(of_resource, weights) for of_resource in points.swapaxes(0, 1)]), floors
        )

    def labels(self, usage: np.ndarray) -> np.ndarray:
        """[..., cpu and memory, mean and maximum] in real units -> [..., cpu and memory]."""
        return self.nearest(np.log(np.maximum(usage, self.floors[:, None])))

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """`labels`, for `class_points`."""
        distances = self._squared_distances(points)
        return np.where(np.isnan(distances[..., 0]), UNKNOWN, distances.argmin(-1))

    def soft_labels(self, points: np.ndarray) -> np.ndarray:
        """[tasks, cpu and memory, classes]: a task near a border might have fallen on either side."""
        distances = self._squared_distances(points)
        spacing = np.square(np.diff(self.centres, axis=1)).sum(-1).min(-1, keepdims=True)
        odds = np.exp((distances.min(-1, keepdims=True) - distances) / (_SOFTNESS * spacing))
        # Shares too small to matter would be slow to compute with in single precision.
        return np.nan_to_num(odds / odds.sum(-1, keepdims=True)).round(6)

    def _squared_distances(self, points: np.ndarray) -> np.ndarray:
        return np.square(points[..., None, :] - self.centres).sum(-1)


def _centres(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # scikit-learn takes 100 MB, which a process that only answers plans must not pay.
    from sklearn.cluster import KMeans

    known = ~np.isnan(points[:, 0]) & (weights > 0)
    distinct, inverse = np.unique(points[known].round(6), axis=0, return_inverse=True)
    if not len(distinct):
        return np.full((CLASSES, 2), np.nan)
    if len(distinct) < CLASSES:
        # One point is medium. Two are low and high.
        low, high = distinct if len(distinct) == 2 else (distinct[0] - _SPARE_STEP, distinct[0] + _SPARE_STEP)
        return np.stack([low, (low + high) / 2, high])
    kmeans = KMeans(CLASSES, n_init=8, tol=1e-7, random_state=0)
    centres = kmeans.fit(distinct, sample_weight=np.bincount(inverse, weights[known])).cluster_centers_.round(
        6
    )
    return centres[centres.sum(1).argsort()]
