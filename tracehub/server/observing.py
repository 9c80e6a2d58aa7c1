"""Gives each request an id, logs it, and times the estimates."""

import logging
import random
import re
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from tracehub.core.request_ids import request_id
from tracehub.server.latencies import estimate_latencies

logger = logging.getLogger("tracehub.requests")

# A proxy's id is kept if it looks like one. Anything else in that header stays out of the log.
_is_request_id = re.compile(r"[0-9a-fA-F-]{8,64}").fullmatch
_ESTIMATES = "/api/v1/estimates/"
_EXPECTED_TO_FAIL = ("/healthz", "/favicon.ico")


def observe(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        given = request.META.get("HTTP_X_REQUEST_ID", "")
        identifier = given if _is_request_id(given) else random.randbytes(8).hex()
        token = request_id.set(identifier)
        try:
            response = get_response(request)
            response["X-Request-ID"] = identifier
            _record(request, response.status_code, time.perf_counter() - started)
        finally:
            request_id.reset(token)
        return response

    return middleware


def _record(request: HttpRequest, status: int, seconds: float) -> None:
    if status == 200 and request.path_info == _ESTIMATES:
        estimate_latencies.observe(seconds)
    level = logging.INFO
    if status >= 400 and request.path_info not in _EXPECTED_TO_FAIL:
        level = logging.ERROR if status >= 500 else logging.WARNING
    if logger.isEnabledFor(level):
        # The route's pattern, since the path itself may hold a secret or a name.
        route = request.resolver_match and request.resolver_match.route
        fields = {"method": request.method, "route": route, "status": status}
        logger.log(level, "Request", extra=fields | {"milliseconds": round(seconds * 1000, 1)})
