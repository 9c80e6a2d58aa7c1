"""Finished runs as they were while they ran: the later tasks' usage is hidden, and is the answer."""

import numpy as np

from encoders.dag_transformer.columns import MEASURES, is_finished, without_usage
from encoders.data import Graphs

_SHUFFLED_SHARE = 0.25  # of runs, in which the tasks of one depth finish in any order
_UNREPORTED_SHARE = 0.02  # running workflows do not always report every measure
_ORDINARY_COST, _COST_OF_A_BATCH = 300, 5000  # in tasks and edges


def task_order(graphs: Graphs) -> np.ndarray:
    """Each task's place in its run, by depth and then as listed."""
    return np.lexsort((graphs.nodes["depth"], graphs.owners)).argsort() - graphs.offsets[graphs.owners]


def mask_at_random(runs: Graphs, random: np.random.Generator) -> tuple[Graphs, np.ndarray]:
    """Each run at a random moment, and which tasks are then still to come."""
    shuffled = (random.random(len(runs)) < _SHUFFLED_SHARE)[runs.owners]
    ties = np.where(shuffled, random.random(len(shuffled)), 0)
    order = np.lexsort((ties, runs.nodes["depth"], runs.owners)).argsort() - runs.offsets[runs.owners]
    to_come = order >= random.integers(runs.sizes)[runs.owners]
    unreported = random.random((len(MEASURES), len(runs))) < _UNREPORTED_SHARE
    return without_usage(runs, to_come | unreported[:, runs.owners]), to_come


def mask_before(runs: Graphs, tasks: np.ndarray) -> tuple[Graphs, np.ndarray]:
    """A copy of each task's run, just before it starts, and the task's row among those copies."""
    owners = runs.owners[tasks]
    copies = runs.take(owners)
    rows, order = copies.offsets[:-1] + tasks - runs.offsets[owners], task_order(copies)
    return without_usage(copies, order >= order[rows][copies.owners]), rows


def sample_tasks(runs: Graphs, eligible: np.ndarray, budget: float) -> list[np.ndarray]:
    """Batches of tasks for `mask_before`, whose copies hold about `budget` tasks and edges in all."""
    costs = (runs.sizes + np.diff(runs.edge_offsets))[runs.owners]
    # The tasks of a huge run are drawn less often, or a few of them would use up the budget.
    order = (np.random.default_rng(0).random(len(costs)) * costs.clip(_ORDINARY_COST)).argsort()
    tasks = order[eligible[order]]
    tasks = np.sort(tasks[: costs[tasks].cumsum().searchsorted(budget) + 1])
    return (
        np.split(tasks, np.flatnonzero(np.diff(costs[tasks].cumsum() // _COST_OF_A_BATCH)) + 1)
        if len(tasks)
        else []
    )


def is_next(graphs: Graphs) -> np.ndarray:
    """Whether a task is unfinished and all its parents have finished."""
    finished = is_finished(graphs.nodes)
    return ~finished & (np.bincount(graphs.children, ~finished[graphs.parents], len(finished)) == 0)
