"""A workflow's history, as the hub gives it to its workspace."""

from collections.abc import Iterable, Mapping
from typing import Literal, TypeVar
from uuid import UUID

from msgspec import Struct, field
from msgspec.structs import replace

from tracehub.exports.regression import Regression
from tracehub.exports.usage import Usage
from tracehub.workflow.estimate import Quantiles, RunTotals
from tracehub.workflow.types import MemoryUnit


class Savings(Struct, gc=False):
    """What the first requests would have held, less what lower ones did. Negative where kills cost more."""

    core_hours: float = 0
    gib_hours: float = 0

    def __bool__(self) -> bool:
        return bool(self.core_hours or self.gib_hours)

    def add(self, other: "Savings") -> None:
        self.core_hours += other.core_hours
        self.gib_hours += other.gib_hours


class RunFigures(Struct, kw_only=True, gc=False):
    """`usage` leaves out cached attempts, which an earlier run paid for."""

    trace_id: UUID
    status: str
    started_at: float | None
    uploaded_at: float
    runtime_s: float | None
    resumed: bool = False
    is_test: bool = False
    has_task_names: bool = False
    task_count: int
    instances: int
    input_bytes: float | None = None
    task_input_bytes: float | None = None  # summed over the instances that state theirs
    samples: float | None = None
    machine_count: float | None = None
    usage: Usage = field(default_factory=Usage)

    @property
    def is_whole(self) -> bool:
        return self.status == "succeeded" and not self.resumed


class AssessedRun(RunFigures, kw_only=True):
    saved: Savings = field(default_factory=Savings)
    assessed: bool = False  # until then the rest is empty
    # From the workspace's runs that had ended when it started, at this run's size.
    expected_runtime_s: Quantiles | None = None
    earlier_runs: int = 0
    regressions: list[Regression] = []


class TaskTotals(Struct, gc=False):
    """Over all the runs."""

    task_id: str
    wasted_core_hours: float = 0
    wasted_gib_hours: float = 0
    killed: int = 0
    saved: Savings = field(default_factory=Savings)


class Drift(Struct, gc=False):
    """What an instance needed in the newest runs, and what the older ones let one expect at their size."""

    task_id: str
    measure: Literal["runtime_s", "memory"]
    observed: float
    expected: float
    runs: int


class Accuracy(Struct, gc=False):
    """Of the estimates of the listed whole runs."""

    runs: int
    median_error: float  # as a share of the runtime
    within_range: int  # runs between p10 and p90


class HistorySummary(Struct, kw_only=True):
    id: UUID
    name: str | None  # its runs' `metadata.workflow`
    title: str
    engine: str
    memory_unit: MemoryUnit
    task_count: int  # of a recent run
    run_count: int
    failed_runs: int
    first_run_at: float
    last_run_at: float
    usage: Usage
    saved: Savings
    recent_runtimes_s: list[float]  # of whole runs, oldest first
    last_run: AssessedRun | None
    pending: bool  # a worker is still adding to these figures


class History(HistorySummary, kw_only=True):
    """Tasks go by their real names where the hub has them, and otherwise by their pseudonyms."""

    runs: list[AssessedRun]  # one page, newest first
    page: int
    pages: int
    accuracy: Accuracy | None
    tasks: list[TaskTotals]  # those with the most kills, waste or savings
    drift: list[Drift] | None  # `None` with too few runs to tell


class HistoryConfig(Struct, kw_only=True):
    """What to submit the next run with. Where `text` is `None`, `no_config` says why."""

    planned_as: UUID | None = None  # the trace that stands for the next run
    runtime_s: Quantiles | None = None  # at that run's requests
    as_requested: RunTotals | None = None
    as_recommended: RunTotals | None = None
    engine: str | None = None
    filename: str | None = None
    text: str | None = None
    no_config: str | None = None


_OfATask = TypeVar("_OfATask", Regression, TaskTotals, Drift)


def with_names(history: History, names: Mapping[str, str]) -> History:
    """`names` has real task names by pseudonym."""

    def renamed(entries: Iterable[_OfATask]) -> list[_OfATask]:
        return [replace(each, task_id=names.get(each.task_id or "", each.task_id)) for each in entries]

    def named_run(run: AssessedRun) -> AssessedRun:
        return replace(run, regressions=renamed(run.regressions))

    return replace(
        history,
        last_run=history.last_run and named_run(history.last_run),
        runs=list(map(named_run, history.runs)),
        tasks=renamed(history.tasks),
        drift=history.drift and renamed(history.drift),
    )
