"""Asking about the next run, from dropped files or from a past run."""

import uuid
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe
from msgspec.structs import replace

from frontend.answers import Answer, ask
from frontend.charts.runtimes import histogram
from frontend.forms.files import NO_FILES, dropped_files
from frontend.forms.metadata import sentence
from frontend.forms.scenario import ScenarioForm
from frontend.labels import has_pseudonyms, task_labels
from frontend.members import member_page
from frontend.task_views import needs_dag, needs_table
from frontend.throttling import rate_limited
from frontend.views.downloads import attachment
from frontend.views.trace import visible_trace
from tracehub import exports
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Member
from tracehub.estimates.carried_plans import MAX_FILES_BYTES, read_plans, seal_plans, unseal_plans
from tracehub.estimates.neighbours import CLUSTER_SAMPLE, cluster_runtimes, published_cluster
from tracehub.traces.models import Trace
from tracehub.traces.showing import export_for, summarize
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Workflow

_PAST_RUNS = 8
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
    # The next run starts from nothing, even if this one was still going.
    plan = as_plan(replace(export_for(trace, member), status="planned"))
    return _answer(request, member, [plan], request.GET, context)


def _start(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    own = list(Trace.objects.owned_by(member).without_tasks().order_by("-pk")[:_PAST_RUNS])
    past = own or Trace.objects.visible_to(member).without_tasks().order_by("-pk")[:_PAST_RUNS]
    context["traces"] = [summarize(trace, member) for trace in past]
    return render(request, "frontend/estimate_start.html", context | {"most_bytes": MAX_FILES_BYTES})


@rate_limited("estimate")
def _from_files(request: HttpRequest, member: Member) -> HttpResponse:
    try:
        if sealed := request.POST.get("plans"):
            return _answer(request, member, unseal_plans(member, sealed), request.POST, {"sealed": sealed})
        if not (files := dropped_files(request)):
            return _start(request, member, error=NO_FILES)
        reading = read_plans(files)
        if not reading.plans:
            return _start(request, member, error="No workflow was found.", problems=reading.problems)
        context = {"sealed": seal_plans(member, reading.plans), "reading": reading}
        return _answer(request, member, reading.plans, request.POST, context)
    except (Refused, InvalidWorkflow) as refusal:
        return _start(request, member, error=sentence(refusal))


def _answer(
    request: HttpRequest, member: Member, plans: list[Workflow], data: Any, context: dict[str, Any]
) -> HttpResponse:
    form = ScenarioForm(data, plans[0])
    wanted = data.get("download") if form.is_valid() else None
    answers = [ask(member, form.applied_to(plan)) for plan in plans]
    answer = answers[0]
    if wanted == "estimate":
        return attachment(msgspec.json.encode(answer.estimate), "estimate.json", "application/json")
    if not context.get("no_config"):
        context |= _config(answers, form)
    if wanted and (config := context.get("config")):
        return attachment(config.text, config.filename, "text/plain")
    if answer.plan.metadata != plans[0].metadata:
        context["unchanged"] = ask(member, plans[0]).estimate.runtime_s
    labels = task_labels(answer.plan)
    context |= {
        "form": form,
        "plan": answer.plan,
        "estimate": answer.estimate,
        "has_classes": any(
            task.cpu.resource_class or task.memory.resource_class for task in answer.estimate.tasks
        ),
        "evidence": answer.query.evidence,
        "dag": needs_dag(answer.plan, answer.estimate, labels),
        "table": needs_table(answer.plan, answer.estimate, labels),
        "neighbours": answer.neighbours(member),
    }
    return render(request, "frontend/estimate.html", context | _comparison(answer))


def _config(answers: list[Answer], form: ScenarioForm) -> dict[str, Any]:
    if any(has_pseudonyms(answer.plan) for answer in answers):
        return {"no_config": _PSEUDONYMS}
    if not form.is_valid():
        return {}
    try:
        pairs = [(answer.plan, answer.estimate) for answer in answers]
        return {"config": exports.render_all(form.cleaned_data["engine"], pairs, form.caps)}
    except exports.ExportError as error:
        return {"no_config": sentence(f"There is no config: {error}")}


def _comparison(answer: Answer) -> dict[str, Any]:
    """The range against the runs of the plan's cluster or, outside any, against those that match it."""
    estimate, evidence = answer.estimate, answer.query.evidence
    cluster = published_cluster(estimate.cluster.id) if estimate.cluster else None
    own = [run.runtime_s for run in evidence.own if run.runtime_s is not None]
    runtimes = own + [run.runtime_s for run in evidence.shared if run.runtime_s is not None]
    of_cluster = bool(cluster and estimate.cluster and (estimate.cluster.member or not runtimes))
    if cluster and of_cluster:
        runtimes = [seconds for _, seconds in cluster_runtimes(cluster)]
    return {
        "cluster": cluster,
        "of_cluster": of_cluster,
        "compared_runs": len(runtimes),
        "is_sample": of_cluster and len(runtimes) == CLUSTER_SAMPLE,
        "has_own_runs": bool(own),
        "histogram": histogram(runtimes, expected=estimate.runtime_s, own=own[:_OWN_DOTS]),
    }
