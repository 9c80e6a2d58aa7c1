"""When a task in an executor counts as short of memory, or as skewed. Reports and sizing share these rules."""

from collections.abc import Iterable
from statistics import median

from tracehub.workflow.executors import ExecutorPeaks
from tracehub.workflow.types import Task, Workflow

GC_BOUND = 0.1  # of the attempts' time, from which Spark's own pages mark an executor red
SKEW = 3  # times the usual
_SAMPLED_SHARE = 0.8  # of the attempts' time


def attempt_seconds(tasks: Iterable[Task]) -> float:
    return sum(sum(filter(None, task.measured.runtime_s or ())) for task in tasks if task.measured)


def core_seconds(run: Workflow) -> float:
    """That the attempts held."""
    return sum(
        attempt_seconds([task]) * ((task.requested and task.requested.cpu_cores) or 1) for task in run.tasks
    )


def executor_peaks(run: Workflow) -> list[ExecutorPeaks]:
    return [task.metrics.executor_peaks for task in run.tasks if task.metrics and task.metrics.executor_peaks]


def is_sampled(run: Workflow) -> bool:
    """Whether the executors' peaks cover the run. By default Spark samples too seldom for short stages."""
    sampled = [task for task in run.tasks if task.metrics and task.metrics.executor_peaks]
    return bool(sampled) and attempt_seconds(sampled) >= _SAMPLED_SHARE * attempt_seconds(run.tasks)


def gc_share(tasks: Iterable[Task]) -> float | None:
    known = [(task, task.metrics.gc_s) for task in tasks if task.metrics and task.metrics.gc_s is not None]
    seconds = attempt_seconds(task for task, _ in known)
    return min(sum(gc_s for _, gc_s in known) / seconds, 1) if seconds else None


def spilled_bytes(task: Task) -> float:
    return (task.metrics and task.metrics.spilled_bytes) or 0


def memory_kills(task: Task) -> int:
    return ((task.measured and task.measured.outcome) or []).count("out_of_memory")


def has_skewed_data(task: Task) -> bool:
    metrics = task.metrics
    return bool(metrics and (metrics.largest_read_bytes or 0) > SKEW * (metrics.median_read_bytes or 0))


def successful_seconds(task: Task) -> list[float]:
    """Ascending."""
    measured = task.measured
    if not (measured and measured.runtime_s):
        return []
    pairs = zip(measured.runtime_s, measured.outcome or ["succeeded"] * measured.attempts, strict=True)
    return sorted(seconds for seconds, outcome in pairs if seconds is not None and outcome == "succeeded")


def usual_seconds(task: Task) -> float:
    return median(successful_seconds(task) or [0])
