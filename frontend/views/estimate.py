"""Asking about the next run, from dropped files, a past run or a workflow's name."""

import io
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe
from msgspec.structs import replace

from frontend.answers import PageAnswer, ask, ask_by_name
from frontend.charts.runtimes import histogram
from frontend.charts.schedule import schedule_chart
from frontend.executor_views import executor_tables
from frontend.forms.known_workflows import KnownWorkflowForm
from frontend.forms.metadata import sentence
from frontend.forms.scenario import ScenarioForm, StoreForm
from frontend.labels import has_pseudonyms, task_labels, with_labels
from frontend.members import member_page
from frontend.task_views import needs_dag, needs_table
from frontend.throttling import rate_limited
from frontend.views.downloads import attachment
from frontend.views.plans import NoPlan, next_run_of, posted_plans, start_page
from frontend.views.trace import visible_trace
from tracehub import exports
from tracehub.accounts.errors import Refused
from tracehub.accounts.large_requests import RETRY_S, Busy
from tracehub.accounts.models import Member
from tracehub.accounts.throttling import too_many_tries
from tracehub.estimates.by_name import named_workflow
from tracehub.estimates.form_state import FormState
from tracehub.estimates.known_workflows import known_workflows
from tracehub.estimates.neighbours import CLUSTER_SAMPLE, cluster_runtimes, published_cluster
from tracehub.exports.planning import gains, limit_in_words
from tracehub.traces.changes import workflow_name
from tracehub.traces.serializers import summarize
from tracehub.traces.uploads import accept_upload
from tracehub.workflow.by_name import WorkflowEstimate
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.request import as_request
from tracehub.workflow.types import Workflow

_OWN_DOTS = 30
_NEUTRAL_LABELS = (
    "This run is another workspace's, so its tasks have neutral labels that no engine would know. "
    "For a config, estimate from your own workflow's files."
)
_PSEUDONYMS = (
    "The hub has only pseudonyms for these tasks, and a config needs their real names. "
    "Estimate from the run's files, here or with the tracehub command."
)


@require_http_methods(["GET", "HEAD", "POST"])
@member_page
def estimate(request: HttpRequest, member: Member) -> HttpResponse:
    return _from_files(request, member) if request.method == "POST" else _start(request, member)


