"""Taking outcomes out of a workflow, and adding those of the same run sent again."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tracehub.workflow.dag import build_dag
from tracehub.workflow.types import Measured, Task, Workflow

_STATUS_RANK = {"planned": 0, "running": 1, "failed": 2, "succeeded": 3}

_S = TypeVar("_S", bound=Struct)


def as_plan(workflow: Workflow) -> Workflow:
    """What an estimate may see: no outcome, except the finished tasks of a running workflow."""
    if workflow.status == "running":
        return replace(workflow, runtime_s=None)
    tasks = [replace(task, runtime_s=None, start_offset_s=None, measured=None) for task in workflow.tasks]
    return replace(
        workflow, status="planned", runtime_s=None, resumed=False, sampled_peaks=False, tasks=tasks
    )


def merge(stored: Workflow, sent: Workflow) -> Workflow:
    """The run that both describe. The one that is further along leads, and the other fills its gaps."""
    lead, rest = (sent, stored) if _progress(sent) > _progress(stored) else (stored, sent)
    rest_tasks = {task.id: task for task in rest.tasks}
    tasks = [_merge_task(task, rest_tasks.pop(task.id, None)) for task in lead.tasks]
    same_stage = _progress(rest)[0] == _progress(lead)[0]
    if same_stage:
        tasks += rest_tasks.values()
    # A task's parents come from one side only: two sets of edges could close a cycle.
    if rest.edges_known and not lead.edges_known:
        parents = _nearest_ancestors(rest, among={task.id for task in tasks})
        tasks = [replace(task, parents=parents.get(task.id, [])) for task in tasks]
    return replace(
        _fill(lead, rest),
        runtime_s=rest.runtime_s if lead.runtime_s is None and same_stage else lead.runtime_s,
        metadata=sent.metadata | stored.metadata,
        edges_known=lead.edges_known or rest.edges_known,
        resumed=lead.resumed or rest.resumed,
        sampled_peaks=lead.sampled_peaks or rest.sampled_peaks,
        task_names=(rest.task_names or {}) | (lead.task_names or {}) or None,
        tasks=tasks,
    )


def _progress(workflow: Workflow) -> tuple[int, int]:
    rank = _STATUS_RANK[workflow.status] if workflow.has_outcome else 0
    return rank, sum(task.has_outcome for task in workflow.tasks) if workflow.status == "running" else 0


def _nearest_ancestors(workflow: Workflow, *, among: set[str]) -> dict[str, list[str]]:
    """Each task's parents, looking past those that are not `among`."""
    ancestors: dict[str, list[str]] = {}
    for position in build_dag(workflow.tasks).order:
        task = workflow.tasks[position]
        reached = (
            name for parent in task.parents for name in ([parent] if parent in among else ancestors[parent])
        )
        ancestors[task.id] = list(dict.fromkeys(reached))
    return ancestors


def _merge_task(lead: Task, rest: Task | None) -> Task:
    if rest is None:
        return lead
    merged = _fill(lead, rest)
    if lead.requested and rest.requested:
        merged.requested = _fill(lead.requested, rest.requested)
    if lead.measured and rest.measured:
        merged.measured = _merge_measured(lead.measured, rest.measured)
    if lead.instances != rest.instances:
        # Counts and per-instance columns stay together, with the side whose measurements were kept.
        counted = rest if merged.measured is rest.measured is not None else lead
        merged.instances, merged.input_bytes = counted.instances, counted.input_bytes
        merged.measured = counted.measured
    return merged


def _merge_measured(lead: Measured, rest: Measured) -> Measured:
    if lead.attempts != rest.attempts:
        return lead if lead.attempts > rest.attempts else rest
    if lead.execution_id and rest.execution_id and lead.execution_id != rest.execution_id:
        return lead
    columns = rest.columns | lead.columns
    for name, other in rest.columns.items():
        columns[name] = [b if a is None else a for a, b in zip(columns[name], other, strict=True)]
    return Measured(**columns)


def _fill(lead: _S, rest: _S) -> _S:
    gaps = {name: getattr(rest, name) for name in lead.__struct_fields__ if getattr(lead, name) is None}
    return replace(lead, **gaps)
