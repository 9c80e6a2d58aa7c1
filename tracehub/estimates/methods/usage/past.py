"""What a plan's tasks used in the runs that match it, read live."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from encoders.usage.columns import COLUMNS
from tracehub.estimates.methods.inputs import Evidence, PastRun, Query
from tracehub.estimates.methods.usage.rows import digest, task_rows

# Reading a run means unpacking it, so only the newest are read.
_MAX_RUNS = 12
_MAX_ACCOUNTS = 9
_LEAST_RUNS = 3
_MAX_TASKS = 40_000


@dataclass
class History:
    """One account's runs, newest first."""

    rows: np.ndarray  # [runs, the plan's tasks, columns]; NaN where a run lacks the task
    digests: list[int]


class PastRuns:
    """Reads each run once, however many plans of a batch it matches."""

    def __init__(self) -> None:
        self._tables: dict[int, _Table] = {}
        self._chosen: dict[tuple[int, bool], tuple[list[PastRun], list[list[PastRun]]]] = {}

    def histories(self, query: Query, spans_too: bool) -> tuple[History | None, list[History]]:
        """The workspace's own, and each other account's. `spans_too` admits runs that timed only whole tasks."""
        evidence = query.evidence
        if not (evidence.own or evidence.own_partial or evidence.shared):
            return None, []
        key = id(evidence), spans_too
        if key not in self._chosen:
            self._chosen[key] = _choose(evidence, len(query.workflow.tasks), spans_too)
        own, shared = self._chosen[key]
        return (
            self._history(query, own, evidence.by_name) if own else None,
            [self._history(query, runs, by_name=False) for runs in shared],
        )

    def _history(self, query: Query, runs: list[PastRun], by_name: bool) -> History:
        for run in runs:
            if id(run) not in self._tables:
                self._tables[id(run)] = _Table(run)
        tables = [self._tables[id(run)] for run in runs]
        rows = np.array([table.named(query) if by_name else table.placed(query) for table in tables])
        if by_name:
            _blank_repeats(rows, query, runs)
        return History(rows, [table.digest for table in tables])


def _choose(evidence: Evidence, tasks: int, spans_too: bool) -> tuple[list[PastRun], list[list[PastRun]]]:
    limit = max(_LEAST_RUNS, min(_MAX_RUNS, _MAX_TASKS // tasks))
    own = _newest(evidence.own, limit, spans_too) + _newest(evidence.own_partial, _LEAST_RUNS, spans_too)
    by_account = defaultdict(list)
    for run in evidence.shared:
        if run.measured or spans_too:
            by_account[run.account].append(run)
    accounts = sorted(by_account.values(), key=lambda runs: not any(run.measured for run in runs))
    accounts = accounts[: min(_MAX_ACCOUNTS, 2 * limit)]
    return own, [_newest(runs, max(limit // len(accounts), limit // 4, 1), spans_too) for runs in accounts]


def _newest(runs: Sequence[PastRun], limit: int, spans_too: bool) -> list[PastRun]:
    return [run for run in runs if run.measured][:limit] or list(runs[: _LEAST_RUNS * spans_too])


def _blank_repeats(rows: np.ndarray, query: Query, runs: list[PastRun]) -> None:
    """A resumed run repeats the executions that it took from the cache. They count once."""
    seen: set[str | None] = set()
    for its_rows, run in zip(rows, runs, strict=True):
        for index, task in enumerate(query.workflow.tasks):
            past = run.tasks_by_id.get(task.id)
            if executions := past and past.measured and past.measured.execution_id:
                if None not in executions and seen.issuperset(executions):
                    its_rows[index] = np.nan
                seen.update(executions)


class _Table:
    def __init__(self, run: PastRun) -> None:
        self._graph = run.graph
        # The last row stands for a task that the run lacks.
        self._rows = np.array([*task_rows(run.graph), (np.nan,) * COLUMNS])
        self.digest = digest(self._rows[:-1])

    def named(self, query: Query) -> np.ndarray:
        return self._rows[[self._positions.get(task.id, -1) for task in query.workflow.tasks]]

    def placed(self, query: Query) -> np.ndarray:
        positions, rows = self._places
        return rows[[positions.get(place, -1) for place in query.fingerprint.tasks]]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {task.id: index for index, task in enumerate(self._graph.workflow.tasks)}

    @cached_property
    def _places(self) -> tuple[dict[int, int], np.ndarray]:
        """Interchangeable tasks share a place, and its row is their mean."""
        places = self._graph.fingerprint.tasks
        positions = {place: index for index, place in enumerate(places)}
        if len(positions) == len(places):
            return positions, self._rows
        receivers = [positions[place] for place in places]
        known = ~np.isnan(self._rows[:-1])
        sums, counts = np.zeros((2, *self._rows.shape))
        np.add.at(sums, receivers, np.where(known, self._rows[:-1], 0))
        np.add.at(counts, receivers, known)
        return positions, sums / np.where(counts, counts, np.nan)
