"""Following one application's events, and making a workflow of them."""

import re
from hashlib import sha256
from unicodedata import normalize

from tracehub.formats.attempts import elapsed
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.spark import events
from tracehub.formats.spark.executors import ExecutorAllocation, number
from tracehub.formats.spark.stages import Stage, link
from tracehub.workflow.executors import Executors
from tracehub.workflow.limits import MAX_ATTEMPTS, MAX_START_TIME, MAX_TASKS
from tracehub.workflow.types import Metadata, Requested, Status, Workflow

# Skipped stages count here, and a long lineage is skipped anew by every job.
_MAX_KNOWN_STAGES = 10 * MAX_TASKS
_MOST_CORES = 20
_UNITS = "give the log as Spark wrote it, with CPU time in nanoseconds and other times in milliseconds"


class Application:
    def __init__(self, *, is_compacted: bool = False) -> None:
        self.is_compacted = is_compacted
        self.started: events.ApplicationStart | None = None
        self.ended: events.ApplicationEnd | None = None
        self.has_later_parts = False
        self._allocation = ExecutorAllocation()
        self._last_job_end: float | None = None
        self._stages: dict[int, Stage] = {}
        self._active_jobs: dict[int, list[int]] = {}
        self._last_job_failed = False
        self._task_cpus: float | None = 1.0
        self._submitted = 0
        self._attempts = 0
        self._run_ms = self._cpu_ns = 0.0

    def follow(self, event: events.Event) -> None:
        match event:
            case events.TaskEnd():
                self._add_attempt(event)
            case events.StageSubmitted(info):
                self._submit(info).is_complete = False
            case events.StageCompleted(info):
                stage = self._submit(info)
                stage.is_complete = True
                stage.end = info.completion_time / 1e3 if info.completion_time else None
            case events.JobStart(job_id, infos, properties):
                self._allocation.add_job(properties)
                self._active_jobs[job_id] = [self._stage(info).id for info in infos]
            case events.JobEnd(job_id, result, time):
                self._last_job_end = time or self._last_job_end
                self._active_jobs.pop(job_id, None)
                self._last_job_failed = events.keyword(result.result) != "jobsucceeded"
            case events.StageExecutorMetrics(executor, stage_id, sample):
                if executor != "driver" and stage_id in self._stages:
                    self._stages[stage_id].metrics.add_sample(sample)
            case events.ExecutorAdded():
                _check_time(event.timestamp)
                self._allocation.add(event)
            case events.ExecutorRemoved():
                _check_time(event.timestamp)
                self._allocation.remove(event)
            case events.EnvironmentUpdate(properties):
                # Since Spark 4.3 a task may ask for a fraction of a core.
                self._task_cpus = number(properties.task_cpus)
                self._allocation.settings = properties
            case events.LogStart(version) | events.DatabricksPart(version):
                self._allocation.version = str(version)
                self._allocation.is_databricks |= isinstance(event, events.DatabricksPart)
            case events.ApplicationStart():
                _check_time(event.timestamp)
                self.started = event
            case events.ApplicationEnd():
                _check_time(event.timestamp)
                self.ended = event

    def to_workflow(self) -> Workflow:
        # One thread cannot use more than one core.
        if self._cpu_ns / 1e6 > _MOST_CORES * (self._run_ms + self._attempts):
            raise UnreadableFile(f"the tasks' CPU time far exceeds their run time: {_UNITS}")
        is_idle = self._allocation.is_databricks and not (
            self.ended or self._active_jobs or self.has_later_parts
        )
        if is_inferred := bool(is_idle and self._last_job_end):
            self.ended = events.ApplicationEnd(self._last_job_end or 0)
        start = self.started.timestamp / 1e3 if self.started else None
        awaited = {stage for job in self._active_jobs.values() for stage in job if not self.ended}
        linked = list(link(self._stages, awaited))
        requested = Requested(cpu_cores=self._task_cpus)
        attempt = [self.started.app_id, self.started.app_attempt_id] if self.started else []
        executors = self._executors()
        return Workflow(
            engine="spark",
            run_id="_".join(filter(None, attempt)) if attempt and attempt[0] else None,
            status=self._status(),
            status_inferred=is_inferred,
            started_at=start,
            runtime_s=elapsed(
                start, self.ended.timestamp / 1e3 if self.ended and not self.is_compacted else None
            ),
            metadata=self._metadata(executors),
            executors=executors,
            job_key=self.name and sha256(self.name.encode()).hexdigest()[:32],
            edges_known=all(stage.parent_ids is not None for stage, _ in linked),
            positional_ids=True,
            tasks=[
                stage.to_task([parent.name for parent in parents], requested, start, bool(self.ended))
                for stage, parents in linked
            ],
        )

    @property
    def name(self) -> str | None:
        return _lasting_name(self.started and self.started.app_name)

    def _status(self) -> Status:
        if self.ended is None:
            return "running"
        # A driver may catch a failed job and go on, and few logs give its exit code.
        return "failed" if self.ended.exit_code or self._last_job_failed else "succeeded"

    def _executors(self) -> Executors | None:
        peaks = [peaks.heap for stage in self._stages.values() if (peaks := stage.metrics.peaks)]
        return self._allocation.to_executors(
            (self.started and self.started.app_id) or "",
            self.ended.timestamp if self.ended else None,
            heap_peak=max(peaks, default=0),
        )

    def _metadata(self, executors: Executors | None) -> Metadata:
        read = sum(sum(stage.input_bytes().values()) for stage in self._stages.values())
        facts = {"input_bytes": int(read), "machine_count": len(self._allocation.hosts)}
        if executors and executors.cores:
            facts["cluster_cores"] = int(executors.count * executors.cores)
        # They still grow while the application runs.
        return {key: value for key, value in facts.items() if value and self.ended}

    def _stage(self, info: events.StageInfo) -> Stage:
        if info.stage_id not in self._stages:
            if len(self._stages) == _MAX_KNOWN_STAGES:
                raise UnreadableFile(
                    f"more than the limit of {_MAX_KNOWN_STAGES:,} stages, skipped ones included"
                )
            rdds = hash(frozenset(rdd.rdd_id for rdd in info.rdd_info)) if info.rdd_info else None
            self._allocation.add_rdds(info.rdd_info)
            self._stages[info.stage_id] = Stage(info.stage_id, info.task_count, info.parent_ids, rdds)
        return self._stages[info.stage_id]

    def _submit(self, info: events.StageInfo) -> Stage:
        stage = self._stage(info)
        if stage.turn is None:
            stage.turn, stage.instances = self._submitted, info.task_count
            self._submitted += 1
        stage.instances = max(stage.instances, info.task_count)
        _check_time(info.completion_time)
        if info.submission_time:
            _check_time(info.submission_time)
            stage.start = min(info.submission_time / 1e3, stage.start or float("inf"))
        return stage

    def _add_attempt(self, event: events.TaskEnd) -> None:
        # `Resubmitted` repeats an attempt that had succeeded, when its output is lost.
        if event.stage_id in self._stages and event.task_end_reason.reason != "Resubmitted":
            self._attempts += 1
            if self._attempts > MAX_ATTEMPTS:
                raise UnreadableFile(f"more than the limit of {MAX_ATTEMPTS:,} measured attempts")
            if (metrics := event.task_metrics) and metrics.executor_run_time is not None:
                self._run_ms += metrics.executor_run_time
                self._cpu_ns += metrics.executor_cpu_time or 0
            self._stages[event.stage_id].add_attempt(event, self.started.timestamp if self.started else None)


def _check_time(time: float | None) -> None:
    """As milliseconds, Unix seconds lie in the first months of 1970, and finer units beyond the year 3000."""
    if time and (1e9 <= time < 1e10 or time > 1e3 * MAX_START_TIME):
        raise UnreadableFile(f"a time of day is not in milliseconds: {_UNITS}")


def _lasting_name(name: object) -> str | None:
    """Without the words that hold digits, as a date or an id changes with every run."""
    words = [word for word in re.findall(r"[^\W_]+", normalize("NFKC", str(name or ""))) if word.isalpha()]
    return " ".join(words) or None
