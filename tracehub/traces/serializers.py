"""A trace as one member may see it: whole in its own workspace, and with nothing that links it elsewhere."""

import uuid
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from msgspec import Struct
from msgspec.structs import replace

from tracehub.accounts.models import Member
from tracehub.traces.credits import Credit, credits_of
from tracehub.traces.models import SECONDS_A_DAY, Trace
from tracehub.workflow.dag import build_dag
from tracehub.workflow.fingerprints import fingerprint
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Exported, Metadata, Task, Workflow

_TRACES_READ = 1000
_BYTES_READ = 32 * 2**20


class TraceSummary(Struct):
    id: uuid.UUID
    mine: bool
    visibility: str
    engine: str
    status: str
    started_at: float | None
    runtime_s: float | None
    memory_unit: str
    task_count: int
    fingerprint: str
    metadata: Metadata
    # For the trace's own workspace alone:
    tags: list[str] = []
    uploaded_at: datetime | None = None
    quarantined: bool = False
    quarantine_reason: str = ""


class TraceDetail(TraceSummary, kw_only=True):
    schema: str = "tracehub/1"
    run_id: str | None
    resumed: bool
    edges_known: bool
    sampled_peaks: bool
    test_profile: bool
    exported: Exported
    credits: list[Credit]  # of a run that was published, and imported
    tasks: list[Task]


def summarize(trace: Trace, member: Member) -> TraceSummary:
    mine = trace.workspace_id == member.workspace_id
    summary = TraceSummary(
        id=trace.id,
        mine=mine,
        visibility=trace.visibility,
        engine=trace.engine,
        status=trace.status,
        started_at=trace.started_at if mine else _start_of_day(trace.started_at),
        runtime_s=trace.runtime_s,
        memory_unit=trace.memory_unit,
        task_count=trace.task_count,
        fingerprint=trace.fingerprint.to_bytes(8, signed=True).hex(),
        metadata=trace.metadata,
    )
    if mine:
        summary.tags, summary.uploaded_at = trace.tags, trace.created_at
        summary.quarantined, summary.quarantine_reason = trace.quarantined, trace.quarantine_reason
    return summary


def detail(trace: Trace, member: Member) -> TraceDetail:
    workflow = workflow_for(trace, member)
    summary = summarize(trace, member)
    return TraceDetail(
        **{name: getattr(summary, name) for name in summary.__struct_fields__},
        run_id=workflow.run_id,
        resumed=workflow.resumed,
        edges_known=workflow.edges_known,
        sampled_peaks=workflow.sampled_peaks,
        test_profile=workflow.test_profile,
        exported=_exported(trace, member),
        credits=credits_of(trace),
        tasks=workflow.tasks,
    )


def workflow_for(trace: Trace, member: Member) -> Workflow:
    """For display: a workspace's own tasks go by their real names, where the hub has them."""
    if trace.workspace_id != member.workspace_id:
        return shared_form(trace.unpack())
    return rename_tasks(trace.unpack(), trace.task_names())


def export_for(trace: Trace, member: Member) -> Workflow:
    """For download, as a native trace that can be uploaded again."""
    workflow, exported = trace.unpack(), _exported(trace, member)
    if not exported.mine:
        return replace(shared_form(workflow), run_id=str(trace.id), exported=exported)
    if workflow.run_id is not None:
        exported = replace(exported, run_key=None)
    return replace(workflow, task_names=trace.task_names() or None, exported=exported)


def _exported(trace: Trace, member: Member) -> Exported:
    if trace.workspace_id != member.workspace_id:
        return Exported(mine=False)
    visibility: Any = trace.visibility
    return Exported(mine=True, run_key=trace.run_key, visibility=visibility, tags=trace.tags)


def named_tools(traces: QuerySet[Trace]) -> tuple[list[str], bool]:
    """The tools' names that sharing would show, and whether all of the traces were read for them."""
    tools: set[str] = set()
    read = 0
    for position, trace in enumerate(traces.order_by("-pk")[: _TRACES_READ + 1].iterator(10)):
        if position == _TRACES_READ or read > _BYTES_READ:
            return sorted(tools), False
        read += len(trace.body)
        tools.update(task.tool for task in trace.unpack().tasks if task.tool)
    return sorted(tools), True


def shared_form(workflow: Workflow) -> Workflow:
    """What other workspaces see of an anonymized workflow."""
    dag = build_dag(workflow.tasks)
    places = fingerprint(workflow, dag).tasks
    # Readers may list tasks by name, so the order is made anew too.
    order = sorted(
        range(len(places)), key=lambda task: (dag.depths[task], places[task], workflow.tasks[task].id)
    )
    numbers = {task: number for number, task in enumerate(order, 1)}
    tasks = []
    for position in order:
        task = workflow.tasks[position]
        parents = [f"t{number}" for number in sorted(numbers[parent] for parent in dag.parents[position])]
        measured = task.measured and replace(task.measured, execution_id=None)
        tasks.append(
            replace(task, id=f"t{numbers[position]}", parents=parents, measured=measured, progress=None)
        )
    return replace(
        workflow,
        run_id=None,
        started_at=_start_of_day(workflow.start_time),
        observed_at=None,
        elapsed_s=None,  # with the time of asking, it would give the start
        derived_keys=[],
        job_key=None,
        pseudonym_key_id=None,
        positional_ids=True,
        task_names=None,
        tasks=tasks,
    )


def _start_of_day(moment: float | None) -> float | None:
    return None if moment is None else moment // SECONDS_A_DAY * SECONDS_A_DAY
