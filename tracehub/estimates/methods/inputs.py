"""What the methods are given: plans, the runs that match them, and the runs to train on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, TypeVar

from tracehub.estimates.methods.sizes import Role, RunSize, counted_samples, is_test_sized, roles
from tracehub.workflow.dag import Dag, build_dag
from tracehub.workflow.fingerprints import Fingerprint, fingerprint, shape_fingerprint
from tracehub.workflow.types import Metadata, Workflow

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

    @cached_property
    def size(self) -> RunSize:
        return RunSize.of(self.workflow)

    @cached_property
    def counted_samples(self) -> int:
        """By the instances alone, whatever the metadata states."""
        return counted_samples(self.workflow)

    @cached_property
    def roles(self) -> list[Role]:
        fans_out = any(map(self.size.is_per_sample, self.workflow.tasks))
        return roles(self.workflow, self.dag) if fans_out else ["gather"] * len(self.workflow.tasks)

    @property
    def is_one_job(self) -> bool:
        """Its runtime is its task's. A workflow of one step also waits for its scheduler and its retries."""
        plan = self.workflow
        return len(plan.tasks) == 1 == plan.tasks[0].instances and not plan.traits.keyed_workflows

    @cached_property
    def is_test(self) -> bool:
        return is_test_sized(self.workflow)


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


@dataclass(eq=False)
class PastRun:
    """A stored trace, or one at hand. Its tasks are unpacked only if `graph` is read."""

    account: int
    runtime_s: float | None  # only that of a whole, successful run
    started_at: float | None
    metadata: Metadata
    fingerprint: int
    unpack: Callable[[], Workflow]
    measured: bool = True  # whether any task has `measured` columns
    recency: float = 0  # its start or, failing that, its upload
    pooled_at: float = inf  # from when a snapshot could have learned from it
    vouched: bool = False  # staff vouch for its account

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.unpack())


@dataclass
class Evidence:
    """The runs that match a plan, newest first, all in the plan's memory unit.

    Plans that list the same tasks share one `Evidence`, across requests and threads, until a trace changes.
    """

    # The workspace's runs of this workflow, private ones included.
    own: Sequence[PastRun] = ()
    # Its runs that have many of the plan's task names, but too few to say how long the whole takes.
    own_partial: Sequence[PastRun] = ()
    # Whether the own runs matched by task pseudonyms; otherwise they have the plan's fingerprint.
    by_name: bool = False
    # The other visible runs of the same plan or pipeline.
    shared: Sequence[PastRun] = ()
    # Shared runs that name one of the plan's tools.
    with_tools: Sequence[PastRun] = ()
    # The workspace's runs under the plan's `workflow` name, whichever tasks they had. Only where it holds executors.
    own_by_workflow: Sequence[PastRun] = ()
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.own or self.own_partial or self.shared or self.with_tools)

    def derived(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """What `make` works out from these runs, kept for as long as they are."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]


@dataclass
class Query(Graph):
    """A plan to answer. It has no outcomes, except the finished tasks of a running workflow."""

    evidence: Evidence = field(default_factory=Evidence)
    at_hand: Sequence[Workflow] = ()  # finished runs that came with it, anonymized
    original_metadata: Metadata | None = None  # as in `EstimateRequest`
    with_timeline: bool = False
    ignored_run: str | None = None  # the key of a stored run that is no evidence
    similar_plans: Sequence[int] = ()
    # The network has learned from all its matching runs and gives its tasks' figures. The runs then only size it.
    is_learned: bool = False
