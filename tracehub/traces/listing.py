"""Sorted pages of traces. A page is found from its neighbour's last row, so none is counted or skipped over.

Every order rests on what all of a trace's viewers may see: the start counts by its day, and ties by the random id.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet

from tracehub.accounts.models import Member
from tracehub.core.bulk import pages_by_pk
from tracehub.traces.models import Trace

PAGE_SIZE = 50
SORTS = {"added": "id", "started": "started_on", "runtime": "runtime_s", "tasks": "task_count"}
# A filter that many traces pass fills its page from this many rows of the sort's index.
_FIRST_LOOK = 1500
_RARE = 500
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
    traces: QuerySet[Trace], sort: str, *, cursor: Cursor | None = None, backwards: bool = False
) -> Page:
    """The page after `cursor`, or before it. `sort` is one of `SORTS`, with "-" to descend; unknowns come last."""
    field = SORTS[sort.removeprefix("-")]
    sign = "-" if sort.startswith("-") != backwards else ""
    order = list(dict.fromkeys([sign + field, f"{sign}id"]))
    rows: list[Trace] = []
    narrowed = cache(partial(_narrowed, traces))
    for stretch in _stretches(field, "lt" if sign else "gt", cursor, backwards):
        if wanted := PAGE_SIZE + 1 - len(rows):
            found = list(_first_look(traces, stretch, order).order_by(*order)[:wanted])
            rows += found if len(found) == wanted else narrowed().filter(stretch).order_by(*order)[:wanted]
    has_more, rows = len(rows) > PAGE_SIZE, rows[:PAGE_SIZE][:: -1 if backwards else 1]
    if not rows:
        return Page([], None, None)
    first, last = (Cursor(getattr(row, field), row.id) for row in (rows[0], rows[-1]))
    if backwards:
        return Page(rows, first if has_more else None, last)
    return Page(rows, first if cursor else None, last if has_more else None)


def each_trace(traces: QuerySet[Trace]) -> Iterator[Trace]:
    """In short queries, so that a slow download holds nothing open in the database."""
    return chain.from_iterable(pages_by_pk(traces, _ROWS_AT_A_TIME, descending=True))


def pool_by_engine() -> dict[str, int]:
    counts = (
        Trace.objects.filter(pooled=True).values_list("engine").annotate(traces=Count("*")).order_by("engine")
    )
    return dict(sorted(counts, key=lambda count: -count[1]))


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


def _first_look(traces: QuerySet[Trace], stretch: Q, order: list[str]) -> QuerySet[Trace]:
    return traces.filter(id__in=Trace.objects.filter(stretch).order_by(*order).values("id")[:_FIRST_LOOK])


def _narrowed(traces: QuerySet[Trace]) -> QuerySet[Trace]:
    """Asked for in no order, a database finds rare traces by the filter's index, and walks no sort's."""
    ids = list(traces.order_by().values_list("id", flat=True)[:_RARE])
    return traces if len(ids) == _RARE else Trace.objects.without_tasks().filter(id__in=ids)
