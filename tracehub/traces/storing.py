"""Writing anonymized workflows as traces, each run once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from tracehub.core.sealing import seal
from tracehub.traces.changes import entered_pool, forget_unused_names, set_visibility, workflow_name
from tracehub.traces.models import PoolChange, TaskName, ToolUse, Trace, Upload, Visibility
from tracehub.traces.name_sets import hashed_names, name_set
from tracehub.workflow.checks import check
from tracehub.workflow.dag import build_dag
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.fingerprints import fingerprint
from tracehub.workflow.outcomes import merge
from tracehub.workflow.types import Workflow

_pack = msgspec.msgpack.Encoder().encode


@dataclass
class Stored:
    traces: list[Trace]  # one for each distinct run, duplicates included
    accepted: int
    faults: list[str]


def store(upload: Upload, runs: Sequence[tuple[str, Workflow]]) -> Stored:
    """Stores (run key, workflow) pairs. Call it in a transaction.

    Raises `IntegrityError` if another worker stores one of the same runs first.
    """
    own = Trace.objects.filter(workspace_id=upload.workspace_id)
    rows = own.filter(run_key__in={key for key, _ in runs}).select_for_update().order_by("run_key")
    known = {trace.run_key: trace for trace in rows}
    latest = {
        key: replace(trace.unpack(), task_names=trace.task_names() or None) for key, trace in known.items()
    }
    changed: dict[str, Workflow] = {}
    accepted, faults = 0, []
    for key, workflow in runs:
        if key in latest:
            workflow = merge(latest[key], workflow)
            if workflow == latest[key]:
                continue
            try:
                check(workflow)
            except InvalidWorkflow as fault:
                faults.append(f"joined with the stored run of the same id: {fault}")
                continue
        latest[key] = changed[key] = workflow
        accepted += 1

    new = {key: _new_trace(upload, key) for key in changed if key not in known}
    traces = known | new
    _write(upload, [(traces[key], workflow) for key, workflow in changed.items()], new)
    if upload.visibility == Visibility.PRIVATE and known:
        # Of two wishes for one run the more careful holds, so private data never joins a shared trace.
        set_visibility(own.filter(run_key__in=known), Visibility.PRIVATE)
    elif shared := [traces[key].id for key in changed if traces[key].visibility == Visibility.SHARED]:
        PoolChange.objects.create(traces=len(shared))
        entered_pool.send(Trace, ids=shared, contributors=[upload.contributor_id])
    return Stored(list(traces.values()), accepted, faults)


def _new_trace(upload: Upload, run_key: str) -> Trace:
    return Trace(
        workspace_id=upload.workspace_id,
        contributor_id=upload.contributor_id,
        run_key=run_key,
        visibility=upload.visibility,
    )


def _write(upload: Upload, changed: list[tuple[Trace, Workflow]], new: dict[str, Trace]) -> None:
    updated = [trace for trace, _ in changed if trace.run_key not in new]
    former_names = {trace.name_set for trace in updated}
    name_sets: dict[int, frozenset[int]] = {}
    for trace, workflow in changed:
        _describe(trace, workflow)
        if names := hashed_names(upload.workspace_id, workflow):
            trace.name_set = name_set(names)
            name_sets[trace.name_set] = names
    # In one order, so that two workers with the same runs cannot deadlock.
    Trace.objects.bulk_create([new[key] for key in sorted(new)])
    for trace in updated:
        trace.save()
    TaskName.objects.bulk_create(
        [
            TaskName(workspace_id=upload.workspace_id, name=name, name_set=key, set_size=len(names))
            for key, names in sorted(name_sets.items())
            for name in sorted(names)
        ],
        ignore_conflicts=True,
    )
    if updated:
        forget_unused_names(former_names)
        ToolUse.objects.filter(trace__in=updated).delete()
    ToolUse.objects.bulk_create(
        ToolUse(
            trace=trace,
            tool=task.tool.casefold(),
            sampled_peaks=workflow.sampled_peaks,
            task=_pack(replace(task, id="", parents=[])),
        )
        for trace, workflow in changed
        for task in workflow.tasks
        if task.tool and task.measured
    )


def _describe(trace: Trace, workflow: Workflow) -> None:
    start = workflow.start_time
    trace.engine = workflow.engine
    trace.memory_unit = workflow.memory_unit
    trace.metadata = workflow.metadata
    trace.workflow = workflow_name(workflow.metadata)
    trace.status = workflow.status
    trace.resumed = workflow.resumed
    trace.measured = any(task.measured for task in workflow.tasks)
    trace.task_count = len(workflow.tasks)
    trace.runtime_s = workflow.runtime_s
    trace.started_at = start
    trace.started_on = None if start is None else datetime.fromtimestamp(start, UTC).date()
    trace.recency = timezone.now().timestamp() if start is None else start
    trace.fingerprint = fingerprint(workflow, build_dag(workflow.tasks)).plan
    trace.sealed_names = seal(_pack(workflow.task_names)) if workflow.task_names else None
    trace.body = _pack(replace(workflow, metadata={}, task_names=None))
