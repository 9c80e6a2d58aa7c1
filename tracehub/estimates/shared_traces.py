"""The pool, as a refresh reads it: a bounded number of bytes at a time."""

from collections import Counter
from collections.abc import Callable, Iterator

from django.db.models import Case, F, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThanOrEqual

from tracehub.core.bulk import groups_of
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.traces.models import Trace, require_known_format, unpack_body

_ROWS_AT_A_TIME = 500
_SMALL_BODY_BYTES = 128 * 2**10
_COLUMNS = ("pk", "contributor_id", "workspace_id", "fingerprint", "metadata", "format_version")
# The usage model learns from the newest runs alone, and spends nothing on one that comes too late to count.
_NEWEST_FIRST = F("started_at").desc(nulls_last=True)


class SharedTraces:
    """Streams them, and remembers which they were."""

    def __init__(self) -> None:
        self.ids = bytearray()
        self.engines: Counter[str] = Counter()

    def runs(self, on_read: Callable[[int], None]) -> Iterator[TrainingRun]:
        """`on_read` is told how many there have been."""
        for count, (pk, account, workspace, plan, metadata, version, body) in enumerate(_rows(), 1):
            require_known_format(version)
            workflow = unpack_body(body)
            workflow.metadata = metadata
            self.ids += pk.bytes
            self.engines[workflow.engine] += 1
            yield TrainingRun(workflow, account, workspace, plan)
            on_read(count)


def _rows() -> Iterator[tuple]:
    pool = Trace.objects.filter(pooled=True)
    small_body = Case(When(LessThanOrEqual(Length("body"), _SMALL_BODY_BYTES), then=F("body")))
    for ids in groups_of(pool.order_by(_NEWEST_FIRST).values_list("pk", flat=True), _ROWS_AT_A_TIME):
        # By id alone: after a bulk upload, PostgreSQL would also scan the pool's whole index for each group.
        group = Trace.objects.filter(pk__in=ids).values_list("pooled", *_COLUMNS, small_body)
        rows = {row[1]: row[1:] for row in group if row[0]}
        for row in filter(None, map(rows.get, ids)):
            if row[-1] is None:
                # The whole row again: by now the run may have advanced, or left the pool.
                yield from pool.filter(pk=row[0]).values_list(*_COLUMNS, "body")
            else:
                yield row
