"""The hub's answer about one plan. Whatever has no evidence is `None`, and `basis` says why."""

from typing import Literal

from msgspec import Struct, field

from tracehub.workflow.size_figures import SizeFigures
from tracehub.workflow.types import MemoryUnit, Requested

ResourceClass = Literal["low", "medium", "high"]
RESOURCE_CLASSES: tuple[ResourceClass, ...] = ("low", "medium", "high")
EvidenceKind = Literal["own", "tool", "structure", "model"]
SETTING_LABELS = {
    "count": "executors",
    "cores": "executor cores",
    "memory": "executor memory",
    "memory_overhead": "memory overhead",
    "shuffle_partitions": "shuffle partitions",
}


class Quantiles(Struct, gc=False):
    p10: float
    p50: float
    p90: float


class NearestCluster(Struct, gc=False):
    id: int
    size: int
    median_runtime_s: float
    distance: float
    member: bool


class TimeEstimate(Struct, gc=False):
    """Seconds that one instance takes, and the time limit to ask for."""

    p10: float | None = None
    p50: float | None = None
    p90: float | None = None
    recommended: float | None = None
    kept: bool = False  # `recommended` is the plan's request, as no evidence may change it
    retry: float | None = None  # the least that the first retry should get
    highest: float | None = (
        None  # the most that runs needed, at the plan's size: `recommended` less its margin
    )
    unbounded: float | None = None  # what would be recommended, if more than `largest_grant` can be had


class ResourceEstimate(Struct, gc=False):
    """What one instance uses: cores, or memory in the plan's unit."""

    resource_class: ResourceClass | None = field(default=None, name="class")
    probabilities: dict[ResourceClass, float] | None = None
    expected: float | None = None
    recommended: float | None = None
    recommended_per_instance: list[float] | None = None
    kept: bool = False
    retry: float | None = None
    highest: float | None = None
    unbounded: float | None = None


class TaskEstimate(Struct, gc=False):
    id: str
    finished: bool = False
    runtime_s: TimeEstimate = field(default_factory=TimeEstimate)
    cpu: ResourceEstimate = field(default_factory=ResourceEstimate)
    memory: ResourceEstimate = field(default_factory=ResourceEstimate)
    evidence: EvidenceKind | None = None
    # The evidence behind the recommendations, in words; `None` where there is none.
    basis: str | None = None
    comparable: bool = True  # false where the figures rest on other work or far smaller runs, so judge no run
    instances: int | None = None  # how many the totals count, where the plan leaves that to the run


class Bottleneck(Struct, gc=False):
    """What limits a run, and the tasks that hold most of it."""

    resource: Literal["cores", "memory", "chain"]
    tasks: list[str]


class RunTotals(Struct, gc=False):
    runtime_s: Quantiles | None = None
    core_hours: Quantiles | None = None
    memory_gib_hours: Quantiles | None = None


class Span(Struct, gc=False):
    id: str
    start_s: float  # of its first instance
    end_s: float  # of its last


class Timeline(Struct, gc=False):
    """The expected schedule. `cores` and `memory` are the mean amounts held in equal steps of `step_s`."""

    tasks: list[Span]
    step_s: float
    cores: list[float]
    memory: list[float]
    cluster_cores: float | None = None  # that it was put on, stated or inferred; `None` for no limit
    cluster_memory: float | None = None


class TaskState(Struct, gc=False):
    """Where a task of a running workflow stands. One that is `next` has no parent that has yet to begin."""

    id: str
    state: Literal["finished", "under_way", "next", "waiting", "skipped"]
    done: int
    instances: int | None  # expected in all
    # Of an instance in the matching runs, at this run's size.
    usual_s: float | None = None
    usual_longest_s: float | None = None


class RunProgress(Struct, gc=False):
    elapsed_s: float | None
    share_done: float | None  # of the run's expected time
    states: list[TaskState]  # of the plan's tasks and the later ones
    # Those that an earlier run had, and the plan does not list yet. They go by their pseudonyms unless named.
    later_tasks: list[TaskEstimate] = []
    earlier_run: bool = False  # whether one supplied them, and the counts
    alerts: list[str] = []


class ExecutorSetting(Struct, gc=False):
    requested: float | None
    recommended: float | None  # `None` where nothing shows what it should be
    basis: str  # the evidence, or what is lacking


class ExecutorChoice(Struct, gc=False):
    """The run on so many executors of the recommended size."""

    count: int
    runtime_s: Quantiles
    core_hours: Quantiles | None = None
    memory_gib_hours: Quantiles | None = None


class ExecutorsEstimate(Struct, gc=False):
    """A setting is `None` where the run has no such thing."""

    count: ExecutorSetting | None = None
    cores: ExecutorSetting | None = None
    memory: ExecutorSetting | None = None
    memory_overhead: ExecutorSetting | None = None
    shuffle_partitions: ExecutorSetting | None = None
    choices: list[ExecutorChoice] = []

    @property
    def settings(self) -> dict[str, ExecutorSetting]:
        return {name: each for name in SETTING_LABELS if (each := getattr(self, name))}


class Estimate(Struct, kw_only=True, gc=False):
    run_id: str | None = None
    model_version: int | None = None
    runtime_s: Quantiles | None = None
    remaining_s: Quantiles | None = None
    progress: RunProgress | None = None  # where a running workflow counts its instances
    core_hours: Quantiles | None = None
    memory_gib_hours: Quantiles | None = None
    # Where a schedule gave the runtime. `runtime_s` above is at the plan's requests, and the hours at the recommended.
    limited_by: Bottleneck | None = None
    as_requested: RunTotals | None = None
    as_recommended: RunTotals | None = None
    timeline: Timeline | None = None  # only where the request asks for it
    novel: bool = True
    basis: str = ""
    warnings: list[str] = []
    cluster: NearestCluster | None = None
    memory_unit: MemoryUnit = "bytes"
    # The most of each resource that any task of the workspace's matching runs was granted.
    largest_grant: Requested | None = None
    # Of the workspace's newest successful runs that a run may be compared with. Only with `ignore_stored_run`.
    earlier_sizes: list[SizeFigures] | None = None
    # Where tasks share executors, these are sized and no task is.
    executors: ExecutorsEstimate | None = None
    next_tasks: list[str] = []
    tasks: list[TaskEstimate]


class Refusal(Struct, gc=False):
    """Stands in an estimate's place where the plan was invalid."""

    run_id: str | None
    error: str
