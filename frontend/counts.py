"""Counting reads a whole index, so a large count is kept for a few minutes."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from django.core.cache import cache

from tracehub.accounts.models import Member
from tracehub.traces import listing

_MANY_TRACES = 200_000
_LAG_S = 300

_T = TypeVar("_T")


def pool_by_engine() -> Counter[str]:
    return _lagging("pool", listing.pool_by_engine, size=Counter.total)


def own_count(member: Member) -> int:
    return _lagging(f"own-{member.workspace_id}", partial(listing.own_count, member), size=int)


def _lagging(key: str, count: Callable[[], _T], size: Callable[[_T], int]) -> _T:
    if (counted := cache.get(key)) is None and size(counted := count()) >= _MANY_TRACES:
        cache.set(key, counted, _LAG_S)
    return counted
