from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from tracehub.core.rates import seconds_to_wait

View = Callable[..., HttpResponse]


def throttled(kind: str) -> Callable[[View], View]:
    """Counts a signed-in user's request against the limit that the API applies to them."""

    def decorate(view: View) -> View:
        @wraps(view)
        def page(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if not (seconds := seconds_to_wait(kind, request.user.pk)):
                return view(request, *args, **kwargs)
            response = render(request, "429.html", {"seconds": seconds}, status=429)
            response["Retry-After"] = seconds
            return response

        return page

    return decorate
