"""The id that log lines carry: that of the request being served, or of the work being done."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


@contextlib.contextmanager
def logged_as(identifier: object) -> Iterator[None]:
    token = request_id.set(str(identifier))
    try:
        yield
    finally:
        request_id.reset(token)
