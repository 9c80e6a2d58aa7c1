"""The chain of tasks that set a run's length."""

from tracehub.workflow.dag import build_dag
from tracehub.workflow.types import Task, Workflow


def critical_path(trace: Workflow) -> list[int]:
    """Positions in `trace.tasks`, first to last; empty where no times or no edges were recorded."""
    spans = [_span(task) for task in trace.tasks]
    if all(span is None for span in spans) or (not trace.edges_known and len(spans) > 1):
        return []
    dag = build_dag(trace.tasks)
    ends = {
        index: task.start_offset_s + span
        for index, (task, span) in enumerate(zip(trace.tasks, spans, strict=True))
        if span is not None and task.start_offset_s is not None
    }
    if not ends:
        path = dag.longest_path([span or 0 for span in spans])
    else:
        # A span may include waiting for a parent, or overlap it, so follow whatever ended last instead.
        last: dict[int, float] = {}
        for index in dag.order:
            inherited = max((last[parent] for parent in dag.parents[index]), default=-1.0)
            last[index] = ends.get(index, inherited)
        path = [max(reversed(dag.order), key=lambda index: ends.get(index, -1))]
        while dag.parents[path[-1]]:
            path.append(max(dag.parents[path[-1]], key=last.__getitem__))
        path.reverse()
    return [index for index in path if spans[index] is not None]


def _span(task: Task) -> float | None:
    if task.runtime_s is not None or not task.measured:
        return task.runtime_s
    return max((seconds for seconds in task.measured.runtime_s or () if seconds is not None), default=None)
