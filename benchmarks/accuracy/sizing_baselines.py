"""Published ways to size memory. Each maps a task's past run and its next to a request for each instance."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

from tracehub.workflow.types import Task
from tracehub.workflow.units import GIB, MIB

LEAST_REQUEST = 128 * MIB


@dataclass
class Instances:
    """The attempts of one task that succeeded and were measured."""

    numbers: np.ndarray
    peaks: np.ndarray
    seconds: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, task: Task) -> "Instances":
        measured = task.measured
        assert measured is not None
        unknown = [None] * measured.attempts
        sizes = task.input_bytes or [0] * task.instances
        columns = measured.memory_peak or unknown, measured.runtime_s or unknown, measured.outcome or unknown
        rows = [
            (number, peak or 0, max(seconds or 0, 1), sizes[number] or 0)
            for number, peak, seconds, outcome in zip(
                measured.instance or range(measured.attempts), *columns, strict=True
            )
            if outcome in (None, "succeeded") and number is not None
        ]
        numbers, *amounts = np.array(rows, dtype=float).reshape(-1, 4).T
        return cls(numbers.astype(int), *amounts)

    def outcome(self, requests: np.ndarray | float) -> tuple[float, int]:
        """GiB-hours wasted and first attempts killed. A kill costs its whole time, and doubles the request."""
        granted = np.maximum(np.broadcast_to(requests, self.peaks.shape), LEAST_REQUEST)
        killed = int((granted < self.peaks).sum())
        lost = 0.0
        while (short := granted < self.peaks).any():
            lost += granted[short] @ self.seconds[short]
            granted = np.where(short, 2 * granted, granted)
        return float(lost + (granted - self.peaks) @ self.seconds) / GIB / 3600, killed


def whole_gib(past: Instances, _: Instances) -> float:
    return max(np.ceil(past.peaks.max() / GIB), 1) * GIB


def linear_plus_deviation(past: Instances, planned: Instances) -> np.ndarray:
    line = _line(past)
    return np.polyval(line, planned.sizes) + np.std(past.peaks - np.polyval(line, past.sizes))


def least_expected_cost(past: Instances, _: Instances) -> float:
    return min(np.unique(past.peaks), key=lambda request: past.outcome(request)[0])


def upper_envelope(past: Instances, planned: Instances) -> np.ndarray:
    """The rising line that lies above every past peak and is lowest on average."""
    mean, scale = past.sizes.mean(), np.ptp(past.sizes) or np.inf
    terms = np.column_stack([(past.sizes - mean) / scale, np.ones(len(past.sizes))])
    slope, level = linprog([0, 1], A_ub=-terms, b_ub=-past.peaks / MIB).x
    return np.ceil(level + slope * (planned.sizes - mean) / scale) * MIB


def _line(past: Instances) -> tuple[float, float]:
    offsets = past.sizes - past.sizes.mean()
    slope = offsets @ past.peaks / (offsets @ offsets) if np.ptp(past.sizes) else 0
    return slope, past.peaks.mean() - slope * past.sizes.mean()
