"""A histogram that all the processes of one web server add to.

It lives in memory that they inherit from gunicorn's master. prometheus_client would keep it in files, and a
process that writes to a mapped file on a full disk is killed.
"""

import mmap
import threading
from bisect import bisect_left
from itertools import accumulate

BOUNDS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, float("inf"))
ROWS = 256
_WIDTH = len(BOUNDS_S) + 1  # the counts, and the sum


class Histogram:
    """Each process writes a `row` of its own, so none waits for a lock that a killed one holds."""

    def __init__(self) -> None:
        self.row = 0
        self._cells = memoryview(mmap.mmap(-1, ROWS * _WIDTH * 8)).cast("d")
        self._lock = threading.Lock()

    def observe(self, seconds: float) -> None:
        start = self.row * _WIDTH
        with self._lock:
            self._cells[start + bisect_left(BOUNDS_S, seconds)] += 1
            self._cells[start + _WIDTH - 1] += seconds

    def totals(self) -> tuple[list[float], float]:
        """How many observations were within each bound, and their sum."""
        *counts, seconds = (sum(self._cells[column::_WIDTH]) for column in range(_WIDTH))
        return list(accumulate(counts)), seconds


estimate_latencies = Histogram()
