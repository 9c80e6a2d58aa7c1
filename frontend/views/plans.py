"""Where a page gets its plan: from dropped files, from its own form, or from a past run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from msgspec.structs import replace

from frontend.forms.files import NO_FILES, dropped_files
from tracehub.accounts.models import Member
from tracehub.estimates.form_state import MAX_FILES_BYTES, FormState, read_files, seal_state, unseal_state
from tracehub.traces.models import Trace
from tracehub.traces.serializers import export_for, summarize
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow

_PAST_RUNS = 8


class NoPlan(Exception):
    def __init__(self, cause: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(cause)
        self.problems = problems


class PostedPlans(NamedTuple):
    state: FormState
    sealed: str
    problems: list[Problem]


def posted_plans(request: HttpRequest, member: Member) -> PostedPlans:
    """Raises `NoPlan` or `Refused`."""
    if sealed := request.POST.get("plans"):
        return PostedPlans(unseal_state(member, sealed), sealed, [])
    if not (files := dropped_files(request)):
        raise NoPlan(NO_FILES)
    state, problems = read_files(member, files)
    if not state.plans:
        raise NoPlan("No workflow was found.", problems)
    return PostedPlans(state, seal_state(state), problems)


def next_run_of(trace: Trace, member: Member) -> Workflow:
    plan = export_for(trace, member)
    # The next run starts from nothing.
    return as_plan(replace(plan, status="planned")) if plan.status == "running" else plan


def start_page(request: HttpRequest, member: Member, template: str, context: dict[str, Any]) -> HttpResponse:
    own = list(Trace.objects.owned_by(member).without_tasks().order_by("-pk")[:_PAST_RUNS])
    past = own or Trace.objects.visible_to(member).without_tasks().order_by("-pk")[:_PAST_RUNS]
    traces = [summarize(trace, member) for trace in past]
    return render(request, template, context | {"traces": traces, "most_bytes": MAX_FILES_BYTES})
