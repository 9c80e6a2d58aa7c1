"""Which of two records of one run says more, whichever came first."""

from tracehub.workflow.types import Task, Workflow

_STATUS_RANK = {"planned": 0, "running": 1, "failed": 2, "succeeded": 3}
_ENDED = _STATUS_RANK["failed"]


def is_fuller(workflow: Workflow, other: Workflow) -> bool:
    if are_from_files(workflow, other):
        return _fullness(workflow, other) > _fullness(other, workflow)
    return _progress(workflow, other) > _progress(other, workflow)


def are_from_files(*records: Workflow) -> bool:
    """Whether a reader made one of them from an engine's files, of which it may have had only a part.

    What users write themselves stands as they first sent it, until its status advances.
    """
    return any(
        record.status_inferred
        or record.traits.open_list
        or any(task.progress or (task.measured and task.measured.start_offset_s) for task in record.tasks)
        for record in records
    )


def stage(workflow: Workflow, other: Workflow) -> int:
    # `succeeded` is the default, so beside real outcomes one that has none is a mere plan.
    if workflow.status == "succeeded" and other.has_outcome and not workflow.has_outcome:
        return _STATUS_RANK["planned"]
    return _STATUS_RANK[workflow.status]


def attempts(task: Task) -> int:
    return task.measured.attempts if task.measured else 0


def _progress(workflow: Workflow, other: Workflow) -> tuple[int, int]:
    finished = sum(task.has_outcome for task in workflow.tasks) if workflow.status == "running" else 0
    return stage(workflow, other), finished


def _fullness(workflow: Workflow, other: Workflow) -> tuple[float, ...]:
    rank, tasks = stage(workflow, other), workflow.tasks
    has_ended = rank >= _ENDED and not workflow.status_inferred
    columns = [task.measured for task in tasks if task.measured]
    return (
        # An end that was only inferred gives way to a longer record of a run that still goes on.
        min(rank, _ENDED if has_ended and other.status == "running" else _STATUS_RANK["running"]),
        sum(task.has_outcome for task in tasks),
        sum(map(attempts, tasks)),
        has_ended,
        workflow.edges_known,
        sum(task.instances for task in tasks),
        not workflow.positional_ids,
        _known_values(workflow),
        # Snakemake's log has whole seconds in the machine's zone, and its metadata the exact time.
        bool((workflow.start_time or 0) % 1),
        # A job's steps add to its peak, and may show that it ran out of memory.
        sum(filter(None, (peak for each in columns for peak in each.memory_peak or ()))),
        sum((each.outcome or []).count("out_of_memory") for each in columns),
        rank,
        workflow.runtime_s or 0,
        workflow.start_time or 0,
        sum(1 + each.done + each.failures + each.busy_s for task in tasks if (each := task.progress)),
    )


def _known_values(workflow: Workflow) -> int:
    known = workflow.runtime_s is not None
    return known + sum(
        (task.requested is not None)
        + (task.runtime_s is not None)
        + sum(len(column) - column.count(None) for column in _columns(task))
        for task in workflow.tasks
    )


def _columns(task: Task) -> list[list]:
    return [task.input_bytes or [], *(task.measured.columns.values() if task.measured else ())]
