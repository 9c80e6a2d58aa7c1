"""Adding up a workflow's runs in the order of their starts. A new run is added to the totals so far."""

import time
import uuid
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest
from itertools import accumulate
from math import inf

from django.db.models import QuerySet
from msgspec import Struct, field, msgpack

from tracehub.core.encryption import seal
from tracehub.core.sql import select
from tracehub.core.write_throttling import taking_turns
from tracehub.estimates.history.filing import writing
from tracehub.estimates.history.savings import Baseline, TaskHours, baseline, saved
from tracehub.estimates.models import WorkflowHistory
from tracehub.exports.history import RunFigures, Savings, TaskTotals
from tracehub.exports.usage import Usage
from tracehub.traces.models import Trace
from tracehub.workflow.limits import MAX_TASKS

NEWEST = 5  # runs of a workflow, which a worker assesses unasked and which may raise a notice
_RECENT_RUNTIMES = 20
_TOP_TASKS = 5  # by each measure
_TASKS_AT_A_TIME, _RUNS_AT_A_TIME = 20_000, 1000
_HISTORIES_AT_A_TIME = 400
_LONGEST_WRITE_S = 0.2
_TITLE_LENGTH = 100
_UPDATED = (
    *("name", "last_run_at", "run_count", "wasted_gib_hours", "counted_until", "counted_run", "is_stale"),
    *("to_assess", "sealed_title", "totals", "drift", "task_totals"),
)
_NEXT_RUNS = """
    SELECT started_at, name, figures, tasks FROM estimates_historyrun
    WHERE history_id = %s AND (started_at, trace_id) > (%s, %s)
    ORDER BY started_at, trace_id LIMIT %s
"""


class Totals(Struct):
    runs: int = 0
    failed_runs: int = 0
    first_run_at: float = 0
    usage: Usage = field(default_factory=Usage)
    saved: Savings = field(default_factory=Savings)
    recent_runtimes_s: list[float] = []
    top_tasks: list[TaskTotals] = []
    name: str = ""
    last_run: uuid.UUID | None = None
    named_run: uuid.UUID | None = None  # the newest whose real task names the hub keeps


class TaskRecord(Struct, array_like=True, gc=False):
    totals: TaskTotals
    cpu: Baseline | None = None
    memory: Baseline | None = None

    def saved_by(self, task: TaskHours) -> Savings:
        hours = task.useful_hours
        return Savings(saved(task.cpu, hours, self.cpu), saved(task.memory, hours, self.memory))


unpack_totals = msgpack.Decoder(Totals).decode
unpack_records = msgpack.Decoder(dict[str, TaskRecord]).decode
unpack_figures = msgpack.Decoder(RunFigures).decode
unpack_tasks = msgpack.Decoder(list[TaskHours]).decode


def update_totals(workspace_id: int, deadline: float, first: uuid.UUID | None = None) -> bool:
    """Works on stale totals, beginning with `first`'s. False if there were none."""
    stale = WorkflowHistory.objects.filter(workspace=workspace_id, is_stale=True)
    had_work = False
    for _ in taking_turns(iter(stale.exists, False)):
        had_work = True
        with writing(workspace_id):
            _update((first and stale.filter(pk=first)) or _a_portion(stale))
        if time.monotonic() > deadline:
            break
    return had_work


def saved_in(run: RunFigures, tasks: Sequence[TaskHours], records: Mapping[str, TaskRecord]) -> Savings:
    total = Savings()
    for task in () if run.is_test else tasks:
        if task.id in records:
            total.add(records[task.id].saved_by(task))
    return total


def _a_portion(stale: QuerySet[WorkflowHistory]) -> QuerySet[WorkflowHistory]:
    sizes = stale.values_list("pk", "task_count")[:_HISTORIES_AT_A_TIME]
    fitting = bisect(list(accumulate(tasks for _, tasks in sizes)), _TASKS_AT_A_TIME)
    return WorkflowHistory.objects.filter(pk__in=[pk for pk, _ in list(sizes)[: max(fitting, 1)]])


def _update(histories: Iterable[WorkflowHistory]) -> None:
    deadline, updated = time.monotonic() + _LONGEST_WRITE_S, []
    for history in histories:
        _add_runs(history, deadline)
        if history.run_count:
            updated.append(history)
        else:
            history.delete()
        if time.monotonic() > deadline:
            break
    WorkflowHistory.objects.bulk_create(
        updated, update_conflicts=True, unique_fields=["id"], update_fields=_UPDATED
    )


