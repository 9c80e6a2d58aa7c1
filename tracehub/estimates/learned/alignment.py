"""Which task of an anonymous run is which task of a plan. It needs no snapshot.

Only edges and the order of the requests count: never names, listing, instances or input sizes.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from encoders.graph_encoder.alignment import MOST_NODES, Structure, assign
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import NO_REQUEST, Task

_REQUEST_WEIGHT = 0.4
_LEAST_SUPPORT = 0.25
_RIVAL_SHARE = 0.5  # of the best match's, for another to be a candidate too


class Alignment(NamedTuple):
    # For each task of the plan, the positions in the run that it may be, the likeliest first. There are
    # several where the DAG cannot tell tasks apart, such as six checks of one file, and none where unsure.
    candidates: Sequence[tuple[int, ...]]
    agreement: float  # the share of the two DAGs' edges that agree
    same_pipeline: bool  # whether that is more than unrelated DAGs of this size reach


class _Dag(NamedTuple):
    """Parents first."""

    parents: tuple[tuple[int, ...], ...]
    requests: tuple[tuple[float, float, float], ...]


def align(plan: Graph, run: Graph) -> list[int | None]:
    """For each task of the plan, the position of its likeliest counterpart in the run."""
    return [candidates[0] if candidates else None for candidates in compare(plan, run).candidates]


def compare(plan: Graph, run: Graph) -> Alignment:
    """Of equally likely candidates, the one that used the most comes first."""
    tasks, count = run.workflow.tasks, len(plan.workflow.tasks)
    if plan.shape.plan == run.shape.plan:
        known = count == 1 or (plan.workflow.edges_known and run.workflow.edges_known)
        found, agreement, same = _in_one_shape(plan, run) if known else [[]] * count, float(known), known
    elif max(count, len(tasks)) <= MOST_NODES and plan.workflow.edges_known and run.workflow.edges_known:
        (ours, order), (theirs, positions) = _ordered(plan), _ordered(run)
        matches, agreement, same = _match(ours, theirs)
        found = [[]] * count
        for task, its in zip(order, matches, strict=True):
            found[task] = [(share, positions[other]) for share, other in its]
    else:
        found, agreement, same = [[]] * count, 0, False
    ranked: dict[int, tuple[int, ...]] = {}  # tasks that share a list are many in a wide DAG
    for its in found:
        if id(its) not in ranked:
            best_first = (
                sorted(its, key=lambda each: (each[0], _use(tasks[each[1]])), reverse=True)
                if its[1:]
                else its
            )
            ranked[id(its)] = tuple(position for _, position in best_first)
    return Alignment([ranked[id(its)] for its in found], agreement, same)


def _in_one_shape(plan: Graph, run: Graph) -> list[list[tuple[float, int]]]:
    """The tasks in the same place: those with the same requests, if there are any."""
    positions: defaultdict[Hashable, list[tuple[float, int]]] = defaultdict(list)
    for position, (place, task) in enumerate(zip(run.shape.tasks, run.workflow.tasks, strict=True)):
        positions[place].append((1, position))
        positions[place, _request(task)].append((1, position))
    planned = zip(plan.shape.tasks, plan.workflow.tasks, strict=True)
    return [positions.get((place, _request(task))) or positions[place] for place, task in planned]


def _ordered(graph: Graph) -> tuple[_Dag, list[int]]:
    requests, dag = list(map(_request, graph.workflow.tasks)), graph.dag
    order = sorted(
        range(len(requests)), key=lambda task: (dag.depths[task], graph.shape.tasks[task], requests[task])
    )
    places = {task: place for place, task in enumerate(order)}
    parents = tuple(tuple(sorted([places[parent] for parent in dag.parents[task]])) for task in order)
    return _Dag(parents, tuple(requests[task] for task in order)), order


@lru_cache(maxsize=256)
def _match(ours: _Dag, theirs: _Dag) -> tuple[list[list[tuple[float, int]]], float, bool]:
    # By rank, since labs cap and scale the same pipeline's requests in their own ways.
    costs = sum(
        _REQUEST_WEIGHT * np.abs(_ranks(asked)[:, None] - _ranks(granted))
        for asked, granted in zip(np.transpose(ours.requests), np.transpose(theirs.requests), strict=True)
        if np.ptp(asked) and np.ptp(granted)
    )
    found = assign(Structure(ours.parents), Structure(theirs.parents), costs)
    shares = found.shares.round(3)
    likely = (shares >= _RIVAL_SHARE * shares.max(axis=1, keepdims=True)) & (found.support >= _LEAST_SUPPORT)
    likely &= ((shares * likely).sum(axis=1) >= _LEAST_SUPPORT)[:, None]
    matches = [
        list(zip(row[its].tolist(), np.flatnonzero(its).tolist(), strict=True))
        for row, its in zip(shares, likely, strict=True)
    ]
    return matches, found.agreement, found.significance > 0


def _ranks(values: np.ndarray) -> np.ndarray:
    ascending = np.sort(values)
    return (ascending.searchsorted(values) + ascending.searchsorted(values, side="right")) / (2 * len(values))


def _request(task: Task) -> tuple[float, float, float]:
    asked = task.requested or NO_REQUEST
    return asked.cpu_cores or 0, asked.memory or 0, asked.runtime_s or 0


def _use(task: Task) -> list[float]:
    columns = (task.measured.memory_peak, task.measured.runtime_s) if task.measured else (None, None)
    return [*(max(filter(None, column or ()), default=0) for column in columns), task.runtime_s or 0]
