"""Summing up what a stage's attempts, and the executors that ran them, say of memory and shuffles."""

from array import array
from dataclasses import dataclass, field
from statistics import median

from msgspec.structs import replace

from tracehub.formats.spark import events
from tracehub.workflow.executors import ExecutorPeaks, TaskMetrics


@dataclass(slots=True)
class StageMetrics:
    peaks: ExecutorPeaks | None = None
    _is_logged: bool = False
    _gc_ms: float = 0
    _spilled: float = 0
    _largest_spill: float = 0
    _execution: float = 0
    _shuffled: float = 0
    _reads: array = field(default_factory=lambda: array("d"))

    def add_attempt(self, metrics: events.LoggedTaskMetrics, input_bytes: float | None) -> None:
        """`input_bytes` is `None` unless it succeeded."""
        self._is_logged = True
        self._gc_ms += metrics.jvm_gc_time or 0
        if metrics.disk_bytes_spilled:
            self._spilled += metrics.disk_bytes_spilled
            self._largest_spill = max(self._largest_spill, metrics.memory_bytes_spilled)
        if metrics.peak_execution_memory > self._execution:
            self._execution = metrics.peak_execution_memory
        if input_bytes is not None:
            read = metrics.shuffle_read_metrics
            shuffled = read.remote_bytes_read + read.local_bytes_read if read else 0
            self._shuffled += shuffled
            self._reads.append(input_bytes + shuffled)

    def add_sample(self, sample: events.ExecutorMetrics) -> None:
        """Spark writes zeros where it took no sample."""
        if sample.heap <= 0:
            return
        peaks = self.peaks = self.peaks or ExecutorPeaks(0)
        peaks.heap = max(peaks.heap, sample.heap)
        peaks.execution = max(peaks.execution, sample.execution)
        peaks.storage = max(peaks.storage, sample.storage)
        peaks.native = max(peaks.native, sample.off_heap + sample.direct)
        if sample.jvm_resident > 0:
            peaks.subprocesses = max(peaks.subprocesses or 0, sample.python_resident + sample.other_resident)

    def summary(self) -> TaskMetrics | None:
        if not self._is_logged:
            return None
        has_read = any(self._reads)
        return TaskMetrics(
            gc_s=self._gc_ms / 1e3,
            spilled_bytes=self._spilled,
            largest_spill=self._largest_spill or None,
            largest_execution_memory=self._execution or None,
            shuffle_read_bytes=self._shuffled or None,
            median_read_bytes=median(self._reads) if has_read else None,
            largest_read_bytes=max(self._reads) if has_read else None,
            executor_peaks=self.peaks and replace(self.peaks),
        )