def _next_runs(history: WorkflowHistory, count: int) -> list[tuple]:
    start, last = history.counted_until, history.counted_run
    after = (-inf, uuid.UUID(int=0).hex) if start is None or last is None else (start, last.hex)
    return select(_NEXT_RUNS, history.pk.hex, *after, count)


def _add_runs(history: WorkflowHistory, deadline: float) -> None:
    totals, records = Totals(), dict[str, TaskRecord]()
    if history.counted_until is not None:
        totals, records = unpack_totals(history.totals), unpack_records(history.task_totals)
    size = min(_TASKS_AT_A_TIME // max(history.task_count, 1) + 1, _RUNS_AT_A_TIME)
    while True:
        page = _next_runs(history, size)
        for start, name, figures, tasks in page:
            run = unpack_figures(figures)
            _add_run(totals, run, start, name)
            _add_tasks(totals, records, run, unpack_tasks(tasks))
            history.counted_until, history.counted_run = start, run.trace_id
        history.is_stale = len(page) == size
        if not history.is_stale or time.monotonic() > deadline:
            break
    totals.top_tasks = _top([record.totals for record in records.values()])
    history.totals, history.task_totals, history.drift = msgpack.encode(totals), msgpack.encode(records), None
    history.run_count, history.wasted_gib_hours = totals.runs, totals.usage.memory.wasted
    if not history.is_stale:
        history.name, history.last_run_at = totals.name, history.counted_until or 0
        history.sealed_title = _sealed_title(history, totals.named_run)
        history.to_assess = max(history.to_assess, NEWEST if totals.runs > 1 else 0)


def _add_run(totals: Totals, run: RunFigures, start: float, name: str) -> None:
    totals.first_run_at = totals.first_run_at if totals.runs else start
    totals.runs += 1
    totals.failed_runs += run.status == "failed"
    totals.usage.add(run.usage)
    totals.name, totals.last_run = name or totals.name, run.trace_id
    if run.has_task_names and (run.status == "succeeded" or not totals.named_run):
        totals.named_run = run.trace_id
    if run.is_whole and run.runtime_s is not None:
        totals.recent_runtimes_s = [*totals.recent_runtimes_s[1 - _RECENT_RUNTIMES :], run.runtime_s]


def _add_tasks(
    totals: Totals, records: dict[str, TaskRecord], run: RunFigures, tasks: Sequence[TaskHours]
) -> None:
    for task in tasks:
        if not (record := records.get(task.id)):
            if len(records) >= MAX_TASKS:
                continue
            record = records[task.id] = TaskRecord(TaskTotals(task.id))
        record.totals.wasted_core_hours += task.cpu.wasted_hours
        record.totals.wasted_gib_hours += task.memory.wasted_hours
        record.totals.killed += task.killed
        # A test profile caps the requests, and saves nothing by it.
        if not run.is_test:
            record.cpu = record.cpu or baseline(task.cpu, task.useful_hours)
            record.memory = record.memory or baseline(task.memory, task.useful_hours)
            if savings := record.saved_by(task):
                record.totals.saved.add(savings)
                totals.saved.add(savings)


def _top(tasks: list[TaskTotals]) -> list[TaskTotals]:
    measures = (
        lambda task: task.wasted_gib_hours,
        lambda task: task.wasted_core_hours,
        lambda task: task.killed,
        lambda task: abs(task.saved.gib_hours),
    )
    top = {
        task.task_id: task for key in measures for task in nlargest(_TOP_TASKS, filter(key, tasks), key=key)
    }
    return sorted(top.values(), key=lambda task: (-task.wasted_gib_hours, -task.wasted_core_hours))


def task_names(trace_id: uuid.UUID | None) -> dict[str, str]:
    trace = Trace.objects.filter(pk=trace_id).only("sealed_names").first() if trace_id else None
    return trace.task_names() if trace else {}


def _sealed_title(history: WorkflowHistory, named_run: uuid.UUID | None) -> bytes | None:
    """A job's name, the outer part of names such as `RNASEQ:ALIGN`, or else the first and the last task."""
    is_telling = not history.name and (history.name_sample or history.is_job)
    if not is_telling or not (names := list(task_names(named_run).values())):
        return None
    outer = Counter(name.partition(":")[0] for name in names if ":" in name)
    ends = dict.fromkeys([names[0], names[-1]])
    title = outer.most_common(1)[0][0] if outer else " \N{HORIZONTAL ELLIPSIS} ".join(ends)
    return seal(title[:_TITLE_LENGTH].encode())
