"""The plans that a network may answer: those like one that it learned from."""

from dataclasses import dataclass

import numpy as np

from encoders.dag_transformer.columns import stack
from encoders.data import Graphs

# Training on a denser DAG would take gigabytes.
MAX_EDGES = 60_000
# Two plans are alike if their numbers of tasks, and their tasks' geometric means, are within these factors.
_TASKS_FACTOR = 3
_FACTORS = {"instances": 16, "requested cores": 4, "requested memory": 4, "requested seconds": 8}
_CELLS_PER_FACTOR = 4
_UNSTATED = -10_000


def is_informative(graphs: Graphs) -> np.ndarray:
    """[graphs]. A lone job is known only by its request, and a bare DAG only by its edges: neither tells the work."""
    stated = ~np.isnan(graphs.nodes["requested cores"]) | ~np.isnan(graphs.nodes["requested memory"])
    return (graphs.sizes > 1) & (2 * np.bincount(graphs.owners, stated) > graphs.sizes)


@dataclass
class Support:
    cells: np.ndarray  # [sizes, occupied cells] of a grid over the plans' logarithmic sizes

    @classmethod
    def of(cls, graphs: Graphs) -> "Support":
        return cls(np.unique(_cells(graphs), axis=1))

    def contains(self, graphs: Graphs) -> np.ndarray:
        """[graphs]"""
        gaps = [np.abs(self.cells - cell[:, None]).max(0).min() for cell in _cells(graphs).T]
        return (np.array(gaps) <= _CELLS_PER_FACTOR) & is_informative(graphs)


def _cells(graphs: Graphs) -> np.ndarray:
    logs = np.log(np.maximum(stack(graphs.nodes, [*_FACTORS]), 0.01)) / np.log([*_FACTORS.values()])
    known = ~np.isnan(logs)
    sums, counts = (
        np.add.reduceat(each, graphs.offsets[:-1], dtype=float) for each in (np.where(known, logs, 0), known)
    )
    means = np.where(counts, _CELLS_PER_FACTOR * sums / np.maximum(counts, 1), _UNSTATED)
    tasks = _CELLS_PER_FACTOR * np.log(graphs.sizes) / np.log(_TASKS_FACTOR)
    # The nudge keeps a mean on a cell's border from falling on either side by the order of its sum.
    return np.floor(np.vstack([tasks, means.T]) + 1e-6).astype(np.int16)
