"""Measuring this process and all that it starts."""

import resource
import sys
import threading
import time
from contextlib import suppress

import psutil

_PAUSE_S = 0.5
_LARGEST_SHARE = 0.02  # of one core, that sampling may take
_NOISE = 1.1
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Meter:
    """The kernel keeps the peak of each process. Only the sum over several has to be sampled."""

    def __init__(self) -> None:
        self._started, self._cpu_before = time.monotonic(), _cpu_s()
        self._process = psutil.Process()
        self._sampled = 0
        self._sampling_s = 0.0
        self._stopped = threading.Event()
        threading.Thread(target=self._sample, name="tracehub-meter", daemon=True).start()

    def stop(self) -> dict:
        """The fields of `Usage`."""
        self._stopped.set()
        cpu_s = max(_cpu_s() - self._cpu_before - self._sampling_s, 0)
        own, child = (
            resource.getrusage(who).ru_maxrss * _MAXRSS_UNIT
            for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        # A child's peak starts at its parent's size, so only a larger one is the child's own.
        exact = child + self._process.memory_info().rss if child > own else own
        return {
            "working_s": time.monotonic() - self._started,
            "cpu_s": cpu_s,
            "memory_peak": max(exact, self._sampled),
            "sampled": self._sampled > _NOISE * exact,
        }

    def _sample(self) -> None:
        cost_s = 0.0
        while not self._stopped.wait(max(_PAUSE_S, cost_s / _LARGEST_SHARE)):
            with suppress(psutil.Error, OSError):
                children = sum(map(_share_of_memory, self._process.children(recursive=True)))
                self._sampled = max(self._sampled, self._process.memory_info().rss + children)
            cost_s, self._sampling_s = time.thread_time() - self._sampling_s, time.thread_time()


def added(usage: dict, before: dict | None) -> dict:
    """An attempt that defers or is rescheduled runs as several processes, one after another."""
    if not before:
        return usage
    return {name: (sum if name.endswith("_s") else max)((usage[name], before[name])) for name in usage}


def _share_of_memory(process: psutil.Process) -> int:
    """Forked workers share pages, which their resident sizes would count many times."""
    try:
        memory = process.memory_full_info()
    except psutil.Error:
        return 0
    return getattr(memory, "pss", memory.rss)


def _cpu_s() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)
