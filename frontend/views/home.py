from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from frontend import counts
from frontend.members import enter_workspace, member_page, membership_in, user_page
from frontend.scores import held_out_runs, score_rows
from tracehub.accounts.models import Member, User
from tracehub.curation.notices import unread_count
from tracehub.estimates.snapshots import published_snapshot
from tracehub.traces.models import Trace
from tracehub.traces.serializers import summarize

_RECENT = 6
_ENGINES = 8


@require_safe
@member_page
def home(request: HttpRequest, member: Member) -> HttpResponse:
    engines = counts.pool_by_engine()
    snapshot = published_snapshot()
    recent = Trace.objects.owned_by(member).without_tasks().order_by("-created_at", "-pk")[:_RECENT]
    context = {
        "shared": engines.total(),
        "engines": engines.most_common(_ENGINES),
        "more_engines": max(len(engines) - _ENGINES, 0),
        "own": counts.own_count(member),
        "recent": [summarize(trace, member) for trace in recent],
        "snapshot": snapshot,
        "clusters": snapshot.clusters.count() if snapshot else None,
        "scores": score_rows(snapshot.reports) if snapshot else [],
        "held_out": held_out_runs(snapshot.reports) if snapshot else None,
        "unread_notices": unread_count(member.user),
    }
    return render(request, "frontend/home.html", context)


@require_POST
@user_page
def switch_workspace(request: HttpRequest, _user: User) -> HttpResponse:
    if not (member := membership_in(request, request.POST.get("workspace"))):
        raise Http404
    enter_workspace(request, member)
    return redirect("home")
