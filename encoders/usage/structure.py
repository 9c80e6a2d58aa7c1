"""How the DAG enters the transformer: a position for each task, and who may attend to whom."""

from functools import cache

import numpy as np

from encoders.data import Graphs, ragged_rows
from encoders.usage.columns import DEPTH

# What the attended task is to the attending one.
ITSELF, PARENT, CHILD = RELATIONS = range(3)


def turns(graphs: Graphs) -> np.ndarray:
    """Each task's place in its run, by depth and then as listed."""
    order = np.lexsort((graphs.nodes[:, DEPTH], graphs.owners))
    return order.argsort() - graphs.offsets[graphs.owners]


def position_encoding(depths: np.ndarray, width: int) -> np.ndarray:
    """[tasks] -> [tasks, width], sinusoidal in the longest path from a root (Yu et al., section 3.4.2).

    P[t, 2i] = sin(depth[t] / 10000^(2i / width)), and P[t, 2i + 1] is the cosine of the same angle.
    """
    return _positions(1 << int(depths.max()).bit_length(), width).take(depths, 0)


@cache
def _positions(count: int, width: int) -> np.ndarray:
    angles = np.arange(count)[:, None] * 10_000 ** (np.arange(0, width, 2) / -width)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, width)


def dag_mask(graphs: Graphs) -> np.ndarray:
    """[3, pairs]: attending task, attended task, relation. A task sees itself, its parents and its children.

    These are the zeros of the paper's matrix M (section 3.4.3.2). As a list they grow with the edges,
    where the matrix grows with the square of the tasks.
    """
    tasks, edges = np.arange(len(graphs.nodes)), len(graphs.parents)
    attending = [tasks, graphs.children, graphs.parents]
    attended = [tasks, graphs.parents, graphs.children]
    relations = np.arange(len(RELATIONS)).repeat([len(tasks), edges, edges])
    return np.concatenate([*attending, *attended, relations]).reshape(3, -1)


def no_mask(graphs: Graphs) -> np.ndarray:
    """As `dag_mask`, with every pair of one DAG's tasks and nothing to tell them apart."""
    attended, offsets = ragged_rows(graphs.offsets, graphs.owners)
    attending = np.arange(len(graphs.nodes)).repeat(np.diff(offsets))
    return np.stack([attending, attended, np.full_like(attended, ITSELF)])
