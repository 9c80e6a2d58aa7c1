"""How far a running workflow has come, by what its tasks have recorded."""

from tracehub.workflow.types import Measured, Progress, Task, Workflow

HEARTBEAT_S = 300  # a run that is followed live is sent at least this often
KILLS = ("out_of_memory", "timeout")


def progress_of(task: Task) -> Progress:
    """The task's own count or, where it has none, what its attempts add up to."""
    if task.progress:
        return task.progress
    measured = task.measured or Measured()
    span_end = None if task.runtime_s is None else (task.start_offset_s or 0) + task.runtime_s
    if not (count := measured.attempts):
        return Progress(done=task.instances * task.has_outcome, last_end_s=span_end)
    unknown: list = [None] * count
    outcomes: list = measured.outcome or unknown
    seconds = measured.runtime_s or unknown
    peaks, grants = measured.memory_peak or unknown, measured.memory_granted or unknown
    instances, cached = measured.instance or range(count), measured.cached or unknown
    succeeded = {instances[at]: at for at in range(count) if outcomes[at] in (None, "succeeded")}.values()
    times = [seconds[at] or 0 for at in succeeded if not cached[at]]
    ends = zip(measured.start_offset_s or (), seconds, strict=False)
    shares = [peak / grant for at in succeeded if (peak := peaks[at]) and (grant := grants[at] or 0) >= 1]
    return Progress(
        done=len(succeeded),
        cached=len(succeeded) - len(times),
        busy_s=sum(times),
        longest_s=max(times, default=None),
        last_end_s=max([start + (took or 0) for start, took in ends if start is not None], default=span_end),
        memory_share=max(shares, default=None),
        failures=count - outcomes.count(None) - outcomes.count("succeeded"),
        kills=sum(map(outcomes.count, KILLS)),
    )


def lists_only_ended(workflow: Workflow) -> bool:
    """Nextflow's trace has no word of an instance until it has ended, so its counts are not yet the run's."""
    return workflow.status == "running" and workflow.status_inferred and workflow.engine.lower() == "nextflow"


def counts_instances(workflow: Workflow) -> bool:
    """Whether it says how far each task has come. Otherwise a task with an outcome is finished."""
    has_counts = workflow.status == "running" and any(task.progress for task in workflow.tasks)
    # No trace knows the requests or the count of a task that has not begun, so somebody has written this plan.
    plans_ahead = any(
        not task.has_outcome and (task.requested or task.instances > 1) for task in workflow.tasks
    )
    return has_counts or (lists_only_ended(workflow) and not plans_ahead)


def later_record(stored: Workflow, sent: Workflow) -> Workflow:
    """Of two records of a run, one of which is a live summary. That lists few attempts, so the two do not mix."""

    def reach(record: Workflow) -> tuple[bool, int, bool, float]:
        has_ended = record.status in ("succeeded", "failed") and record.has_outcome
        done = sum(progress_of(task).done for task in record.tasks)
        return has_ended and not record.status_inferred, done, has_ended, record.observed_at or 0

    return max(stored, sent, key=reach)
