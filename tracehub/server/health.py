import shutil

from django.conf import settings
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from tracehub.core.errors import DISK_FULL, PASSING
from tracehub.core.queues import QUEUES, live_queues

_LEAST_FREE_BYTES = 2**20


@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    """Ready once the database answers, has room, and every queue has a live worker."""
    try:
        live, database = live_queues(), True
    except PASSING:
        live, database = set(), False
    workers = {queue: queue in live for queue in QUEUES}
    state = {"ready": all(workers.values()), "database": database, "workers": workers}
    # On a full disk the workers cannot record the cause, nor can an admin sign in to read it.
    if settings.EMBEDDED and shutil.disk_usage(settings.DATA_DIR).free < _LEAST_FREE_BYTES:
        state |= {"ready": False, "error": DISK_FULL}
    return JsonResponse(state, status=200 if state["ready"] else 503)
