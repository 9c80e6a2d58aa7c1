from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from frontend.forms.trace_list import ListFilter
from frontend.members import member_page
from tracehub.accounts.models import Member
from tracehub.estimates.models import Snapshot
from tracehub.traces import listing
from tracehub.traces.serializers import summarize

_DEFAULT_SORT = "-added"


@require_safe
@member_page
def trace_list(request: HttpRequest, member: Member) -> HttpResponse:
    chosen = ListFilter(request.GET, member)
    sort = request.GET.get("sort") or _DEFAULT_SORT
    if sort.removeprefix("-") not in listing.SORTS:
        raise BadRequest("No such sort")
    position = request.GET.get("before") or request.GET.get("after")
    try:
        cursor = listing.parse_cursor(position, sort) if position else None
    except ValidationError:
        raise BadRequest("No such page") from None
    page = listing.page_of(chosen, sort, cursor=cursor, backwards=bool(request.GET.get("before")))
    traces = [summarize(trace, member) for trace in page.traces]
    context = {
        "filter": chosen,
        "query": chosen.as_query(),
        "sort": sort,
        "traces": traces,
        "is_first_page": cursor is None,
        "previous": str(page.previous or ""),
        "next": str(page.next or ""),
        "has_own": any(trace.mine for trace in traces),
        "engines": Snapshot.objects.filter(published=True).values_list("engines", flat=True).first() or {},
    }
    return render(request, "frontend/traces.html", context)
