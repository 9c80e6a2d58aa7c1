"""Finding a task's precedents: earlier tasks that stood in a like place of a like plan.

A task has one key for each level of likeness. The high bits hash its surroundings, and the low bits hold its
size, so in a sorted list its precedents lie side by side with the nearest in size around it.
"""

from dataclasses import dataclass

import numpy as np

from encoders.data import Graphs
from encoders.usage.columns import DEPTH, INSTANCES, REQUESTS

LEVELS = 3
PER_LEVEL = 16
PEER_GROUPS = 3
SIZE_BITS = 24
NONE = 0  # precedents are counted from 1

_PERIODS = 12
_SIZE_MASK = np.uint64((1 << SIZE_BITS) - 1)
_ODD = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def precedent_keys(graphs: Graphs) -> np.ndarray:
    """[tasks, LEVELS]: the same place among the same edges and requests; the same requests of the task, its
    parents and its children; the same place among the same edges."""
    nodes, starts = graphs.nodes, graphs.offsets[:-1]
    # The first half of each array hashes requests, and the second depths.
    count = len(nodes)
    labels = _mixed(
        np.concatenate([_hashed_requests(nodes) + _ODD[0], nodes[:, DEPTH].astype(np.uint64) + _ODD[1]])
    )
    parents, children = (np.concatenate([ends, ends + count]) for ends in (graphs.parents, graphs.children))
    near = _absorb_neighbours(labels, parents, children)
    far = _absorb_neighbours(near, parents, children).reshape(2, -1)
    place = _mixed(far + (np.add.reduceat(far, starts, 1) * _ODD[2]).take(graphs.owners, 1))
    instances = nodes[:, INSTANCES].astype(np.float64)
    in_plan = np.add.reduceat(instances, starts)[graphs.owners]
    size = (np.log([instances, in_plan]) * 128).astype(np.uint64)  # 12 bits each
    hashes = np.array([place[0], near[:count], place[1]])
    return (hashes << SIZE_BITS | (size[0] << SIZE_BITS // 2 | size[1])).T


def peer_groups(graphs: Graphs, keys: np.ndarray) -> np.ndarray:
    """[tasks, PEER_GROUPS]: a number that a task shares with those of its own run that have the same depth,
    the same requests and instances, or the same requests around them."""
    nodes = graphs.nodes
    kinds = [
        nodes[:, DEPTH].astype(np.uint64),
        _hashed_requests(nodes) + (nodes[:, INSTANCES].astype(np.uint64) << 40),
        keys[:, 1] >> SIZE_BITS,
    ]
    hashes = _mixed(np.array(kinds).T + _ODD) + graphs.owners.astype(np.uint64)[:, None]
    return np.sort(hashes, axis=None).searchsorted(hashes)


def _hashed_requests(nodes: np.ndarray) -> np.ndarray:
    return np.fmax(nodes[:, REQUESTS], -1).astype(np.float32).view(np.uint32) @ _ODD


def _absorb_neighbours(labels: np.ndarray, parents: np.ndarray, children: np.ndarray) -> np.ndarray:
    sums = labels.copy()
    np.add.at(sums, children, labels[parents] * _ODD[0])
    np.add.at(sums, parents, labels[children] * _ODD[1])
    return _mixed(sums)


def _mixed(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> 30) * _ODD[1]
    return values ^ values >> 27


@dataclass
class PrecedentIndex:
    keys: np.ndarray  # ascending
    rows: np.ndarray  # the task that has each key, counted from 1

    @classmethod
    def of(cls, keys: np.ndarray, usable: np.ndarray) -> "PrecedentIndex":
        """Among equal keys, the later tasks come first."""
        tasks = np.flatnonzero(usable)[::-1]
        flat = keys[tasks].ravel()
        order = flat.argsort(kind="stable")
        return cls(flat[order], (tasks[order // LEVELS] + 1).astype(np.int32))

    def from_other_periods(self, graphs: Graphs, keys: np.ndarray) -> np.ndarray:
        """`find`, for the indexed runs themselves: those of one minute agree more than a later one will."""
        periods = graphs.owners * _PERIODS // len(graphs)
        precedents = np.zeros((len(periods), LEVELS * PER_LEVEL), np.int32)
        for period in np.unique(periods):
            within = periods == period
            kept = ~within[self.rows - 1]
            precedents[within] = PrecedentIndex(self.keys[kept], self.rows[kept]).find(keys[within])
        return precedents

    def find(self, keys: np.ndarray) -> np.ndarray:
        """[tasks, LEVELS] -> [tasks, LEVELS * PER_LEVEL]: rows, or `NONE`."""
        if not len(self.keys):
            return np.full((len(keys), LEVELS * PER_LEVEL), NONE, np.int32)
        keys = keys.ravel()
        bounds = np.array([keys & ~_SIZE_MASK, keys, keys + 1, keys | _SIZE_MASK])
        first, equal, past_equal, past = self.keys.searchsorted(bounds)
        centred = np.minimum(equal, (equal + past_equal - PER_LEVEL) // 2)
        start = np.maximum(first, np.minimum(centred, past - PER_LEVEL))
        places = start[..., None] + np.arange(PER_LEVEL)
        rows = self.rows.take(places, mode="clip") * (places < past[..., None])
        return rows.reshape(-1, LEVELS * PER_LEVEL)
