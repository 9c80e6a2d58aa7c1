from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from tracehub.core.queues import QUEUES, live_queues


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Ready once the database answers and every queue has a live worker."""
    try:
        live = live_queues()
    except DatabaseError:
        return JsonResponse({"ready": False, "database": False}, status=503)
    workers = {queue: queue in live for queue in QUEUES}
    ready = all(workers.values())
    return JsonResponse({"ready": ready, "database": True, "workers": workers}, status=200 if ready else 503)
