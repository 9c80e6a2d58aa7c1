"""How long a running workflow has yet to go."""

from collections.abc import Sequence
from math import exp, expm1, hypot, log
from statistics import median

from tracehub.estimates.methods.inputs import PastRun, Query
from tracehub.estimates.methods.runtime.beliefs import Belief, rounded
from tracehub.workflow.dag import Dag
from tracehub.workflow.estimate import Estimate, Quantiles
from tracehub.workflow.types import Task

_RUNS_CONSULTED = 5
_LEAST_SHARE = 0.02
_PACE_CARRIED = 0.15
_REACH_OF_A_GUESSED_SHARE = 0.7


def elapsed_s(query: Query) -> float:
    """Until the last finished task ended."""
    return max(_ends(query.dag, query.workflow.tasks))


def remaining_s(query: Query, estimate: Estimate, whole: Belief | None, elapsed: float) -> Quantiles | None:
    """`whole` is what was expected of the whole run before it began."""
    finished = [task.finished for task in estimate.tasks]
    if all(finished):
        return Quantiles(0.0, 0.0, 0.0)
    by_tasks = _along_the_longest_path(query.dag, estimate)
    if whole is None:
        return by_tasks
    if not any(finished):
        return whole.in_seconds()
    share, blur = _share_in_past_runs(query, finished), 0.0
    if share is None:
        blur = _REACH_OF_A_GUESSED_SHARE
        share = (
            by_tasks.p50 / max(by_tasks.p50 + elapsed, 1e-9)
            if by_tasks
            else _share_of_steps(query.dag, finished)
        )
    share = min(max(share, _LEAST_SHARE), 1)
    expected = expm1(max(whole.level, 0))
    # A run that is behind tends to stay slow, the more so the more of it has shown that.
    pace = log((1 + elapsed) / (1 + (1 - share) * expected)) if elapsed else 0
    carried = pace * _PACE_CARRIED * (1 - share) ** 0.5
    middle = share * expected * exp(carried)
    # The less is left, the likelier that it is nearly done.
    below, above = hypot(whole.below / share**0.5, blur, carried), hypot(whole.above, blur, carried)
    low, high = (middle + 1) * exp(-below) - 1, (middle + 1) * exp(above) - 1
    return Quantiles(rounded(max(low, 0)), rounded(middle), rounded(high))


def _share_in_past_runs(query: Query, finished: list[bool]) -> float | None:
    """The share of matching runs that was left when these tasks had ended."""
    own = [run for run in query.evidence.own if run.runtime_s][:_RUNS_CONSULTED]
    counterparts = query.own_tasks if own else query.tasks_in_place
    shares = []
    for run in own or _newest_of_each_account(query.evidence.shared):
        tasks = run.graph.workflow.tasks
        ends = dict(zip([task.id for task in tasks], _ends(run.graph.dag, tasks), strict=True))
        reached = [
            median(ends[task.id] for task in found)
            for index, done in enumerate(finished)
            if done and (found := counterparts(index, run))
        ]
        if reached and (last := max(ends.values())):
            shares.append(1 - max(reached) / last)
    return median(shares) if shares else None


def _newest_of_each_account(runs: Sequence[PastRun]) -> list[PastRun]:
    newest: dict[int, PastRun] = {}
    for run in runs:
        if run.runtime_s:
            newest.setdefault(run.account, run)
    return list(newest.values())[:_RUNS_CONSULTED]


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
        totals.append(rounded(_longest(dag, spans)))
    return Quantiles(*totals)


def _share_of_steps(dag: Dag, finished: list[bool]) -> float:
    return _longest(dag, [not done for done in finished]) / (max(dag.depths) + 1)


def _longest(dag: Dag, spans: Sequence[float]) -> float:
    return sum(spans[task] for task in dag.longest_path(spans))
