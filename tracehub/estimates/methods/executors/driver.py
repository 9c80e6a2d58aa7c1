"""What a driver adds to the DAG of a run that holds executors: time of its own, and an order."""

from bisect import bisect_right
from collections import Counter
from itertools import accumulate

from msgspec.structs import replace

from tracehub.estimates.methods.counterparts import Counterparts
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.dag import Dag, build_dag
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import Workflow

_MOST_AWAITED = 8  # the last to end
_MOST_SHARE = 0.999


def driver_share(run: Workflow) -> float:
    """Of the runtime, in which no task ran: starting up, planning and collecting. No executor shortens that."""
    spans = sorted(_spans(run).values())
    if not (run.shares_executors and run.runtime_s and spans):
        return 0
    busy = reached = 0.0
    for start, end in spans:
        busy, reached = busy + max(end - max(start, reached), 0), max(reached, end)
    return min(max(1 - busy / run.runtime_s, 0), _MOST_SHARE)


def in_the_drivers_order(plan: Graph, run: Workflow, places: Counterparts) -> Dag:
    """No edge joins two jobs, yet the driver often submits one only when the other has ended."""
    spans, taken, planned = _spans(run), Counter[int](), {}
    for index, found in enumerate(places):
        # Tasks that cannot be told apart are paired in turn.
        if found and taken[found[0]] < len(found) and (place := found[taken[found[0]]]) in spans:
            planned[index] = spans[place]
            taken[found[0]] += 1
    by_end = sorted(planned, key=lambda index: (*planned[index][::-1], index))
    ends = [planned[index][1] for index in by_end]
    last_starts = list(accumulate((planned[index][0] for index in by_end), max))
    tasks = list(plan.workflow.tasks)
    for rank, index in enumerate(by_end):
        if ended := min(bisect_right(ends, planned[index][0]), rank):
            # What ended before another of them began is awaited through that one.
            first = max(min(bisect_right(ends, last_starts[ended - 1]), ended - 1), ended - _MOST_AWAITED)
            awaited = [tasks[each].id for each in by_end[first:ended]]
            tasks[index] = replace(tasks[index], parents=list(dict.fromkeys(tasks[index].parents + awaited)))
    try:
        return build_dag(tasks)
    except InvalidWorkflow:
        return plan.dag  # the run's order contradicts the plan's edges


def _spans(run: Workflow) -> dict[int, tuple[float, float]]:
    # Rounded, so that a sum's error cannot put an end after the start that followed it.
    return {
        index: (task.start_offset_s, round(task.start_offset_s + task.runtime_s, 4))
        for index, task in enumerate(run.tasks)
        if task.start_offset_s is not None and task.runtime_s is not None
    }
