"""Which task of a past run corresponds to which task of the plan."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from tracehub.estimates.learned.alignment import compare
from tracehub.estimates.methods.inputs import Graph, PastRun
from tracehub.estimates.methods.sizes import RunSize, is_outline
from tracehub.workflow.fingerprints import spelling
from tracehub.workflow.tools import closeness, stems

# For each task of the plan, positions in the run. There are several where tasks cannot be told apart.
Counterparts = Sequence[Sequence[int]]

_LEAST_COMMON_TOOLS = 0.7
_DISTINCTIVE_TASKS = 4  # smaller DAGs look alike by chance


def by_name(plan: Graph, run: PastRun) -> Counterparts:
    return _by_key([task.id for task in plan.workflow.tasks], [task.id for task in run.graph.workflow.tasks])


def by_tool(plan: Graph, run: PastRun) -> Counterparts:
    """The closest name counts. An alias must also do like work: for each sample, or for the whole run."""
    named = defaultdict(list)
    for position, task in enumerate(run.graph.workflow.tasks):
        if task.tool:
            named[stems(task.tool)[-1]].append((position, task.tool))
    # The match is kept for the plan at any size, so a stated number of samples must not decide it.
    counted = RunSize(None, plan.counted_samples)
    tells_roles = counted.samples > 1 and run.graph.size.samples > 1
    found: dict[tuple[str | None, bool], list[int]] = {}
    keys = [(task.tool, counted.is_per_sample(task)) for task in plan.workflow.tasks]
    for tool, per_sample in dict.fromkeys(keys):
        ranks = {}
        for position, name in named[stems(tool)[-1]] if tool else ():
            alike = not tells_roles or (run.graph.roles[position] == "sample") == per_sample
            if (rank := closeness(tool or "", name)) and (alike or name.casefold() == stems(tool or "")[0]):
                ranks[position] = rank, alike
        best = max(ranks.values(), default=None)
        found[tool, per_sample] = [position for position, rank in ranks.items() if rank == best]
    return [found[key] for key in keys]


def by_structure(plan: Graph, run: PastRun) -> Counterparts:
    """Empty lists where the run is of another pipeline."""
    if run.fingerprint == plan.fingerprint.plan:
        # A recurring plan usually lists its tasks the same way, which spares working out the run's fingerprint.
        same = spelling(run.graph.workflow) == spelling(plan.workflow)
        if same and plan.workflow.shares_executors:
            return by_name(plan, run)  # a driver numbers stages in turn, which tells look-alikes apart
        return _by_key(plan.fingerprint.tasks, (plan if same else run.graph).fingerprint.tasks)
    if _name_tools(plan, run):
        return by_tool(plan, run)
    tasks, places = plan.workflow.tasks, compare(plan, run.graph).candidates
    if sum(bool(task.tool) for task in tasks) < len(run.graph.workflow.tasks):
        return places
    # The tools that others have named fill the whole run, so one that nobody has named is new.
    return [found if task.tool else () for task, found in zip(tasks, places, strict=True)]


def is_same_pipeline(plan: Graph, run: PastRun) -> bool:
    if not _name_tools(plan, run):
        return compare(plan, run.graph).same_pipeline
    found, planned, ran = by_tool(plan, run), len(plan.workflow.tasks), len(run.graph.workflow.tasks)
    # A DAG file also lists the branches that do not run.
    is_covered = sum(map(bool, found)) >= _LEAST_COMMON_TOOLS * planned / (
        2 if is_outline(plan.workflow) else 1
    )
    return is_covered and len({place for places in found for place in places}) >= _LEAST_COMMON_TOOLS * ran


def _name_tools(plan: Graph, run: PastRun) -> bool:
    return all(any(task.tool for task in each.workflow.tasks) for each in (plan, run.graph))


def is_large_enough(plan: Graph) -> bool:
    return len(plan.workflow.tasks) >= _DISTINCTIVE_TASKS


def is_distinctive(plan: Graph) -> bool:
    return is_large_enough(plan) and sum(map(len, plan.dag.parents)) >= _DISTINCTIVE_TASKS - 1


def _by_key(planned: Iterable[Hashable], ran: Iterable[Hashable]) -> Counterparts:
    positions = defaultdict(list)
    for position, key in enumerate(ran):
        if key is not None:
            positions[key].append(position)
    return [positions.get(key, ()) for key in planned]
