"""From changed traces to their rows in a history."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import NamedTuple

from django.db import transaction
from msgspec import msgpack, structs

from tracehub.accounts.models import Workspace
from tracehub.core.bulk import groups_of, insert_rows
from tracehub.estimates.history.grouping import Grouping, WorkflowIdentity
from tracehub.estimates.history.savings import task_hours
from tracehub.estimates.methods.sizes import is_test_sized
from tracehub.estimates.models import HistoryRun, WorkflowHistory
from tracehub.exports.history import RunFigures
from tracehub.exports.usage import count_executors, task_usage
from tracehub.traces.models import FORMAT_VERSION, IDS_IN_A_CHANGE, Trace, TraceChange
from tracehub.workflow.metadata_values import amount
from tracehub.workflow.size_figures import SizeFigures

_BODIES_AT_A_TIME = 50
_RUN_COLUMNS = [field.attname for field in HistoryRun._meta.fields]
_FILED = (
    *("name", "key", "is_whole", "task_count", "name_sample", "last_run_at"),
    *("counted_until", "is_stale", "version"),
)


class _Read(NamedTuple):
    identity: WorkflowIdentity
    row: HistoryRun


@contextmanager
def writing(workspace_id: int) -> Iterator[None]:
    """A transaction beside which nothing else writes the workspace's histories."""
    with transaction.atomic():
        Workspace.objects.select_for_update(no_key=True).filter(pk=workspace_id).values("pk").first()
        yield


def file_changes(workspace_id: int, deadline: float) -> bool:
    """Files some of the oldest changes. False if there were none."""
    changes, ids = [], dict[uuid.UUID, None]()
    for change in (
        TraceChange.objects.filter(workspace=workspace_id).order_by("pk")[:IDS_IN_A_CHANGE].iterator(20)
    ):
        changes.append(change)
        ids |= dict.fromkeys(change.ids)
        if len(ids) >= IDS_IN_A_CHANGE:
            break
    if not changes:
        return False
    # Before the transaction, which on SQLite holds up every other writer.
    read = _read(workspace_id, list(ids), deadline)
    with writing(workspace_id):
        taken = TraceChange.objects.filter(pk__in=[change.pk for change in changes])
        if taken.delete()[0] < len(changes):
            transaction.set_rollback(True)  # another process was first
            return True
        if left := b"".join(pk.bytes for pk in ids if pk not in read):
            TraceChange.objects.create(
                workspace_id=workspace_id, trace_ids=left, created_at=changes[0].created_at
            )
        _write(workspace_id, read)
    return True


def _read(workspace_id: int, ids: Sequence[uuid.UUID], deadline: float) -> dict[uuid.UUID, _Read | None]:
    """As many as time allows. `None` stands for a trace that belongs in no history."""
    read: dict[uuid.UUID, _Read | None] = {}
    traces = Trace.objects.defer("tags", "quarantine_reason")
    for group in groups_of(ids, _BODIES_AT_A_TIME):
        found = traces.in_bulk(group)
        for pk in group:
            trace = found.get(pk)
            read[pk] = _summarize(trace) if trace and _counts(trace, workspace_id) else None
            if time.monotonic() > deadline:
                return read
    return read


def _counts(trace: Trace, workspace_id: int) -> bool:
    is_run = trace.status != "planned" and trace.format_version <= FORMAT_VERSION
    return is_run and trace.workspace_id == workspace_id and not trace.quarantined


def _summarize(trace: Trace) -> _Read:
    run = trace.unpack()
    figures = RunFigures(
        trace_id=trace.pk,
        status=trace.status,
        started_at=trace.started_at,
        uploaded_at=trace.created_at.timestamp(),
        runtime_s=None if trace.status == "running" else trace.runtime_s,
        resumed=trace.resumed,
        is_test=is_test_sized(run),
        has_task_names=trace.sealed_names is not None,
        task_count=trace.task_count,
        samples=amount(trace.metadata, "samples"),
        **structs.asdict(SizeFigures.of(run)),
    )
    tasks = []
    for task in run.tasks if trace.status != "running" else ():
        figures.usage.add(usage := task_usage(task, run, with_cached=False))
        if usage.cpu.held or usage.memory.held or usage.killed:
            tasks.append(task_hours(task, usage))
    count_executors(figures.usage, run)
    # Runs with no start go by the order of their uploads.
    start = end = figures.uploaded_at
    if trace.started_at is not None:
        spans = [(task.start_offset_s or 0) + (task.runtime_s or 0) for task in run.tasks]
        start, end = trace.started_at, trace.started_at + (trace.runtime_s or max(spans))
    identity = WorkflowIdentity.of(trace, run)
    row = HistoryRun(
        trace_id=trace.pk,
        run_key=trace.run_key,
        key=identity.key,
        name=identity.name,
        status=trace.status,
        started_at=start,
        ended_at=end,
        figures=msgpack.encode(figures),
        tasks=msgpack.encode(tasks),
    )
    return _Read(identity, row)


def _write(workspace_id: int, read: dict[uuid.UUID, _Read | None]) -> None:
    stored = HistoryRun.objects.filter(pk__in=read)
    present = {row.pk: row for row in stored.defer("figures", "assessment", "tasks")}
    runs = sorted(filter(None, read.values()), key=lambda run: run.row.started_at)
    grouping = Grouping(workspace_id, [run.identity for run in runs], list(present.values()))
    since: dict[WorkflowHistory, float] = {}  # the earliest start that changed

    def touch(history: WorkflowHistory, start: float) -> None:
        since[history] = min(since.get(history, inf), start)

    for identity, row in runs:
        before = present.pop(row.pk, None)
        row.history = history = grouping.place(identity, before)
        history.last_run_at = max(history.last_run_at, row.started_at)
        if before:
            row.notice = before.notice if before.notice == HistoryRun.Notice.SENT else ""
            # A run that is followed live changes all the time, and adds nothing until it ends.
            if row.status == "running" and _standing(before) == _standing(row):
                touch(history, inf)
                continue
            touch(grouping.histories[before.history_id], before.started_at)
        touch(history, row.started_at)
    for gone in present.values():
        touch(grouping.histories[gone.history_id], gone.started_at)
    stored.delete()
    _mark_changed(since)
    insert_rows(HistoryRun, _RUN_COLUMNS, [[getattr(row, name) for name in _RUN_COLUMNS] for _, row in runs])


def _standing(row: HistoryRun) -> tuple:
    return row.status, row.history_id, row.name, row.started_at


def _mark_changed(since: dict[WorkflowHistory, float]) -> None:
    for history, start in since.items():
        if start == inf:
            continue
        history.is_stale, history.version = True, history.version + 1
        if history.counted_until is not None and start <= history.counted_until:
            history.counted_until = None
        if history.has_assessments:
            history.runs.filter(started_at__gte=start).exclude(assessment=None).update(assessment=None)
    for history in since:
        # Deferred, and not among the fields that are updated.
        history.totals, history.drift, history.task_totals = b"", None, b""
    WorkflowHistory.objects.bulk_create(
        since, update_conflicts=True, unique_fields=["id"], update_fields=_FILED
    )
