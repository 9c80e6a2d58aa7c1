"""From one task's history to the amounts to ask for."""

import math

import numpy as np

from tracehub.estimates.methods.sizing.history import History, Series
from tracehub.estimates.methods.sizing.trend import Floats, Projection
from tracehub.workflow.types import MemoryUnit, Requested
from tracehub.workflow.units import MIB

_LEAST_MEMORY = 128 * MIB
_STEPS_IN_A_PERCENT = 100
_LEAST_SECONDS = 300  # a limit also covers staging files and starting a container
_TIME_FACTOR = 1.5
# Sharing fewer cores adds at most the CPU time over the cores, which is at most the time itself.
_TIME_FACTOR_ON_FEWER_CORES = 2
# A request this far above the worst case has proved itself, and may be the most that a queue allows.
_AMPLE = 1.25
_CORE_SLACK = 0.15
_SECONDS_TO_JUDGE_CORES = 10


def cores_for(history: History, requested: float | None) -> float | None:
    if (used := history.busy_cores) is None:
        return None
    # Whoever asks for a part of a core has a scheduler that grants parts.
    if requested and requested % 1:
        cores = max(math.ceil(round(used * 10, 6)), 1) / 10
    else:
        cores = max(math.ceil(used - _CORE_SLACK), 1)
    # Start-up dominates what a very short attempt reports.
    brief = history.time.successes and history.time.highest < _SECONDS_TO_JUDGE_CORES
    return float(min(cores, requested) if requested and brief else cores)


def time_for(projection: Projection, series: Series, requested: Requested, cores: float | None) -> float:
    worst = projection.worst
    seconds = worst * (_TIME_FACTOR + 1 / len(series.values))
    if cores and requested.cpu_cores and cores < requested.cpu_cores:
        seconds = max(seconds, worst * _TIME_FACTOR_ON_FEWER_CORES)
    seconds = 60.0 * math.ceil(max(seconds, _LEAST_SECONDS) / 60)
    return _mind_request(seconds, worst, requested.runtime_s, series)


def memory_for(
    amount: float, projection: Projection, series: Series, requested: float | None, unit: MemoryUnit
) -> float:
    if requested:
        # Caution about a larger input goes no further than the request; only measured growth does.
        amount = max(amount * projection.supported, min(amount, requested))
    return float(_rounded(_mind_request(amount, projection.worst, requested, series), unit))


def memory_per_instance(
    amounts: Floats, instances: int, single: float, series: Series, unit: MemoryUnit
) -> list[float]:
    """These refine the single request, and so never pass it."""
    if not series.successes or len(amounts) == 1:
        return [single] * instances
    return np.minimum(_rounded(amounts, unit), single).tolist()


def _rounded(amounts: Floats | float, unit: MemoryUnit) -> Floats:
    if unit == "bytes":
        return np.maximum(np.ceil(amounts / MIB) * MIB, _LEAST_MEMORY)
    return np.minimum(np.ceil(amounts * _STEPS_IN_A_PERCENT) / _STEPS_IN_A_PERCENT, 100)


def _mind_request(amount: float, worst: float, requested: float | None, series: Series) -> float:
    if not requested:
        return amount
    if not series.successes:
        return max(amount, requested)
    return min(amount, requested) if requested >= _AMPLE * worst else amount
