"""Waking workers, and knowing whether they are alive."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import Any

from celery import Celery
from django.conf import settings
from django.db import DatabaseError, InterfaceError, transaction
from django.db import connection as database
from django.utils import timezone

from tracehub.core.errors import describe
from tracehub.core.models import Heartbeat

logger = logging.getLogger(__name__)

QUEUES = ("ingest", "estimate", "train")


@cache
def _producer() -> Celery:
    app = Celery("tracehub", set_as_current=False)
    app.config_from_object("django.conf:settings", namespace="CELERY")
    return app


def wake_after_commit(queue: str) -> None:
    transaction.on_commit(lambda: wake(queue))


def wake(queue: str) -> None:
    """Each queue has one task, of the same name, which does whatever is owed there.

    So a message that still waits will do, and none pile up while a worker is busy or away.
    """
    try:
        with _connected() as connection:
            if not _waiting(connection, queue):
                _producer().send_task(
                    queue, queue=queue, connection=connection, retry=False, ignore_result=True
                )
    except Exception as error:
        # The work is recorded, and the scheduler wakes every queue in a while anyway.
        logger.warning("Could not wake the %s queue: %s", queue, describe(error))


@contextmanager
def _connected() -> Iterator[Any]:
    with _producer().connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        yield connection


def _waiting(connection: Any, queue: str) -> int:
    state: Any = _producer().amqp.queues[queue](connection.default_channel).queue_declare()
    return state.message_count


def record_heartbeat(queue: str) -> None:
    Heartbeat.objects.bulk_create(
        [Heartbeat(queue, timezone.now())],
        update_conflicts=True,
        update_fields=["seen_at"],
        unique_fields=["queue"],
    )


@contextmanager
def beating(queue: str, renew: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Shows that the queue's worker is alive during work that may be long, and calls `renew` as often."""
    over = threading.Event()

    def beat() -> None:
        while not over.wait(settings.CLAIM_SECONDS / 3):
            with suppress(DatabaseError, InterfaceError), closing(database):
                renew()
                record_heartbeat(queue)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def live_queues() -> set[str]:
    since = timezone.now() - timedelta(seconds=settings.CLAIM_SECONDS)
    return set(Heartbeat.objects.filter(seen_at__gte=since).values_list("queue", flat=True))
