"""Reading evidence from the database."""

import threading
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate, dropwhile, islice
from math import inf
from typing import Any, Literal

import msgspec

from tracehub.core.sql import select, select_by_keys
from tracehub.estimates.evidence.cache import CacheSize
from tracehub.estimates.methods.inputs import PastRun
from tracehub.traces.models import FORMAT_VERSION, unpack_body
from tracehub.workflow.metadata_values import as_numbers
from tracehub.workflow.types import Metadata, Task, Workflow

# The newest runs of each workflow, counted apart for each account and for those with and without measurements.
MAX_RUNS = 1000
_LONGEST_RUNS = 10  # of one's own, however many newer ones there are
_RUNS_OF_A_TOOL, _MOST_TOOL_RUNS = 6, 60  # from each account, and in all
# Small bodies come with their rows, for as many runs as are usually unpacked.
_INLINE_BODY_BYTES, _INLINE_MEASURED, _INLINE_UNMEASURED = 16_384, 100, 3
_BODIES_AT_A_TIME = 200
_BODY_BYTES_AT_A_TIME = 2 * 2**20
_BYTES_OF_A_ROW = 40

Column = Literal["fingerprint", "name_set", "workflow", "id"]

_GROUP = "PARTITION BY {column}, contributor_id, workspace_id = %s, workflow, measured"
_RUNS = f"""
    SELECT {{column}}, t.id, run_key, contributor_id, mine, engine, memory_unit, workflow, fingerprint, name_set,
        recency, started_at, CASE WHEN pooled THEN created_at END, metadata, measured,
        CASE WHEN status = 'succeeded' AND NOT resumed THEN runtime_s END,
        (SELECT vouched FROM accounts_user WHERE accounts_user.id = contributor_id),
        length(body),
        CASE WHEN length(body) <= {_INLINE_BODY_BYTES}
            AND (age <= {_INLINE_UNMEASURED} OR measured AND age <= {_INLINE_MEASURED}) THEN body END
    FROM (
        SELECT id AS found, workspace_id = %s AS mine, {{length_rank}} AS length_rank,
            row_number() OVER ({_GROUP} ORDER BY recency DESC, run_key) AS age
        FROM traces_trace
        WHERE (pooled OR workspace_id = %s AND NOT quarantined) AND status <> 'planned' {{condition}}
            AND {{column}} IN ({{{{keys}}}})
    ) AS newest
    JOIN traces_trace AS t ON t.id = found
    WHERE (age <= {MAX_RUNS} OR length_rank <= {_LONGEST_RUNS}) AND format_version <= {FORMAT_VERSION}
    ORDER BY recency DESC, run_key
"""
_LENGTH_RANK = "row_number() OVER (PARTITION BY name_set ORDER BY coalesce(runtime_s, 0) DESC, run_key)"
_NAMED = "AND workflow > ''"  # as its index is worded
_RUNS_BY = {
    column: _RUNS.format(
        column=column,
        length_rank=_LENGTH_RANK if column == "name_set" else MAX_RUNS,
        condition=_NAMED if column == "workflow" else "",
    )
    for column in ("fingerprint", "name_set", "workflow", "id")
}

_BODIES = "SELECT id, body FROM traces_trace WHERE id IN ({keys})"

_TOOL_USES = f"""
    SELECT tool, trace_id FROM (
        SELECT tool, trace_id, recency,
            dense_rank() OVER (PARTITION BY tool, memory_unit, contributor_id ORDER BY recency DESC, run_key) AS age
        FROM traces_tooluse JOIN traces_trace AS t ON t.id = trace_id
        WHERE pooled AND workspace_id <> %s AND tool IN ({{keys}})
    ) AS newest
    WHERE age <= {_RUNS_OF_A_TOOL}
    ORDER BY age, recency DESC
"""

# One step through the index for each name, where DISTINCT would read every use.
_TOOL_NAMES = """
    WITH RECURSIVE tools(name) AS (
        SELECT min(tool) FROM traces_tooluse
        UNION ALL
        SELECT (SELECT min(tool) FROM traces_tooluse WHERE tool > name) FROM tools WHERE name IS NOT NULL
    )
    SELECT name FROM tools WHERE name IS NOT NULL
"""


@dataclass(eq=False)
class StoredRun(PastRun):
    id: object = None
    run_key: str = ""
    mine: bool = False
    scope: tuple[str, str] = ("", "")  # its engine and memory unit
    workflow: str = ""
    name_set: int | None = None


