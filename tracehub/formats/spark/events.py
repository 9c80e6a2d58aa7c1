"""The parts of Spark's listener events that are read. Everything else in a line is passed over."""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import get_args
from unicodedata import normalize

import msgspec
from msgspec import Struct, field

from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.limits import MAX_EVENT_BYTES, MAX_MALFORMED_LINES

Setting = str | int | float | bool | None


def _spark_name(name: str) -> str:
    return " ".join(
        word.upper() if word in ("id", "cpu", "rdd", "jvm", "gc") else word.title()
        for word in name.split("_")
    )


class _Part(Struct, rename=_spark_name, gc=False):
    pass


class _Event(_Part, tag_field="Event", tag=lambda name: f"SparkListener{name}"):
    pass


class StorageLevel(_Part):
    use_memory: bool = False


class Rdd(_Part):
    rdd_id: int
    name: str | None = None
    scope: str | None = None
    storage_level: StorageLevel | None = None


class StageInfo(_Part):
    stage_id: int
    task_count: int = field(name="Number of Tasks")
    rdd_info: list[Rdd] = []
    parent_ids: list[int] | None = field(default=None, name="Parent IDs")
    submission_time: float | None = None
    completion_time: float | None = None


class EndReason(_Part):
    reason: str
    class_name: str | None = None
    loss_reason: str | None = None


class TaskInfo(_Part):
    index: int
    partition_id: int = -1
    launch_time: float | None = None


class InputMetrics(_Part):
    bytes_read: float = 0


class ShuffleReadMetrics(_Part):
    remote_bytes_read: float = 0
    local_bytes_read: float = 0


class LoggedTaskMetrics(_Part):
    executor_run_time: float | None = None  # milliseconds
    executor_cpu_time: float | None = None  # nanoseconds
    jvm_gc_time: float | None = None  # milliseconds
    memory_bytes_spilled: float = 0
    disk_bytes_spilled: float = 0
    peak_execution_memory: float = 0
    input_metrics: InputMetrics | None = None
    shuffle_read_metrics: ShuffleReadMetrics | None = None


class ExecutorMetrics(_Part):
    heap: float = field(default=0, name="JVMHeapMemory")
    off_heap: float = field(default=0, name="JVMOffHeapMemory")
    direct: float = field(default=0, name="DirectPoolMemory")
    execution: float = field(default=0, name="OnHeapExecutionMemory")
    storage: float = field(default=0, name="OnHeapStorageMemory")
    jvm_resident: float = field(default=0, name="ProcessTreeJVMRSSMemory")
    python_resident: float = field(default=0, name="ProcessTreePythonRSSMemory")
    other_resident: float = field(default=0, name="ProcessTreeOtherRSSMemory")


class Result(_Part):
    result: str


class ExecutorInfo(_Part):
    host: str
    total_cores: float | None = None
    resource_profile_id: int = field(default=0, name="Resource Profile Id")


class JobProperties(_Part):
    query_id: Setting = field(default=None, name="spark.sql.execution.id")
    partitions: Setting = field(default=None, name="spark.sql.shuffle.partitions")
    adaptive: Setting = field(default=None, name="spark.sql.adaptive.enabled")
    coalescing: Setting = field(default=None, name="spark.sql.adaptive.coalescePartitions.enabled")


class Properties(JobProperties):
    task_cpus: Setting = field(default="1", name="spark.task.cpus")
    master: Setting = field(default=None, name="spark.master")
    instances: Setting = field(default=None, name="spark.executor.instances")
    most_cores: Setting = field(default=None, name="spark.cores.max")
    dynamic: Setting = field(default=None, name="spark.dynamicAllocation.enabled")
    memory: Setting = field(default=None, name="spark.executor.memory")
    memory_fraction: Setting = field(default=None, name="spark.memory.fraction")
    overhead: Setting = field(default=None, name="spark.executor.memoryOverhead")
    yarn_overhead: Setting = field(default=None, name="spark.yarn.executor.memoryOverhead")
    least_overhead: Setting = field(default=None, name="spark.executor.minMemoryOverhead")
    overhead_factor: Setting = field(default=None, name="spark.executor.memoryOverheadFactor")
    kubernetes_overhead_factor: Setting = field(default=None, name="spark.kubernetes.memoryOverheadFactor")
    off_heap: Setting = field(default=None, name="spark.memory.offHeap.enabled")
    off_heap_size: Setting = field(default=None, name="spark.memory.offHeap.size")
    python_memory: Setting = field(default=None, name="spark.executor.pyspark.memory")


