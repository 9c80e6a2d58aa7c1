"""Time against cost, for one plan on a table of machines. Prices come by POST, so that no log holds them."""

import uuid
from typing import Any, cast

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from frontend.charts.costs import time_against_cost
from frontend.forms.cost import CostForm
from frontend.forms.metadata import sentence
from frontend.labels import with_labels
from frontend.members import member_page
from frontend.throttling import rate_limited
from frontend.views.downloads import attachment
from frontend.views.plans import NoPlan, next_run_of, posted_plans, start_page
from frontend.views.trace import visible_trace
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Member
from tracehub.core.bodies import ReceivedFile
from tracehub.estimates.answers import compare_machines
from tracehub.estimates.by_name import compare_for_workflow
from tracehub.traces.changes import workflow_name
from tracehub.traces.serializers import summarize
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.runs_at_hand import with_warnings
from tracehub.workflow.types import Workflow


@require_http_methods(["GET", "HEAD", "POST"])
@member_page
def cost(request: HttpRequest, member: Member) -> HttpResponse:
    return _from_files(request, member) if request.method == "POST" else _start(request, member)


@require_http_methods(["GET", "HEAD", "POST"])
@member_page
@rate_limited("estimate")
def cost_again(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    trace = visible_trace(member, pk)
    return _compare(request, member, next_run_of(trace, member), {"source": summarize(trace, member)})


@require_http_methods(["GET", "HEAD", "POST"])
@member_page
@rate_limited("estimate")
def cost_workflow(request: HttpRequest, member: Member) -> HttpResponse:
    name = workflow_name({"workflow": (request.POST or request.GET).get("workflow", "")})
    plan = Workflow(metadata={"workflow": name}, tasks=[])
    try:
        return _compare(request, member, plan, {"workflow": name}) if name else _start(request, member)
    except (Refused, InvalidWorkflow) as refusal:
        return _start(request, member, error=sentence(refusal))


def _start(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    return start_page(request, member, "frontend/cost_start.html", context)


@rate_limited("estimate")
def _from_files(request: HttpRequest, member: Member) -> HttpResponse:
    try:
        state, sealed, problems = posted_plans(request, member)
        context = {"sealed": sealed, "runs": state.runs, "problems": problems}
        return _compare(request, member, state.plans[0], context)
    except NoPlan as refusal:
        return _start(request, member, error=str(refusal), problems=refusal.problems)
    except (Refused, InvalidWorkflow) as refusal:
        return _start(request, member, error=sentence(refusal))


def _compare(request: HttpRequest, member: Member, plan: Workflow, context: dict[str, Any]) -> HttpResponse:
    data = request.POST or {name: value for name, value in request.GET.items() if name != "machines"}
    form = CostForm(data, plan, cast(ReceivedFile | None, request.FILES.get("table")))
    if asked := form.request:
        if plan.tasks:
            comparison = with_warnings(
                compare_machines(workspace=member.workspace, request=asked), asked.plan
            )
        else:
            comparison = compare_for_workflow(member=member, request=asked)
        if data.get("download"):
            return attachment(msgspec.json.encode(comparison), "costs.json", "application/json")
        notes = comparison.notes
        context |= {
            "comparison": comparison,
            "chart": time_against_cost(comparison),
            "rows": [(choice, [notes[text] for text in choice.warnings]) for choice in comparison.choices],
            "notes": with_labels(list(notes), plan),
            "warnings": with_labels(comparison.warnings, plan),
        }
    return render(request, "frontend/cost.html", context | {"form": form, "plan": plan})
