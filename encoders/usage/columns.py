"""The row that describes a task, in real units. NaN is unknown."""

from functools import cache

import numpy as np

# A row holds the task's depth, its plan and its usage.
DEPTH = 0
INSTANCES = 1
INPUT_BYTES = 2  # the mean over instances
REQUESTS = slice(3, 6)  # cores, memory, seconds
PLAN = slice(1, 6)
USAGE = slice(6, 17)
COLUMNS = USAGE.stop

# Within the usage: statistics over the task's instances, then the task's own span.
(
    CPU_MEAN,
    CPU_MAX,
    MEMORY_MEAN,
    MEMORY_MAX,
    RUNTIME_P10,
    RUNTIME_P50,
    RUNTIME_P90,
    RUNTIME_MAX,
    CPU_MIN,
    MEMORY_MIN,
    SPAN,
) = range(11)
USAGE_COLUMNS = SPAN + 1

CLASSED = slice(CPU_MEAN, MEMORY_MAX + 1)
RUNTIME_QUANTILES = slice(RUNTIME_P10, RUNTIME_P90 + 1)
# What is predicted, in this order.
QUANTITIES = [CPU_MEAN, MEMORY_MEAN, RUNTIME_P10, RUNTIME_P50, RUNTIME_P90]
# Their last three are these quantiles of an instance's runtime.
QUANTILE_LEVELS = (0.1, 0.5, 0.9)
# The shares of a task's instances that its own p10, p50 and p90 stand for.
INSTANCE_SHARES = (0.25, 0.5, 0.25)
# One column for each thing that a trace may or may not have measured, and each column's place among them.
MEASURES = [CPU_MEAN, MEMORY_MEAN, RUNTIME_P50, SPAN]
MEASURE_OF_COLUMN = [0, 0, 1, 1, 2, 2, 2, 2, 0, 1, 3]

CPU_FLOOR = 0.01
RUNTIME_FLOOR = 0.1


@cache
def _floors(memory_floor: float) -> np.ndarray:
    """The least that each usage column counts as. Traces round small amounts to 0, which has no logarithm."""
    return np.array([CPU_FLOOR, memory_floor, RUNTIME_FLOOR, RUNTIME_FLOOR])[MEASURE_OF_COLUMN]


def log_usage(usage: np.ndarray, memory_floor: float) -> np.ndarray:
    return np.log(np.maximum(usage, _floors(memory_floor)))
