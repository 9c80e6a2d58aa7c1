"""What the methods are given: plans, the runs that match them, and the runs to train on."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from tracehub.workflow.dag import Dag, build_dag
from tracehub.workflow.fingerprints import Fingerprint, fingerprint, shape_fingerprint, spelling
from tracehub.workflow.types import Metadata, Task, Workflow

_T = TypeVar("_T")


@dataclass
class Graph:
    """A checked, anonymized workflow, with what follows from its tasks worked out on demand."""

    workflow: Workflow

    @cached_property
    def dag(self) -> Dag:
        return build_dag(self.workflow.tasks)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return fingerprint(self.workflow, self.dag)

    @cached_property
    def shape(self) -> Fingerprint:
        return shape_fingerprint(self.workflow, self.dag)


@dataclass
class TrainingRun(Graph):
    """A shared trace. `account` and `workspace` are opaque numbers."""

    account: int = 0
    workspace: int = 0
    stored_plan: int | None = None

    @property
    def plan(self) -> int:
        """`fingerprint.plan`, without the work where it is stored."""
        return self.fingerprint.plan if self.stored_plan is None else self.stored_plan


@dataclass
class PastRun:
    """A stored trace. Its tasks are unpacked only if `graph` is read; plans in one batch share the object."""

    account: int
    runtime_s: float | None  # only that of a whole, successful run
    started_at: float | None
    metadata: Metadata
    fingerprint: int
    unpack: Callable[[], Workflow]
    measured: bool = True  # whether any task has `measured` columns

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.unpack())

    @cached_property
    def tasks_by_id(self) -> dict[str, Task]:
        return {task.id: task for task in self.graph.workflow.tasks}

    @cached_property
    def tasks_by_place(self) -> dict[int, list[Task]]:
        places: dict[int, list[Task]] = {}
        for place, task in zip(self.graph.fingerprint.tasks, self.graph.workflow.tasks, strict=True):
            places.setdefault(place, []).append(task)
        return places


@dataclass
class ToolRun:
    """One task of another workspace's shared trace that named its tool."""

    account: int
    task: Task
    sampled_peaks: bool = False


@dataclass
class Tally:
    """A rough count of what a process keeps: runs as they are read and unpacked, and the work on them."""

    bytes: int = 0


@dataclass
class Evidence:
    """The stored runs that match a plan, read live, newest first, all in the plan's memory unit.

    Plans that match the same runs share one `Evidence`, across requests and threads, until a trace changes.
    """

    # The workspace's runs of this workflow, private ones included.
    own: Sequence[PastRun] = ()
    # Its runs that have many of the plan's task names, but too few to say how long the whole takes.
    own_partial: Sequence[PastRun] = ()
    # Whether the own runs matched by task pseudonyms; otherwise they have the plan's fingerprint.
    by_name: bool = False
    # The other visible runs with the plan's fingerprint, at most a fixed number from each account.
    shared: Sequence[PastRun] = ()
    tools: Mapping[str, Sequence[ToolRun]] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally, repr=False, compare=False)
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def derived(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """What `make` works out from these runs, kept for as long as they are.

        Whoever keeps something that grows with the plans asked about adds it to `tally`.
        """
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]


@dataclass
class Query(Graph):
    """A plan to answer. It has no outcomes, except the finished tasks of a running workflow."""

    evidence: Evidence = field(default_factory=Evidence)

    def own_tasks(self, index: int, run: PastRun) -> Sequence[Task]:
        """The tasks of one of the workspace's runs that correspond to the plan's task at `index`."""
        if not self.evidence.by_name:
            return self.tasks_in_place(index, run)
        task = run.tasks_by_id.get(self.workflow.tasks[index].id)
        return [task] if task else []

    def tasks_in_place(self, index: int, run: PastRun) -> Sequence[Task]:
        """The same, for any run with the plan's fingerprint."""
        return run.tasks_by_place.get(self.fingerprint.tasks[index], ())

    def lend_structure(self, runs: Iterable[PastRun]) -> None:
        """Spares each run whose tasks are listed just as the plan's are the work on its DAG and fingerprint."""
        listed = spelling(self.workflow)
        for run in runs:
            if run.fingerprint == self.fingerprint.plan and spelling(run.graph.workflow) == listed:
                run.graph.dag, run.graph.fingerprint = self.dag, self.fingerprint
