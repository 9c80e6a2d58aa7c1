"""Taking outcomes out of a workflow, and adding those of the same run sent again."""

from itertools import zip_longest
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tracehub.workflow.dag import build_dag
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.fullness import are_from_files, attempts, is_fuller, stage
from tracehub.workflow.limits import MAX_EDGES
from tracehub.workflow.metadata import with_merged_metadata
from tracehub.workflow.progress import later_record, progress_of
from tracehub.workflow.types import Measured, MemoryUnit, Task, Workflow

_S = TypeVar("_S", bound=Struct)


def as_plan(workflow: Workflow) -> Workflow:
    """What an estimate may see: no outcome, except the finished tasks of a running workflow."""
    if workflow.status == "running":
        tasks = workflow.tasks
        if workflow.traits.lists_ended_instances:
            tasks = [
                replace(task, measured=None, progress=progress_of(task)) if _is_under_way(task) else task
                for task in tasks
            ]
        return replace(workflow, runtime_s=None, tasks=tasks)
    tasks = [
        replace(task, runtime_s=None, start_offset_s=None, measured=None, metrics=None, progress=None)
        for task in workflow.tasks
    ]
    if workflow.observed_at is not None:
        workflow = replace(workflow, elapsed_s=None, observed_at=None)
    executors = workflow.executors and replace(workflow.executors, held_s=None, killed=0)
    return replace(
        workflow,
        status="planned",
        runtime_s=None,
        resumed=False,
        sampled_peaks=False,
        executors=executors,
        tasks=tasks,
    )


def _is_under_way(task: Task) -> bool:
    """The task has no span yet, and names fewer instances than it has as ended."""
    if task.runtime_s is not None or not (task.measured and task.measured.instance):
        return False
    attempts = zip_longest(task.measured.instance, task.measured.outcome or ())
    return len({number for number, outcome in attempts if outcome in (None, "succeeded")}) < task.instances


def without_peaks(task: Task) -> Task:
    return replace(task, measured=replace(task.measured, memory_peak=None)) if task.measured else task


def merge(stored: Workflow, sent: Workflow) -> Workflow:
    """The run that both describe. The fuller record leads, and the other fills its gaps.

    Raises `InvalidWorkflow`. The result is not yet checked.
    """
    if stored.observed_at is not None or sent.observed_at is not None:
        later = later_record(stored, sent)
        named = replace(later, task_names=(stored.task_names or {}) | (sent.task_names or {}) or None)
        return with_merged_metadata(named, stored, sent, sent_is_fuller=later is sent)
    sent_is_fuller = is_fuller(sent, stored)
    lead, rest = (sent, stored) if sent_is_fuller else (stored, sent)
    same_stage = stage(lead, rest) == stage(rest, lead)
    is_part = are_from_files(lead, rest) and _lacks_work(rest, of=lead)
    if is_part:
        rest = replace(rest, edges_known=rest.edges_known and _ids(rest) >= _ids(lead))
    if lead.traits.lone_jobs and len(lead.tasks) == len(rest.tasks) == 1:
        lead, rest = _under_one_name(lead, rest, sent)
    tasks = _merge_tasks(lead, rest, keep_unfinished=same_stage and not is_part)
    takes_runtime = lead.runtime_s is None and same_stage and not is_part
    merged = replace(
        _fill(lead, rest),
        runtime_s=rest.runtime_s if takes_runtime else lead.runtime_s,
        test_profile=lead.test_profile or rest.test_profile,
        memory_unit=_memory_unit(lead, rest),
        edges_known=lead.edges_known or rest.edges_known,
        resumed=lead.resumed or rest.resumed,
        sampled_peaks=lead.sampled_peaks or rest.sampled_peaks,
        positional_ids=lead.positional_ids and (rest.positional_ids or len(tasks) == len(lead.tasks)),
        task_names=(rest.task_names or {}) | (lead.task_names or {}) or None,
        executors=lead.executors or (rest.executors if same_stage and not is_part else None),
        tasks=tasks,
    )
    return with_merged_metadata(merged, stored, sent, sent_is_fuller=sent_is_fuller)


def _ids(workflow: Workflow) -> set[str]:
    return {task.id for task in workflow.tasks}


def _lacks_work(part: Workflow, *, of: Workflow) -> bool:
    """Whether it broke off earlier. A record with no attempts at all, such as Alibaba's of tasks, is another view."""
    if sum(task.has_outcome for task in part.tasks) < sum(task.has_outcome for task in of.tasks):
        return True
    return 0 < sum(map(attempts, part.tasks)) < sum(map(attempts, of.tasks))


def _under_one_name(lead: Workflow, rest: Workflow, sent: Workflow) -> tuple[Workflow, Workflow]:
    """A job is one task, whose name a listing with more columns, or wider ones, may tell better."""
    named = min((sent, lead, rest), key=lambda each: each.positional_ids)
    name = named.tasks[0].id

    def renamed(each: Workflow) -> Workflow:
        if each.tasks[0].id == name:
            return each
        tasks = [replace(each.tasks[0], id=name)]
        return replace(each, tasks=tasks, positional_ids=named.positional_ids, job_key=None, task_names=None)

    return renamed(lead), renamed(rest)


def _memory_unit(lead: Workflow, rest: Workflow) -> MemoryUnit:
    units = {each.memory_unit for each in (lead, rest) if any(map(_gives_memory, each.tasks))}
    if len(units) > 1:
        raise InvalidWorkflow("its memory is in another unit", field="memory_unit")
    return units.pop() if units else lead.memory_unit


def _gives_memory(task: Task) -> bool:
    columns = task.measured.columns if task.measured else ()
    return bool(task.requested and task.requested.memory) or any("memory" in name for name in columns)


def _merge_tasks(lead: Workflow, rest: Workflow, *, keep_unfinished: bool) -> list[Task]:
    """A task that only an earlier stage lists, with no outcome, never ran."""
    rest_tasks = {task.id: task for task in rest.tasks}
    tasks = [_merge_task(task, rest_tasks.pop(task.id, None)) for task in lead.tasks]
    added = [task for task in rest_tasks.values() if keep_unfinished or task.has_outcome]
    # A task's parents come from one side only: two sets of edges could close a cycle.
    if rest.edges_known and not lead.edges_known:
        tasks, added = [], tasks + added
    if not added:
        return tasks
    parents = nearest_ancestors(rest, among={task.id for task in tasks + added})
    return tasks + [replace(task, parents=parents.get(task.id, [])) for task in added]


def nearest_ancestors(workflow: Workflow, *, among: set[str]) -> dict[str, list[str]]:
    """Each task's parents, looking past those that are not `among`."""
    ancestors: dict[str, list[str]] = {}
    steps = 0
    for position in build_dag(workflow.tasks).order:
        task = workflow.tasks[position]
        parents = dict.fromkeys(task.parents)
        reached = [
            name for parent in parents for name in ([parent] if parent in among else ancestors[parent])
        ]
        steps += len(reached)
        if steps > MAX_EDGES:
            raise InvalidWorkflow(f"more than the limit of {MAX_EDGES:,} edges", field="tasks")
        ancestors[task.id] = list(dict.fromkeys(reached))
    return ancestors


def _merge_task(lead: Task, rest: Task | None) -> Task:
    if rest is None:
        return lead
    merged = replace(_fill(lead, rest), progress=lead.progress)
    if 0 < attempts(rest) < attempts(lead):
        # The span of some attempts is not that of all.
        merged.runtime_s, merged.metrics = lead.runtime_s, lead.metrics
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
