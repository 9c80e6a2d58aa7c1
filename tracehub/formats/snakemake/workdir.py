"""Joining a working directory's records. Each run has its log, but overwrites metadata and benchmarks."""

import posixpath
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tracehub.formats.snakemake.jobs import Job, producer_of
from tracehub.formats.snakemake.local_files import LocalFiles
from tracehub.formats.snakemake.log import Log
from tracehub.formats.snakemake.run import Run
from tracehub.formats.snakemake.size import add_input_sizes, run_size
from tracehub.workflow.types import Metadata, Status

# Time zones differ by quarters of an hour, and by less than a day.
_ZONE_STEP_S = 900
_LARGEST_ZONE_S = 15 * 3600
_CLOCK_SLACK_S = 2
_LONGEST_PAUSE_S = 300


class Workdir:
    def __init__(self) -> None:
        self.logs: list[tuple[str, Log]] = []  # each with its file's name
        self.recorded: list[Job] = []
        self.benchmarks: dict[str, Job] = {}  # by path from the working directory; a run takes its own away
        self.paths: dict[str, Path] = {}  # where a run's file lies, on its owner's machine

    def runs(self, label: str) -> list[Run]:
        """`label` stands for the file's name where there is no log."""
        logs = sorted(self.logs, key=lambda pair: min((job.start or 0 for job in pair[1].jobs), default=0))
        executed = [(name, log) for name, log in logs if not _is_dry(log)]
        runs = [_logged_run(name, log, log is executed[-1][1]) for name, log in executed]
        if runs:
            self._add_metadata(runs)
            self._mark_resumed(runs)
        elif unlogged := self._unlogged_run(label):
            runs = [unlogged]
        self._add_benchmarks(runs)
        # A dry run that lies beside real ones is a leftover.
        runs = runs or [_logged_run(name, log, True) for name, log in logs]
        for run in runs:
            _name_by_elimination(run)
        self._add_sizes(runs)
        return runs

    def _add_sizes(self, runs: list[Run]) -> None:
        generated = self._generated(runs)
        for run in runs:
            planned, local = run.status == "planned", None
            # A run with no id is known by its content, which must not vary with the files at hand.
            if (path := self.paths.get(run.file)) and (run.run_id or planned):
                local = LocalFiles(path, {file for job in run.jobs for file in job.inputs}, planned=planned)
                add_input_sizes(run.jobs, local.size_of, planned=planned)
            # Without the metadata, what an earlier run wrote would pass for input.
            knows_sources = not run.resumed or self.recorded or (planned and local and local.has_metadata)
            if knows_sources and _lists_all_files(run):
                run.facts |= run_size(run.jobs, partial(_is_generated, generated, local))

    def _generated(self, runs: list[Run]) -> dict[str, str]:
        everyone = [*self.recorded, *(job for run in runs for job in run.jobs)]
        return {file: "any" for job in everyone for file in job.outputs}

    def _unlogged_run(self, label: str) -> Run | None:
        if self.recorded:
            first, paused = self.recorded[0].start, _has_pause(self.recorded)
            run_id = f"{first:.6f}" if first and not paused else None
            return Run(
                file=label,
                found=["metadata"],
                jobs=self.recorded,
                run_id=run_id,
                resumed=paused,
                timed=not paused,
            )
        jobs = [self.benchmarks.pop(path) for path, job in list(self.benchmarks.items()) if job.rule]
        for number, job in enumerate(jobs):
            job.id = number
        # Extended benchmarks came with version 8.
        facts: Metadata = {"snakemake_version": 8}
        if any("cpus_per_task" in job.facts for job in jobs):
            facts["cpus_per_task"] = True
        return Run(file=label, found=["benchmarks"], jobs=jobs, timed=False, facts=facts) if jobs else None

    def _add_metadata(self, runs: list[Run]) -> None:
        """Gives the log's times their zone and fractions, and jobs with a `message` their files."""
        records = {file: job for job in self.recorded if job.start for file in job.outputs}
        logged = [job for run in runs for job in run.jobs if job.start is not None]
        zone = _zone(logged, records)
        for job in logged:
            job.start, job.end = (time and time + zone for time in (job.start, job.end))
        claimed: set[int] = set()
        by_second: dict[int, deque[Job]] = defaultdict(deque)
        for run in reversed(runs):
            for job in reversed(run.jobs):
                record = records.get(job.outputs[0]) if job.outputs else None
                if record and record.id not in claimed and _adopt(job, record, run):
                    claimed.add(record.id)
        for record in self.recorded:
            if record.start and record.id not in claimed:
                by_second[int(record.start)].append(record)
        for run in runs:
            for job in run.jobs:
                if job.requested is None and not job.outputs and job.start:
                    _adopt_by_start(job, by_second, run)
            _start_after_inputs(run.jobs)

    def _mark_resumed(self, runs: list[Run]) -> None:
        generated = self._generated(runs)
        for run in runs:
            own = {file: "own" for job in run.jobs for file in job.outputs}
            if all(job.requested or job.outputs for job in run.jobs):
                inputs = {file for job in run.jobs for file in job.inputs}
                run.resumed |= any(producer_of(f, generated) and not producer_of(f, own) for f in inputs)

    def _add_benchmarks(self, runs: list[Run]) -> None:
        """A benchmark belongs to the last job that was to write it."""
        paths: dict[Hashable, str] = {}
        for path, benchmark in self.benchmarks.items():
            paths[path] = path
            if benchmark.rule:
                paths["wildcards", benchmark.rule, benchmark.wildcards] = path
                paths["inputs", benchmark.rule, frozenset(benchmark.inputs)] = path
        written = {job.benchmark for run in runs for job in run.jobs if job.benchmark}
        namesakes = Counter(posixpath.basename(path) for path in written)
        for run in reversed(runs):
            for job in reversed(run.jobs):
                keys = (paths[key] for key in _benchmark_keys(job, namesakes) if key in paths)
                taken = self.benchmarks.pop(next(keys, ""), None)
                if taken and job.outcome == "succeeded":
                    job.measurements, job.input_bytes = taken.measurements, taken.input_bytes
                    job.input_sizes = taken.input_sizes
                    job.requested = job.requested or taken.requested
                    run.facts |= taken.facts
                    _found(run, "benchmarks")


