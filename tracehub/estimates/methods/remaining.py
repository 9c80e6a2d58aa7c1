"""How long a running workflow has yet to go."""

from collections.abc import Sequence
from math import exp, hypot, log
from statistics import median

from tracehub.estimates.methods.distribution import Distribution, amount_of, rounded
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.pooling import by_account
from tracehub.estimates.methods.tasks import TaskEvidence
from tracehub.workflow.dag import Dag
from tracehub.workflow.estimate import Estimate, Quantiles
from tracehub.workflow.types import Task

_RUNS_CONSULTED = 5
_LEAST_SHARE = 0.02
_PACE_CARRIED = 0.15
_HALF_WIDTH_OF_A_GUESSED_SHARE = 0.7


def elapsed_s(query: Query) -> float:
    """Until the last finished task ended."""
    return max(_ends(query.dag, query.workflow.tasks))


def remaining_s(
    query: Query, tasks: TaskEvidence, estimate: Estimate, whole: Distribution | None, elapsed: float
) -> Quantiles | None:
    """`whole` is what was expected of the whole run before it began."""
    finished = [task.finished for task in estimate.tasks]
    if all(finished):
        return Quantiles(0.0, 0.0, 0.0)
    by_tasks = _along_the_longest_path(query.dag, estimate)
    if whole is None:
        return by_tasks
    if not any(finished):
        return Quantiles(*whole.seconds)
    share, blur = _share_in_past_runs(query, tasks, finished), 0.0
    if share is None:
        blur = _HALF_WIDTH_OF_A_GUESSED_SHARE
        share = (
            by_tasks.p50 / max(by_tasks.p50 + elapsed, 1e-9)
            if by_tasks
            else _share_of_steps(query.dag, finished)
        )
    share = min(max(share, _LEAST_SHARE), 1)
    expected = amount_of(whole.median)
    # A run that is behind tends to stay slow, the more so the more of it has shown that.
    pace = log((1 + elapsed) / (1 + (1 - share) * expected)) if elapsed else 0
    carried = pace * _PACE_CARRIED * (1 - share) ** 0.5
    middle = share * expected * exp(carried)
    # The less is left, the likelier that it is nearly done.
    below, above = hypot(whole.below / share**0.5, blur, carried), hypot(whole.above, blur, carried)
    low, high = (middle + 1) * exp(-below) - 1, (middle + 1) * exp(min(above, 40)) - 1
    return Quantiles(rounded(max(low, 0)), rounded(middle), rounded(high))


def _share_in_past_runs(query: Query, tasks: TaskEvidence, finished: list[bool]) -> float | None:
    """The share of matching runs that was left when these tasks had ended."""
    own = [run for run in query.evidence.own if run.runtime_s]
    shared = [runs[0] for runs in by_account(run for run in query.evidence.shared if run.runtime_s).values()]
    shares = []
    for run in (own or shared)[:_RUNS_CONSULTED]:
        ends = _ends(run.graph.dag, run.graph.workflow.tasks)
        reached = [
            median(ends[place] for place in places)
            for places, done in zip(tasks.counterparts(run, own=bool(own)), finished, strict=True)
            if done and places
        ]
        if reached and (last := max(ends)):
            shares.append(1 - max(reached) / last)
    return median(shares) if shares else None


def _ends(dag: Dag, tasks: Sequence[Task]) -> list[float]:
    """When each task ended, or 0. One with no start of its own is taken to follow its parents at once."""
    ends = [0.0] * len(tasks)
    for index in dag.order:
        task = tasks[index]
        if task.has_outcome:
            start, span = task.start_offset_s, task.runtime_s
            if start is None:
                start = max([ends[parent] for parent in dag.parents[index]], default=0)
            if span is None:
                span = max(filter(None, (task.measured and task.measured.runtime_s) or ()), default=0)
            ends[index] = start + span
    return ends


def _along_the_longest_path(dag: Dag, estimate: Estimate) -> Quantiles | None:
    """From the unfinished tasks' own estimates, if all have one."""
    totals = []
    for name in Quantiles.__struct_fields__:
        spans = [0 if task.finished else getattr(task.runtime_s, name) for task in estimate.tasks]
        if None in spans:
            return None
        totals.append(rounded(dag.longest(spans)))
    return Quantiles(*totals)


def _share_of_steps(dag: Dag, finished: list[bool]) -> float:
    return dag.longest([not done for done in finished]) / (max(dag.depths) + 1)
