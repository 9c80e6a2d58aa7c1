"""Running an exported graph encoder, and searching among its points."""

import numpy as np
from scipy.spatial import KDTree

from encoders.features import Features
from encoders.inference import ExportedModule

# A neighbour may be further than the true one by this share, which keeps a search short. Among many points,
# a search is longer and the next best is closer.
_SLACK, _SLACK_AMONG_MANY, _MANY = 1.0, 4.0, 15_000
_TASKS_AT_A_TIME = 2000  # few enough to stay in the processor's cache


def network_inputs(features: Features) -> dict[str, np.ndarray]:
    """The arguments of `GraphEncoder.forward`."""
    graphs = features.graphs
    edges = np.array([graphs.parents, graphs.children], np.int64)
    return {
        "tasks": graphs.nodes,
        "edge_index": edges,
        "batch": graphs.owners,
        "plans": features.plans.values,
    }


def embed(encoder: ExportedModule, features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Embeddings and log runtimes, in bounded memory."""
    parts = [
        encoder(**network_inputs(features.take(piece))) for piece in features.graphs.pieces(_TASKS_AT_A_TIME)
    ]
    embeddings, log_runtimes = map(np.concatenate, zip(*parts, strict=True))
    return embeddings, log_runtimes


class NearestNeighbours:
    def __init__(self, points: np.ndarray, included: np.ndarray | None = None) -> None:
        self._rows = np.arange(len(points)) if included is None else np.flatnonzero(included)
        self._tree = KDTree(points[self._rows], leafsize=24, balanced_tree=False)

    def __len__(self) -> int:
        return len(self._rows)

    def __call__(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows, [points, at most `count`], the nearest first. There must be one."""
        slack = _SLACK if len(self) < _MANY else _SLACK_AMONG_MANY
        distances, found = self._tree.query(points, min(count, len(self)), eps=slack)
        # Rounded, because an embedding's last bits depend on the batch that it was computed in.
        return distances.reshape(len(points), -1).round(5), self._rows[found.reshape(len(points), -1)]
