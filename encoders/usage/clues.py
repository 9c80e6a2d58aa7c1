"""What the trees read about a running workflow's next tasks. Amounts are logarithms, and NaN where unknown.

Some jobs start a task beside its parents. It then idles until the slowest has ended, and its mean CPU is its
work over that time. The finished tasks show whether this is such a job, so many clues set work against time.
"""

import numpy as np

from encoders.data import Graphs, ragged_rows
from encoders.usage import columns
from encoders.usage.arrays import sum_into
from encoders.usage.batches import Encoding
from encoders.usage.columns import CPU_MEAN, DEPTH, MEMORY_MEAN, RUNTIME_MAX, RUNTIME_P50, SPAN, USAGE
from encoders.usage.predecessors import PARENTS, Predecessors

_AMOUNTS = np.array([RUNTIME_MAX, CPU_MEAN, MEMORY_MEAN])
_PORTRAYED = np.array([CPU_MEAN, MEMORY_MEAN, RUNTIME_P50])
_AROUND = np.array([CPU_MEAN, columns.CPU_MAX, MEMORY_MEAN, columns.MEMORY_MAX, RUNTIME_P50, SPAN])
# Columns of `plan_features`: instances, depth, parents, children, cores and memory; and what a gap in each costs.
_LIKENESS = np.array([0, 6, 8, 9, 10, 11])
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
    graphs: Graphs,
    plan: np.ndarray,
    asked: np.ndarray,
    before: Predecessors,
    recalled: np.ndarray,
    encoding: Encoding,
) -> np.ndarray:
    """[asked, clues]. `plan` holds all tasks' features. `before` and `recalled` are the asked tasks' alone."""
    around = np.where(before.known, before.means, np.nan)[:, PARENTS:].take(_AROUND, 2)
    quantities = recalled.sum(1)[:, -1 - len(columns.QUANTITIES) : -1] / recalled.shape[1]
    expected = encoding.usage_scale.restore(quantities, columns.QUANTITIES)
    usage = columns.log_usage(graphs.nodes[:, USAGE], encoding.classes.memory_floor)
    parts = [
        plan[asked],
        around.reshape(len(asked), -1),
        recalled[:, [0, -1]].reshape(len(asked), -1),  # the most lenient head and the strictest
        _of_finished_tasks(graphs, asked, plan, usage, cores=expected[:, 0], seconds=expected[:, 3]),
    ]
    return _beside(*parts).round(_DECIMALS).astype(np.float32)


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
    amounts = usage.take(_AMOUNTS, 1)
    amounts = _beside(amounts, -amounts, usage[:, SPAN])
    extremes = _largest(amounts[parents], graphs.in_degrees)
    awaited = extremes[:, 0]
    habits = _habits(plan, usage, awaited)
    of_parents = _mean(children, habits[parents], count)[asked]
    of_run = np.fmax.reduceat(amounts, graphs.offsets[:-1])[runs]
    slowest = usage[parents, RUNTIME_MAX] == awaited[children]
    portraits = _beside(usage.take(_PORTRAYED, 1), habits[:, :3], plan.take(_LIKENESS, 1))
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
    compared = _beside(usage.take(_AROUND, 1), habits[:, 0], plan[:, 0], awaited)
    likest = _of_likest(graphs, asked, plan, compared)
    likest[:, -2:] -= compared[asked, -2:]
    parts = [
        extremes[asked],
        _largest(extremes[parents, : len(_AMOUNTS)], graphs.in_degrees)[asked],  # among the grandparents
        of_run,
        of_parents,
        _mean(graphs.owners, habits, len(graphs))[runs],
        _mean(children[slowest], portraits[parents[slowest]], count)[asked],
        likest,
    ]
    return _beside(*parts, np.array(ratios).T)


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
    return np.array(habits).T


def _of_likest(graphs: Graphs, asked: np.ndarray, plan: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How unlike each asked task the likest finished one of its run is, and the `values` of it and its like."""
    depths = graphs.nodes[:, DEPTH]
    traits = plan.take(_LIKENESS, 1)
    traits = _beside(np.where(np.isnan(traits), 0, traits) * _COSTS, _COST_OF_ONE_ROOT * (depths > 0))
    rows = _finished(graphs).nonzero()[0]
    if graphs.sizes.max() > _MOST_COMPARED:
        # The deepest are kept. Their numbers break ties, since the order in which tasks are listed must not.
        rows = rows[np.lexsort([*values[rows].T, *traits[rows].T, -depths[rows], graphs.owners[rows]])]
        owners = graphs.owners[rows]
        rows = rows[np.arange(len(rows)) - owners.searchsorted(owners) < _MOST_COMPARED]
    places, offsets = ragged_rows(
        graphs.owners[rows].searchsorted(np.arange(len(graphs) + 1)), graphs.owners[asked]
    )
    others, askers = rows[places], np.arange(len(asked)).repeat(offsets[1:] - offsets[:-1])
    distances = np.abs(traits[others] - traits[asked][askers]).sum(1)
    least = np.minimum.reduceat(distances, offsets[:-1])
    weights = np.exp(least[askers] - distances)[:, None]
    return _beside(least, _mean(askers, values[others], len(asked), weights))


def _finished(graphs: Graphs) -> np.ndarray:
    return ~np.isnan(graphs.nodes[:, USAGE]).all(1)


def _beside(*parts: np.ndarray) -> np.ndarray:
    """`np.column_stack`, in a third of its time."""
    return np.concatenate([part if part.ndim == 2 else part[:, None] for part in parts], 1)


def _largest(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Of each group of consecutive rows; NaN for an empty one."""
    result, filled = np.full((len(sizes), values.shape[1]), np.nan), sizes.nonzero()
    result[filled] = np.fmax.reduceat(values, (sizes.cumsum() - sizes)[filled])
    return result


def _mean(
    receivers: np.ndarray, values: np.ndarray, count: int, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """[rows, columns] -> [count, columns]; NaN where a receiver has no value."""
    known, width = ~np.isnan(values), values.shape[1]
    sums = sum_into(receivers, _beside(np.where(known, values, 0), known) * weights, count)
    return sums[:, :width] / np.where(sums[:, width:], sums[:, width:], np.nan)
