from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse

from tracehub.accounts.throttling import too_many_tries
from tracehub.core.rates import seconds_to_wait

View = Callable[..., HttpResponse]


def rate_limited(kind: str) -> Callable[[View], View]:
    """Counts a signed-in user's request against the limit that the API applies to them."""

    def decorate(view: View) -> View:
        @wraps(view)
        def page(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if seconds := seconds_to_wait(kind, request.user.pk):
                return too_many_tries(request, seconds)
            return view(request, *args, **kwargs)

        return page

    return decorate
