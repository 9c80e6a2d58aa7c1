"""The native format, `tracehub/1`. Units are seconds, cores and bytes; `None` means unknown."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from tracehub.workflow.engines import Traits, traits_of
from tracehub.workflow.executors import Executors, TaskMetrics
from tracehub.workflow.templates import Template

Status = Literal["succeeded", "failed", "running", "planned"]
MemoryUnit = Literal["bytes", "machine_percent"]
Outcome = Literal["succeeded", "failed", "out_of_memory", "timeout"]
MetadataValue = int | float | str | bool
Metadata = dict[str, MetadataValue]
Column = list[float | None]


class Requested(Struct, omit_defaults=True, frozen=True, gc=False):
    """What each instance of a task asks for."""

    cpu_cores: float | None = None
    memory: float | None = None
    runtime_s: float | None = None
    gpus: float | None = None


NO_REQUEST = Requested()


class Measured(Struct, omit_defaults=True, gc=False):
    """Columns of equal length, with one entry for each attempt."""

    runtime_s: Column | None = None
    cpu_mean_cores: Column | None = None
    cpu_peak_cores: Column | None = None
    memory_mean: Column | None = None
    memory_peak: Column | None = None
    memory_granted: Column | None = None
    outcome: list[Outcome | None] | None = None
    instance: list[int | None] | None = None
    execution_id: list[str | None] | None = None
    cached: list[bool | None] | None = None
    start_offset_s: Column | None = None  # from the start of the run
    read_bytes: Column | None = None

    @property
    def columns(self) -> dict[str, list]:
        return {
            name: column for name in self.__struct_fields__ if (column := getattr(self, name)) is not None
        }

    @property
    def attempts(self) -> int:
        return max(map(len, filter(None, astuple(self))), default=0)


class Progress(Struct, omit_defaults=True, gc=False):
    """How far a task of a running workflow has come, over all of its attempts."""

    done: int = 0  # instances that have succeeded
    cached: int = 0  # of those
    busy_s: float = 0  # the summed times of the others
    longest_s: float | None = None
    last_end_s: float | None = None  # from the start of the run
    memory_share: float | None = None  # the most of its grant that one of them used
    failures: int = 0  # attempts
    kills: int = 0  # of those, for memory or time
    running: int | None = None
    running_for_s: float | None = None  # the longest of those


# A default made by a lambda is written out even under `omit_defaults`, which keeps documents explicit.
class Task(Struct, omit_defaults=True, gc=False):
    """A node of the DAG, which runs as one or more instances."""

    id: str
    parents: list[str] = field(default_factory=lambda: [])
    instances: int = field(default_factory=lambda: 1)
    tool: str | None = None
    requested: Requested | None = None
    input_bytes: Column | None = None
    start_offset_s: float | None = None
    runtime_s: float | None = None
    measured: Measured | None = None
    metrics: TaskMetrics | None = None
    # Where it is given, it says whether the task has finished, and `measured` may list only some attempts.
    progress: Progress | None = None
    # `False` where only the run will tell, as for a loop over another task's output.
    instances_known: bool = True

    @property
    def has_outcome(self) -> bool:
        return self.runtime_s is not None or (self.measured is not None and self.measured.attempts > 0)


class Exported(Struct, omit_defaults=True, frozen=True, gc=False):
    """What a hub adds to a download, so that an upload of it neither shares more nor counts a run twice."""

    mine: bool  # whether it is the downloading workspace's own trace. Only such a one has the rest.
    run_key: str | None = None  # where `run_id` does not give it
    visibility: Literal["shared", "private"] | None = None
    tags: list[str] = []


class Pipeline(Struct, omit_defaults=True, frozen=True, gc=False):
    """A public pipeline, such as `nf-core/rnaseq`."""

    name: str
    version: str | None = None


class Workflow(Struct, omit_defaults=True, kw_only=True, gc=False, tag_field="schema", tag="tracehub/1"):
    """A plan or, with what was measured, a trace."""

    engine: str = field(default_factory=lambda: "custom")
    run_id: str | None = None
    status: Status = field(default_factory=lambda: "succeeded")
    # Whether the run's files do not say how it ended, so that `status` and `runtime_s` are a reader's inference.
    status_inferred: bool = False
    started_at: float | str | None = None
    runtime_s: float | None = None
    # Of a run that is followed live: how long it had run, and when that was, in Unix seconds.
    elapsed_s: float | None = None
    observed_at: float | None = None
    memory_unit: MemoryUnit = field(default_factory=lambda: "bytes")
    metadata: Metadata = {}
    # The keys of `metadata` whose values a reader derived. A user typed the others.
    derived_keys: list[str] = []
    resumed: bool = False
    edges_known: bool = True
    sampled_peaks: bool = False
    # Whether the engine says that it ran on its test profile's toy input.
    test_profile: bool = False
    # It is never sent or stored as such. An upload that shares names turns it into metadata.
    pipeline: Pipeline | None = None
    # Where a manifest defines the tasks, for a patch. It is never sent or stored.
    templates: list[Template] | None = None
    # A digest of who submitted a job together with its name. It tells two users' `run.sh` apart.
    job_key: str | None = None
    pseudonym_key_id: str | None = None
    # Whether the ids merely numbered the tasks (`M1`, `stage 0`) before they became pseudonyms.
    positional_ids: bool = False
    # Real names by pseudonym, for the workspace's own eyes. Sent only on request.
    task_names: dict[str, str] | None = None
    exported: Exported | None = None
    executors: Executors | None = None
    tasks: list[Task]

    @property
    def start_time(self) -> float | None:
        """`started_at` in Unix seconds. A time without a zone is UTC."""
        if not isinstance(self.started_at, str):
            return self.started_at
        moment = datetime.fromisoformat(self.started_at)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    @property
    def has_outcome(self) -> bool:
        return self.runtime_s is not None or any(task.has_outcome for task in self.tasks)

    @property
    def traits(self) -> Traits:
        return traits_of(self.engine)

    @property
    def has_partial_peaks(self) -> bool:
        """Whether its memory peaks are those of one process among several."""
        known = self.metadata
        several = (
            "partial_peaks" in known
            or known.get("process_count", 1) != 1
            or known.get("machine_count", 1) != 1
        )
        return several and self.traits.peaks_per_process

    @property
    def shares_executors(self) -> bool:
        """Whether its tasks run in executors, and so ask for nothing of their own."""
        return self.executors is not None or self.traits.shares_executors

    @property
    def full_runtime_s(self) -> float | None:
        """The runtime, if it is that of a whole and successful run."""
        return self.runtime_s if self.status == "succeeded" and not self.resumed else None
