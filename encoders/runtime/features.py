"""Numbers that describe a plan's tasks and the plan as a whole.

The graphs list parents before children. Their columns are instances, cores, memory (GiB or percent of a
machine) and the time limit in minutes. A request that is absent is 0, which no real one is.
"""

from dataclasses import dataclass

import numpy as np

from encoders.data import Graphs

PLAN_COLUMNS = 4
TASK_FEATURES = (
    *("instances", "cores", "memory", "time_limit", "parents", "children", "depth", "height"),
    *("parent_instances", "child_instances", "parent_memory", "child_memory"),
    *("path_instances", "path_memory", "fan_in", "fan_out", "single", "odd"),
)
# The first twenty of a plan's features, from which the encoder's targets are chosen.
CANDIDATE_TARGETS = (
    *("tasks", "edges", "roots", "leaves", "total instances", "total cores", "total memory", "width"),
    *("most instances", "most cores", "most memory", "most parents", "most children", "depth"),
    *("heaviest path", "mean instances", "mean cores", "mean memory", "mean degree", "mean depth"),
)
_LARGEST_OF = [TASK_FEATURES.index(name) for name in ("instances", "cores", "memory", "parents", "children")]
_LARGEST_OF += [TASK_FEATURES.index(name) for name in ("depth", "path_instances")]
_MEAN_OF = [TASK_FEATURES.index(name) for name in ("instances", "cores", "memory", "parents", "depth")]

_SIZES, _SIZE_EXPONENTS = (
    [CANDIDATE_TARGETS.index(name) for name in ("tasks", "total instances")],
    [0.35, 0.15],
)

# Plans are unlike where one of these features differs by more than its factor.
_FACTORS = {"tasks": 3, "depth": 3, "width": 4, "total instances": 30, "most cores": 4, "most memory": 4}
STRUCTURE = slice(2)  # of an outline: what does not grow with a workflow's input
_OUTLINE = [CANDIDATE_TARGETS.index(name) for name in _FACTORS]
_OUTLINE_UNITS = np.log(list(_FACTORS.values()), dtype=np.float32)


@dataclass
class Features:
    tasks: Graphs  # with a column for each of TASK_FEATURES
    plans: np.ndarray  # [graphs, features]

    def take(self, chosen: np.ndarray) -> "Features":
        return Features(self.tasks.take(chosen), self.plans[chosen])

    @property
    def stakes(self) -> np.ndarray:
        """How much more each plan weighs in training: large ones are few, and their errors cost the most."""
        return np.exp(self.plans[:, _SIZES] @ _SIZE_EXPONENTS)

    @property
    def outlines(self) -> np.ndarray:
        """A few sizes of each plan, in units such that a difference above 1 makes two plans unlike."""
        return self.plans[:, _OUTLINE] / _OUTLINE_UNITS


def describe(graphs: Graphs) -> Features:
    instances, memory = graphs.nodes[:, 0], graphs.nodes[:, 2]
    parents, children, count = graphs.parents, graphs.children, len(graphs.nodes)
    depths, heights, path_instances, path_memory = _longest_paths(graphs)
    tasks = np.empty((len(TASK_FEATURES), count), np.float32)
    tasks[:4] = graphs.nodes.T
    tasks[4:14] = (
        *(graphs.in_degrees, graphs.out_degrees, depths, heights),
        np.bincount(children, instances[parents], count),
        np.bincount(parents, instances[children], count),
        np.bincount(children, memory[parents], count) / np.maximum(graphs.in_degrees, 1),
        np.bincount(parents, memory[children], count) / np.maximum(graphs.out_degrees, 1),
        *(path_instances, path_memory),
    )
    np.log1p(tasks[:14], out=tasks[:14])
    tasks[14:16] = (tasks[8:10] - tasks[0]) * (tasks[4:6] > 0)
    tasks[16:] = instances == 1, instances % 2
    described = Graphs(np.ascontiguousarray(tasks.T), parents, children, graphs.offsets)
    return Features(described, _describe_plans(graphs, tasks, depths))


def _longest_paths(graphs: Graphs) -> tuple[np.ndarray, list[int], np.ndarray, np.ndarray]:
    # A loop over the edges is linear in a chain's length, and quicker than arrays for one small plan.
    log_instances, memory = np.log1p(graphs.nodes[:, 0]).tolist(), graphs.nodes[:, 2].tolist()
    depths, heights = [0] * len(memory), [0] * len(memory)
    by_instances, by_memory = log_instances.copy(), memory.copy()
    edges = list(zip(graphs.parents.tolist(), graphs.children.tolist(), strict=True))
    for parent, child in edges:
        if depths[parent] >= depths[child]:
            depths[child] = depths[parent] + 1
        if (total := by_instances[parent] + log_instances[child]) > by_instances[child]:
            by_instances[child] = total
        if (total := by_memory[parent] + memory[child]) > by_memory[child]:
            by_memory[child] = total
    for parent, child in reversed(edges):
        if heights[child] >= heights[parent]:
            heights[parent] = heights[child] + 1
    return np.array(depths), heights, np.array(by_instances), np.array(by_memory)


def _describe_plans(graphs: Graphs, tasks: np.ndarray, depths: np.ndarray) -> np.ndarray:
    firsts = graphs.offsets[:-1]
    instances, cores, memory, _ = graphs.nodes.T
    roots, leaves = graphs.in_degrees == 0, graphs.out_degrees == 0
    counted = [
        *(np.ones_like(cores), graphs.in_degrees, roots, leaves),
        *(instances, instances * cores, instances * memory, instances * roots, graphs.in_degrees > 1),
    ]
    totals = np.log1p(np.add.reduceat(np.array(counted, np.float64), firsts, axis=1))
    at_depth = np.bincount(firsts[graphs.owners] + depths, minlength=len(depths))
    width = np.log1p(np.maximum.reduceat(at_depth, firsts))
    largest = np.maximum.reduceat(tasks, firsts, axis=1)
    means = np.add.reduceat(tasks, firsts, axis=1) / graphs.sizes

    # Instances and memory of the first tasks, the later ones, the last ones and the widest.
    roles = np.array([roots, ~roots, leaves, tasks[0] == largest[0, graphs.owners]])
    in_role = (roles[:, None] * tasks[[0, 2]]).reshape(8, -1)
    role_sizes = np.maximum(np.add.reduceat(roles, firsts, axis=1, dtype=np.int64), 1).repeat(2, axis=0)
    columns = [
        *(totals[:7], width[None], largest[_LARGEST_OF], means[_MEAN_OF]),
        *(totals[7:], totals[6:7] - totals[4:5], largest[[3, 13, 14, 15]], means[[3, 14, 16, 17]]),
        np.minimum.reduceat(tasks[[0, 1, 2, 14]], firsts, axis=1),
        np.maximum.reduceat(in_role, firsts, axis=1),
        np.add.reduceat(in_role, firsts, axis=1) / role_sizes,
    ]
    return np.ascontiguousarray(np.concatenate(columns).T, np.float32)
