"""Doing each piece of work once, whichever processes die along the way."""

import contextlib
import logging
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import TypeVar

from django.conf import settings
from django.db import IntegrityError, connection, transaction
from django.db.models import F, Q
from django.utils import timezone

from tracehub.core.errors import DISK_FULL, PASSING, describe
from tracehub.core.models import Work
from tracehub.core.queues import beating, record_heartbeat, wake, wake_after_commit
from tracehub.core.request_ids import logged_as

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 5

_W = TypeVar("_W", bound=Work)


class ClaimLost(Exception):
    """The work was handed to another worker, or called off."""


class WorkFailed(Exception):
    """Trying again would not help. The message is shown to users."""


def drain(model: type[_W], process: Callable[[_W], None]) -> None:
    """Claims and processes, in the model's `queue_order`, whatever is owed."""
    record_heartbeat(model.queue)
    work = claim_next(model)
    # One message can stand for a whole backlog, so each worker that finds one wakes the next.
    if work and model._default_manager.filter(status=Work.Status.QUEUED).exists():
        wake(model.queue)
    while work:
        with _renewing(work), recording_failure(work):
            process(work)
        record_heartbeat(model.queue)
        work = claim_next(model)


def claim_next(model: type[_W]) -> _W | None:
    rows = model._default_manager
    due = Q(status=Work.Status.QUEUED) | Q(status=Work.Status.PROCESSING, claimed_until__lt=timezone.now())
    for pk, attempts, error in (
        rows.filter(due).order_by(*model.queue_order).values_list("pk", "attempts", "error")[:20]
    ):
        row = rows.filter(due, pk=pk)
        if attempts >= MAX_ATTEMPTS:
            cause = f"Gave up after {attempts} attempts. {error or 'The worker stopped each time.'}"
            if row.update(status=Work.Status.FAILED, error=cause, claim=None, finished_at=timezone.now()):
                with logged_as(pk):
                    logger.error("%s failed: %s", model.__name__, cause)
            continue
        claim = uuid.uuid4()
        # A constraint may allow only one row to be in progress.
        with contextlib.suppress(IntegrityError), transaction.atomic():
            if row.update(
                status=Work.Status.PROCESSING,
                claim=claim,
                claimed_until=_expiry(),
                attempts=F("attempts") + 1,
            ):
                return rows.get(pk=pk)
    return None


def advance(work: Work, **changes: object) -> None:
    """Saves `changes` if the claim still holds. Inside a transaction, it also holds until the commit."""
    if not type(work)._default_manager.filter(pk=work.pk, claim=work.claim).update(**changes):
        raise ClaimLost
    for name, value in changes.items():
        setattr(work, name, value)


def finish(work: Work, *, error: str = "", **changes: object) -> None:
    status = Work.Status.FAILED if error else Work.Status.DONE
    advance(work, status=status, error=error, claim=None, finished_at=timezone.now(), **changes)


def requeue(work: Work, **changes: object) -> None:
    """Starts the work afresh. A worker that is still at it loses its claim."""
    type(work)._default_manager.filter(pk=work.pk).update(
        status=Work.Status.QUEUED, attempts=0, claim=None, error="", finished_at=None, **changes
    )
    wake_after_commit(work.queue)


@contextlib.contextmanager
def recording_failure(work: Work) -> Iterator[None]:
    kind = type(work).__name__
    with logged_as(work.pk), contextlib.suppress(ClaimLost):
        try:
            yield
        except ClaimLost:
            raise
        except WorkFailed as failure:
            finish(work, error=str(failure))
        except PASSING as error:
            logger.warning("%s was interrupted: %s", kind, describe(error))
            _put_off(work, error)
        except Exception as error:
            logger.exception("%s failed", kind)
            finish(work, error=describe(error))
        logger.info("%s is %s", kind, work.status)


def _put_off(work: Work, error: Exception) -> None:
    """The claim runs out, and the work is tried again."""
    cause = describe(error)
    if cause != DISK_FULL and connection.connection is not None and connection.is_usable():
        advance(work, error=cause)
        return
    # A full disk or a lost database is not the work's fault, and giving up would lose an upload.
    while True:
        connection.close()
        with contextlib.suppress(*PASSING):
            advance(work, error=cause, attempts=0)
            return
        time.sleep(1)


def _renewing(work: Work) -> contextlib.AbstractContextManager[None]:
    row = type(work)._default_manager.filter(pk=work.pk, claim=work.claim)
    return beating(work.queue, lambda: row.update(claimed_until=_expiry()))


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.CLAIM_SECONDS)
