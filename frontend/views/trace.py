"""One trace's page."""

import uuid
from http import HTTPStatus

import msgspec
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from frontend.answers import PageAnswer, ask
from frontend.charts.tasks import timeline
from frontend.labels import has_pseudonyms, task_labels, with_labels
from frontend.live import as_of_now, live_view
from frontend.members import member_page
from frontend.task_views import usage_dag, usage_table
from frontend.throttling import rate_limited
from frontend.views.downloads import attachment
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Member
from tracehub.curation.flags import report_trace
from tracehub.estimates.neighbours import cluster_of
from tracehub.exports.report import Report, build_report
from tracehub.exports.spreadsheet import to_csv
from tracehub.traces.credits import credits_of
from tracehub.traces.models import Trace
from tracehub.traces.serializers import export_for, summarize
from tracehub.workflow.shared_names import derived_names, tools_of

_MOST_UNUSUAL = 100


@require_safe
@member_page
@rate_limited("estimate")
def trace(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    trace = visible_trace(member, pk)
    if "live" in request.GET:
        return _live_part(request, trace, member)
    answer, report = _assess(trace, member)
    workflow, labels = answer.plan, task_labels(answer.plan)
    positions = {task.id: position for position, task in enumerate(workflow.tasks)}
    path = [positions[task] for task in report.critical_path]
    context = {
        "trace": summarize(trace, member),
        "workflow": workflow,
        "may_report": trace.pooled and trace.workspace_id != member.workspace_id,
        "credits": credits_of(trace),
        "pooled": trace.pooled,
        "tools": tools_of(workflow),
        "pipeline": list(derived_names(workflow).values()),
        "has_pseudonyms": has_pseudonyms(workflow),
        "instances": sum(task.instances for task in workflow.tasks),
        "report": report,
        "warnings": with_labels(report.warnings, workflow),
        "estimate": answer.estimate,
        "remaining": answer.estimate.remaining_s,
        "live": live_view(answer) if trace.workspace_id == member.workspace_id else None,
        "unusual": [(labels[positions[each.task_id]], each.text) for each in report.unusual[:_MOST_UNUSUAL]],
        "dag": usage_dag(workflow, labels, path),
        "timeline": timeline(workflow, labels, set(path)),
        "table": usage_table(report, answer.estimate, labels),
        "cluster": cluster_of(trace.fingerprint),
        "neighbours": answer.neighbours(member, apart_from=trace),
    }
    return render(request, "frontend/trace.html", context)


@require_safe
@member_page
@rate_limited("estimate")
def trace_as_csv(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    _, report = _assess(visible_trace(member, pk), member)
    return attachment(to_csv([report]), f"tasks-{pk}.csv", "text/csv")


@require_safe
@member_page
def trace_as_json(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    document = msgspec.json.encode(export_for(visible_trace(member, pk), member))
    return attachment(document + b"\n", f"trace-{pk}.json", "application/json")


@require_POST
@member_page
def report_to_staff(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    try:
        report_trace(member=member, trace=visible_trace(member, pk), reason=request.POST.get("reason", ""))
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, "Thank you. Staff will review this trace.")
    return redirect("trace", pk)


def visible_trace(member: Member, pk: uuid.UUID) -> Trace:
    return get_object_or_404(Trace.objects.visible_to(member), pk=pk)


def _live_part(request: HttpRequest, trace: Trace, member: Member) -> HttpResponse:
    """Empty once the run is no longer live, upon which the page loads again."""
    is_live = trace.status == "running" and trace.workspace_id == member.workspace_id
    if not (live := is_live and live_view(ask(member, as_of_now(export_for(trace, member))))):
        return HttpResponse(status=HTTPStatus.NO_CONTENT)
    return render(request, "frontend/parts/live.html", {"live": live})


def _assess(trace: Trace, member: Member) -> tuple[PageAnswer, Report]:
    run = as_of_now(export_for(trace, member))
    answer, history = ask(member, run), ask(member, run, apart_from=trace)
    return answer, build_report(answer.plan, answer.estimate, history.estimate)
