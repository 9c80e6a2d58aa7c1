"""The named columns that describe a task. NaN is unknown."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from encoders.data import Graphs

ColumnMap = Mapping[str, np.ndarray]

PLAN = ("depth", "instances", "requested cores", "requested memory", "requested seconds")
# Natural logarithms of statistics over a task's instances, by what a trace may or may not have measured.
MEASURES = {
    "cpu": ("cpu mean", "cpu max", "cpu min"),
    "memory": ("memory mean", "memory max", "memory min"),
    "runtime": ("runtime p10", "runtime p50", "runtime p90", "runtime max"),
    "span": ("span",),
}
USAGE = tuple(name for names in MEASURES.values() for name in names)
# The type of `Graphs.nodes`.
TASK = np.dtype([(name, np.float32) for name in PLAN + USAGE])

RUNTIME_QUANTILES = {"runtime p10": 0.1, "runtime p50": 0.5, "runtime p90": 0.9}
# The shares of a task's instances that its own three quantiles stand for.
INSTANCE_SHARES = (0.25, 0.5, 0.25)
# What the network predicts beside the classes.
TARGETS = ("cpu mean", "memory mean", *RUNTIME_QUANTILES)


def pick(columns: ColumnMap | np.ndarray, *names: str) -> dict[str, np.ndarray]:
    return {name: columns[name] for name in names}


def stack(columns: ColumnMap | np.ndarray, names: Sequence[str]) -> np.ndarray:
    """[tasks, names]"""
    return np.array([columns[name] for name in names], np.float64).T


def is_finished(tasks: np.ndarray) -> np.ndarray:
    return np.logical_or.reduce(~np.isnan([tasks[names[0]] for names in MEASURES.values()]))


def without_usage(graphs: Graphs, hidden: np.ndarray) -> Graphs:
    """`hidden` is [tasks], or [measures, tasks]."""
    tasks = graphs.nodes.copy()
    for names, rows in zip(
        MEASURES.values(), np.broadcast_to(hidden, (len(MEASURES), len(tasks))), strict=True
    ):
        for name in names:
            tasks[name][rows] = np.nan
    return replace(graphs, nodes=tasks)
