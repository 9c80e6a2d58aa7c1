"""Statistics of named columns over the tasks around each task. Unknown values are skipped."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from encoders.dag_transformer.columns import ColumnMap
from encoders.data import Graphs


@dataclass
class Neighbourhood:
    """`parents(graphs).mean({"span": ...})` gives the column "mean span of parents"."""

    name: str
    members: np.ndarray  # rows of tasks, group after group
    sizes: np.ndarray  # [groups]
    groups: np.ndarray | None = None  # [tasks]: the group of each, unless it has its own
    weights: np.ndarray | float = 1.0  # of the members, in a mean

    def mean(self, columns: ColumnMap) -> dict[str, np.ndarray]:
        values = self._gather(columns)
        known = ~np.isnan(values)
        sums = self.reduce(np.add, np.concatenate([np.where(known, values, 0), known]) * self.weights)
        totals = sums[len(values) :]
        return self._named("mean", columns, sums[: len(values)] / np.where(totals, totals, np.nan))

    def sum(self, columns: ColumnMap) -> dict[str, np.ndarray]:
        """Of columns that are always known."""
        return self._named("sum", columns, self.reduce(np.add, self._gather(columns), empty=0))

    def max(self, columns: ColumnMap) -> dict[str, np.ndarray]:
        return self._named("max", columns, self.reduce(np.fmax, self._gather(columns)))

    def min(self, columns: ColumnMap) -> dict[str, np.ndarray]:
        return self._named("min", columns, self.reduce(np.fmin, self._gather(columns)))

    def only(self, name: str, kept: np.ndarray) -> "Neighbourhood":
        """With the members that are `kept`, for a mean."""
        return replace(self, name=name, weights=kept)

    def reduce(self, operation: np.ufunc, values: np.ndarray, empty: float = np.nan) -> np.ndarray:
        """[columns, members] -> [columns, tasks]"""
        filled, starts = self._segments
        result = operation.reduceat(values, starts, 1)
        if len(filled) < len(self.sizes):
            reduced, result = result, np.full((len(values), len(self.sizes)), float(empty))
            result[:, filled] = reduced
        return result if self.groups is None else result.take(self.groups, 1)

    @cached_property
    def _segments(self) -> tuple[np.ndarray, np.ndarray]:
        """The groups that have members, and where those start."""
        filled = self.sizes.nonzero()[0]
        return filled, (self.sizes.cumsum() - self.sizes)[filled]

    def _gather(self, columns: ColumnMap) -> np.ndarray:
        return np.array([*columns.values()], np.float64).take(self.members, 1)

    def _named(self, statistic: str, columns: ColumnMap, values: np.ndarray) -> dict[str, np.ndarray]:
        return {f"{statistic} {name} of {self.name}": row for name, row in zip(columns, values, strict=True)}


def parents(graphs: Graphs) -> Neighbourhood:
    return Neighbourhood("parents", graphs.parents, graphs.in_degrees)


def children(graphs: Graphs) -> Neighbourhood:
    return Neighbourhood("children", graphs.children[graphs.parents.argsort()], graphs.out_degrees)


def whole_run(graphs: Graphs) -> Neighbourhood:
    return Neighbourhood("run", np.arange(len(graphs.nodes)), graphs.sizes, graphs.owners)


def peers(graphs: Graphs, name: str, *columns: str) -> Neighbourhood:
    """The tasks of each one's run that agree with it in these columns."""
    keys = np.fmax([*(graphs.nodes[column] for column in columns), graphs.owners], -1)
    members, groups = np.lexsort(keys), np.zeros(len(graphs.nodes), np.int64)
    groups[members[1:]] = np.diff(keys[:, members]).any(0).cumsum()
    return Neighbourhood(name, members, np.bincount(groups), groups)