def _lists_all_files(run: Run) -> bool:
    """Benchmarks do not say what a job wrote, and a run that has not succeeded may not have reached a sample."""
    jobs = {job.id for job in run.jobs if job.rule and (job.requested or job.outputs)}
    if run.found == ["benchmarks"] or len(jobs) < len({job.id for job in run.jobs}):
        return False
    return run.status == "succeeded" or 0 < sum(run.counts.values()) <= len(jobs)


def _is_generated(generated: dict[str, str], local: LocalFiles | None, file: str) -> bool:
    return bool(producer_of(file, generated) or (local and local.is_generated(file)))


def _is_dry(log: Log) -> bool:
    return log.dry or not (log.executed or log.gave_up or log.closed)


def _logged_run(file: str, log: Log, newest: bool) -> Run:
    run = Run(file=file, found=["log"], jobs=log.jobs, counts=log.counts, facts=log.facts)
    # Jobs are numbered from 0, those that are up to date too. A checkpoint uses up further numbers.
    gaps = max((job.id for job in log.jobs), default=-1) >= sum(log.counts.values()) > 0
    run.resumed = gaps and not log.has_checkpoints
    if _is_dry(log):
        return replace(run, found=["dry run"], status="planned")
    outcomes = {job.id: job.outcome for job in log.jobs}
    status: Status = "running" if newest and not (log.closed or log.gave_up) else "failed"
    # An error between jobs closes the log too. A checkpoint can leave the count off, but job 0 is the target.
    reached_end = log.complete or (log.closed and (log.complete is None or 0 in outcomes))
    if reached_end and not log.gave_up and all(outcome == "succeeded" for outcome in outcomes.values()):
        status = "succeeded"
    return replace(run, run_id=log.run_id, status=status)


def _zone(logged: list[Job], records: dict[str, Job]) -> float:
    """Seconds from the log's clock to UTC, judged by the newest job that has a record."""
    pairs = ((job, records.get(job.outputs[0])) for job in reversed(logged) if job.outputs)
    for job, record in pairs:
        if record:
            difference = (record.start or 0) - (job.start or 0)
            zone = round(difference / _ZONE_STEP_S) * _ZONE_STEP_S
            if abs(zone) < _LARGEST_ZONE_S and abs(difference - zone) <= _CLOCK_SLACK_S:
                return zone
    return 0


def _adopt(job: Job, record: Job, run: Run) -> bool:
    """Takes from `record` what `job` lacks, if it is of that very attempt."""
    if (
        job.outcome != "succeeded"
        or job.rule not in (None, record.rule)
        or not _close(job.start, record.start)
    ):
        return False
    if job.requested is None:
        job.rule, job.inputs, job.outputs = record.rule, record.inputs, record.outputs
    # A record's end is when the output last changed, which can be well before the job ended.
    if _close(job.end, record.end):
        job.start, job.end = record.start, record.end
    _found(run, "metadata")
    return True


def _adopt_by_start(job: Job, by_second: dict[int, deque[Job]], run: Run) -> None:
    for second in range(int(job.start or 0), int(job.start or 0) + _CLOCK_SLACK_S):
        waiting = by_second.get(second)
        if waiting and _adopt(job, waiting[0], run):
            waiting.popleft()
            return


def _start_after_inputs(jobs: list[Job]) -> None:
    """A job without a record keeps the log's whole seconds, which can put it ahead of its inputs."""
    written: dict[str, float] = {}
    for job in jobs:
        ready = max((written.get(file, 0) for file in job.inputs), default=0)
        if job.start and 0 < ready - job.start < 1:
            job.start, job.end = ready, job.end and max(job.end, ready)
        written.update(dict.fromkeys(job.outputs, job.end or 0))


def _close(first: float | None, second: float | None) -> bool:
    return first is not None and second is not None and abs(first - second) <= _CLOCK_SLACK_S


def _found(run: Run, kind: str) -> None:
    if kind not in run.found:
        run.found.append(kind)


def _benchmark_keys(job: Job, namesakes: Counter[str]) -> Iterator[Hashable]:
    if job.benchmark:
        path = posixpath.normpath(job.benchmark)
        yield path
        if posixpath.isabs(path):
            parts = path[-4096:].split("/")[-20:]
            yield from ("/".join(parts[start:]) for start in range(len(parts) - 1))
        # Files that were chosen one by one in a browser arrive without their folders.
        if namesakes[posixpath.basename(path)] == 1:
            yield posixpath.basename(path)
        yield "wildcards", job.rule, job.wildcards
    elif job.requested is None:
        yield "inputs", job.rule, frozenset(job.inputs)


def _has_pause(jobs: list[Job]) -> bool:
    busy_until = jobs[0].end or 0
    for job in jobs:
        if (job.start or 0) > busy_until + _LONGEST_PAUSE_S:
            return True
        busy_until = max(busy_until, job.end or 0)
    return False


def _name_by_elimination(run: Run) -> None:
    """Jobs whose rule the log hides are those of the one rule that is short of jobs, if there is just one."""
    seen = Counter({job.id: job.rule for job in run.jobs}.values())
    short = [rule for rule, count in run.counts.items() if seen[rule] < count]
    for job in run.jobs if len(short) == 1 else ():
        job.rule = job.rule or short[0]
