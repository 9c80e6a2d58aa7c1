"""Work that failed, and trying it again."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from tracehub.accounts import audit
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.core.claims import requeue
from tracehub.core.models import Work
from tracehub.estimates.models import EstimateBatch, Refresh
from tracehub.estimates.refreshes import request_refresh
from tracehub.traces.models import Upload

RECENT = timedelta(days=7)
KINDS: dict[str, Any] = {"upload": Upload, "refresh": Refresh, "batch": EstimateBatch}

_HELD_NOTHING = {"is_read": True, "found": 0, "rejected": 0}


def recent_failures(kind: str) -> QuerySet:
    """Those that are the hub's trouble, and that nothing has mended since."""
    failed = KINDS[kind].objects.filter(status=Work.Status.FAILED, finished_at__gte=timezone.now() - RECENT)
    if kind == "upload":
        return failed.exclude(**_HELD_NOTHING)
    if kind == "refresh" and (
        good := Refresh.objects.filter(status=Work.Status.DONE).order_by("created_at").last()
    ):
        return failed.filter(created_at__gt=good.created_at)
    return failed


def error_for_staff(work: Work) -> str:
    """Why a file held no workflow is for its sender alone."""
    return "No workflow was found." if work.error and _held_nothing(work) else work.error


def obstacle(work: Work) -> str:
    """Why it cannot be tried again, if it cannot."""
    if work.status != Work.Status.FAILED:
        return "It has not failed."
    if isinstance(work, Upload) and not (work.is_read and work.file):
        return "Its files could not be read, and are not kept. Ask the sender to send it again."
    return ""


@transaction.atomic
def retry(*, actor: User, work: Work) -> None:
    work = type(work)._default_manager.select_for_update().get(pk=work.pk)
    if cause := obstacle(work):
        raise Refused(f"{work}: {cause}")
    if isinstance(work, Refresh):
        # Only one may wait, and one that already does will do.
        request_refresh(user=actor, reason="A retry")
    else:
        requeue(work)
    audit.record(actor, "retry", work)


def _held_nothing(work: Work) -> bool:
    return isinstance(work, Upload) and all(
        getattr(work, name) == value for name, value in _HELD_NOTHING.items()
    )
