"""One job's rows as a workflow."""

from tracehub.formats.alibaba import cells as parse
from tracehub.formats.alibaba.cells import UNFINISHED
from tracehub.formats.alibaba.rows import TASKS, USED, AlibabaJob
from tracehub.formats.files import File
from tracehub.formats.found import Found, Placed
from tracehub.formats.limits import MAX_DOCUMENT_BYTES
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Measured, Status, Task, Workflow
from tracehub.workflow.units import format_bytes

_USAGE = ("runtime_s", "cpu_mean_cores", "cpu_peak_cores", "memory_mean", "memory_peak")
_Cells = tuple[str, ...]


def to_workflow(job: AlibabaJob, *, is_cut: bool) -> Found:
    place, file = f"line {job.line}", job.file.name
    if is_cut:
        return Problem("invalid", "the file breaks off in this job's rows", place, file, job.name)
    if job.is_too_large:
        cause = f"the job's rows are larger than the limit of {format_bytes(MAX_DOCUMENT_BYTES)}"
        return Problem("invalid", cause, place, file, job.name)
    builder = _Builder()
    for source, rows in job.runs():
        add = builder.add_task if source.role == TASKS else builder.add_instance
        for line, cells in rows:
            if cells is None:
                cause = "the row has too few or too many columns"
                return Problem("invalid", cause, f"line {line}", source.name, job.name)
            try:
                add(cells, source)
            except ValueError:
                column, cause = parse.fault(dict(zip(USED[source.role], cells, strict=True)))
                return Problem("invalid", cause, f"line {line}, {column}", source.name, job.name, cells[0])
    return Placed(builder.finish(job), place, file)


class _Builder:
    def __init__(self) -> None:
        self._tasks: list[Task] = []
        self._starts: list[float | None] = []
        self._last_end: float | None = 0.0
        self._has_failed = False
        self._unfinished: set[str] = set()
        self._seen: dict[_Cells, File] = {}
        self._usage: dict[str, _Usage] = {}

    def add_task(self, cells: _Cells, file: File) -> None:
        # A table may lie beside a copy of itself, such as the archive that it came from.
        if self._seen.setdefault(cells, file) is not file:
            return
        name, status_text, start_text, end_text, count, cpu, memory = cells
        status, start, end = parse.status(status_text), parse.time(start_text), parse.time(end_text)
        task = Task(name, [], parse.count(count), None, parse.requested(cpu, memory))
        if status == "terminated" and start and end:
            task.runtime_s = end - start
            if self._last_end is not None and end > self._last_end:
                self._last_end = end
        else:
            self._last_end = None
            if status in UNFINISHED:
                self._unfinished.add(name)
            elif status != "terminated":
                self._has_failed = True
        self._starts.append(start)
        self._tasks.append(task)

    def add_instance(self, cells: _Cells, file: File) -> None:
        usage = self._usage.get(cells[0]) or self._usage.setdefault(cells[0], _Usage())
        usage.add(cells, file)

    def finish(self, job: AlibabaJob) -> Workflow:
        if not job.is_listed:
            self._tasks = [Task(name) for name in self._usage]
            self._unfinished = {name for name, usage in self._usage.items() if usage.is_unfinished}
        first_start = min(
            filter(None, self._starts or [usage.start for usage in self._usage.values()]), default=None
        )
        for task, start in zip(self._tasks, self._starts, strict=False):
            if start and first_start:
                task.start_offset_s = start - first_start
        status: Status = "running" if self._unfinished else "succeeded"
        if self._has_failed:
            status = "failed"
        for task in self._tasks if self._usage else ():
            # In a running workflow, a task with measurements counts as finished.
            if task.id in self._usage and not (status == "running" and task.id in self._unfinished):
                self._usage[task.id].apply(task)
        _link(self._tasks)
        return Workflow(
            engine="alibaba",
            run_id=job.name,
            status=status,
            started_at=first_start,
            runtime_s=self._last_end - first_start if self._last_end and first_start else None,
            memory_unit="machine_percent",
            positional_ids=True,
            tasks=self._tasks,
        )


class _Usage:
    """The attempts of one task's instances."""

    def __init__(self) -> None:
        self.start: float | None = None
        self.is_unfinished = False
        self._instances: dict[str, tuple[int, File]] = {}
        self._attempts: list[tuple] = []

    def add(self, cells: _Cells, file: File) -> None:
        _, status_text, start_text, end_text, name, cpu_mean, cpu_peak, memory_mean, memory_peak = cells
        status, start, end = parse.status(status_text), parse.time(start_text), parse.time(end_text)
        name = name or f"unnamed {len(self._instances)}"
        instance, first_file = self._instances.setdefault(name, (len(self._instances), file))
        if first_file is not file:
            return
        if start and (self.start is None or start < self.start):
            self.start = start
        if status in UNFINISHED:
            self.is_unfinished = True
            return
        outcome = "succeeded" if status == "terminated" else "failed"
        runtime = end - start if start and end and end >= start else None
        usage = (
            parse.cores(cpu_mean),
            parse.cores(cpu_peak),
            parse.percent(memory_mean),
            parse.percent(memory_peak),
        )
        self._attempts.append((instance, outcome, runtime, *usage))

    def apply(self, task: Task) -> None:
        task.instances = max(task.instances, len(self._instances))
        if not self._attempts:
            return
        instances, outcomes, *columns = map(list, zip(*self._attempts, strict=True))
        known = {name: column for name, column in zip(_USAGE, columns, strict=True) if set(column) != {None}}
        task.measured = Measured(
            **known,
            outcome=outcomes if "failed" in outcomes else None,
            instance=instances if instances != list(range(len(instances))) else None,
        )


def _link(tasks: list[Task]) -> None:
    """A missing parent keeps its number, and fails the check."""
    names = {parse.numbers(task.id)[0]: task.id for task in tasks}
    for task in tasks:
        for number in parse.numbers(task.id)[1]:
            task.parents.append(names.get(number, number))
