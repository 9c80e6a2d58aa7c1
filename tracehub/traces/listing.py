"""Sorted pages of traces. A page is found from its neighbour's last row, so none is counted or skipped over."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Count, QuerySet

from tracehub.accounts.models import Member
from tracehub.core.bulk import pages_by_pk
from tracehub.traces.filters import TraceFilter
from tracehub.traces.models import Trace
from tracehub.traces.walks import EXACT, EXACT_MARK, Cursor, Walk, by_day, seconds
from tracehub.workflow.limits import MAX_START_TIME

PAGE_SIZE = 50
SORTS = {"added": "id", "started": "started_on", "runtime": "runtime_s", "tasks": "task_count"}
_ROWS_AT_A_TIME = 200


@dataclass
class Page:
    traces: list[Trace]
    previous: Cursor | None
    next: Cursor | None


def parse_cursor(text: str, sort: str) -> Cursor:
    """Raises `ValidationError`."""
    value, _, pk = text.rpartition("_")
    name = SORTS[sort.removeprefix("-")]
    if exact := name in EXACT and value.startswith(EXACT_MARK):
        name, value = EXACT[name], value.removeprefix(EXACT_MARK)
    field: Any = Trace._meta.get_field(name)
    cursor = Cursor(
        field.clean(value, None) if value else None, Trace._meta.pk.to_python(pk or "none"), exact
    )
    if exact and not (cursor.value is not None and 0 <= seconds(cursor.value) <= MAX_START_TIME):
        raise ValidationError("No trace has such a time.")
    return cursor


def page_of(
    chosen: TraceFilter,
    sort: str,
    *,
    size: int | None = None,
    cursor: Cursor | None = None,
    backwards: bool = False,
) -> Page:
    """The page after `cursor`, or before it. `sort` is one of `SORTS`, with "-" to descend; unknowns come last."""
    size = size or PAGE_SIZE
    field = SORTS[sort.removeprefix("-")]
    walk = Walk(descending=sort.startswith("-") != backwards, backwards=backwards, wanted=size + 1)
    if field in EXACT:
        found = by_day(chosen, field, walk, cursor)
    else:
        found = walk.take(chosen.matching, chosen.path(field), field, cursor)
    has_more, found = len(found) > size, found[:size][:: -1 if backwards else 1]
    if not found:
        return Page([], None, None)
    rows, first, last = [trace for trace, _ in found], found[0][1], found[-1][1]
    if backwards:
        return Page(rows, first if has_more else None, last)
    return Page(rows, first if cursor else None, last if has_more else None)


def each_trace(traces: QuerySet[Trace]) -> Iterator[Trace]:
    """In short queries, so that a slow download holds nothing open in the database."""
    return chain.from_iterable(pages_by_pk(traces, _ROWS_AT_A_TIME, descending=True))


def pool_by_engine() -> Counter[str]:
    sizes = Trace.objects.filter(pooled=True).values_list("engine").annotate(size=Count("*"))
    return Counter(dict(sizes.order_by("engine")))


def own_count(member: Member) -> int:
    return Trace.objects.owned_by(member).count()
