"""A workflow's tasks as the rows of numbers that `encoders.usage` reads."""

from hashlib import blake2b
from itertools import chain, compress
from math import nan

import numpy as np

from encoders.usage.columns import COLUMNS
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import Column, Measured, MemoryUnit, Task, Workflow

# Classes and networks belong to one engine and one memory unit.
Scope = tuple[str, MemoryUnit]
Row = tuple[float, ...]

MEMORY_FLOORS: dict[MemoryUnit, float] = {"bytes": 2.0**20, "machine_percent": 0.01}

_NO_REQUEST = (nan,) * 3
_NOTHING = [nan]
_GOOD = frozenset([None, "succeeded"])


def scope_of(workflow: Workflow) -> Scope:
    return workflow.engine.lower(), workflow.memory_unit


def task_rows(graph: Graph) -> list[Row]:
    return [
        (depth, task.instances, _input_bytes(task), *_requests(task), *_usage(task))
        for task, depth in zip(graph.workflow.tasks, graph.dag.depths, strict=True)
    ]


def as_array(rows: list[Row]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * COLUMNS).reshape(-1, COLUMNS)


def digest(rows: np.ndarray) -> int:
    """Stands for a run's numbers, so a snapshot can tell the runs that it learned from without naming them."""
    return int.from_bytes(blake2b(rows.astype(np.float32).tobytes(), digest_size=8).digest(), signed=True)


def _input_bytes(task: Task) -> float:
    if not task.input_bytes:
        return nan
    sizes = _ascending(task.input_bytes, None)
    return sum(sizes) / len(sizes)


def _requests(task: Task) -> Row:
    if (asked := task.requested) is None:
        return _NO_REQUEST
    return (
        nan if asked.cpu_cores is None else asked.cpu_cores,
        nan if asked.memory is None else asked.memory,
        nan if asked.runtime_s is None else asked.runtime_s,
    )


def _usage(task: Task) -> Row:
    """In the order of `encoders.usage.columns`."""
    measured, span = task.measured, nan if task.runtime_s is None else task.runtime_s
    if measured is None:
        time = span if task.instances == 1 else nan
        return nan, nan, nan, nan, time, time, time, time, nan, nan, span
    outcomes = measured.outcome
    # An attempt that failed was cut short, and says little of what the task uses.
    kept = [end in _GOOD for end in outcomes] if outcomes and not _GOOD.issuperset(outcomes) else None
    cpu, memory = _ascending(measured.cpu_mean_cores, kept), _ascending(_memory(measured), kept)
    times = _ascending(measured.runtime_s, kept)
    if times is _NOTHING and task.instances == 1 and not kept and measured.attempts <= 1:
        times = [span]
    count, tail = len(times), len(times) // 10
    return (
        sum(cpu) / len(cpu),
        cpu[-1],
        sum(memory) / len(memory),
        memory[-1],
        times[tail],
        (times[count // 2] + times[(count - 1) // 2]) / 2,
        times[-1 - tail],
        times[-1],
        cpu[0],
        memory[0],
        span,
    )


def _memory(measured: Measured) -> Column | None:
    peaks, means = measured.memory_peak, measured.memory_mean
    if peaks and means and None in peaks:
        return [mean if peak is None else peak for peak, mean in zip(peaks, means, strict=True)]
    return peaks or means


def _ascending(column: Column | None, kept: list[bool] | None) -> list[float]:
    if not column:
        return _NOTHING
    values = [value for value in (compress(column, kept) if kept else column) if value is not None]
    values.sort()
    return values or _NOTHING
