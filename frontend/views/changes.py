"""Enriching, sharing, hiding and withdrawing a workspace's traces, one or many."""

import uuid

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from frontend.forms.metadata import EnrichManyForm, EnrichOneForm, sentence
from frontend.forms.trace_list import ListFilter
from frontend.members import member_page
from tracehub.accounts.models import Member
from tracehub.traces import changes
from tracehub.traces.models import Trace, Visibility
from tracehub.traces.serializers import named_tools, summarize
from tracehub.traces.shared_names import take_back_names
from tracehub.workflow.errors import InvalidWorkflow

_OUTCOMES = {
    "enrich": "Enriched {}.",
    "share": "Shared {}.",
    "hide": "Made {} private.",
    "withdraw": "Withdrew {}.",
    "unname": "Took back the names of {}.",
}
_LISTED = 5


@require_http_methods(["GET", "HEAD", "POST"])
@member_page
def enrich_trace(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    row = Trace.objects.owned_by(member).filter(pk=pk)
    trace = get_object_or_404(row.without_tasks())
    data = request.POST if request.method == "POST" else None
    form = EnrichOneForm(data, trace)
    if _enrich(row, form) is not None:
        messages.success(request, "The trace is enriched.")
        return redirect("trace", pk)
    return render(request, "frontend/enrich.html", {"trace": summarize(trace, member), "form": form})


@require_http_methods(["GET", "HEAD", "POST"])
@member_page
def change_traces(request: HttpRequest, member: Member) -> HttpResponse:
    """First shows what will be done to which traces. The page's own form then does it."""
    if request.method != "POST":  # as after signing in again
        return redirect(f"{reverse('traces')}?{ListFilter(request.GET, member).as_query()}")
    action = request.POST.get("action", "")
    if action not in _OUTCOMES:
        raise BadRequest("No such action")
    chosen = ListFilter(QueryDict(request.POST.get("query", "")), member)
    ids = _ids(request)
    own = Trace.objects.owned_by(member)
    traces = own & chosen.matching if request.POST.get("all") else own.filter(pk__in=ids)
    back = f"{reverse('traces')}?{chosen.as_query()}"
    if not (count := traces.count()):
        messages.warning(request, "First tick some of this workspace's traces.")
        return redirect(back)
    if len(ids) == 1 and request.POST.get("from_trace"):
        back = reverse("trace", args=ids)
    # Another tab may have switched the workspace, or added traces, since the question was asked.
    question = f"{member.workspace_id} {count if action != 'enrich' else ''}"
    confirmed = request.POST.get("confirmed") == question
    if "confirmed" in request.POST and not confirmed:
        messages.warning(request, "The selection has changed, so nothing was done. Check it again.")
    form = EnrichManyForm(request.POST if confirmed else None) if action == "enrich" else None
    if confirmed and (changed := _apply(action, traces, form)) is not None:
        _report(request, action, changed, count)
        return redirect("traces" if action == "withdraw" and request.POST.get("from_trace") else back)
    context = {
        "action": action,
        "question": question,
        "count": count,
        "unlisted": max(count - _LISTED, 0),
        "traces": [
            summarize(trace, member) for trace in traces.without_tasks().order_by("-created_at")[:_LISTED]
        ],
        "carried": [
            (name, value)
            for name in ("action", "query", "all", "trace", "from_trace")
            for value in request.POST.getlist(name)
        ],
        "form": form,
        "back": back,
        "query": chosen.as_query(),
    }
    if action == "share":
        context["tools"], context["has_all_tools"] = named_tools(traces)
    return render(request, "frontend/change_traces.html", context)


def _ids(request: HttpRequest) -> list[uuid.UUID]:
    try:
        return [uuid.UUID(text) for text in request.POST.getlist("trace")]
    except ValueError:
        raise BadRequest("No such trace") from None


def _apply(action: str, traces: QuerySet[Trace], form: EnrichManyForm | None) -> int | None:
    """How many traces changed, unless the form is at fault."""
    if form:
        return _enrich(traces, form)
    if action == "withdraw":
        return changes.withdraw(traces)
    if action == "unname":
        return take_back_names(traces)
    return changes.set_visibility(traces, Visibility.SHARED if action == "share" else Visibility.PRIVATE)


def _enrich(traces: QuerySet[Trace], form: EnrichOneForm | EnrichManyForm) -> int | None:
    if not form.is_valid():
        return None
    add, remove = form.tag_changes()
    try:
        return changes.enrich_and_tag(traces, form.changes(), add=add, remove=remove)
    except InvalidWorkflow as fault:
        form.add_error(None, sentence(f"Nothing was saved: {fault}"))
        return None


def _report(request: HttpRequest, action: str, changed: int, chosen: int) -> None:
    if not changed:
        messages.warning(
            request, f"Nothing changed: {pluralize(chosen, 'the trace was,the traces were')} so already."
        )
        return
    rest = f" The other {chosen - changed:,} needed no change." if changed < chosen else ""
    messages.success(request, _OUTCOMES[action].format(f"{changed:,} trace{pluralize(changed)}") + rest)