@require_safe
@member_page
@rate_limited("estimate")
def estimate_again(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    trace = visible_trace(member, pk)
    summary = summarize(trace, member)
    context = {"source": summary, "no_config": "" if summary.mine else _NEUTRAL_LABELS}
    return _answer(request, member, [next_run_of(trace, member)], request.GET, context)


@require_safe
@member_page
@rate_limited("estimate")
def estimate_workflow(request: HttpRequest, member: Member) -> HttpResponse:
    name = workflow_name({"workflow": request.GET.get("workflow", "")})
    try:
        with named_workflow(member, name) as workflow:
            asking = partial(ask_by_name, workflow)
            return _answer(request, member, [workflow.blank_plan], request.GET, {"workflow": name}, asking)
    except Busy:
        return too_many_tries(request, RETRY_S, cause=Busy.default_detail)
    except (Refused, InvalidWorkflow) as refusal:
        return _start(request, member, error=sentence(refusal))


def _start(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    if known := known_workflows(member):
        context["workflow_form"] = KnownWorkflowForm(known)
    return start_page(request, member, "frontend/estimate_start.html", context)


@rate_limited("estimate")
def _from_files(request: HttpRequest, member: Member) -> HttpResponse:
    try:
        state, sealed, problems = posted_plans(request, member)
        shown = (
            request.POST.dict() if "plans" in request.POST else {"tool_names": member.workspace.share_names}
        )
        store_form = StoreForm(request.POST if "store" in request.POST else None, initial=shown)
        if store_form.is_valid() and state.runs:
            return _store(request, member, state, store_form)
        context = {
            "sealed": sealed,
            "state": state,
            "runs": (runs := state.runs),
            "has_tools": any(task.tool for run in runs for task in run.tasks),
            "store_form": store_form,
            "problems": problems,
        }
        return _answer(request, member, state.plans, request.POST, context)
    except NoPlan as refusal:
        return _start(request, member, error=str(refusal), problems=refusal.problems)
    except (Refused, InvalidWorkflow) as refusal:
        return _start(request, member, error=sentence(refusal))


@rate_limited("upload")
def _store(request: HttpRequest, member: Member, state: FormState, choices: StoreForm) -> HttpResponse:
    lines = io.BytesIO(msgspec.json.Encoder().encode_lines(state.runs))
    upload = accept_upload(
        member=member, files=[("runs.jsonl", lines)], task_names=True, **choices.cleaned_data
    )
    return redirect("upload-state", upload.pk)


def _answer(
    request: HttpRequest,
    member: Member,
    plans: Sequence[Workflow],
    data: Any,
    context: dict[str, Any],
    asking: Callable[[Workflow], PageAnswer] | None = None,
) -> HttpResponse:
    form = ScenarioForm(data, plans[0])
    wanted = data.get("download") if form.is_valid() else None
    asked = [replace(as_request(form.applied_to(plan)), with_timeline=not wanted) for plan in plans]
    answers = list(map(asking or partial(ask, member), asked))
    answer = answers[0]
    if wanted == "estimate":
        return attachment(msgspec.json.encode(answer.estimate), "estimate.json", "application/json")
    context["no_config"] = context.get("no_config") or _why_no_config(answers, form)
    needs = answer.estimate
    if not context["no_config"] and (engine := form.cleaned_data.get("engine")):
        pairs = [(each.plan, each.estimate) for each in answers]
        if not answer.plan.shares_executors:
            needs = exports.as_configured(
                answer.plan, needs, exports.first_attempts(engine, pairs, form.caps)
            )
        try:
            context["config"] = config = (
                exports.render_all(engine, pairs, form.caps) if form.is_valid() else None
            )
        except exports.ExportError as error:
            context["config_error"], config = sentence(error), None
        if config and wanted:
            return attachment(config.text, config.filename, "text/plain")
    if not asking and answer.plan.metadata != plans[0].metadata:
        context["unchanged"] = ask(member, form.with_evidence(plans[0])).estimate.runtime_s
    labels = task_labels(answer.plan)
    if answer.plan.shares_executors:
        caps = form.caps if context.get("config") else exports.Caps()
        context["executors"] = executor_tables(answer.plan, needs, labels, caps)
    context |= {
        "form": form,
        "plan": answer.plan,
        "estimate": answer.estimate,
        "warnings": with_labels(answer.estimate.warnings, answer.plan),
        "has_classes": any(task.cpu.resource_class or task.memory.resource_class for task in needs.tasks),
        "evidence": answer.query.evidence,
        "dag": needs_dag(answer.plan, needs, labels),
        "table": needs_table(answer.plan, needs, labels),
        "limit": limit_in_words(
            answer.estimate, dict(zip((task.id for task in needs.tasks), labels, strict=True))
        ),
        "gains": list(gains(answer.estimate)),
        "schedule": schedule_chart(answer.estimate, labels),
        "neighbours": answer.neighbours(member),
    }
    return render(request, "frontend/estimate.html", context | _comparison(answer))


def _why_no_config(answers: list[PageAnswer], form: ScenarioForm) -> str:
    if not form.engines:
        in_bytes = form.plan.memory_unit == "bytes"
        if in_bytes and form.plan.engine in exports.ENGINES:
            return sentence(exports.misfit(form.plan.engine, form.plan))
        return f"There is no config for {form.plan.engine}{'' if in_bytes else ' with memory in percent'}."
    if form.plan.shares_executors:
        return ""  # its config names no task
    if isinstance(estimate := answers[0].estimate, WorkflowEstimate):
        return "" if estimate.variants or any(task.tool for task in estimate.plan.tasks) else _PSEUDONYMS
    return _PSEUDONYMS if any(has_pseudonyms(answer.plan) for answer in answers) else ""


def _comparison(answer: PageAnswer) -> dict[str, Any]:
    """The range against the runs of the plan's cluster or, outside any, against those that match it."""
    estimate, evidence = answer.estimate, answer.query.evidence
    cluster = published_cluster(estimate.cluster.id) if estimate.cluster and estimate.cluster.member else None
    own = [run.runtime_s for run in evidence.own if run.runtime_s is not None]
    if cluster:
        runtimes = [seconds for _, seconds in cluster_runtimes(cluster)]
    else:
        runtimes = own + [run.runtime_s for run in evidence.shared if run.runtime_s is not None]
    return {
        "cluster": cluster,
        "compared_runs": len(runtimes),
        "is_sample": bool(cluster) and len(runtimes) == CLUSTER_SAMPLE,
        "has_own_runs": bool(own),
        "histogram": histogram(runtimes, expected=estimate.runtime_s, own=own[:_OWN_DOTS]),
    }
