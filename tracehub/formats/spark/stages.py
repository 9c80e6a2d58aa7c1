"""A stage, its tasks' attempts, and the edges between stages."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from tracehub.formats.attempts import Attempt, elapsed
from tracehub.formats.following.tally import Tally
from tracehub.formats.spark.events import EndReason, LoggedTaskMetrics, TaskEnd, keyword
from tracehub.formats.spark.metrics import StageMetrics
from tracehub.workflow.types import Column, Measured, Outcome, Progress, Requested, Task

_is_memory_kill = re.compile(
    r"OutOfMemoryError|OOMKilled|exceeding.{0,20} memory|exit (code|status)\D{0,5}(137|52)\b", re.IGNORECASE
).search


# Equal numbers share one object, as a long log has millions of them.
_shared = lru_cache(maxsize=1 << 14, typed=True)(lambda number: number)


@dataclass(slots=True, eq=False)
class Stage:
    """Times are Unix seconds."""

    id: int
    instances: int
    parent_ids: list[int] | None
    rdds: int | None  # a hash of its RDDs' ids
    turn: int | None = None  # among the stages that were submitted
    start: float | None = None
    end: float | None = None
    is_complete: bool = False
    writes_shuffle: bool = False
    metrics: StageMetrics = field(default_factory=StageMetrics)
    _bytes_read: array = field(default_factory=lambda: array("d"))
    _index_by_partition: dict[int, int] = field(default_factory=dict)
    _runtimes: Column = field(default_factory=list)
    _offsets: Column = field(default_factory=list)
    _cores: Column = field(default_factory=list)
    _outcomes: list[Outcome | None] = field(default_factory=list)
    _indexes: list[int | None] = field(default_factory=list)
    _tally: Tally[None] = field(default_factory=Tally)

    @property
    def name(self) -> str:
        return f"stage {self.id}"

    def add_attempt(self, event: TaskEnd, origin_ms: float | None) -> None:
        info, metrics = event.task_info, event.task_metrics or LoggedTaskMetrics()
        index = info.index
        # A stage's retry numbers its tasks anew. Since Spark 3.3 the partition says which they are.
        if info.partition_id >= 0 and event.stage_attempt_id:
            index = self._index_by_partition.get(info.partition_id, info.partition_id)
            index = index if index < self.instances else info.index
        elif info.partition_id not in (-1, index):
            self._index_by_partition[info.partition_id] = index
        run_ms, cpu_ns = metrics.executor_run_time, metrics.executor_cpu_time
        outcome = _outcome(event.task_end_reason)
        self._runtimes.append(None if run_ms is None else _shared(run_ms / 1e3))
        launch_ms = info.launch_time
        self._offsets.append(
            max(0, launch_ms - origin_ms) / 1e3 if launch_ms and origin_ms is not None else None
        )
        self._cores.append(cpu_ns / run_ms / 1e6 if cpu_ns and run_ms else None)
        self._outcomes.append(outcome)
        self._indexes.append(_shared(index))
        inputs = metrics.input_metrics
        read = inputs.bytes_read if inputs and outcome == "succeeded" else 0
        self._bytes_read.append(read)
        if metrics.jvm_gc_time is not None:
            self.metrics.add_attempt(metrics, read if outcome == "succeeded" else None)
        if event.task_executor_metrics:
            self.metrics.add_sample(event.task_executor_metrics)
        self.writes_shuffle |= event.task_type == "ShuffleMapTask"

    def input_bytes(self) -> dict[int | None, float]:
        """By instance, so that a repeated attempt counts once."""
        return {index: size for index, size in zip(self._indexes, self._bytes_read, strict=True) if size}

    def progress(self) -> Progress:
        """For a running application. Each attempt is counted once, however often that is asked about."""
        for at in range(self._tally.attempts, len(self._outcomes)):
            start, seconds = self._offsets[at], self._runtimes[at]
            end = None if start is None else start + (seconds or 0)
            self._tally.add(Attempt(end=end, runtime_s=seconds, outcome=self._outcomes[at]), None)
        progress, instances = self._tally.progress(0), max(1, self.instances)
        # Speculation and lost executors make tasks succeed twice, so only its own event ends a stage.
        progress.done = instances if self.is_complete else min(progress.done, instances - 1)
        return progress

    def to_task(self, parents: list[str], requested: Requested, origin: float | None, is_over: bool) -> Task:
        task = Task(self.name, parents, max(1, self.instances), requested=requested)
        task.start_offset_s = elapsed(origin, self.start)
        task.progress = None if is_over else self.progress()
        # In a running workflow, a task with measurements counts as finished.
        if not (self.is_complete or is_over):
            return task
        task.runtime_s = elapsed(self.start, self.end)
        if self._outcomes:
            task.metrics = self.metrics.summary()
            task.measured = Measured(
                runtime_s=self._runtimes,
                cpu_mean_cores=self._cores if any(self._cores) else None,
                outcome=self._outcomes,
                instance=self._indexes,
                start_offset_s=self._offsets if any(time is not None for time in self._offsets) else None,
            )
        if (read := self.input_bytes()) and len(self._outcomes) >= self.instances:
            task.input_bytes = [read.get(index, 0.0) for index in range(task.instances)]
        return task


def _outcome(reason: EndReason) -> Outcome:
    if keyword(reason.reason) == "success":
        return "succeeded"
    return "out_of_memory" if _is_memory_kill(f"{reason.class_name} {reason.loss_reason}") else "failed"


def link(stages: dict[int, Stage], awaited: set[int]) -> Iterator[tuple[Stage, list[Stage]]]:
    """The stages that ran or are yet to run, with their parents. `awaited` are those of unfinished jobs."""
    ran = sorted((stage for stage in stages.values() if stage.turn is not None), key=lambda s: s.turn or 0)
    # A skipped stage stands for the earlier one that wrote the same shuffle, which has the same RDDs.
    writers: dict[int | None, Stage] = {
        stage.rdds: stage for stage in reversed(ran) if stage.writes_shuffle and stage.rdds is not None
    }
    pending = [stages[stage_id] for stage_id in sorted(awaited - _passed(stages, ran, writers))]
    turns = {stage: turn for turn, stage in enumerate([*ran, *pending])}
    for stage in sorted(turns, key=lambda stage: stage.id):
        parents, seen, waiting = set(), set(), list(stage.parent_ids or ())
        while waiting:
            parent = stages.get(waiting.pop())
            if parent is None or parent in seen:
                continue
            seen.add(parent)
            worker = parent if parent in turns else writers.get(parent.rdds)
            if worker is None:
                waiting += parent.parent_ids or ()
            elif turns[worker] < turns[stage]:
                parents.add(worker)
        yield stage, sorted(parents, key=lambda parent: parent.id)


def _passed(stages: dict[int, Stage], ran: list[Stage], writers: dict[int | None, Stage]) -> set[int]:
    """The stages that will not be submitted any more."""
    passed: set[int] = set()
    waiting = [stage.id for stage in ran] + [stage.id for stage in stages.values() if stage.rdds in writers]
    while waiting:
        stage_id = waiting.pop()
        if stage_id not in passed and stage_id in stages:
            passed.add(stage_id)
            waiting += stages[stage_id].parent_ids or ()
    return passed
