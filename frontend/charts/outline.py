"""A DAG cut down to what a picture can show: at most a few hundred nodes, and no edge that others imply."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tracehub.workflow.dag import Dag

MOST_NODES = 400
_MOST_EDGES = 1200
# This many tasks with the same parents and children are drawn as one node.
_FOLDED_FROM = 13
_BANDS = 12

Edge = tuple[int, int]


@dataclass
class Outline:
    nodes: list[list[int]]  # the tasks that each stands for; parents come before children
    edges: set[Edge]
    path: set[Edge]
    has_implied_edges: bool
    banded: bool = False


def outline(dag: Dag, path: Sequence[int]) -> Outline:
    """`path`, a chain of tasks, keeps its own nodes and edges wherever it can."""
    nodes = _folded(dag, set(path))
    if len(nodes) <= MOST_NODES and len((drawn := _connect(dag, nodes, path)).edges) <= _MOST_EDGES:
        return drawn
    deepest = max(dag.depths)
    bands = _grouped(dag, [depth * min(_BANDS, deepest + 1) // (deepest + 1) for depth in dag.depths])
    drawn = _connect(dag, bands, path)
    drawn.banded = True
    return drawn


def _folded(dag: Dag, kept: Collection[int]) -> list[list[int]]:
    keys = [
        task if task in kept else (frozenset(parents), frozenset(children))
        for task, (parents, children) in enumerate(zip(dag.parents, dag.children, strict=True))
    ]
    nodes = []
    for alike in _grouped(dag, keys):
        # Tasks with no edges fit in a grid, where they need no folding.
        loose = not dag.parents[alike[0]] and not dag.children[alike[0]] and len(keys) <= MOST_NODES
        nodes += [[task] for task in alike] if loose or len(alike) < _FOLDED_FROM else [alike]
    return nodes


def _grouped(dag: Dag, keys: Sequence[Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for task in dag.order:
        groups[keys[task]].append(task)
    return list(groups.values())


def _connect(dag: Dag, nodes: list[list[int]], path: Sequence[int]) -> Outline:
    node_of = {task: node for node, tasks in enumerate(nodes) for task in tasks}
    on_path = {(node_of[first], node_of[second]) for first, second in pairwise(path)}
    edges, implied = set(), False
    ancestors = [0] * len(nodes)  # a bit for each node
    for node, tasks in enumerate(nodes):
        parents = {node_of[parent] for task in tasks for parent in dag.parents[task]} - {node}
        for parent in sorted(parents, reverse=True):
            if ancestors[node] >> parent & 1 and (parent, node) not in on_path:
                implied = True
            else:
                edges.add((parent, node))
                ancestors[node] |= ancestors[parent] | 1 << parent
    return Outline(nodes, edges, on_path & edges, implied)
