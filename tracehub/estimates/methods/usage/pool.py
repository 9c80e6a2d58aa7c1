"""The measured runs of one engine and memory unit, kept compactly, and the fair share of them to train on."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from encoders.data import Graphs
from encoders.usage.columns import COLUMNS, MEASURES, USAGE
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.pooling import account_weights
from tracehub.estimates.methods.usage.rows import as_array, digest, task_rows
from tracehub.workflow.fingerprints import hash_to_int

MAX_TASKS = 250_000
# All accounts together hold this many times as much, since their fair shares are known only at the end.
_SPARE = 2
# Training on a denser run would take gigabytes. It still counts where it matches a plan.
_MAX_EDGES = 60_000
# Of one task. The lowest ids are a random sample, and one that a resumed run shares with the run before.
_MAX_EXECUTIONS = 32
_MAX_RUNS_OF_A_PLAN = 500  # from one account
_VALIDATION_SHARE = 0.15
_UNDATED = -1.0


class _Run(NamedTuple):
    """Runs sort by their first fields, which depend neither on the order of arrival nor on any pseudonym."""

    started_at: float
    digest: int
    plan: int
    configuration: int
    rows: bytes
    edges: bytes  # pairs of child and parent
    executions: bytes  # pairs of task and hashed execution id
    account: int
    workspace: int

    @property
    def tasks(self) -> int:
        return len(self.rows) // (4 * COLUMNS)


@dataclass
class Selection:
    """Oldest run first."""

    graphs: Graphs
    weights: np.ndarray  # [tasks]: 0 for a task that measured nothing, or nothing new
    digests: np.ndarray  # [runs]
    plans: np.ndarray  # [runs]
    accounts: np.ndarray  # [runs]
    held_out: np.ndarray  # [runs]: whether it is a validation run


class Pool:
    def __init__(self) -> None:
        self._runs: dict[int, list[_Run]] = defaultdict(list)
        self._sent: Counter[int] = Counter()  # tasks, by account
        self._too_old: dict[int, float] = {}
        self._room = MAX_TASKS

    def add(self, run: TrainingRun) -> None:
        tasks, start = run.workflow.tasks, run.workflow.start_time
        if sum([len(task.parents) for task in tasks]) > _MAX_EDGES:
            return
        self._sent[run.account] += len(tasks)
        start = _UNDATED if start is None else start
        if start >= self._too_old.get(run.account, _UNDATED):
            self._runs[run.account].append(_packed(run, start))
            self._room -= len(tasks)
            if self._room < 0:
                self._keep_newest()

    def __bool__(self) -> bool:
        return bool(self._runs)

    def _keep_newest(self) -> None:
        """An account's allowance only ever falls, so what is kept in the end does not depend on the order."""
        allowance = min(MAX_TASKS, highest_share(list(self._sent.values()), _SPARE * MAX_TASKS))
        for account, runs in self._runs.items():
            runs[:] = _first_to_fill(sorted(runs, reverse=True), allowance)
            if self._sent[account] > allowance:
                self._too_old[account] = runs[-1].started_at
        self._room = MAX_TASKS // 4

    def select(self) -> Selection:
        self._keep_newest()
        runs = _fair_share(list(self._runs.values()))
        held_out = _held_out(runs)
        order = sorted(range(len(runs)), key=lambda run: (runs[run][:4], held_out[run]))
        runs = [runs[run] for run in order]
        graphs = _graphs(runs)
        measured = ~np.isnan(graphs.nodes[:, USAGE][:, MEASURES[:-1]]).all(1)
        digests, plans, accounts = np.array([(run.digest, run.plan, run.account) for run in runs]).T
        return Selection(
            graphs, measured * _new_shares(runs, graphs), digests, plans, accounts, held_out[order]
        )


