"""What the trees read about a running workflow's next tasks. Amounts are logarithms, and NaN where unknown.

Some jobs start a task beside its parents. It then idles until the slowest has ended, and its mean CPU is its
work over that time. The finished tasks show whether this is such a job, so many clues set work against time.
"""

from dataclasses import replace

import numpy as np

from encoders.graphs import Graphs, ragged_rows
from encoders.usage import columns
from encoders.usage.batches import Batch, Encoding
from encoders.usage.columns import CPU_MEAN, DEPTH, MEMORY_MEAN, RUNTIME_MAX, RUNTIME_P50, SPAN, USAGE
from encoders.usage.features import plan_features
from encoders.usage.predecessors import PARENTS, Predecessors
from encoders.usage.recall import Memory, Recall

_AMOUNTS = [RUNTIME_MAX, CPU_MEAN, MEMORY_MEAN]
_AROUND = [CPU_MEAN, columns.CPU_MAX, MEMORY_MEAN, columns.MEMORY_MAX, RUNTIME_P50, SPAN]
# Columns of `plan_features`: instances, depth, parents, children, cores and memory; and what a gap in each costs.
_LIKENESS = [0, 6, 8, 9, 10, 11]
_COSTS = np.array([1.4, 1, 4, 2, 6, 8])
_COST_OF_ONE_ROOT = 6
_MOST_COMPARED = 64  # finished tasks of a run
# A tree must not tell apart two sums of the same numbers in another order.
_DECIMALS = 4


def next_tasks(graphs: Graphs) -> np.ndarray:
    """The rows of the unfinished tasks whose parents have finished, in runs where any task has."""
    finished = _finished(graphs)
    awaited = np.bincount(graphs.children, ~finished[graphs.parents], len(finished))
    begun = np.logical_or.reduceat(finished, graphs.offsets[:-1])[graphs.owners]
    return np.flatnonzero(begun & ~finished & (awaited == 0))


def clues(
    graphs: Graphs, asked: np.ndarray, batch: Batch, encoding: Encoding, recall: Recall, memory: Memory
) -> np.ndarray:
    """[asked, clues]. `asked` are some of `next_tasks`, and `batch` is made from `graphs`."""
    before = Predecessors(*(each[asked] for each in Predecessors.of(batch, batch.known)))
    narrowed = replace(batch, plan=batch.plan[asked], precedents=batch.precedents[asked])
    recalled = recall(narrowed, before, memory).numpy()
    around = np.where(before.counts.numpy() > 0, before.means.numpy(), np.nan)[:, PARENTS:, _AROUND]
    quantities = recalled.mean(1)[:, -1 - len(columns.QUANTITIES) : -1]
    expected = encoding.usage_scale.restore(quantities, columns.QUANTITIES)
    plan = plan_features(graphs)
    usage = columns.log_usage(graphs.nodes[:, USAGE].astype(np.float64), encoding.classes.memory_floor)
    parts = [
        plan[asked],
        around.reshape(len(asked), -1),
        recalled[:, [0, -1]].reshape(len(asked), -1),  # the most lenient head and the strictest
        _of_finished_tasks(graphs, asked, plan, usage, cores=expected[:, 0], seconds=expected[:, 3]),
    ]
    return np.hstack(parts).round(_DECIMALS).astype(np.float32)


