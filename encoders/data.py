"""Many DAGs of any size, packed into a few flat arrays."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

_NODES_AT_A_TIME = 20_000


@dataclass
class Graphs:
    nodes: np.ndarray  # [nodes, columns], graph after graph
    parents: np.ndarray  # [edges]: rows of `nodes`
    children: np.ndarray  # [edges], ascending
    offsets: np.ndarray  # [graphs + 1]: each graph's first row, then the number of rows

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def owners(self) -> np.ndarray:
        """The graph that each node belongs to."""
        return np.arange(len(self)).repeat(self.sizes)

    @cached_property
    def in_degrees(self) -> np.ndarray:
        return np.bincount(self.children, minlength=len(self.nodes))

    @cached_property
    def out_degrees(self) -> np.ndarray:
        return np.bincount(self.parents, minlength=len(self.nodes))

    @cached_property
    def edge_offsets(self) -> np.ndarray:
        return self.children.searchsorted(self.offsets)

    def take(self, chosen: np.ndarray) -> "Graphs":
        """The graphs at the positions `chosen`, in that order."""
        rows, offsets = ragged_rows(self.offsets, chosen)
        edges, edge_offsets = ragged_rows(self.edge_offsets, chosen)
        shifts = (offsets[:-1] - self.offsets[chosen]).repeat(np.diff(edge_offsets))
        return Graphs(self.nodes[rows], self.parents[edges] + shifts, self.children[edges] + shifts, offsets)

    def parents_of(self, graph: int) -> list[list[int]]:
        """For each node of one graph, by their position in it."""
        first, edges = self.offsets[graph], slice(*self.edge_offsets[graph : graph + 2])
        parents: list[list[int]] = [[] for _ in range(self.sizes[graph])]
        for parent, child in zip(
            (self.parents[edges] - first).tolist(), (self.children[edges] - first).tolist(), strict=True
        ):
            parents[child].append(parent)
        return parents

    def pieces(self, nodes: int = _NODES_AT_A_TIME) -> list[np.ndarray]:
        """The graphs' positions, in runs of a bounded number of nodes."""
        if len(self.nodes) <= nodes:
            return [np.arange(len(self))]
        cuts = np.flatnonzero(np.diff(self.offsets[:-1] // nodes)) + 1
        return np.split(np.arange(len(self)), cuts)


class GraphsBuilder:
    """Collects DAGs one at a time, without keeping a Python object for any node."""

    def __init__(self, columns: int) -> None:
        self._columns = columns
        self._values = array("f")
        self._parents = array("i")
        self._in_degrees = array("i")
        self._offsets = array("q", [0])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def add(self, nodes: Iterable[Iterable[float]], parents: Sequence[Sequence[int]]) -> None:
        """One row of values a node, and each node's parents by their position in this graph."""
        first = self._offsets[-1]
        self._values.extend(chain.from_iterable(nodes))
        self._parents.extend([first + parent for its_parents in parents for parent in its_parents])
        self._in_degrees.extend(map(len, parents))
        self._offsets.append(first + len(parents))

    def extend(self, graphs: Graphs) -> None:
        first = self._offsets[-1]
        for collected, values in (
            (self._values, graphs.nodes),
            (self._parents, first + graphs.parents),
            (self._in_degrees, graphs.in_degrees),
            (self._offsets, first + graphs.offsets[1:]),
        ):
            collected.frombytes(values.astype(collected.typecode).tobytes())

    def build(self) -> Graphs:
        nodes = np.array(self._values, np.float32).reshape(-1, self._columns)
        children = np.arange(len(nodes)).repeat(np.array(self._in_degrees, np.int64))
        return Graphs(nodes, np.array(self._parents, np.int64), children, np.array(self._offsets))


def ragged_rows(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the `chosen` groups, one group after another, and the groups' offsets among them."""
    starts = offsets[chosen]
    sizes = offsets[chosen + 1] - starts
    new_offsets = np.concatenate([[0], sizes.cumsum()])
    return np.arange(new_offsets[-1]) + (starts - new_offsets[:-1]).repeat(sizes), new_offsets
