"""Which of a workspace's workflows a run belongs to: by its name, else by its tasks' names, else by its plan."""

from collections.abc import Collection, Sequence
from functools import cached_property
from heapq import nsmallest
from typing import NamedTuple

from django.db.models import Q
from msgspec import msgpack

from tracehub.estimates.evidence.names import likeness
from tracehub.estimates.models import HistoryRun, WorkflowHistory
from tracehub.traces.models import Trace
from tracehub.traces.name_sets import hashed_names
from tracehub.workflow.fingerprints import hash_to_int
from tracehub.workflow.types import Workflow

_SAMPLED_NAMES = 256
_COMPARED = 500  # workflows, those that ran last


class WorkflowIdentity(NamedTuple):
    scope: tuple[str, str]  # the engine and the memory unit
    name: str
    key: int  # equal for runs that are surely of one workflow
    name_sample: list[int]  # the smallest hashes of its task names, which two like sets mostly share
    task_count: int
    is_whole: bool

    @classmethod
    def of(cls, trace: Trace, run: Workflow) -> "WorkflowIdentity":
        is_job = run.traits.lone_jobs and len(run.tasks) == 1
        key = trace.name_set
        if key is None:
            job = f"{run.tasks[0].id}\0{run.job_key}" if is_job else ""
            key = hash_to_int([trace.fingerprint.to_bytes(8, signed=True), job.encode()])
        # Two users' `run.sh` have half of their names in common, and nothing else.
        names = [] if is_job else nsmallest(_SAMPLED_NAMES, hashed_names(trace.workspace_id, run))
        if run.job_key and run.traits.keyed_workflows:
            # Such workflows often have the same task names, so their keys alone tell them apart.
            key = hash_to_int([run.job_key.encode()])
            names = [key]
        scope = trace.engine, trace.memory_unit
        return cls(scope, trace.workflow, key, names, trace.task_count, trace.status == "succeeded")


class Grouping:
    """Places some runs. It writes nothing: `histories` holds those that it read, changed or made."""

    def __init__(
        self, workspace_id: int, runs: Collection[WorkflowIdentity], present: Sequence[HistoryRun]
    ) -> None:
        self._workspace_id = workspace_id
        self._stored = WorkflowHistory.objects.filter(workspace=workspace_id).defer(
            "totals", "drift", "task_totals"
        )
        self.histories: dict[object, WorkflowHistory] = {}
        self._by_key: dict[int, list[WorkflowHistory]] = {}
        self._by_name: dict[tuple[tuple[str, str], str], WorkflowHistory] = {}
        self._samples: dict[WorkflowHistory, frozenset[int]] = {}
        # One query each, so that each finds its index.
        for sought in (
            Q(pk__in={run.history_id for run in present}),
            Q(key__in={run.key for run in runs}),
            Q(name__in={run.name for run in runs} - {""}),
        ):
            for history in self._stored.filter(sought):
                self._know(history)

    def place(self, run: WorkflowIdentity, present: HistoryRun | None) -> WorkflowHistory:
        if present and (present.key, present.name) == (run.key, run.name):
            history = self.histories[present.history_id]
        else:
            history = self._by_name.get((run.scope, run.name)) or self._like(run) or self._new(run)
        history.name = run.name or history.name
        if run.is_whole or (not history.is_whole and run.task_count >= history.task_count):
            history.key, history.is_whole, history.task_count = run.key, run.is_whole, run.task_count
            history.name_sample = msgpack.encode(run.name_sample) if run.name_sample else b""
        self._index(history)
        return history

    def _like(self, run: WorkflowIdentity) -> WorkflowHistory | None:
        """A name tells two workflows apart, however alike their tasks are."""

        def admits(history: WorkflowHistory) -> bool:
            return _scope(history) == run.scope and not (run.name and history.name)

        if same := list(filter(admits, self._by_key.get(run.key, ()))):
            return max(same, key=lambda history: history.last_run_at)
        if not run.name_sample:
            return None
        names = frozenset(run.name_sample)
        shares = {
            history: _shared(names, run, sample, history)
            for history, sample in self._with_the_recent.items()
            if not names.isdisjoint(sample) and admits(history)
        }
        return max(filter(shares.get, shares), key=shares.__getitem__, default=None)

    def _new(self, run: WorkflowIdentity) -> WorkflowHistory:
        engine, unit = run.scope
        history = WorkflowHistory(
            workspace_id=self._workspace_id, engine=engine, memory_unit=unit, key=run.key
        )
        self.histories[history.pk] = history
        return history

    @cached_property
    def _with_the_recent(self) -> dict[WorkflowHistory, frozenset[int]]:
        for history in self._stored.exclude(name_sample=b"").order_by("-last_run_at")[:_COMPARED]:
            self._know(history)
        return self._samples

    def _know(self, history: WorkflowHistory) -> None:
        if history.pk not in self.histories:
            self.histories[history.pk] = history
            self._index(history)

    def _index(self, history: WorkflowHistory) -> None:
        if history not in (same := self._by_key.setdefault(history.key, [])):
            same.append(history)
        if history.name:
            self._by_name.setdefault((_scope(history), history.name), history)
        if history.name_sample:
            self._samples[history] = frozenset(msgpack.decode(history.name_sample))


def _scope(history: WorkflowHistory) -> tuple[str, str]:
    return history.engine, history.memory_unit


def _shared(
    names: frozenset[int], run: WorkflowIdentity, others: frozenset[int], history: WorkflowHistory
) -> float:
    """The share of their names that both have, or 0 for another workflow."""
    if cut := [max(each) for each in (names, others) if len(each) == _SAMPLED_NAMES]:
        last = min(cut)
        names, others = (frozenset(name for name in each if name <= last) for each in (names, others))
    common = len(names & others)
    kind = likeness(common, len(names), len(others), outline=False)
    # A run that failed, or is still running, may have only its workflow's first tasks.
    is_part = not (run.is_whole if len(names) < len(others) else history.is_whole)
    return common / len(names | others) if kind == "same" or (kind and is_part) else 0
