"""Long writes that let other writers in."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from django.db import connection

# SQLite has one write lock and no queue for it. Whoever waits tries again, at intervals of up to this.
_LONGEST_RETRY_S = 0.1

_T = TypeVar("_T")


def taking_turns(portions: Iterable[_T]) -> Iterator[_T]:
    """For a loop that commits each portion. Inside a transaction a pause would only hold the lock longer."""
    for number, portion in enumerate(portions):
        if number and connection.vendor == "sqlite" and not connection.in_atomic_block:
            time.sleep(_LONGEST_RETRY_S)
        yield portion
