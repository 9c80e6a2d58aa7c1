"""Cutting a stream into requests, and sending them while the stream is still being read."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import TypeVar

_T = TypeVar("_T")
_R = TypeVar("_R")

# Told what is going on, how much of it is done, and out of how much where that is known.
OnProgress = Callable[[str, float, float | None], None]

_MAX_CHUNK_BYTES = 8 * 2**20


def chunked(
    items: Iterable[_T], size: Callable[[_T], int], max_items: int
) -> Iterator[tuple[list[_T], bool]]:
    """Chunks of bounded count and size in bytes, each with whether more follow."""
    chunk: list[_T] = []
    chunk_bytes = 0
    for item in items:
        if chunk and (len(chunk) == max_items or chunk_bytes + size(item) > _MAX_CHUNK_BYTES):
            yield chunk, True
            chunk, chunk_bytes = [], 0
        chunk.append(item)
        chunk_bytes += size(item)
    if chunk:
        yield chunk, False


def overlapped(work: Callable[[_T], _R], items: Iterable[_T], threads: int) -> Iterator[_R]:
    """`map`, on threads and in order. Reading pauses while the threads are behind."""
    pending: deque[AsyncResult[_R]] = deque()
    # Unlike an executor, this pool does not wait for its threads, so Ctrl-C takes effect at once.
    with ThreadPool(threads) as pool:
        for item in items:
            pending.append(pool.apply_async(work, (item,)))
            while pending and (len(pending) > threads or pending[0].ready()):
                yield pending.popleft().get()
        while pending:
            yield pending.popleft().get()
