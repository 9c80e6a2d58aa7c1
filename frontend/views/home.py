from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from django.core.cache import cache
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
_MANY_TRACES = 200_000
_LAG_S = 300

_T = TypeVar("_T")


@require_safe
@member_page
def home(request: HttpRequest, member: Member) -> HttpResponse:
    engines = _lagging("pool", listing.pool_by_engine, size=Counter.total)
    snapshot = published_snapshot()
    recent = Trace.objects.owned_by(member).without_tasks().order_by("-pk")[:_RECENT]
    context = {
        "shared": engines.total(),
        "engines": engines.most_common(_ENGINES),
        "more_engines": max(len(engines) - _ENGINES, 0),
        "own": _lagging(f"own-{member.workspace_id}", partial(listing.own_count, member), size=int),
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


def _lagging(key: str, count: Callable[[], _T], size: Callable[[_T], int]) -> _T:
    """Counting reads a whole index, so a large count is kept for a few minutes."""
    if (counted := cache.get(key)) is None and size(counted := count()) >= _MANY_TRACES:
        cache.set(key, counted, _LAG_S)
    return counted
