import uuid
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse

from tracehub.accounts.large_requests import LARGE_TASKS, RETRY_S, Busy, one_at_a_time
from tracehub.accounts.throttling import too_many_tries
from tracehub.core.rates import seconds_to_wait
from tracehub.traces.models import Trace

View = Callable[..., HttpResponse]


def rate_limited(kind: str) -> Callable[[View], View]:
    """Counts a signed-in user's request against the limits that the API applies to them."""

    def decorate(view: View) -> View:
        @wraps(view)
        def page(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if seconds := seconds_to_wait(kind, request.user.pk):
                return too_many_tries(request, seconds)
            if kind != "estimate" or not _may_be_large(request, kwargs.get("pk")):
                return view(request, *args, **kwargs)
            try:
                with one_at_a_time(request.user.pk or 0):
                    return view(request, *args, **kwargs)
            except Busy:
                return too_many_tries(request, RETRY_S, cause=Busy.default_detail)

        return page

    return decorate


def _may_be_large(request: HttpRequest, trace_id: uuid.UUID | None) -> bool:
    """A dropped file may be an archive, so its size says nothing."""
    if request.method == "POST":
        return True
    return trace_id is not None and Trace.objects.filter(pk=trace_id, task_count__gte=LARGE_TASKS).exists()