def highest_share(wanted: list[int], total: int) -> int:
    """The most that any one gets of `total`: the modest get all that they want, and the others share the rest."""
    left = total
    for served, amount in enumerate(sorted(wanted)):
        if amount > (share := left // (len(wanted) - served)):
            return max(share, 1)
        left -= amount
    return total


def _packed(run: TrainingRun, start: float) -> _Run:
    rows = as_array(task_rows(run)).astype(np.float32)
    edges = [(child, parent) for child, parents in enumerate(run.dag.parents) for parent in parents]
    executions = [
        (index, hash_to_int([f"{run.workspace} {execution}".encode()]))
        for index, task in enumerate(run.workflow.tasks)
        if task.measured and task.measured.execution_id
        for execution in sorted(filter(None, task.measured.execution_id))[:_MAX_EXECUTIONS]
    ]
    plan = run.plan
    configuration = hash_to_int([repr((plan, sorted(run.workflow.metadata.items()))).encode()])
    pairs = [np.array(pairs, np.int64).tobytes() for pairs in (edges, executions)]
    return _Run(
        start,
        digest(rows),
        plan,
        configuration,
        rows.tobytes(),
        pairs[0],
        pairs[1],
        run.account,
        run.workspace,
    )


def _first_to_fill(runs: list[_Run], room: int) -> list[_Run]:
    before = accumulate((run.tasks for run in runs), initial=0)
    return [run for run, tasks in zip(runs, before, strict=False) if tasks < room]


def _fair_share(newest_first: list[list[_Run]]) -> list[_Run]:
    """Of each plan, no account keeps more runs than the others who share it. Then accounts take turns."""
    runs = list(chain.from_iterable(newest_first))
    weights = account_weights(np.array([run.account for run in runs]), np.array([run.plan for run in runs]))
    sent = Counter((run.account, run.plan) for run in runs)
    kept: Counter[tuple[int, int]] = Counter()
    tasks: Counter[int] = Counter()
    queue = []
    for run, weight in zip(runs, weights.tolist(), strict=True):
        key = run.account, run.plan
        if kept[key] < min(round(weight * sent[key]), _MAX_RUNS_OF_A_PLAN):
            kept[key] += 1
            queue.append((tasks[run.account], run))
            tasks[run.account] += run.tasks
    return _first_to_fill([run for _, run in sorted(queue)], MAX_TASKS)


def _held_out(runs: list[_Run]) -> np.ndarray:
    """Each workspace's newest runs. Of those without a date, some configurations with all their repeats."""
    held_out = np.array([run.configuration % 1000 < 1000 * _VALIDATION_SHARE for run in runs])
    dated = defaultdict(list)
    for index, run in enumerate(runs):
        if run.started_at != _UNDATED:
            dated[run.workspace].append(index)
    for indices in dated.values():
        indices.sort(key=runs.__getitem__, reverse=True)
        held_out[indices] = np.arange(len(indices)) < round(_VALIDATION_SHARE * len(indices))
    return held_out


def _graphs(runs: list[_Run]) -> Graphs:
    nodes = np.frombuffer(b"".join(run.rows for run in runs), np.float32).reshape(-1, COLUMNS)
    offsets = np.cumsum([0] + [run.tasks for run in runs])
    pairs, firsts = _unpacked([run.edges for run in runs], offsets)
    return Graphs(nodes, pairs[:, 1] + firsts, pairs[:, 0] + firsts, offsets)


def _new_shares(runs: list[_Run], graphs: Graphs) -> np.ndarray:
    """The share of each task's executions that no earlier run of its workspace holds: a resumed run repeats them."""
    pairs, firsts = _unpacked([run.executions for run in runs], graphs.offsets)
    tasks, count = pairs[:, 0] + firsts, len(graphs.nodes)
    new = np.bincount(tasks[np.unique(pairs[:, 1], return_index=True)[1]], minlength=count)
    named = np.bincount(tasks, minlength=count)
    return np.where(named, new / named.clip(1), 1)


def _unpacked(packed: list[bytes], offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All runs' pairs, and for each the first row of its run."""
    pairs = np.frombuffer(b"".join(packed), np.int64).reshape(-1, 2)
    return pairs, offsets[:-1].repeat([len(of_run) // 16 for of_run in packed])
