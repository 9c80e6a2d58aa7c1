"""Executors: long-lived processes that a run holds, busy or not, and in which its instances share memory."""

from typing import Literal

from msgspec import Struct

ClusterManager = Literal["yarn", "kubernetes", "standalone", "databricks", "local"]


class Executors(Struct, omit_defaults=True, frozen=True, gc=False):
    """Cores and memory are those of one executor, and unknown where executors differ."""

    count: int  # the most at once
    cores: float | None = None
    memory: float | None = None  # its heap
    memory_overhead: float | None = None  # granted beside the heap, where a container bounds the whole
    memory_off_heap: float | None = None  # and beside both, for the engine's or a subprocess's own use
    memory_fraction: float | None = None  # of the heap, that instances work and cache in
    requested_count: int | None = None
    dynamic: bool = False  # the engine adds and removes them as work comes
    manager: ClusterManager | None = None
    subprocesses: bool = False  # instances hand work to Python or other programs
    caches: bool = False  # they keep data in memory between tasks
    shuffle_partitions: int | None = None
    adaptive: bool = False  # the engine merges small shuffle partitions
    # Outcomes.
    held_s: float | None = None  # summed over the executors
    killed: int = 0  # by the cluster, for outgrowing their container

    @property
    def total_memory(self) -> float | None:
        return self.memory and self.memory + (self.memory_overhead or 0) + (self.memory_off_heap or 0)


class ExecutorPeaks(Struct, omit_defaults=True, gc=False):
    """The most that any executor was sampled at while a task ran."""

    heap: float  # garbage included
    execution: float = 0  # the part of it in which instances sorted, joined and aggregated
    storage: float = 0  # and that which held cached data
    native: float = 0  # the executor's own, outside the heap
    subprocesses: float | None = None  # resident


class TaskMetrics(Struct, omit_defaults=True, gc=False):
    """Over a task's attempts, as a column for each would double the size of a long run."""

    gc_s: float | None = None  # the part of their time that went to garbage collection
    spilled_bytes: float | None = None  # written to disk for want of memory
    largest_spill: float | None = None  # of one attempt, at its size in memory
    largest_execution_memory: float | None = None
    # Of those that succeeded. One instance's read includes its input.
    shuffle_read_bytes: float | None = None
    median_read_bytes: float | None = None
    largest_read_bytes: float | None = None
    executor_peaks: ExecutorPeaks | None = None
