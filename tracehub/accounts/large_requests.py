"""One large estimate at a time for each account, in each web process, so that its other threads stay free."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest
from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.views import APIView

LARGE_BYTES = 64 * 2**10
LARGE_TASKS = 500
RETRY_S = 2
# Waiting holds a thread too, so a process lets only a few wait: enough for a command's batches and a page.
_MOST_WAITING = 3
_LONGEST_WAIT_S = 45.0
# Any further request waits only behind one that may be about to end, and not for long.
_BRIEF_S = 1.0

_ended = threading.Condition()
_started: dict[int, float] = {}  # by account
_places = threading.Semaphore(_MOST_WAITING)


class Busy(Throttled):
    default_detail = "Another large estimate of this account's is under way."

    def __init__(self) -> None:
        super().__init__(RETRY_S)


@contextlib.contextmanager
def one_at_a_time(account: int) -> Iterator[None]:
    """Raises `Busy`."""
    with _ended:
        if account in _started and not _wait_for_turn(account):
            raise Busy
        _started[account] = time.monotonic()
    try:
        yield
    finally:
        with _ended:
            del _started[account]
            _ended.notify_all()


def _wait_for_turn(account: int) -> bool:
    def is_free() -> bool:
        return account not in _started

    if not _places.acquire(blocking=False):
        return _ended.wait_for(is_free, _started[account] + _BRIEF_S - time.monotonic())
    try:
        return _ended.wait_for(is_free, _LONGEST_WAIT_S)
    finally:
        _places.release()


class OneLargeBodyAtATime(APIView):
    """It decides before the body is read: decoding a large one is much of the work."""

    is_always_large = False  # where a small body asks for much work

    def dispatch(self, *args: Any, **kwargs: Any) -> Any:
        with contextlib.ExitStack() as self._held:
            return super().dispatch(*args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if self.is_always_large or _may_be_large(request._request):
            self._held.enter_context(one_at_a_time(request.user.pk or 0))


def _may_be_large(request: HttpRequest) -> bool:
    """Nothing tells how far a zipped body grows."""
    length = request.META.get("CONTENT_LENGTH") or ""
    return "HTTP_CONTENT_ENCODING" in request.META or (length.isdecimal() and int(length) >= LARGE_BYTES)
