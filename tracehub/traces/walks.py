"""The traces that follow a cursor, in one order.

Another workspace's traces are ordered by what anyone may see: a time counts by its day, and ties by the random id.
Within a day, the viewer's own count as later than these, and go by their exact times.
"""

import uuid
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Greatest

from tracehub.traces.filters import TraceFilter
from tracehub.traces.index_scan import first_ids
from tracehub.traces.models import SECONDS_A_DAY, Trace

EXACT = {"id": "created_at", "started_on": "started_at"}  # the time of each field that gives only a day
EXACT_MARK = "at"
_FIRST_DAY = date(1970, 1, 1)
_NEVER = Q(created_at__isnull=True)
_LARGE_WORKSPACE = 10_000  # traces


class Cursor(NamedTuple):
    value: Any
    id: uuid.UUID
    exact: bool = False  # whether `value` is an own trace's exact time

    def __str__(self) -> str:
        value = self.value.isoformat() if isinstance(self.value, datetime) else self.value
        return f"{EXACT_MARK * self.exact}{'' if value is None else value}_{self.id.hex}"


class Walk(NamedTuple):
    descending: bool
    backwards: bool
    wanted: int

    def take(
        self, traces: QuerySet[Trace], path: QuerySet[Trace], field: str, cursor: Cursor | None
    ) -> list[tuple[Trace, Cursor]]:
        fields, exact = list(dict.fromkeys([field, "id"])), field in EXACT.values()
        # An exact time's index is for the walk. Hidden from it, what is gathered comes from the filter's.
        traces, bounded = (traces.alias(at=Greatest(field, field)), "at") if exact else (traces, field)
        past = "lt" if self.descending else "gt"
        on_path, on_traces = (_stretches(name, past, cursor, self.backwards) for name in (field, bounded))
        ids: list[uuid.UUID] = []
        for walked, gathered in zip(on_path, on_traces, strict=True):
            if (wanted := self.wanted - len(ids)) and walked != _NEVER:
                ids += first_ids(
                    traces.filter(gathered),
                    path.filter(walked),
                    fields,
                    descending=self.descending,
                    wanted=wanted,
                )
        by_id = Trace.objects.without_tasks().in_bulk(ids)
        values = [(by_id[pk], getattr(by_id[pk], field)) for pk in ids if pk in by_id]
        return [(trace, Cursor(value, trace.id, exact and value is not None)) for trace, value in values]


def by_day(chosen: TraceFilter, field: str, walk: Walk, cursor: Cursor | None) -> list[tuple[Trace, Cursor]]:
    """The workspace's own traces and the others' are found apart, and merged."""
    own, others = [], []
    if chosen.admits(mine=True):
        own = walk.take(_own(chosen), chosen.own_path(field), EXACT[field], _among_own(cursor, field))
    if chosen.admits(mine=False):
        within = Q()
        if len(own) == walk.wanted and (last := own[-1][1]).exact and (field == "id" or not walk.backwards):
            # Nothing past this fits on the page, and so no walk has to cross a large upload of the workspace's own.
            bound = _among_others(last, field)
            within = Q(**{f"{field}__{'gt' if walk.descending else 'lte'}": bound.value})
        path, traces = chosen.path(field).filter(within), chosen.matching.filter(chosen.others)
        others = walk.take(traces, path, field, cursor and _among_others(cursor, field))
    merged = sorted(own + others, key=lambda found: _rank(found[1], field), reverse=walk.descending)
    return sorted(merged, key=lambda found: (found[1].value is None) != walk.backwards)


def _own(chosen: TraceFilter) -> QuerySet[Trace]:
    """SQLite would gather them from the workspace's index, however large. A sum keeps it to the filter's."""
    if not Trace.objects.filter(chosen.own)[_LARGE_WORKSPACE:].exists():
        return chosen.matching.filter(chosen.own)
    return chosen.matching.alias(holder=F("workspace") + 0).filter(holder=chosen.workspace_id)


def _rank(cursor: Cursor, field: str) -> tuple[int, bool, float, uuid.UUID]:
    if cursor.value is None:
        return 0, False, 0, cursor.id
    return _day(cursor, field), cursor.exact, seconds(cursor.value) if cursor.exact else 0, cursor.id


def _among_own(cursor: Cursor | None, field: str) -> Cursor | None:
    """Another's trace lies before all of the workspace's own of its day."""
    if cursor is None or cursor.exact or (cursor.value is None and field != "id"):
        return cursor
    midnight = _day(cursor, field) * SECONDS_A_DAY
    return Cursor(datetime.fromtimestamp(midnight, UTC) if field == "id" else midnight, uuid.UUID(int=0))


def _among_others(cursor: Cursor, field: str) -> Cursor:
    if not cursor.exact:
        return cursor
    day = _day(cursor, field)
    if field != "id":
        return Cursor(_FIRST_DAY + timedelta(day), uuid.UUID(bytes=b"\xff" * 16))
    last_id = uuid.UUID(bytes=min(day, 0xFFFF).to_bytes(2) + b"\xff" * 14)
    return Cursor(last_id, last_id)


def _day(cursor: Cursor, field: str) -> int:
    if cursor.exact:
        return int(seconds(cursor.value) // SECONDS_A_DAY)
    return int.from_bytes(cursor.id.bytes[:2]) if field == "id" else (cursor.value - _FIRST_DAY).days


def seconds(moment: datetime | float) -> float:
    return moment.timestamp() if isinstance(moment, datetime) else moment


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
