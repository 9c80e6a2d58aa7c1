"""The measured runs of one engine and memory unit, kept compactly, and each account's fair share of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from encoders.dag_transformer.columns import TASK, stack
from encoders.data import Graphs, ragged_rows
from tracehub.estimates.learned.usage_columns import as_graphs
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.pooling import account_weights
from tracehub.estimates.training.dataset import validation_split
from tracehub.workflow.fingerprints import hash_to_int

MAX_TASKS = 250_000
# All accounts together hold this many times as much, since their fair shares are known only at the end.
_SPARE = 2
# Of one task. The lowest ids are a random sample, and one that a resumed run shares with the run before.
_MAX_EXECUTIONS = 32
_MAX_RUNS_OF_A_PLAN = 500  # from one account
_UNDATED = -1.0
_RUN = np.dtype(
    [("start", float)]
    + [(name, np.int64) for name in ("digest", "plan", "configuration", "account", "workspace", "is_test")]
)


class _PackedRun(NamedTuple):
    """Runs sort by their first fields, which depend neither on the order of arrival nor on any pseudonym."""

    start: float
    digest: (
        int  # of its numbers, so that a snapshot can tell the runs that it learned from without naming them
    )
    plan: int
    configuration: int
    account: int
    workspace: int
    is_test: bool
    rows: bytes
    edges: bytes  # pairs of child and parent
    executions: bytes  # pairs of task and hashed execution id

    @property
    def tasks(self) -> int:
        return len(self.rows) // TASK.itemsize


@dataclass
class UsageDataset:
    """Oldest run first."""

    graphs: Graphs
    weights: np.ndarray  # [tasks]: 0 for a task that measured nothing, or nothing new
    runs: np.ndarray  # [runs], with the columns of `_RUN`

    def where(self, kept: np.ndarray) -> "UsageDataset":
        chosen = np.flatnonzero(kept)
        rows = ragged_rows(self.graphs.offsets, chosen)[0]
        return UsageDataset(self.graphs.take(chosen), self.weights[rows], self.runs[chosen])

    def validation_runs(self) -> np.ndarray:
        starts = np.where(self.runs["start"] == _UNDATED, np.nan, self.runs["start"])
        return validation_split(self.runs["workspace"], starts, self.runs["configuration"])

    def fair_share(self) -> "UsageDataset":
        """Of each plan, an account keeps as many of its newest runs as they weigh. Then accounts take turns."""
        weights = account_weights(self.runs["account"], self.runs["plan"]).tolist()
        keys, sizes = self.runs[["account", "plan"]].tolist(), self.graphs.sizes.tolist()
        sent, kept, tasks = Counter(keys), Counter[tuple](), Counter[int]()
        tasks_before = np.full(len(keys), np.inf)  # in its account's newer runs
        for run, key in reversed([*enumerate(keys)]):
            if kept[key] < round(weights[run] * sent[key]):
                kept[key] += 1
                tasks_before[run] = tasks[key[0]]
                tasks[key[0]] += sizes[run]
        return self.where(tasks_before < highest_share([*tasks.values()], MAX_TASKS))


class UsagePool:
    def __init__(self) -> None:
        self._runs: dict[int, list[_PackedRun]] = defaultdict(list)
        self._sent: Counter[int] = Counter()  # tasks, by account
        self._too_old: dict[int, float] = {}
        self._room = MAX_TASKS

    def add(self, run: TrainingRun) -> None:
        tasks, start = run.workflow.tasks, run.workflow.start_time
        self._sent[run.account] += len(tasks)
        start = _UNDATED if start is None else start
        if start >= self._too_old.get(run.account, _UNDATED):
            self._runs[run.account].append(_packed(run, start))
            self._room -= len(tasks)
            if self._room < 0:
                self._keep_newest()

    def dataset(self) -> UsageDataset:
        self._keep_newest()
        counts, runs = Counter[tuple[int, int]](), []
        for run in chain.from_iterable(self._runs.values()):
            counts[run.account, run.plan] += 1
            if counts[run.account, run.plan] <= _MAX_RUNS_OF_A_PLAN:
                runs.append(run)
        runs.sort()
        offsets = np.cumsum([0] + [run.tasks for run in runs])
        edges, firsts = _unpacked([run.edges for run in runs], offsets)
        tasks = np.frombuffer(b"".join(run.rows for run in runs), TASK)
        measured = ~np.isnan(stack(tasks, ("cpu mean", "memory mean", "runtime p50"))).all(1)
        return UsageDataset(
            Graphs(tasks, edges[:, 1] + firsts, edges[:, 0] + firsts, offsets),
            measured * _new_shares(runs, offsets),
            np.array([run[: len(_RUN.descr)] for run in runs], _RUN),
        )

    def _keep_newest(self) -> None:
        """An account's allowance only ever falls, so what is kept in the end does not depend on the order."""
        allowance = min(MAX_TASKS, highest_share([*self._sent.values()], _SPARE * MAX_TASKS))
        for account, runs in self._runs.items():
            runs.sort(reverse=True)
            del runs[1 + sum(total < allowance for total in accumulate(run.tasks for run in runs)) :]
            if self._sent[account] > allowance:
                self._too_old[account] = runs[-1].start
        self._room = MAX_TASKS // 4


def highest_share(wanted: list[int], total: int) -> int:
    """The most that any one gets of `total`: the modest get all that they want, and the others share the rest."""
    left = total
    for served, amount in enumerate(sorted(wanted)):
        if amount > (share := left // (len(wanted) - served)):
            return max(share, 1)
        left -= amount
    return total


def _packed(run: TrainingRun, start: float) -> _PackedRun:
    graphs, plan = as_graphs([run]), run.plan
    rows = graphs.nodes.tobytes()
    edges = np.column_stack([graphs.children, graphs.parents]).tobytes()
    executions = [
        (index, hash_to_int([f"{run.workspace} {execution}".encode()]))
        for index, task in enumerate(run.workflow.tasks)
        if task.measured and task.measured.execution_id
        for execution in sorted(filter(None, task.measured.execution_id))[:_MAX_EXECUTIONS]
    ]
    configuration = hash_to_int([repr((plan, sorted(run.workflow.metadata.items()))).encode()])
    facts = start, hash_to_int([rows]), plan, configuration, run.account, run.workspace, run.is_test
    return _PackedRun(*facts, rows, edges, np.array(executions, np.int64).tobytes())


def _new_shares(runs: list[_PackedRun], offsets: np.ndarray) -> np.ndarray:
    """The share of each task's executions that no earlier run of its workspace holds: a resumed run repeats them."""
    pairs, firsts = _unpacked([run.executions for run in runs], offsets)
    tasks = pairs[:, 0] + firsts
    new = np.bincount(tasks[np.unique(pairs[:, 1], return_index=True)[1]], minlength=offsets[-1])
    named = np.bincount(tasks, minlength=offsets[-1])
    return np.where(named, new / named.clip(1), 1)


def _unpacked(packed: list[bytes], offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All runs' pairs, and for each the first row of its run."""
    pairs = np.frombuffer(b"".join(packed), np.int64).reshape(-1, 2)
    return pairs, offsets[:-1].repeat([len(of_run) // 16 for of_run in packed])
