"""The pool, as a refresh reads it: a bounded number of bytes at a time."""

from collections import Counter
from collections.abc import Callable, Iterator

import msgspec

from tracehub.core.bulk import groups_of
from tracehub.core.sql import select, select_by_keys
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.traces.models import require_known_format, unpack_body
from tracehub.workflow.metadata_values import as_numbers

_ROWS_AT_A_TIME = 500
_SMALL_BODY_BYTES = 128 * 2**10
# The usage model learns from the newest runs alone, and spends nothing on one that comes too late to count.
_NEWEST_FIRST = "SELECT CAST(id AS text) FROM traces_trace WHERE pooled ORDER BY started_at DESC NULLS LAST"
_COLUMNS = "CAST(id AS text), contributor_id, workspace_id, fingerprint, metadata, format_version"
# By id alone: after a bulk upload, PostgreSQL would also scan the pool's whole index for each group.
_GROUP = f"""
    SELECT pooled, {_COLUMNS}, CASE WHEN length(body) <= %s THEN body END
    FROM traces_trace WHERE id IN ({{keys}})
"""
_WHOLE_ROW = f"SELECT {_COLUMNS}, body FROM traces_trace WHERE pooled AND id = %s"


class SharedTraces:
    """Streams them, and remembers which they were."""

    def __init__(self, only: set[bytes] | None = None) -> None:
        self._only = only
        self.ids = bytearray()
        self.engines: Counter[str] = Counter()

    def runs(self, on_read: Callable[[int], None]) -> Iterator[TrainingRun]:
        """`on_read` is told how many there have been."""
        for count, (pk, account, workspace, plan, metadata, version, body) in enumerate(_rows(), 1):
            trace_id = bytes.fromhex(pk.replace("-", ""))
            if self._only is not None and trace_id not in self._only:
                continue
            require_known_format(version)
            workflow = unpack_body(body)
            workflow.metadata = as_numbers(msgspec.json.decode(metadata))
            self.ids += trace_id
            self.engines[workflow.engine] += 1
            yield TrainingRun(workflow, account, workspace, plan)
            on_read(count)


def _rows() -> Iterator[tuple]:
    for ids in groups_of((pk for (pk,) in select(_NEWEST_FIRST)), _ROWS_AT_A_TIME):
        rows = {row[1]: row[1:] for row in select_by_keys(_GROUP, ids, _SMALL_BODY_BYTES) if row[0]}
        for row in filter(None, map(rows.get, ids)):
            if row[-1] is None:
                # The whole row again: by now the run may have advanced, or left the pool.
                yield from select(_WHOLE_ROW, row[0])
            else:
                yield row