def _of_finished_tasks(
    graphs: Graphs,
    asked: np.ndarray,
    plan: np.ndarray,
    usage: np.ndarray,
    cores: np.ndarray,
    seconds: np.ndarray,
) -> np.ndarray:
    """`cores` and `seconds` are what the asked tasks' precedents took."""
    count, parents, children, runs = len(usage), graphs.parents, graphs.children, graphs.owners[asked]
    amounts = np.hstack([usage[:, _AMOUNTS], -usage[:, _AMOUNTS], usage[:, [SPAN]]])
    extremes = _largest(children, amounts[parents], count)
    awaited = extremes[:, 0]
    habits = _habits(plan, usage, awaited)
    of_parents = _mean(children, habits[parents], count)[asked]
    of_run = _largest(graphs.owners, amounts, len(graphs))[runs]
    slowest = usage[parents, RUNTIME_MAX] == awaited[children]
    portraits = np.hstack([usage[:, [CPU_MEAN, MEMORY_MEAN, RUNTIME_P50]], habits[:, :3], plan[:, _LIKENESS]])
    wait, work = awaited[asked], cores + seconds
    ratios = [
        work,
        work - wait,
        work - of_run[:, 0],
        seconds - wait,
        of_parents[:, 0] - wait,
        of_parents[:, -1] - plan[asked, 0],
        of_parents[:, -1] - plan[asked, 0] - wait,
        of_run[:, 0] - wait,
        wait + extremes[asked, len(_AMOUNTS)],
        cores - extremes[asked, 1],
    ]
    compared = np.column_stack([usage[:, _AROUND], habits[:, 0], plan[:, 0], awaited])
    likest = _of_likest(graphs, asked, plan, compared)
    likest[:, -2:] -= compared[asked, -2:]
    parts = [
        extremes[asked],
        _largest(children, extremes[parents], count)[asked, : len(_AMOUNTS)],  # among the grandparents
        of_run,
        of_parents,
        _mean(graphs.owners, habits, len(graphs))[runs],
        _mean(children[slowest], portraits[parents[slowest]], count)[asked],
        likest,
    ]
    return np.column_stack([*parts, *ratios])


def _habits(plan: np.ndarray, usage: np.ndarray, awaited: np.ndarray) -> np.ndarray:
    """How each finished task ran. `awaited` is the longest instance among its parents. Two gaps are in seconds."""
    seconds, work = np.exp(usage), usage[:, CPU_MEAN] + usage[:, RUNTIME_P50]
    habits = [
        work,
        usage[:, RUNTIME_P50] - awaited,
        seconds[:, SPAN] - seconds[:, RUNTIME_MAX],
        seconds[:, RUNTIME_P50] - np.exp(awaited),
        usage[:, columns.CPU_MAX] - usage[:, columns.CPU_MIN],
        usage[:, RUNTIME_MAX] - usage[:, columns.RUNTIME_P10],
        work + plan[:, 0],  # of all instances
    ]
    return np.column_stack(habits)


def _of_likest(graphs: Graphs, asked: np.ndarray, plan: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How unlike each asked task the likest finished one of its run is, and the `values` of it and its like."""
    depths = graphs.nodes[:, DEPTH]
    traits = np.column_stack([np.nan_to_num(plan[:, _LIKENESS]) * _COSTS, _COST_OF_ONE_ROOT * (depths > 0)])
    rows = np.flatnonzero(_finished(graphs))
    # The deepest are kept. Their numbers break ties, since the order in which tasks are listed must not.
    rows = rows[np.lexsort([*values[rows].T, *traits[rows].T, -depths[rows], graphs.owners[rows]])]
    owners = graphs.owners[rows]
    rows = rows[np.arange(len(rows)) - owners.searchsorted(owners) < _MOST_COMPARED]
    places, offsets = ragged_rows(
        graphs.owners[rows].searchsorted(np.arange(len(graphs) + 1)), graphs.owners[asked]
    )
    others, askers = rows[places], np.arange(len(asked)).repeat(np.diff(offsets))
    distances = np.abs(traits[others] - traits[asked][askers]).sum(1)
    least = np.minimum.reduceat(distances, offsets[:-1])
    weights = np.exp(least[askers] - distances)[:, None]
    return np.column_stack([least, _mean(askers, values[others], len(asked), weights)])


def _finished(graphs: Graphs) -> np.ndarray:
    return ~np.isnan(graphs.nodes[:, USAGE]).all(1)


def _largest(receivers: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return _reduced(np.fmax, receivers, values, count)


def _mean(
    receivers: np.ndarray, values: np.ndarray, count: int, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    weighed = np.hstack([np.nan_to_num(values), ~np.isnan(values)]) * weights
    sums, totals = np.hsplit(_reduced(np.add, receivers, weighed, count), 2)
    return sums / np.where(totals, totals, np.nan)


def _reduced(operation: np.ufunc, receivers: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """[rows, columns] -> [count, columns]. `receivers` ascend; one that has no row gets NaN."""
    starts = np.flatnonzero(np.diff(receivers, prepend=-1))
    result = np.full((count, values.shape[1]), np.nan)
    result[receivers[starts]] = operation.reduceat(values, starts)
    return result
