"""Sorted pages of traces. A page is found from its neighbour's last row, so none is counted or skipped over.

Every order rests on what all of a trace's viewers may see: the start counts by its day, and ties by the random id.
"""

import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet

from tracehub.accounts.models import Member
from tracehub.core.bulk import pages_by_pk
from tracehub.traces.filters import TraceFilter
from tracehub.traces.finding import first_ids
from tracehub.traces.models import Trace

PAGE_SIZE = 50
SORTS = {"added": "id", "started": "started_on", "runtime": "runtime_s", "tasks": "task_count"}
_ROWS_AT_A_TIME = 200


class Cursor(NamedTuple):
    value: Any
    id: uuid.UUID

    def __str__(self) -> str:
        return f"{'' if self.value is None else self.value}_{self.id.hex}"


@dataclass
class Page:
    traces: list[Trace]
    previous: Cursor | None
    next: Cursor | None


def parse_cursor(text: str, sort: str) -> Cursor:
    """Raises `ValidationError`."""
    value, _, pk = text.rpartition("_")
    field: Any = Trace._meta.get_field(SORTS[sort.removeprefix("-")])
    return Cursor(field.clean(value, None) if value else None, Trace._meta.pk.to_python(pk or "none"))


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
    field, descending = SORTS[sort.removeprefix("-")], sort.startswith("-") != backwards
    fields = list(dict.fromkeys([field, "id"]))
    traces, path = chosen.matching, chosen.path(field)
    ids: list[uuid.UUID] = []
    for stretch in _stretches(field, "lt" if descending else "gt", cursor, backwards):
        if wanted := size + 1 - len(ids):
            ids += first_ids(
                traces.filter(stretch), path.filter(stretch), fields, descending=descending, wanted=wanted
            )
    has_more, by_id = len(ids) > size, traces.without_tasks().in_bulk(ids[:size])
    rows = [by_id[pk] for pk in ids if pk in by_id][:: -1 if backwards else 1]
    if not rows:
        return Page([], None, None)
    first, last = (Cursor(getattr(row, field), row.id) for row in (rows[0], rows[-1]))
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


def _stretches(field: str, past: str, cursor: Cursor | None, backwards: bool) -> list[Q]:
    """What follows the cursor, in order, cut into parts that are each one range of an index."""
    later_id = Q(**{f"id__{past}": cursor.id}) if cursor else Q()
    if field == "id":
        return [later_id]
    known, unknown = (Q(**{f"{field}__isnull": missing}) for missing in (False, True))
    if cursor is None:
        return [known, unknown]
    if cursor.value is None:
        return [unknown & later_id, known] if backwards else [unknown & later_id]
    stretches = [Q(**{field: cursor.value}) & later_id, Q(**{f"{field}__{past}": cursor.value})]
    return stretches if backwards else [*stretches, unknown]
