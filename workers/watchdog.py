"""After Redis has restarted, a Celery worker may stay up and yet take no more messages. It then starts anew."""

import contextlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable

from celery import signals
from django.conf import settings

from tracehub.core.queues import holds_wake_up
from workers.app import GIVEN_ENVIRONMENT, app

logger = logging.getLogger(__name__)

_stirred = threading.Event()
_working = threading.Event()


@signals.task_prerun.connect
def note_start(**_: object) -> None:
    _working.set()


@signals.task_postrun.connect
def note_end(**_: object) -> None:
    _stirred.set()
    _working.clear()


@signals.worker_ready.connect
def start_watching(**_: object) -> None:
    if settings.CELERY_BROKER_URL.startswith("redis"):
        threading.Thread(target=_watch, name="watchdog", daemon=True).start()


def await_deafness(is_called: Callable[[], bool], pause_s: float) -> None:
    """Returns once a message has waited at three looks in a row, and no task has run meanwhile."""
    ignored = 0
    while ignored < 3:
        _stirred.clear()
        time.sleep(pause_s)
        ignored = ignored + 1 if is_called() and not (_working.is_set() or _stirred.is_set()) else 0


def _watch() -> None:
    await_deafness(_is_called, settings.CLAIM_SECONDS / 2)
    logger.warning("This worker takes no messages; starting it again")
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], GIVEN_ENVIRONMENT)


def _is_called() -> bool:
    # While Redis is away, Celery's own retries are all that can be done.
    with contextlib.suppress(Exception):
        return any(map(holds_wake_up, app.amqp.queues.consume_from))
    return False
