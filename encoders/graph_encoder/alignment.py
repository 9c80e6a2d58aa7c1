"""Which node of one DAG is which node of another, by graduated assignment (Gold and Rangarajan 1996).

Two nodes match as far as their parents and their children do. The assignment is soft, so nodes that nothing
tells apart share their matches evenly, whatever their order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MOST_NODES = 250  # the work is cubic

# Each node's parents, which come before it.
Parents = Sequence[Sequence[int]]

_SHARPNESS = np.geomspace(5, 25, 10)
_SINKHORN_STEPS = 25
_PLACE_WEIGHT = 0.2
_SMOOTHING = 0.5  # two nodes with no parents agree on them
# Unrelated DAGs agree this far by chance, and small ones further.
_CHANCE, _CHANCE_EDGES = 0.55, 4


class Assignment(NamedTuple):
    shares: np.ndarray  # [nodes, other nodes]; a row or a column adds up to at most 1
    support: np.ndarray  # the same shape: from 0 to 1, how far the two nodes' neighbours match
    agreement: float  # the share of the two DAGs' weighted edges that the assignment maps onto each other
    significance: float  # above 0 where that is more than chance


class Structure:
    def __init__(self, parents: Parents) -> None:
        count = len(parents)
        edges, ancestors, depths = np.zeros((count, count)), np.eye(count, dtype=bool), np.zeros(count)
        for node, its in enumerate(map(list, parents)):
            if its:
                edges[node, its] = 1
                ancestors[node] |= ancestors[its].any(axis=0)
                depths[node] = depths[its].max() + 1
        reach = ancestors - np.eye(count)
        # Versions of a pipeline differ most in edges that a longer path implies, so the others count twice.
        direct = edges * (edges @ reach == 0)
        relations = np.array([edges, edges.T, direct, direct.T])
        # A neighbour of many nodes, such as a final report, says little about each.
        relations /= np.maximum(relations.sum(axis=1, keepdims=True), 1)
        self.relations, self.degrees = np.sqrt(relations), relations.sum(axis=2)
        self.edges, self.edge_count = (
            edges / np.sqrt(np.maximum(edges.sum(axis=1, keepdims=True), 1)),
            edges.sum(),
        )
        counts = np.log1p([reach.sum(axis=1), reach.sum(axis=0), edges.sum(axis=1), edges.sum(axis=0)])
        self.places = np.vstack([depths / max(depths.max(), 1), counts / np.log1p(count)])


def assign(ours: Structure, theirs: Structure, costs: np.ndarray | float = 0) -> Assignment:
    """`costs` [nodes, other nodes] is what else speaks against a match; 1 is as much as no common parent."""
    costs = costs + _PLACE_WEIGHT * np.abs(ours.places[:, :, None] - theirs.places[:, None]).sum(axis=0)
    degrees = ours.degrees[:, :, None] + theirs.degrees[:, None] + _SMOOTHING
    transposed, support = theirs.relations.transpose(0, 2, 1), np.full(costs.shape, 0.5)
    for sharpness in _SHARPNESS:
        shares = _sinkhorn(np.exp(sharpness * (2 * support - costs)))
        support = ((2 * ours.relations @ shares @ transposed + _SMOOTHING) / degrees).mean(axis=0)
    common = np.minimum(ours.edges @ shares, shares @ theirs.edges).sum()
    # Rounded, since the last bits depend on the order of the nodes.
    agreement = round(float(2 * common / max(ours.edges.sum() + theirs.edges.sum(), 1)), 4)
    chance = _CHANCE + 2 * _CHANCE_EDGES / max(ours.edge_count + theirs.edge_count, 1)
    return Assignment(shares, support, agreement, float(agreement - chance))


def _sinkhorn(affinities: np.ndarray) -> np.ndarray:
    """Scales rows and columns to a sum of 1, of which a node may also give some to no match."""
    columns = np.ones(affinities.shape[1])
    for _ in range(_SINKHORN_STEPS):
        rows = 1 / (1 + affinities @ columns)
        columns = 1 / (1 + rows @ affinities)
    return rows[:, None] * affinities * columns
