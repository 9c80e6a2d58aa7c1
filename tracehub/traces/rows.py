"""A workflow as database rows: the trace itself, and the entries that find it by task name and by tool."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from tracehub.core.bulk import insert_rows
from tracehub.core.encryption import seal
from tracehub.core.revision import advance_revision
from tracehub.traces.changes import forget_unused_names, workflow_name
from tracehub.traces.models import FORMAT_VERSION, TaskName, ToolUse, Trace, Upload, Visibility, note_changes
from tracehub.traces.name_sets import hashed_names, name_set
from tracehub.workflow.fingerprints import plan_fingerprint
from tracehub.workflow.types import Workflow

_MICROSECOND = timedelta(microseconds=1)
_VISIBILITY = {False: Visibility.SHARED.value, True: Visibility.PRIVATE.value}

_pack = msgspec.msgpack.Encoder().encode


class Written(NamedTuple):
    trace_id: uuid.UUID
    run_key: str
    workflow: Workflow
    # For a new trace:
    private: bool
    tags: list[str]


class _Description(NamedTuple):
    """The columns of `Trace` that follow from its workflow, apart from the metadata."""

    engine: str
    memory_unit: str
    workflow: str
    status: str
    resumed: bool
    measured: bool
    task_count: int
    runtime_s: float | None
    started_at: float | None
    started_on: date | None
    recency: float
    fingerprint: int
    name_set: int | None
    format_version: int
    sealed_names: bytes | None
    body: bytes


def write_rows(
    upload: Upload, runs: Sequence[Written], known: Mapping[str, Trace]
) -> dict[uuid.UUID, tuple[int, Workflow]]:
    """Returns each trace's fingerprint and workflow. Workers that write in order of run key cannot deadlock."""
    alike = {
        "workspace_id": upload.workspace_id,
        "contributor_id": upload.contributor_id,
        "quarantined": False,
        "quarantine_reason": "",
    }
    # A microsecond apart, so that their workspace lists them by start, or else as they were sent.
    now, in_order = timezone.now(), sorted(runs, key=lambda run: run.workflow.start_time or 0)
    added = {run.run_key: now + _MICROSECOND * position for position, run in enumerate(in_order)}
    runs = sorted(runs, key=attrgetter("run_key"))
    name_sets: dict[int, frozenset[int]] = {}
    written = {}

    def described(*, new: bool) -> Iterator[tuple[Written, _Description]]:
        for run in runs:
            if (run.run_key not in known) == new:
                workflow = run.workflow
                names = hashed_names(upload.workspace_id, workflow)
                description = _describe(workflow, name_set(names) if names else None)
                if description.name_set is not None:
                    name_sets[description.name_set] = names
                written[run.trace_id] = description.fingerprint, workflow
                yield run, description

    updated = []
    for run, description in described(new=False):
        Trace.objects.filter(pk=run.trace_id).update(metadata=run.workflow.metadata, **description._asdict())
        updated.append(known[run.run_key])
    rows = (
        (pk, key, workflow.metadata, _VISIBILITY[private], tags, added[key], *alike.values(), *description)
        for (pk, key, workflow, private, tags), description in described(new=True)
    )
    own = ["id", "run_key", "metadata", "visibility", "tags", "created_at"]
    insert_rows(Trace, [*own, *alike, *_Description._fields], rows)
    note_changes((upload.workspace_id, run.trace_id) for run in in_order if run.run_key not in known)
    _index_names(upload.workspace_id, name_sets)
    if updated:
        forget_unused_names({trace.name_set for trace in updated})
        ToolUse.objects.filter(trace__in=updated).delete()
    _index_tools(runs)
    if runs:
        advance_revision()
    return written


def pack_body(workflow: Workflow) -> bytes:
    return _pack(replace(workflow, metadata={}, task_names=None))


def _describe(workflow: Workflow, its_name_set: int | None) -> _Description:
    start = workflow.start_time
    return _Description(
        engine=workflow.engine,
        memory_unit=workflow.memory_unit,
        workflow=workflow_name(workflow.metadata),
        status=workflow.status,
        resumed=workflow.resumed,
        measured=any(task.measured for task in workflow.tasks),
        task_count=len(workflow.tasks),
        runtime_s=workflow.runtime_s,
        started_at=start,
        started_on=None if start is None else datetime.fromtimestamp(start, UTC).date(),
        recency=time.time() if start is None else start,
        fingerprint=plan_fingerprint(workflow),
        name_set=its_name_set,
        format_version=FORMAT_VERSION,
        sealed_names=seal(_pack(workflow.task_names)) if workflow.task_names else None,
        body=pack_body(workflow),
    )


def _index_names(workspace_id: int, name_sets: Mapping[int, frozenset[int]]) -> None:
    entries = [
        TaskName(workspace_id=workspace_id, name=name, name_set=key, set_size=len(name_sets[key]))
        for key in sorted(name_sets)
        for name in sorted(name_sets[key])
    ]
    TaskName.objects.bulk_create(entries, ignore_conflicts=True)


def _index_tools(runs: Sequence[Written]) -> None:
    uses = [
        (trace_id, task.tool.casefold(), workflow.sampled_peaks, _pack(replace(task, id="", parents=[])))
        for trace_id, _, workflow, *_ in runs
        for task in workflow.tasks
        if task.tool and task.measured
    ]
    if uses:
        insert_rows(ToolUse, ["trace_id", "tool", "sampled_peaks", "task"], uses)
