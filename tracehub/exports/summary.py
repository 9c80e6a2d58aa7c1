"""The usage of many runs, in all and by user, account, workflow or task."""

from typing import Literal

from msgspec import Struct, field

from tracehub.exports.regression import Regression
from tracehub.exports.usage import Hours, Usage, attempt_memory, attempt_seconds
from tracehub.workflow.types import Task, Workflow

Grouping = Literal["workflow", "user", "account", "task"]


class Extremes(Struct, gc=False, array_like=True):
    """The largest request of any attempt, and the most that any used. 0 is unknown."""

    requested_cores: float = 0
    requested_memory: float = 0
    requested_runtime_s: float = 0
    used_cores: float = 0
    used_memory: float = 0
    used_runtime_s: float = 0

    def count(self, task: Task, trace: Workflow) -> None:
        # Plain comparisons: `max` would add a tenth to the time of a report on a million jobs.
        in_bytes = trace.memory_unit == "bytes"
        if asked := task.requested:
            if asked.cpu_cores and asked.cpu_cores > self.requested_cores:
                self.requested_cores = asked.cpu_cores
            if in_bytes and asked.memory and asked.memory > self.requested_memory:
                self.requested_memory = asked.memory
            if asked.runtime_s and asked.runtime_s > self.requested_runtime_s:
                self.requested_runtime_s = asked.runtime_s
        for cores in (task.measured and task.measured.cpu_mean_cores) or ():
            if cores and cores > self.used_cores:
                self.used_cores = cores
        for memory in attempt_memory(task, trace) if in_bytes else ():
            if memory and memory > self.used_memory:
                self.used_memory = memory
        for seconds in attempt_seconds(task):
            if seconds and seconds > self.used_runtime_s:
                self.used_runtime_s = seconds

    def add(self, other: "Extremes") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, max(getattr(self, name), getattr(other, name)))


class Group(Struct, gc=False, array_like=True):
    name: str | None  # `None` where the files do not say
    user: str | None = None  # of a job: two users' `run.sh` are two workflows
    runs: int = 0
    usage: Usage = field(default_factory=Usage)
    extremes: Extremes | None = None  # of a task, or of a workflow that is one job

    def add(self, other: "Group") -> None:
        self.runs += other.runs
        self.usage.add(other.usage)
        if self.extremes and other.extremes:
            self.extremes.add(other.extremes)
        else:
            self.extremes = None


class WorseRun(Struct):
    run_id: str | None
    workflow: str
    regressions: list[Regression]


class Comparison(Struct):
    """Of runs with their history."""

    compared: int = 0
    without_history: int = 0
    worse: int = 0
    worse_runs: list[WorseRun] = []  # the first thousand


class Summary(Struct, kw_only=True):
    by: Grouping
    noun: Literal["job", "run"] = "run"
    total: Group = field(default_factory=lambda: Group(None))
    groups: list[Group] = []  # the largest waste first
    rest: Group = field(default_factory=lambda: Group(None))  # the groups that are not listed, as one
    rest_count: int = 0
    first_start: float | None = None
    last_start: float | None = None
    unfinished: int = 0  # runs of which nothing has ended, and which are in no figure
    rejected: int = 0  # runs that could not be read
    days: dict[int, Usage] = {}  # by the day of a run's start, counted from 1970
    comparison: Comparison | None = None


def workflow_name(trace: Workflow, as_read: str | None = None) -> str:
    if name := trace.metadata.get("workflow") or as_read or (trace.pipeline and trace.pipeline.name):
        return str(name)
    if is_one_job(trace):
        return trace.tasks[0].id
    if trace.job_key and trace.traits.keyed_workflows:
        return trace.job_key
    scope, mark, _ = trace.tasks[0].id.partition(":")
    is_shared = mark and all(task.id.startswith(scope + mark) for task in trace.tasks)
    if is_shared:
        return scope
    # A digest is no name, but it keeps two applications apart.
    return " ".join(filter(None, ["unnamed", trace.engine, trace.job_key and trace.job_key[:6]]))


def is_one_job(trace: Workflow) -> bool:
    return len(trace.tasks) == 1 and trace.traits.lone_jobs


def figures(group: Group) -> dict[str, float | None]:
    """As JSON and CSV name them. Unknown is `None`."""
    usage = group.usage

    def of(hours: Hours, unit: str, resource: str) -> dict[str, float | None]:
        return {
            f"held_{unit}": hours.held or None,
            f"measured_{unit}": hours.measured if hours.held else None,
            f"used_{unit}": hours.used if hours.measured else None,
            f"wasted_{unit}": hours.wasted if hours.assessed else None,
            f"{resource}_efficiency": hours.efficiency,
        }

    return {
        "runs": group.runs,
        "attempts": usage.attempts,
        **of(usage.cpu, "core_hours", "cpu"),
        **of(usage.memory, "gib_hours", "memory"),
        "attempt_hours": usage.hours,
        "time_efficiency": usage.time_efficiency,
        "gpu_hours": usage.gpu_hours or None,
        "out_of_memory": usage.out_of_memory,
        "timeouts": usage.timeouts,
        "failed": usage.failed,
    }


def as_document(summary: Summary) -> dict[str, object]:
    """What `--json` prints."""
    return {
        "by": summary.by,
        "first_start": summary.first_start,
        "last_start": summary.last_start,
        "total": figures(summary.total),
        "groups": [{"name": each.name, "user": each.user} | figures(each) for each in summary.groups],
        "unlisted_groups": summary.rest_count,
        "unfinished_runs": summary.unfinished,
        "rejected_runs": summary.rejected,
        "comparison": summary.comparison,
    }
