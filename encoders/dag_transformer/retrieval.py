"""Finding earlier tasks that stood in a like place of a like plan.

A task has one hash for each level of likeness. The high bits stand for its surroundings and the low bits hold
its size, so in a sorted list the like tasks lie side by side, with the nearest in size around it.
"""

from dataclasses import dataclass

import numpy as np

from encoders.dag_transformer.columns import stack
from encoders.data import Graphs

LEVELS = 3
PER_LEVEL = 16
NONE = -1
# The features by which attention tells the retrieved tasks apart.
RETRIEVAL_KEYS = (
    *("instances", "mean instances of parents", "mean instances of children", "mean instances of run"),
    "most instances",
    *(
        f"mean {name} of {tasks}"
        for tasks in ("parents", "roots")
        for name in ("cpu mean", "memory mean", "runtime p10", "runtime p50")
    ),
)

_FOLDS = 12
_SIZE_BITS = 24
_SIZE_MASK = np.uint64((1 << _SIZE_BITS) - 1)
_ODD = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def task_hashes(graphs: Graphs) -> np.ndarray:
    """[tasks, LEVELS], by two rounds of Weisfeiler-Lehman hashing: the same place among the same edges and
    requests; the same requests of the task, its parents and its children; the same place among the same edges."""
    tasks, starts, count = graphs.nodes, graphs.offsets[:-1], len(graphs.nodes)
    requests = np.fmax(stack(tasks, ("requested cores", "requested memory", "requested seconds")), -1)
    # The first half of each array hashes requests, and the second depths.
    halves = requests.astype(np.float32).view(np.uint32) @ _ODD, tasks["depth"].astype(np.uint64)
    labels = _mixed(np.concatenate(halves) + _ODD[0])
    parents, children = (np.concatenate([ends, ends + count]) for ends in (graphs.parents, graphs.children))
    near = _absorb_neighbours(labels, parents, children)
    far = _absorb_neighbours(near, parents, children).reshape(2, -1)
    place = _mixed(far + (np.add.reduceat(far, starts, 1) * _ODD[2]).take(graphs.owners, 1))
    instances = tasks["instances"].astype(np.float64)
    in_plan = np.add.reduceat(instances, starts)[graphs.owners]
    size = (np.log([instances, in_plan]) * 128).astype(np.uint64)  # 12 bits each
    hashes = np.array([place[0], near[:count], place[1]])
    return (hashes << _SIZE_BITS | (size[0] << _SIZE_BITS // 2 | size[1])).T


def shape_hashes(graphs: Graphs) -> np.ndarray:
    """[graphs]: DAGs with the same edges share theirs."""
    return (np.maximum.reduceat(task_hashes(graphs)[:, -1], graphs.offsets[:-1]) >> _SIZE_BITS).astype(
        np.int64
    )


def _absorb_neighbours(labels: np.ndarray, parents: np.ndarray, children: np.ndarray) -> np.ndarray:
    sums = labels.copy()
    np.add.at(sums, children, labels[parents] * _ODD[0])
    np.add.at(sums, parents, labels[children] * _ODD[1])
    return _mixed(sums)


def _mixed(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> 30) * _ODD[1]
    return values ^ values >> 27


@dataclass
class RetrievalIndex:
    hashes: np.ndarray  # ascending
    rows: np.ndarray  # the task that has each

    @classmethod
    def of(cls, graphs: Graphs, usable: np.ndarray) -> "RetrievalIndex":
        """Among equal hashes, the later tasks come first."""
        tasks = np.flatnonzero(usable)[::-1]
        hashes = task_hashes(graphs)[tasks].ravel()
        order = hashes.argsort(kind="stable")
        return cls(hashes[order], tasks[order // LEVELS].astype(np.int32))

    def search(self, hashes: np.ndarray) -> np.ndarray:
        """[tasks, LEVELS] -> [tasks, LEVELS * PER_LEVEL]: rows, or `NONE`."""
        if not len(self.hashes):
            return np.full((len(hashes), LEVELS * PER_LEVEL), NONE, np.int32)
        hashes = hashes.ravel()
        bounds = np.array([hashes & ~_SIZE_MASK, hashes, hashes + 1, hashes | _SIZE_MASK])
        first, equal, past_equal, past = self.hashes.searchsorted(bounds)
        centred = np.minimum(equal, (equal + past_equal - PER_LEVEL) // 2)
        places = np.maximum(first, np.minimum(centred, past - PER_LEVEL))[:, None] + np.arange(PER_LEVEL)
        rows = np.where(places < past[:, None], self.rows.take(places, mode="clip"), NONE)
        return rows.reshape(-1, LEVELS * PER_LEVEL)

    def search_out_of_fold(self, graphs: Graphs) -> np.ndarray:
        """For the indexed runs themselves, in folds by time: runs of one minute agree more than later ones will."""
        hashes, folds = task_hashes(graphs), graphs.owners * _FOLDS // len(graphs)
        found = np.empty((len(folds), LEVELS * PER_LEVEL), np.int32)
        for fold in np.unique(folds):
            others = folds[self.rows] != fold
            found[folds == fold] = RetrievalIndex(self.hashes[others], self.rows[others]).search(
                hashes[folds == fold]
            )
        return found
