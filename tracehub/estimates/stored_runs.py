"""Reading evidence from the database."""

import threading
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, dropwhile, islice
from typing import Any

import msgspec

from tracehub.core.sql import select, select_by_keys
from tracehub.estimates.methods.inputs import PastRun, Tally, ToolRun
from tracehub.traces.models import FORMAT_VERSION, unpack_body
from tracehub.workflow.types import Metadata, Task, Workflow

# The newest runs of each workflow, counted apart for each account and for those with and without measurements.
MAX_RUNS = 1000
MAX_TOOL_RUNS = 5
_MAX_TOOL_ACCOUNTS = 40
# Small bodies come with their rows, for as many runs as are usually unpacked.
_INLINE_BODY_BYTES, _INLINE_MEASURED, _INLINE_UNMEASURED = 16_384, 100, 3
_BODIES_AT_A_TIME = 200
_BODY_BYTES_AT_A_TIME = 16 * 2**20
_BYTES_OF_A_RUN = 800
_GROWTH_WHEN_UNPACKED = 10

_RUNS = f"""
    SELECT t.id, contributor_id, mine, workflow, fingerprint, name_set, recency, started_at, metadata,
        measured, CASE WHEN status = 'succeeded' AND NOT resumed THEN runtime_s END,
        length(body),
        CASE WHEN length(body) <= {_INLINE_BODY_BYTES}
            AND (age <= {_INLINE_UNMEASURED} OR measured AND age <= {_INLINE_MEASURED}) THEN body END
    FROM (
        SELECT id, workspace_id = %s AS mine, row_number() OVER (
            PARTITION BY {{column}}, contributor_id, workspace_id = %s, workflow, measured
            ORDER BY recency DESC, run_key
        ) AS age
        FROM traces_trace
        WHERE (pooled OR workspace_id = %s AND NOT quarantined) AND status <> 'planned' AND {{column}} IN ({{keys}})
    ) AS newest
    JOIN traces_trace AS t ON t.id = newest.id
    WHERE age <= {MAX_RUNS} AND format_version <= {FORMAT_VERSION}
    ORDER BY recency DESC, run_key
"""

_BODIES = "SELECT id, body FROM traces_trace WHERE id IN ({keys})"

_TOOL_RUNS = f"""
    SELECT u.tool, memory_unit, contributor_id, sampled_peaks, task
    FROM (
        SELECT u.id, memory_unit, contributor_id, recency,
            row_number() OVER (PARTITION BY tool, memory_unit, contributor_id ORDER BY recency DESC, u.id) AS age
        FROM traces_tooluse AS u JOIN traces_trace AS t ON t.id = u.trace_id
        WHERE pooled AND workspace_id <> %s AND tool IN ({{keys}})
    ) AS newest
    JOIN traces_tooluse AS u ON u.id = newest.id
    WHERE age <= {MAX_TOOL_RUNS}
    ORDER BY age, recency DESC, u.id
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


@dataclass
class StoredRun(PastRun):
    id: object = None
    mine: bool = False
    workflow: str = ""
    name_set: int | None = None
    recency: float = 0


class StoredRuns:
    """The runs that a workspace may learn from, among those with these fingerprints or task names."""

    def __init__(
        self, workspace_id: int, tally: Tally, *, fingerprints: Collection[int], name_sets: Collection[int]
    ) -> None:
        self._by_plan: dict[int, list[StoredRun]] = defaultdict(list)
        self._by_names: dict[int | None, list[StoredRun]] = defaultdict(list)
        for run in _runs(workspace_id, "fingerprint", fingerprints, tally):
            self._by_plan[run.fingerprint].append(run)
        for run in _runs(workspace_id, "name_set", name_sets, tally):
            self._by_names[run.name_set].append(run)

    def with_plan(self, fingerprint: int) -> list[StoredRun]:
        return self._by_plan[fingerprint]

    def with_names(self, name_sets: Iterable[int]) -> list[StoredRun]:
        runs = [run for name_set in sorted(name_sets) for run in self._by_names[name_set]]
        return sorted(runs, key=lambda run: run.recency, reverse=True)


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


def tool_runs(workspace_id: int, tools: Iterable[str], tally: Tally) -> dict[tuple[str, str], list[ToolRun]]:
    """By tool and memory unit."""
    runs: dict[tuple[str, str], list[ToolRun]] = defaultdict(list)
    for tool, unit, account, sampled, task in select_by_keys(
        _TOOL_RUNS, {tool.casefold() for tool in tools}, workspace_id
    ):
        if len(runs[tool, unit]) < MAX_TOOL_RUNS * _MAX_TOOL_ACCOUNTS:
            runs[tool, unit].append(ToolRun(account, msgspec.msgpack.decode(task, type=Task), bool(sampled)))
            tally.bytes += _GROWTH_WHEN_UNPACKED * len(task)
    return runs


class _Bodies:
    """The other bodies of one set of runs. Whoever reads one goes on to the next, so they are fetched together."""

    def __init__(self, tally: Tally) -> None:
        self.sizes: dict[Any, int] = {}
        self._fetched: dict[Any, bytes] = {}
        self._tally = tally
        self._lock = threading.Lock()

    def get(self, pk: Any) -> bytes | None:
        with self._lock:
            if pk in self.sizes:
                wanted = list(islice(dropwhile(lambda other: other != pk, self.sizes), _BODIES_AT_A_TIME))
                totals = list(accumulate(self.sizes[other] for other in wanted))
                wanted = wanted[: max(1, bisect(totals, _BODY_BYTES_AT_A_TIME))]
                self._fetched.update(select_by_keys(_BODIES, wanted))
                self._tally.bytes += sum(map(self.sizes.pop, wanted))
        return self._fetched.get(pk)


def _runs(workspace_id: int, column: str, keys: Collection[int], tally: Tally) -> Iterator[StoredRun]:
    later: dict[int, _Bodies] = defaultdict(lambda: _Bodies(tally))
    rows = select_by_keys(_RUNS.replace("{column}", column), keys, workspace_id, workspace_id, workspace_id)
    for row in rows:
        pk, account, mine, workflow, plan, name_set, recency, start, text, measured, runtime, size, body = row
        metadata = msgspec.json.decode(text)
        tally.bytes += _BYTES_OF_A_RUN + _GROWTH_WHEN_UNPACKED * len(text) + (size if body else 0)
        if body is None:
            body = later[plan if column == "fingerprint" else name_set]
            body.sizes[pk] = size
        unpack = partial(_unpack, pk, body, metadata, tally)
        yield StoredRun(
            account, runtime, start, metadata, plan, unpack, measured, pk, mine, workflow, name_set, recency
        )


def _unpack(pk: Any, source: bytes | _Bodies, metadata: Metadata, tally: Tally) -> Workflow:
    body = source.get(pk) if isinstance(source, _Bodies) else source
    tally.bytes += _GROWTH_WHEN_UNPACKED * len(body or b"")
    # A trace that was withdrawn a moment ago has no task left to teach.
    workflow = unpack_body(body) if body else Workflow(tasks=[Task("withdrawn")])
    workflow.metadata = metadata
    return workflow
