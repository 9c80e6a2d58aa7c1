"""Laying a DAG out in layers, after Sugiyama, Tagawa and Toda (1981).

An edge that skips layers passes through a waypoint in each. Edges that leave one node, or reach one, share theirs.
"""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import accumulate, count, pairwise

from frontend.charts.outline import Edge

_SWEEPS = 4
_FULLEST_LAYER = 14
_MOST_WAYPOINTS = 4000


class Layers:
    """Points are numbered: first the nodes, which come parents first, and then the waypoints."""

    def __init__(self, nodes: int, edges: Collection[Edge]) -> None:
        self.nodes = nodes
        self.depths = _depths(nodes, edges)
        self.routes = self._route(sorted(edges))
        self._before: list[list[int]] = [[] for _ in self.depths]
        self._after: list[list[int]] = [[] for _ in self.depths]
        for first, second in sorted({step for route in self.routes.values() for step in pairwise(route)}):
            self._after[first].append(second)
            self._before[second].append(first)
        self.layers: list[list[int]] = [[] for _ in range(max(self.depths, default=-1) + 1)]
        for point, depth in enumerate(self.depths):
            if self._before[point] or self._after[point]:
                self.layers[depth].append(point)
        self._untangle()

    def breadth(self, node_size: float, waypoint_size: float) -> float:
        return max(sum(self._sizes(layer, node_size, waypoint_size)) for layer in self.layers)

    def spread(self, node_size: float, waypoint_size: float) -> dict[int, float]:
        """Each connected point's centre within its layer: near its neighbours, yet overlapping none."""
        breadth = self.breadth(node_size, waypoint_size)
        centres = {point: breadth / 2 for layer in self.layers for point in layer}
        for sweep in range(_SWEEPS):
            neighbours = self._after if sweep % 2 == 0 else self._before
            for layer in self.layers[:: -1 if sweep % 2 == 0 else 1]:
                wishes = [_mean(centres, neighbours[point], centres[point]) for point in layer]
                sizes = self._sizes(layer, node_size, waypoint_size)
                centres.update(zip(layer, _pack(wishes, sizes, breadth), strict=True))
        return centres

    def _sizes(self, layer: Sequence[int], node_size: float, waypoint_size: float) -> list[float]:
        return [node_size if point < self.nodes else waypoint_size for point in layer]

    def _route(self, edges: Sequence[Edge]) -> dict[Edge, list[int]]:
        long = [(first, last) for first, last in edges if self.depths[last] - self.depths[first] > 1]
        leaving, reaching = Counter(first for first, _ in long), Counter(last for _, last in long)
        waypoints: dict[Hashable, int] = {}
        routes = {}
        for first, last in edges:
            bundle = ("from", first) if leaving[first] >= reaching[last] else ("to", last)
            between = (
                range(self.depths[first] + 1, self.depths[last]) if len(waypoints) < _MOST_WAYPOINTS else ()
            )
            for depth in between:
                if (bundle, depth) not in waypoints:
                    waypoints[bundle, depth] = len(self.depths)
                    self.depths.append(depth)
            routes[first, last] = [first, *(waypoints[bundle, depth] for depth in between), last]
        return routes

    def _untangle(self) -> None:
        """Sorts each layer by where its points' neighbours lie, which removes most crossings."""
        ranks = {point: rank / len(layer) for layer in self.layers for rank, point in enumerate(layer)}
        for sweep in range(_SWEEPS + 1):
            neighbours = self._before if sweep % 2 == 0 else self._after
            for layer in self.layers[:: 1 if sweep % 2 == 0 else -1]:
                wishes = {point: _mean(ranks, neighbours[point], ranks[point]) for point in layer}
                layer.sort(key=wishes.__getitem__)
                ranks.update((point, (rank + 0.5) / len(layer)) for rank, point in enumerate(layer))


def _depths(nodes: int, edges: Collection[Edge]) -> list[int]:
    """No layer is so full that it would run far off the screen: its last nodes go to the next."""
    parents: list[list[int]] = [[] for _ in range(nodes)]
    children: list[list[int]] = [[] for _ in range(nodes)]
    for parent, child in sorted(edges):
        parents[child].append(parent)
        children[parent].append(child)
    room = max(_FULLEST_LAYER, round(1.2 * math.sqrt(nodes)))
    depths = [0] * nodes
    filled: Counter[int] = Counter()
    for node in _relatives_together(parents, children):
        depth = max((depths[parent] + 1 for parent in parents[node]), default=0)
        depths[node] = next(free for free in count(depth) if filled[free] < room)
        filled[depths[node]] += 1
    # A node with more edges out than in moves up to its first child, which shortens them in sum.
    for node in reversed(range(nodes)):
        if len(children[node]) > len(parents[node]):
            filled[depths[node]] -= 1
            latest = min(depths[child] for child in children[node]) - 1
            depths[node] = next(free for free in count(latest, -1) if filled[free] < room)
            filled[depths[node]] += 1
    return depths


def _relatives_together(parents: list[list[int]], children: list[list[int]]) -> Iterator[int]:
    """The nodes that have edges, each as soon as its parents have come: depth first."""
    waiting = [len(its_parents) for its_parents in parents]
    ready = [node for node in reversed(range(len(parents))) if children[node] and not waiting[node]]
    while ready:
        yield (node := ready.pop())
        for child in reversed(children[node]):
            waiting[child] -= 1
            if not waiting[child]:
                ready.append(child)


def _mean(values: dict[int, float], points: Sequence[int], default: float) -> float:
    return sum([values[point] for point in points]) / len(points) if points else default


def _pack(wishes: Sequence[float], sizes: Sequence[float], breadth: float) -> list[float]:
    """The centres closest to `wishes` that keep their order and their distance: an isotonic regression."""
    offsets = [end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True)]
    blocks: list[tuple[float, int]] = []  # neighbours that touch: the sum of their shifts, and their number
    for wish, offset in zip(wishes, offsets, strict=True):
        total, points = wish - offset, 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / points:
            earlier = blocks.pop()
            total, points = total + earlier[0], points + earlier[1]
        blocks.append((total, points))
    slack = breadth - sum(sizes)
    shifts = [min(max(total / points, 0), slack) for total, points in blocks for _ in range(points)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]
