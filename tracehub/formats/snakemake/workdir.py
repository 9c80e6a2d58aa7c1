"""Joining a working directory's records. Each run has its log, but overwrites metadata and benchmarks."""

from collections import Counter
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tracehub.formats.snakemake.jobs import Job, producer_of
from tracehub.formats.snakemake.local_files import LocalFiles
from tracehub.formats.snakemake.log import Log
from tracehub.formats.snakemake.measurements import Measurements
from tracehub.formats.snakemake.run import Run
from tracehub.formats.snakemake.size import add_input_sizes, run_size
from tracehub.formats.snakemake.timing import add_metadata
from tracehub.workflow.types import Metadata, Status

_LONGEST_PAUSE_S = 300


class Workdir:
    def __init__(self) -> None:
        self.logs: list[tuple[str, Log]] = []  # each with its file's name
        self.recorded: list[Job] = []
        self.measurements = Measurements()
        self.touched: list[str] = []  # the logs of runs that ran nothing
        self.paths: dict[str, Path] = {}  # where a run's file lies, on its owner's machine

    def runs(self, label: str) -> list[Run]:
        """`label` stands for the file's name where there is no log."""
        logs = sorted(
            self.logs, key=lambda pair: min((job.start or job.end or 0 for job in pair[1].jobs), default=0)
        )
        rewritten: set[str | None] = set()
        for name, log in reversed(logs):
            if self.measurements.only_touched(log, rewritten):
                self.touched.append(name)
            else:
                rewritten |= {job.benchmark for job in log.jobs}
        logs = [(name, log) for name, log in logs if name not in self.touched]
        executed = [(name, log) for name, log in logs if not is_dry(log)]
        runs = [logged_run(name, log, log is executed[-1][1]) for name, log in executed]
        if runs:
            add_metadata(runs, self.recorded)
            self._mark_resumed(runs)
        elif unlogged := self._unlogged_run(label):
            runs = [unlogged]
        for run in runs:
            _name_by_elimination(run)
        self.measurements.add_benchmarks(runs)
        runs += self.measurements.add_reports(runs)
        # A dry run that lies beside real ones is a leftover.
        if not runs:
            runs = [logged_run(name, log, True) for name, log in logs]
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
        # Touching a file rewrites its record.
        if self.recorded and not self.touched:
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
        benchmarks = self.measurements.benchmarks
        jobs = [benchmarks.pop(path) for path, job in list(benchmarks.items()) if job.rule]
        for number, job in enumerate(jobs):
            job.id = number
        # Extended benchmarks came with version 8.
        facts: Metadata = {"snakemake_version": 8}
        if any("cpus_per_task" in job.facts for job in jobs):
            facts["cpus_per_task"] = True
        return Run(file=label, found=["benchmarks"], jobs=jobs, timed=False, facts=facts) if jobs else None

    def _mark_resumed(self, runs: list[Run]) -> None:
        generated = self._generated(runs)
        for run in runs:
            own = {file: "own" for job in run.jobs for file in job.outputs}
            if all(job.requested or job.outputs for job in run.jobs):
                inputs = {file for job in run.jobs for file in job.inputs}
                run.resumed |= any(producer_of(f, generated) and not producer_of(f, own) for f in inputs)


def _lists_all_files(run: Run) -> bool:
    """Benchmarks do not say what a job wrote, and a run that has not succeeded may not have reached a sample."""
    jobs = {job.id for job in run.jobs if job.has_known_files}
    if not run.lists_files or len(jobs) < len({job.id for job in run.jobs}):
        return False
    return run.status == "succeeded" or 0 < sum(run.counts.values()) <= len(jobs)


def _is_generated(generated: dict[str, str], local: LocalFiles | None, file: str) -> bool:
    return bool(producer_of(file, generated) or (local and local.is_generated(file)))


def is_dry(log: Log) -> bool:
    return log.dry or not (log.executed or log.gave_up or log.closed)


def logged_run(file: str, log: Log, newest: bool) -> Run:
    run = Run(file=file, found=["log"], jobs=log.jobs, counts=log.counts, facts=log.facts)
    # Jobs are numbered from 0, those that are up to date too. A checkpoint uses up further numbers.
    gaps = max((job.id for job in log.jobs), default=-1) >= sum(log.counts.values()) > 0
    run.resumed = gaps and not log.has_checkpoints
    if is_dry(log):
        return replace(run, found=["dry run"], status="planned")
    outcomes = {job.id: job.outcome for job in log.jobs}
    status: Status = "running" if newest and not (log.closed or log.gave_up) else "failed"
    # An error between jobs closes the log too. A checkpoint can leave the count off, but job 0 is the target.
    reached_end = log.complete or (log.closed and (log.complete is None or 0 in outcomes))
    if reached_end and not log.gave_up and all(outcome == "succeeded" for outcome in outcomes.values()):
        status = "succeeded"
    return replace(run, run_id=log.run_id, status=status)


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
