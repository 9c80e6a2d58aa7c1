"""Which task of a past run corresponds to which task of the plan."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from tracehub.estimates.methods.inputs import Graph, PastRun
from tracehub.workflow.fingerprints import spelling

# For each task of the plan, positions in the run. There are several where tasks cannot be told apart.
Counterparts = Sequence[Sequence[int]]

_DISTINCTIVE_TASKS = 4  # smaller DAGs look alike by chance


def by_name(plan: Graph, run: PastRun) -> Counterparts:
    return _by_key([task.id for task in plan.workflow.tasks], [task.id for task in run.graph.workflow.tasks])


def by_tool(plan: Graph, run: PastRun) -> Counterparts:
    planned, ran = (
        [task.tool and task.tool.casefold() for task in each.workflow.tasks] for each in (plan, run.graph)
    )
    return _by_key(planned, ran)


def by_structure(plan: Graph, run: PastRun) -> Counterparts:
    """Empty lists where the run is of another pipeline."""
    if run.fingerprint == plan.fingerprint.plan:
        # A recurring plan usually lists its tasks the same way, which spares working out the run's fingerprint.
        same = spelling(run.graph.workflow) == spelling(plan.workflow)
        return _by_key(plan.fingerprint.tasks, (plan if same else run.graph).fingerprint.tasks)
    if run.graph.shape.plan != plan.shape.plan:
        return [()] * len(plan.workflow.tasks)
    return _by_key(plan.shape.tasks, run.graph.shape.tasks)


def is_distinctive(plan: Graph) -> bool:
    return (
        len(plan.workflow.tasks) >= _DISTINCTIVE_TASKS
        and sum(map(len, plan.dag.parents)) >= _DISTINCTIVE_TASKS - 1
    )


def _by_key(planned: Iterable[Hashable], ran: Iterable[Hashable]) -> Counterparts:
    positions = defaultdict(list)
    for position, key in enumerate(ran):
        if key is not None:
            positions[key].append(position)
    return [positions.get(key, ()) for key in planned]
