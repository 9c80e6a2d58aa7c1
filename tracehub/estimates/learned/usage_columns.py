"""Workflows as the named columns that `encoders.dag_transformer` reads."""

from collections.abc import Iterable
from math import log, nan
from operator import itemgetter

import numpy as np

from encoders.dag_transformer.columns import TASK, USAGE
from encoders.data import Graphs
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.observations import usage_of
from tracehub.workflow.types import NO_REQUEST, MemoryUnit, Task, Workflow

# Classes and networks belong to one engine and one memory unit.
Scope = tuple[str, MemoryUnit]

# The least that an amount counts as.
CPU_FLOOR, _RUNTIME_FLOOR = 0.01, 0.1
MEMORY_FLOORS: dict[MemoryUnit, float] = {"bytes": 2.0**20, "machine_percent": 0.01}

_NO_USAGE = dict.fromkeys(USAGE, nan)
_as_row = itemgetter(*TASK.names or ())


def scope_of(workflow: Workflow) -> Scope:
    return workflow.engine.lower(), workflow.memory_unit


def as_graphs(plans: Iterable[Graph]) -> Graphs:
    rows, parents, children, offsets = list[tuple](), list[int](), list[int](), [0]
    for plan in plans:
        for task, depth, its_parents in zip(
            plan.workflow.tasks, plan.dag.depths, plan.dag.parents, strict=True
        ):
            parents += [offsets[-1] + parent for parent in its_parents]
            children += [len(rows)] * len(its_parents)
            rows.append(
                _as_row(_plan(task, depth) | (_usage(task, plan.workflow) if task.has_outcome else _NO_USAGE))
            )
        offsets.append(len(rows))
    return Graphs(
        np.array(rows, TASK), np.array(parents, np.int64), np.array(children, np.int64), np.array(offsets)
    )


def _plan(task: Task, depth: int) -> dict[str, float]:
    asked = task.requested or NO_REQUEST
    return {
        "depth": depth,
        "instances": task.instances,
        "requested cores": asked.cpu_cores or nan,
        "requested memory": asked.memory or nan,
        "requested seconds": asked.runtime_s or nan,
    }


def _usage(task: Task, workflow: Workflow) -> dict[str, float]:
    cores, memory, seconds = usage_of(task, workflow)
    columns = dict(_NO_USAGE)
    for name, amounts, floor in (
        ("cpu", cores, CPU_FLOOR),
        ("memory", memory, MEMORY_FLOORS[workflow.memory_unit]),
    ):
        if amounts:
            columns[f"{name} mean"] = log(max(sum(amounts) / len(amounts), floor))
            columns[f"{name} max"] = log(max(amounts[-1], floor))
            columns[f"{name} min"] = log(max(amounts[0], floor))
    if count := len(seconds):
        columns["runtime p10"] = _log_time(seconds[count // 10])
        columns["runtime p50"] = _log_time((seconds[count // 2] + seconds[(count - 1) // 2]) / 2)
        columns["runtime p90"] = _log_time(seconds[-1 - count // 10])
        columns["runtime max"] = _log_time(seconds[-1])
    if task.runtime_s is not None:
        columns["span"] = _log_time(task.runtime_s)
    return columns


def _log_time(seconds: float) -> float:
    return log(max(seconds, _RUNTIME_FLOOR))
