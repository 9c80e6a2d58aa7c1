"""The workspace's workflows, and each one's history."""

import uuid
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from frontend.charts.history import runtime_chart, sparkline, waste_chart
from frontend.labels import task_labels
from frontend.members import member_page
from frontend.throttling import rate_limited
from frontend.views.downloads import attachment
from tracehub.accounts.large_requests import RETRY_S, Busy
from tracehub.accounts.models import Member
from tracehub.accounts.throttling import too_many_tries
from tracehub.estimates.history.assessments import PAGE
from tracehub.estimates.history.config import has_large_runs, todays_config
from tracehub.estimates.history.reading import (
    SORTS,
    find_history,
    histories_of,
    matching,
    read_history,
    summaries,
)
from tracehub.exports.history import Drift, History, with_names
from tracehub.exports.planning import gains
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.pseudonyms import is_pseudonym
from tracehub.workflow.types import MemoryUnit, Task, Workflow
from tracehub.workflow.units import format_duration, format_memory

_LISTED = 50
_SHOWN_CONFIG = 100_000  # characters
_SHOWN_REGRESSIONS = 3  # of each run in the table
_LONGEST_LABEL = 80


@require_safe
@member_page
def workflows(request: HttpRequest, member: Member) -> HttpResponse:
    histories, pending = histories_of(member)
    sort = given if (given := request.GET.get("sort", "")) in SORTS else "last_run"
    engines = list(histories.order_by("engine").values_list("engine", flat=True).distinct())
    engine = given if (given := request.GET.get("engine", "")) in engines else ""
    page = Paginator(matching(histories, engine=engine).order_by(SORTS[sort], "-pk"), _LISTED).get_page(
        request.GET.get("page")
    )
    rows = [(each, sparkline(each.recent_runtimes_s)) for each in summaries(list(page), pending=pending)]
    context = {
        "page": page,
        "rows": rows,
        "pending": pending,
        "sort": sort,
        "engines": engines,
        "engine": engine,
    }
    return render(request, "frontend/workflows.html", context)


@require_safe
@member_page
def workflow_of_trace(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    return redirect("workflow", get_object_or_404(matching(histories_of(member)[0], trace=pk)).pk)


@require_safe
@member_page
@rate_limited("estimate")
def workflow(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    asked = request.GET.get("page", "")
    stored, pending = find_history(member, pk)
    history = read_history(
        stored, int(asked) if asked.isdecimal() and len(asked) < 10 else 1, pending=pending
    )
    has_pseudonyms = any(map(is_pseudonym, ids := _task_ids(history)))
    labels = task_labels(Workflow(tasks=list(map(Task, ids))))
    history = with_names(
        history, {task: label[:_LONGEST_LABEL] for task, label in zip(ids, labels, strict=True)}
    )
    oldest_first = history.runs[::-1]
    context: dict[str, Any] = {
        "history": history,
        "page": Paginator(range(history.run_count), PAGE).page(history.page),
        "has_pseudonyms": has_pseudonyms,
        "shown_regressions": f":{_SHOWN_REGRESSIONS}",
        "runtime_chart": runtime_chart(oldest_first),
        "memory_chart": waste_chart(oldest_first, "memory"),
        "cpu_chart": waste_chart(oldest_first, "cpu"),
        "drift": [_drift_row(each, history.memory_unit) for each in history.drift or ()],
        "has_sizes": any(run.samples or run.input_bytes for run in history.runs),
        "is_large": has_large_runs(stored),
    }
    if not context["is_large"]:
        context["config"] = config = todays_config(member, stored)
        totals = Estimate(as_requested=config.as_requested, as_recommended=config.as_recommended, tasks=[])
        context["gains"] = list(gains(totals))
        context["shows_config"] = config.text and len(config.text) <= _SHOWN_CONFIG
    return render(request, "frontend/workflow.html", context)


@require_safe
@member_page
@rate_limited("estimate")
def workflow_config(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    try:
        config = todays_config(member, find_history(member, pk)[0])
    except Busy:
        return too_many_tries(request, RETRY_S, cause=Busy.default_detail)
    if not (config.text and config.filename):
        return render(request, "accounts/refused.html", {"cause": config.no_config}, status=409)
    return attachment(config.text, config.filename, "text/plain")


def _task_ids(history: History) -> list[str]:
    runs = [*history.runs, *filter(None, [history.last_run])]
    entries = [*history.tasks, *(history.drift or ()), *(each for run in runs for each in run.regressions)]
    return list(dict.fromkeys(each.task_id for each in entries if each.task_id))


def _drift_row(drift: Drift, unit: MemoryUnit) -> dict[str, Any]:
    is_time = drift.measure == "runtime_s"
    before, now = (
        format_duration(each) if is_time else format_memory(each, unit)
        for each in (drift.expected, drift.observed)
    )
    return {
        "task": drift.task_id,
        "measure": "Time" if is_time else "Memory",
        "before": before,
        "now": now,
        "change": f"{drift.observed / drift.expected - 1:+,.0%}",
        "grew": drift.observed > drift.expected,
    }
