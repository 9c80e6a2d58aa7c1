"""What the runtime models know of a plan, as named columns.

To add a feature, add an entry to `_task_columns` or `_plan_columns`: the networks and the trees take all.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from encoders.data import Graphs, GraphsBuilder

# The columns of the graphs that come in, which list parents before children. An absent request is 0.
REQUESTS = ("instances", "cores", "memory", "time_limit")  # memory in GiB or percent, time in minutes
# Two plans are unlike where one of these differs by more than its factor.
_OUTLINE = {"tasks": 3, "max_depth": 3, "width": 4, "total_instances": 30, "max_cores": 4, "max_memory": 4}
_OUTLINE_UNITS = np.log(list(_OUTLINE.values()), dtype=np.float32)


@dataclass
class Columns:
    names: list[str]
    values: np.ndarray  # [rows, names]

    @classmethod
    def of(cls, columns: Mapping[str, np.ndarray]) -> "Columns":
        return cls(list(columns), np.ascontiguousarray(np.array(list(columns.values()), np.float32).T))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]

    def select(self, names: Sequence[str]) -> np.ndarray:
        return self.values.take([self.names.index(name) for name in names], axis=1)


@dataclass
class Features:
    """Of many plans. Amounts are given as log(1 + x)."""

    graphs: Graphs  # its nodes are `tasks.values`
    task_names: list[str]
    plans: Columns

    def __len__(self) -> int:
        return len(self.graphs)

    @property
    def tasks(self) -> Columns:
        return Columns(self.task_names, self.graphs.nodes)

    @property
    def outlines(self) -> np.ndarray:
        """A few sizes of each plan, in units such that a difference above 1 makes two plans unlike."""
        return self.plans.select(list(_OUTLINE)) / _OUTLINE_UNITS

    def take(self, chosen: np.ndarray) -> "Features":
        if len(chosen) == len(self) and np.array_equal(chosen, np.arange(len(self))):
            return self
        plans = replace(self.plans, values=self.plans.values[chosen])
        return Features(self.graphs.take(chosen), self.task_names, plans)


def describe(graphs: Graphs) -> Features:
    if len(pieces := graphs.pieces()) > 1:
        parts = [describe(graphs.take(piece)) for piece in pieces]
        nodes = np.concatenate([part.graphs.nodes for part in parts])
        plans = replace(parts[0].plans, values=np.concatenate([part.plans.values for part in parts]))
        return Features(replace(graphs, nodes=nodes), parts[0].task_names, plans)
    given = dict(zip(REQUESTS, graphs.nodes.T, strict=True))
    tasks = Columns.of(_task_columns(graphs, given))
    plans = Columns.of(_plan_columns(graphs, given, tasks))
    return Features(Graphs(tasks.values, graphs.parents, graphs.children, graphs.offsets), tasks.names, plans)


def describe_bare(dags: Sequence[Sequence[Sequence[int]]]) -> Features:
    """Of DAGs alone, each given as its tasks' parents: one instance a task, and no request."""
    builder, task = GraphsBuilder(len(REQUESTS)), [name == "instances" for name in REQUESTS]
    for parents in dags:
        builder.add([task] * len(parents), parents)
    return describe(builder.build())


def _task_columns(graphs: Graphs, given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    instances, memory = given["instances"], given["memory"]
    parents, children, count = graphs.parents, graphs.children, len(instances)
    downwards = list(zip(parents.tolist(), children.tolist(), strict=True))
    upwards = [(child, parent) for parent, child in reversed(downwards)]
    amounts = given | {
        "parents": graphs.in_degrees,
        "children": graphs.out_degrees,
        "depth": _longest_paths(downwards, [1] * count) - 1,
        "height": _longest_paths(upwards, [1] * count) - 1,
        "parent_instances": np.bincount(children, instances[parents], count),
        "child_instances": np.bincount(parents, instances[children], count),
        "parent_memory": np.bincount(children, memory[parents], count) / np.maximum(graphs.in_degrees, 1),
        "child_memory": np.bincount(parents, memory[children], count) / np.maximum(graphs.out_degrees, 1),
        "path_instances": _longest_paths(downwards, np.log1p(instances).tolist()),
        "path_memory": _longest_paths(downwards, memory.tolist()),
    }
    logs = dict(zip(amounts, np.log1p(np.array(list(amounts.values()), np.float32)), strict=True))
    return logs | {
        "fan_in": (logs["parent_instances"] - logs["instances"]) * (graphs.in_degrees > 0),
        "fan_out": (logs["child_instances"] - logs["instances"]) * (graphs.out_degrees > 0),
        "single": instances == 1,
        "odd": instances % 2,
    }


def _plan_columns(graphs: Graphs, given: dict[str, np.ndarray], tasks: Columns) -> dict[str, np.ndarray]:
    firsts, instances = graphs.offsets[:-1], given["instances"]
    roots, leaves = graphs.in_degrees == 0, graphs.out_degrees == 0
    summands = {
        "tasks": np.ones_like(instances),
        "edges": graphs.in_degrees,
        "roots": roots,
        "leaves": leaves,
        "joins": graphs.in_degrees > 1,
        "total_instances": instances,
        "total_cores": instances * given["cores"],
        "total_memory": instances * given["memory"],
        "root_instances": instances * roots,
    }
    sums = np.log1p(np.add.reduceat(np.array(list(summands.values()), np.float64), firsts, axis=1))
    columns = dict(zip(summands, sums, strict=True))
    columns["memory_per_instance"] = columns["total_memory"] - columns["total_instances"]
    levels = firsts[graphs.owners] + np.rint(np.expm1(tasks["depth"])).astype(np.int64)
    columns["width"] = np.log1p(np.maximum.reduceat(np.bincount(levels, minlength=len(levels)), firsts))

    def summarize(prefix: str, names: Sequence[str], summaries: np.ndarray) -> None:
        columns.update(zip([f"{prefix}_{name}" for name in names], summaries.T, strict=True))

    summarize("max", tasks.names, np.maximum.reduceat(tasks.values, firsts))
    summarize("mean", tasks.names, np.add.reduceat(tasks.values, firsts) / graphs.sizes[:, None])
    names = ["instances", "cores", "memory", "fan_in"]
    summarize("min", names, np.minimum.reduceat(tasks.select(names), firsts))

    widest = tasks["instances"] == columns["max_instances"][graphs.owners]
    roles = {"root": roots, "inner": ~roots, "leaf": leaves, "widest": widest}
    members = np.array(list(roles.values()), np.float32).T
    counts = np.maximum(np.add.reduceat(members, firsts), 1)
    for name in ("instances", "memory"):
        values = members * tasks[name][:, None]
        summarize(f"max_{name}_of", list(roles), np.maximum.reduceat(values, firsts))
        summarize(f"mean_{name}_of", list(roles), np.add.reduceat(values, firsts) / counts)
    return columns


def _longest_paths(edges: list[tuple[int, int]], weights: Sequence[float]) -> np.ndarray:
    """The heaviest path to each task. A loop is linear in a chain's length, and quick for one small plan."""
    totals = list(weights)
    for source, target in edges:
        if (total := totals[source] + weights[target]) > totals[target]:
            totals[target] = total
    return np.array(totals)
