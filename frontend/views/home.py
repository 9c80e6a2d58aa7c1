from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from frontend.members import enter_workspace, member_page, memberships
from frontend.scores import held_out_runs, score_rows
from tracehub.accounts.models import Member
from tracehub.curation.notices import unread_count
from tracehub.estimates.snapshots import published_snapshot
from tracehub.traces import listing
from tracehub.traces.models import Trace
from tracehub.traces.showing import summarize

_RECENT = 6
_ENGINES = 8


@require_safe
@member_page
def home(request: HttpRequest, member: Member) -> HttpResponse:
    engines = listing.pool_by_engine()
    snapshot = published_snapshot()
    recent = Trace.objects.owned_by(member).without_tasks().order_by("-pk")[:_RECENT]
    context = {
        "shared": sum(engines.values()),
        "engines": list(engines.items())[:_ENGINES],
        "more_engines": max(len(engines) - _ENGINES, 0),
        "own": listing.own_count(member),
        "recent": [summarize(trace, member) for trace in recent],
        "snapshot": snapshot,
        "clusters": snapshot.clusters.count() if snapshot else None,
        "scores": score_rows(snapshot.reports) if snapshot else [],
        "held_out": held_out_runs(snapshot.reports) if snapshot else None,
        "unread_notices": unread_count(member),
    }
    return render(request, "frontend/home.html", context)


@require_POST
@member_page
def switch_workspace(request: HttpRequest, _member: Member) -> HttpResponse:
    for member in memberships(request):
        if str(member.workspace_id) == request.POST.get("workspace"):
            enter_workspace(request, member)
            return redirect("home")
    raise Http404
