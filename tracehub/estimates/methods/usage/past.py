"""What a plan's tasks used in the runs that match it. Each run is read once for as long as it is evidence."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from encoders.usage.arrays import sum_into
from encoders.usage.columns import COLUMNS, INPUT_BYTES, INSTANCES
from tracehub.estimates.methods.input_sizes import is_counted, total_input
from tracehub.estimates.methods.inputs import Graph, PastRun, Query
from tracehub.estimates.methods.usage.rows import as_array, digest, task_rows

# Reading a run means unpacking it, so only the newest are read.
_MAX_RUNS = 12
_MAX_ACCOUNTS = 9
_LEAST_RUNS = 3
_MAX_TASKS = 40_000


class PastUsage:
    """Some accounts' runs, each account's newest first."""

    def __init__(self, accounts: list[list[PastRun]], by_name: bool) -> None:
        self._accounts, self._by_name = accounts, by_name
        self.run_counts = [len(runs) for runs in accounts]

    def rows(self, query: Query) -> np.ndarray:
        """[runs, accounts, the plan's tasks, columns]; NaN where a run lacks the task, or an account the run."""
        table = self._table
        return table.rows.take([table.places.get(key, -1) for key in self._keys(query)], 2)

    def growth(self, query: Query, plan: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """[runs, accounts, tasks]: the logarithm of an instance's input over that in the run; NaN where unknown.

        Where a task gives no sizes, its instances are taken to divide the whole input among them.
        """
        growth = np.log1p(plan[:, INPUT_BYTES]) - np.log1p(rows[..., INPUT_BYTES])
        if total := total_input(query.workflow.metadata):
            shares = self._table.total_inputs[..., None] / rows[..., INSTANCES]
            counted = [is_counted(task) for task in query.workflow.tasks]
            planned = total / np.where(counted, plan[:, INSTANCES], rows[..., INSTANCES])
            growth = np.where(np.isnan(growth), np.log1p(planned) - np.log1p(shares), growth)
        return growth

    @property
    def knows_total_inputs(self) -> bool:
        return not np.isnan(self._table.total_inputs).all()

    @property
    def digests(self) -> np.ndarray:
        return self._table.digests

    def _keys(self, graph: Graph) -> Sequence[str | int]:
        return [task.id for task in graph.workflow.tasks] if self._by_name else graph.fingerprint.tasks

    @cached_property
    def _table(self) -> "_Table":
        places: dict[str | int, int] = {}
        listed, ends, cells, slots = [], [0], [], []
        totals = np.full((max(self.run_counts), len(self._accounts)), np.nan)
        for account, runs in enumerate(self._accounts):
            for age, run in enumerate(runs):
                totals[age, account] = total_input(run.metadata) or np.nan
                listed += task_rows(run.graph)
                ends.append(len(listed))
                cells += [places.setdefault(key, len(places)) for key in self._keys(run.graph)]
                slots += [age * len(self._accounts) + account] * (ends[-1] - ends[-2])
        rows = as_array(listed)
        digests = np.array([digest(rows[start:end]) for start, end in pairwise(ends)])
        if self._by_name:
            rows[_repeats(self._accounts[0])] = np.nan
        # The last place stands for a task that no run has. Interchangeable tasks share a place, and their mean.
        shape = *totals.shape, len(places) + 1
        receivers, known = np.array(slots) * shape[2] + cells, ~np.isnan(rows)
        both = np.concatenate([np.where(known, rows, 0), known], 1)
        sums = sum_into(receivers, both, shape[0] * shape[1] * shape[2]).reshape(*shape, -1)
        counts = sums[..., COLUMNS:]
        return _Table(places, sums[..., :COLUMNS] / np.where(counts, counts, np.nan), totals, digests)


class _Table(NamedTuple):
    places: dict[str | int, int]  # by a task's name or fingerprint
    rows: np.ndarray  # [runs, accounts, places, columns]
    total_inputs: np.ndarray  # [runs, accounts]
    digests: np.ndarray


def past_usage(query: Query, spans_too: bool) -> tuple[PastUsage | None, PastUsage | None]:
    """The workspace's own, and the other accounts'. `spans_too` admits runs that timed only whole tasks."""
    evidence = query.evidence
    limit = max(_LEAST_RUNS, min(_MAX_RUNS, _MAX_TASKS // len(query.workflow.tasks)))
    return evidence.derived((PastUsage, limit, spans_too), lambda: _choose(query, limit, spans_too))


def _choose(query: Query, limit: int, spans_too: bool) -> tuple[PastUsage | None, PastUsage | None]:
    evidence = query.evidence
    own = _newest(evidence.own, limit, spans_too) + _newest(evidence.own_partial, _LEAST_RUNS, spans_too)
    by_account = defaultdict(list)
    for run in evidence.shared:
        if run.measured or spans_too:
            by_account[run.account].append(run)
    accounts = sorted(by_account.values(), key=lambda runs: not any(run.measured for run in runs))
    accounts = accounts[: min(_MAX_ACCOUNTS, 2 * limit)]
    shared = [_newest(runs, max(limit // len(accounts), limit // 4, 1), spans_too) for runs in accounts]
    # The others' runs are seldom read where there are own ones.
    query.lend_structure(own or chain(*shared))
    return (
        PastUsage([own], evidence.by_name) if own else None,
        PastUsage(shared, by_name=False) if shared else None,
    )


def _newest(runs: Sequence[PastRun], limit: int, spans_too: bool) -> list[PastRun]:
    return [run for run in runs if run.measured][:limit] or list(runs[: _LEAST_RUNS * spans_too])


def _repeats(runs: list[PastRun]) -> list[bool]:
    """For each task of each run: whether a newer run took all its executions from the cache. They count once."""
    seen: set[str | None] = set()
    repeats = []
    for run in runs:
        for task in run.graph.workflow.tasks:
            executions = (task.measured and task.measured.execution_id) or ()
            repeats.append(bool(executions) and seen.issuperset(executions) and None not in executions)
            seen.update(executions)
    return repeats
