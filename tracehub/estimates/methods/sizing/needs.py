"""From one task's history to the amounts to ask for."""

import math

from tracehub.estimates.methods.sizing.history import History, Series
from tracehub.estimates.methods.sizing.trend import Floats, Projection
from tracehub.workflow.types import MemoryUnit, Requested
from tracehub.workflow.units import MIB

_LEAST_MEMORY = 128 * MIB
_PERCENT_STEP = 0.01
_LEAST_SECONDS = 300  # a limit also covers staging files and starting a container
_TIME_FACTOR = 1.5
# Sharing fewer cores adds at most the CPU time over the cores, which is at most the time itself.
_TIME_FACTOR_ON_FEWER_CORES = 2
# A request this far above the worst case has proved itself, and may be the most that a queue allows.
_AMPLE = 1.25
_BUSY_QUANTILE = 0.95
_CORE_SLACK = 0.15
_SECONDS_TO_JUDGE_CORES = 10


def cores_for(history: History, requested: float | None) -> float | None:
    """Enough for the mean use over nearly all of the task's running time."""
    if not history.cores:
        return None
    remaining = _BUSY_QUANTILE * sum(seconds for _, seconds in history.cores)
    for used, seconds in sorted(history.cores):  # noqa: B007
        remaining -= seconds
        if remaining <= 0:
            break
    # Whoever asks for a part of a core has a scheduler that grants parts.
    if requested and requested % 1:
        cores = max(math.ceil(round(used * 10, 6)), 1) / 10
    else:
        cores = max(math.ceil(used - _CORE_SLACK), 1)
    # Start-up dominates what a very short attempt reports.
    brief = history.time.successes and history.time.highest < _SECONDS_TO_JUDGE_CORES
    return min(cores, requested) if requested and brief else cores


def time_for(projection: Projection, series: Series, requested: Requested, cores: float | None) -> float:
    worst = float(projection.ceilings().max())
    seconds = worst * (_TIME_FACTOR + 1 / len(series.samples))
    if cores and requested.cpu_cores and cores < requested.cpu_cores:
        seconds = max(seconds, worst * _TIME_FACTOR_ON_FEWER_CORES)
    seconds = 60 * math.ceil(max(seconds, _LEAST_SECONDS) / 60)
    return _mind_request(seconds, worst, requested.runtime_s, series)


def memory_for(
    allocated: Floats, projection: Projection, series: Series, requested: float | None, unit: MemoryUnit
) -> list[float]:
    # Caution about a larger input goes no further than the request; only measured growth does.
    supported = (projection.supported / projection.levels).tolist()
    amounts = []
    for amount, worst, part in zip(
        allocated.tolist(), projection.ceilings().tolist(), supported, strict=True
    ):
        if requested and part < 1:
            amount = max(amount * part, min(amount, requested))
        amounts.append(round_memory(_mind_request(amount, worst, requested, series), unit))
    return amounts


def round_memory(amount: float, unit: MemoryUnit) -> float:
    if unit == "bytes":
        return float(max(math.ceil(amount / MIB) * MIB, _LEAST_MEMORY))
    return min(round(math.ceil(round(amount / _PERCENT_STEP, 6)) * _PERCENT_STEP, 2), 100)


def _mind_request(amount: float, worst: float, requested: float | None, series: Series) -> float:
    if not requested:
        return amount
    if not series.successes:
        return max(amount, requested)
    return min(amount, requested) if requested >= _AMPLE * worst else amount