class LogStart(_Event):
    spark_version: Setting = None


class ApplicationStart(_Event):
    timestamp: float
    app_id: str | None = None
    app_name: Setting = None
    app_attempt_id: str | None = None
    user: Setting = None


class ApplicationEnd(_Event):
    timestamp: float
    exit_code: int | None = field(default=None, name="ExitCode")


class EnvironmentUpdate(_Event):
    spark_properties: Properties


class ExecutorAdded(_Event):
    executor_info: ExecutorInfo
    executor_id: str | int = ""
    timestamp: float | None = None


class ExecutorRemoved(_Event):
    executor_id: str | int
    timestamp: float | None = None
    removed_reason: str | None = None


class StageExecutorMetrics(_Event):
    executor_id: str | int
    stage_id: int
    executor_metrics: ExecutorMetrics


class JobStart(_Event):
    job_id: int
    stage_infos: list[StageInfo] = []
    properties: JobProperties | None = None


class JobEnd(_Event):
    job_id: int
    job_result: Result
    completion_time: float | None = None


class StageSubmitted(_Event):
    stage_info: StageInfo


class StageCompleted(_Event):
    stage_info: StageInfo


class TaskEnd(_Event):
    stage_id: int
    task_end_reason: EndReason
    task_info: TaskInfo
    stage_attempt_id: int = 0
    task_type: str = ""
    task_metrics: LoggedTaskMetrics | None = None
    task_executor_metrics: ExecutorMetrics | None = None


class DatabricksPart(_Event, tag="DBCEventLoggingListenerMetadata"):
    """The first line of each part of a log that Databricks wrote."""

    spark_version: Setting = None
    rollover_number: int = 0
    context_id: int | None = field(default=None, name="SparkContext Id")


Event = (
    DatabricksPart
    | LogStart
    | ApplicationStart
    | ApplicationEnd
    | EnvironmentUpdate
    | ExecutorAdded
    | ExecutorRemoved
    | StageExecutorMetrics
    | JobStart
    | JobEnd
    | StageSubmitted
    | StageCompleted
    | TaskEnd
)

_decode = msgspec.json.Decoder(Event).decode
_WANTED = {event.__struct_config__.tag.encode() for event in get_args(Event)}
_find_name = re.compile(rb'"Event"\s*:\s*"([^"]{1,200})"').search


@lru_cache(maxsize=64)
def keyword(text: str) -> str:
    """One of Spark's fixed words, however a tool that passed the log on has spelled it."""
    return normalize("NFKC", text[:100]).strip(" \t.").casefold()


def databricks_part(file: File) -> DatabricksPart | None:
    try:
        event = _decode(file.head.partition(b"\n")[0]) if b"DBCEventLogging" in file.head[:1000] else None
    except ValueError:
        return None
    return event if isinstance(event, DatabricksPart) else None


def read_events(file: File, faulty_lines: list[int]) -> Iterator[Event]:
    """Adds to `faulty_lines` those that hold no event, except a last one that is merely cut."""
    for number, line in enumerate(file.byte_lines(MAX_EVENT_BYTES), 1):
        name = _find_name(line)
        if name[1] not in _WANTED if name else line.isspace():
            continue
        try:
            yield _decode(line.removeprefix(codecs.BOM_UTF8))
        except (ValueError, RecursionError):
            if line.endswith(b"\n") or len(line) > MAX_EVENT_BYTES:
                faulty_lines.append(number)
            if len(faulty_lines) == MAX_MALFORMED_LINES:
                cause = f"reading stops after {MAX_MALFORMED_LINES:,} lines that hold no whole event"
                raise UnreadableFile(cause, f"line {number}", file.name) from None
