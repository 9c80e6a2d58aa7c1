"""Django's last-resort answers, which under /api/ are JSON like every other error there."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults

from tracehub.core.request_ids import request_id


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if not request.path_info.startswith("/api/"):
        return defaults.bad_request(request, exception)
    cause = "The request is malformed, or is for a host name that is not in the hub's TRACEHUB_PUBLIC_URL."
    return JsonResponse({"error": cause}, status=400)


def server_error(request: HttpRequest) -> HttpResponse:
    if not request.path_info.startswith("/api/"):
        return defaults.server_error(request)
    return JsonResponse({"error": f"The hub failed. Its log has request {request_id.get()}."}, status=500)
