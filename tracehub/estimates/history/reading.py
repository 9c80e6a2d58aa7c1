"""A workspace's histories, as the pages and the API give them."""

import time
import uuid
from collections.abc import Mapping, Sequence
from math import ceil
from statistics import median

from django.db.models import QuerySet
from django.http import Http404
from msgspec.structs import asdict, replace

from tracehub.accounts.models import Member
from tracehub.core.encryption import unseal
from tracehub.core.queues import wake
from tracehub.estimates.evidence.queries import MAX_RUNS
from tracehub.estimates.history.assessments import PAGE, Assessor, unpack_assessment, unpack_drift
from tracehub.estimates.history.totals import (
    TaskRecord,
    saved_in,
    task_names,
    unpack_figures,
    unpack_records,
    unpack_tasks,
    unpack_totals,
)
from tracehub.estimates.history.upkeep import catch_up
from tracehub.estimates.models import HistoryRun, WorkflowHistory
from tracehub.exports.history import Accuracy, AssessedRun, History, HistorySummary, with_names
from tracehub.traces.changes import workflow_name

SORTS = {"last_run": "-last_run_at", "runs": "-run_count", "waste": "-wasted_gib_hours"}
_CATCH_UP_S, _ASSESS_S = 0.6, 1.0  # that a reader waits. A worker does the rest.
_TASKS_FOR_SAVINGS = 50_000  # on one page of runs


def histories_of(member: Member, first: uuid.UUID | None = None) -> tuple[QuerySet[WorkflowHistory], bool]:
    """The workspace's histories, and whether they lack some of its runs as yet."""
    own = WorkflowHistory.objects.filter(workspace=member.workspace_id)
    is_behind = not catch_up(member.workspace_id, _CATCH_UP_S, first) or own.filter(is_stale=True).exists()
    return own.filter(run_count__gt=0).defer("name_sample", "task_totals"), is_behind


def matching(
    histories: QuerySet[WorkflowHistory],
    *,
    workflow: str = "",
    engine: str = "",
    trace: uuid.UUID | None = None,
) -> QuerySet[WorkflowHistory]:
    wanted = {"name": workflow_name({"workflow": workflow}), "engine": engine.lower(), "runs": trace}
    return histories.filter(**{column: value for column, value in wanted.items() if value})


def find_history(member: Member, pk: uuid.UUID) -> tuple[WorkflowHistory, bool]:
    """As `histories_of`, for one. Raises `Http404`."""
    histories, is_behind = histories_of(member, pk)
    if not (history := histories.select_related("workspace").filter(pk=pk).first()):
        raise Http404("Your workspace has no such workflow.")
    return history, is_behind


def summaries(histories: Sequence[WorkflowHistory], *, pending: bool) -> list[HistorySummary]:
    totals = [unpack_totals(history.totals) for history in histories]
    last = HistoryRun.objects.defer("tasks").in_bulk([each.last_run for each in totals])
    return [
        HistorySummary(
            id=history.pk,
            name=history.name or None,
            title=title_of(history),
            engine=history.engine,
            memory_unit="bytes" if history.memory_unit == "bytes" else "machine_percent",
            task_count=history.task_count,
            run_count=its.runs,
            failed_runs=its.failed_runs,
            first_run_at=its.first_run_at,
            last_run_at=history.last_run_at,
            usage=its.usage,
            saved=its.saved,
            recent_runtimes_s=its.recent_runtimes_s,
            last_run=assessed_run(last[its.last_run]) if its.last_run in last else None,
            pending=pending,
        )
        for history, its in zip(histories, totals, strict=True)
    ]


def read_history(history: WorkflowHistory, page: int = 1, *, pending: bool) -> History:
    """A page beyond the last is the last."""
    pk, pages = history.pk, ceil(history.run_count / PAGE)
    page = min(max(page, 1), pages)
    first, last = (page - 1) * PAGE, page * PAGE
    if history.is_stale or not Assessor(history).catch_up(
        first, last, time.monotonic() + _ASSESS_S, large=False
    ):
        pending, depth = True, min(last, MAX_RUNS)
        if WorkflowHistory.objects.filter(pk=pk, to_assess__lt=depth).update(to_assess=depth):
            wake("train")
    stored = WorkflowHistory.objects.filter(pk=pk).values_list("drift", "task_totals").first()
    drift, records = stored or (None, None)
    totals = unpack_totals(history.totals)
    has_savings = records and totals.saved and history.task_count * PAGE <= _TASKS_FOR_SAVINGS
    runs = _runs(history, slice(first, last), unpack_records(records or b"") if has_savings else {})
    summary = summaries([history], pending=pending)[0]
    found = History(
        **asdict(replace(summary, last_run=runs[0]) if page == 1 and runs else summary),
        runs=runs,
        page=page,
        pages=pages,
        accuracy=_accuracy(runs),
        tasks=totals.top_tasks,
        drift=unpack_drift(drift) if drift else None,
    )
    return with_names(found, task_names(totals.named_run))


def title_of(history: WorkflowHistory) -> str:
    if history.name:
        return history.name
    if history.sealed_title:
        return unseal(history.sealed_title).decode()
    kind = "job" if history.is_job else "workflow"
    return f"{history.engine.capitalize()} {kind} {history.pk.hex[-6:]}"


def assessed_run(row: HistoryRun) -> AssessedRun:
    found = asdict(unpack_assessment(row.assessment)) if row.assessment else {}
    return AssessedRun(**asdict(unpack_figures(row.figures)), **found, assessed=bool(found))


def _runs(history: WorkflowHistory, places: slice, records: Mapping[str, TaskRecord]) -> list[AssessedRun]:
    runs, rows = [], history.runs.order_by("-started_at", "-pk")
    for row in (rows if records else rows.defer("tasks"))[places]:
        runs.append(run := assessed_run(row))
        if records:
            run.saved = saved_in(run, unpack_tasks(row.tasks), records)
    return runs


def _accuracy(runs: Sequence[AssessedRun]) -> Accuracy | None:
    pairs = [
        (run.runtime_s, run.expected_runtime_s)
        for run in runs
        if run.is_whole and run.runtime_s and run.expected_runtime_s
    ]
    if not pairs:
        return None
    errors = [abs(said.p50 - took) / took for took, said in pairs]
    return Accuracy(len(pairs), median(errors), sum(said.p10 <= took <= said.p90 for took, said in pairs))