class StoredRuns:
    """The runs that a workspace may learn from. Each is one object, however it was found."""

    def __init__(self, workspace_id: int, meter: CacheSize) -> None:
        self._workspace_id, self._meter = workspace_id, meter
        self._runs: dict[object, StoredRun] = {}
        self._found: dict[tuple[Column, object], list[StoredRun]] = defaultdict(list)
        self._tool_uses: dict[str, list[object]] = defaultdict(list)

    def read(self, column: Column, keys: Collection[object]) -> None:
        later: dict[object, _Bodies] = defaultdict(lambda: _Bodies(self._meter))
        for key, pk, *row in select_by_keys(_RUNS_BY[column], keys, *[self._workspace_id] * 3):
            if pk not in self._runs:
                self._runs[pk] = self._to_run(pk, row, later[None if column == "id" else key])
            self._found[column, key].append(self._runs[pk])

    def read_tools(self, plans: Iterable[Collection[str]]) -> None:
        """`plans` holds each plan's tools."""
        plans = list(plans)
        for tool, pk in select_by_keys(_TOOL_USES, set[str]().union(*plans), self._workspace_id):
            self._tool_uses[tool].append(pk)
        self.read("id", {pk for tools in plans for pk in self._ids_with(tools)} - self._runs.keys())

    def with_any(self, column: Column, keys: Iterable[object]) -> list[StoredRun]:
        """Newest first."""
        found = [runs for key in keys if (runs := self._found.get((column, key)))]
        return found[0] if len(found) == 1 else newest_first(run for runs in found for run in runs)

    def with_tools(self, tools: Collection[str]) -> list[StoredRun]:
        return newest_first(filter(None, map(self._runs.get, self._ids_with(tools))))

    def _ids_with(self, tools: Collection[str]) -> list[object]:
        """Each tool's first runs come before any tool's later ones."""
        ranked = sorted((rank, tool) for tool in tools for rank in range(len(self._tool_uses.get(tool, ()))))
        return list(dict.fromkeys(self._tool_uses[tool][rank] for rank, tool in ranked))[:_MOST_TOOL_RUNS]

    def _to_run(self, pk: object, row: list, later: "_Bodies") -> StoredRun:
        (
            run_key,
            account,
            mine,
            engine,
            unit,
            workflow,
            plan,
            name_set,
            recency,
            start,
            pooled_at,
            text,
            *rest,
        ) = row
        measured, runtime, vouched, size, body = rest
        metadata = as_numbers(msgspec.json.decode(text))
        self._meter.packed_bytes += _BYTES_OF_A_ROW + len(text) + (size if body else 0)
        if body is None:
            later.sizes[pk] = size
        unpack = partial(_unpack, pk, body or later, metadata)
        return StoredRun(
            *(account, runtime, start, metadata, plan, unpack, measured, recency, _seconds(pooled_at)),
            vouched=bool(vouched),
            id=pk,
            run_key=run_key,
            mine=mine,
            scope=(engine, unit),
            workflow=workflow,
            name_set=name_set,
        )


def name_sets_with(names: Collection[int]) -> dict[int, list[tuple[int, int]]]:
    """For each name, the sets that hold it and their sizes."""
    sets = defaultdict(list)
    for name, name_set, size in select_by_keys(
        "SELECT name, name_set, set_size FROM traces_taskname WHERE name IN ({keys})", names
    ):
        sets[name].append((name_set, size))
    return sets


def tool_names() -> list[str]:
    return [name for (name,) in select(_TOOL_NAMES)]


class _Bodies:
    """The other bodies of one set of runs. Whoever reads one goes on to the next, so they are fetched together."""

    def __init__(self, meter: CacheSize) -> None:
        self.sizes: dict[Any, int] = {}
        self._fetched: dict[Any, bytes] = {}
        self._meter = meter
        self._lock = threading.Lock()

    def get(self, pk: Any) -> bytes | None:
        with self._lock:
            if pk in self.sizes:
                wanted = list(islice(dropwhile(lambda other: other != pk, self.sizes), _BODIES_AT_A_TIME))
                totals = list(accumulate(self.sizes[other] for other in wanted))
                wanted = wanted[: max(1, bisect(totals, _BODY_BYTES_AT_A_TIME))]
                self._fetched.update(select_by_keys(_BODIES, wanted))
                self._meter.packed_bytes += sum(map(self.sizes.pop, wanted))
        return self._fetched.get(pk)


def newest_first(runs: Iterable[StoredRun]) -> list[StoredRun]:
    return sorted(runs, key=lambda run: (-run.recency, run.run_key))


def _seconds(moment: datetime | str | None) -> float:
    """SQLite gives a computed time as text, in UTC."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment).replace(tzinfo=UTC)
    return inf if moment is None else moment.timestamp()


def _unpack(pk: Any, source: bytes | _Bodies, metadata: Metadata) -> Workflow:
    body = source.get(pk) if isinstance(source, _Bodies) else source
    # A trace that was withdrawn a moment ago has no task left to teach.
    workflow = unpack_body(body) if body else Workflow(tasks=[Task("withdrawn")])
    workflow.metadata = metadata
    return workflow
