"""A workflow's edges, by task position."""

from collections.abc import Sequence

from msgspec import Struct

from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_EDGES
from tracehub.workflow.types import Task


class Dag(Struct, gc=False):
    parents: list[list[int]]
    children: list[list[int]]
    order: list[int]  # parents before children
    depths: list[int]  # the longest path from a root, in edges

    def longest_path(self, weights: Sequence[float]) -> list[int]:
        """The tasks, first to last, on the path whose weights add up to the most."""
        totals = list(weights)
        before: dict[int, int] = {}
        for task in self.order:
            if self.parents[task]:
                before[task] = max(self.parents[task], key=totals.__getitem__)
                totals[task] += totals[before[task]]
        path = [max(reversed(self.order), key=totals.__getitem__)]
        while path[-1] in before:
            path.append(before[path[-1]])
        return path[::-1]

    def longest(self, weights: Sequence[float]) -> float:
        """What they add up to."""
        return sum([weights[task] for task in self.longest_path(weights)])


def build_dag(tasks: Sequence[Task]) -> Dag:
    """Raises `InvalidWorkflow` for a repeated id, an unknown parent or a cycle."""
    if len(tasks) == 1 and not tasks[0].parents:  # as each of a listing's million jobs is
        return Dag([[]], [[]], [0], [0])
    positions = {task.id: position for position, task in enumerate(tasks)}
    if len(positions) < len(tasks):
        raise _repeated_id_error(tasks)
    if sum([len(task.parents) for task in tasks]) > MAX_EDGES:
        raise InvalidWorkflow(f"more than the limit of {MAX_EDGES:,} edges", field="tasks")
    parents: list[list[int]] = []
    children: list[list[int]] = [[] for _ in tasks]
    order = []
    for position, each in enumerate(tasks):
        its_parents = []
        for name in each.parents:
            if (parent := positions.get(name)) is None:
                field = f"parents[{each.parents.index(name)}]"
                raise InvalidWorkflow("unknown parent: no task has this id", task_index=position, field=field)
            siblings = children[parent]
            # A parent that is named twice counts once.
            if not siblings or siblings[-1] != position:
                siblings.append(position)
                its_parents.append(parent)
        parents.append(its_parents)
        if not its_parents:
            order.append(position)
    waiting = list(map(len, parents))
    depths = [0] * len(tasks)
    for task in order:
        for child in children[task]:
            waiting[child] -= 1
            if not waiting[child]:
                # The queue is in order of depth, so the last parent to arrive is the deepest.
                depths[child] = depths[task] + 1
                order.append(child)
    if len(order) < len(tasks):
        raise _cycle_error(parents, waiting)
    return Dag(parents, children, order, depths)


def _repeated_id_error(tasks: Sequence[Task]) -> InvalidWorkflow:
    first: dict[str, int] = {}
    position = next(at for at, task in enumerate(tasks) if first.setdefault(task.id, at) != at)
    cause = f"repeated id: tasks[{first[tasks[position].id]}] has it too"
    return InvalidWorkflow(cause, task_index=position, field="id")


def _cycle_error(parents: list[list[int]], waiting: list[int]) -> InvalidWorkflow:
    task = next(task for task, count in enumerate(waiting) if count)
    steps: dict[int, int] = {}
    while task not in steps:
        steps[task] = len(steps)
        task = next(parent for parent in parents[task] if waiting[parent])
    cycle = [*list(steps)[steps[task] :], task]
    shown = " waits for ".join(f"tasks[{member}]" for member in cycle[:6]) + (
        " ..." if len(cycle) > 6 else ""
    )
    return InvalidWorkflow(f"the tasks form a cycle: {shown}", task_index=task, field="parents")
