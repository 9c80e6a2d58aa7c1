"""Tasks whose needs have moved for good. Each of several runs shows it, so less counts than in one bad run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from math import log
from statistics import fmean, median

from tracehub.exports.history import Drift
from tracehub.exports.usage import attempt_memory, attempt_seconds
from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.types import Column, Measured, Task, Workflow
from tracehub.workflow.units import MIB

_FACTOR = 1.3
_SLIGHT_SECONDS = 30
_SLIGHT_MEMORY = {"bytes": 256 * MIB, "machine_percent": 0.1}
_MOST_LISTED = 20


def find_drift(runs: Sequence[tuple[Workflow, Estimate]]) -> list[Drift]:
    """The largest first. Each of the newest runs comes with its estimate from the older ones."""
    moves = defaultdict(list)
    for run, estimate in runs:
        for task, answer in zip(run.tasks, estimate.tasks, strict=True):
            for move in _moves(task, answer, run) if answer.evidence == "own" else ():
                moves[move.task_id, move.measure, move.observed > move.expected].append(move)
    found = [
        sorted(each, key=_size)[(len(each) - 1) // 2] for each in moves.values() if len(each) == len(runs)
    ]
    for drift in found:
        drift.runs = len(runs)
    return sorted(found, key=_size, reverse=True)[:_MOST_LISTED]


def _moves(task: Task, answer: TaskEstimate, run: Workflow) -> Iterator[Drift]:
    time, usual = answer.runtime_s, answer.memory.expected
    if (times := _of_successes(task, attempt_seconds(task))) and time.p10 and time.p50 and time.p90:
        took = median(times)
        if _is_far(took, time.p50, _SLIGHT_SECONDS) and not time.p10 <= took <= time.p90:
            yield Drift(task.id, "runtime_s", took, time.p50, 1)
    peaks = _of_successes(task, attempt_memory(task, run))
    if peaks and usual and _is_far(used := fmean(peaks), usual, _SLIGHT_MEMORY[run.memory_unit]):
        yield Drift(task.id, "memory", used, usual, 1)


def _of_successes(task: Task, column: Column) -> list[float]:
    outcomes = zip_longest(column, (task.measured or Measured()).outcome or ())
    return [value for value, outcome in outcomes if value and outcome in (None, "succeeded")]


def _is_far(observed: float, expected: float, slight: float) -> bool:
    return abs(observed - expected) > slight and not 1 / _FACTOR < observed / expected < _FACTOR


def _size(drift: Drift) -> float:
    return abs(log(drift.observed / drift.expected))
