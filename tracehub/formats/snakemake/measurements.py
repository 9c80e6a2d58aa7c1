"""Giving jobs their measurements, from benchmarks or from the Slurm executor's efficiency report."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from tracehub.formats.snakemake.jobs import Job
from tracehub.formats.snakemake.log import Log
from tracehub.formats.snakemake.run import Run
from tracehub.workflow.identity import CLOCK_SLACK_S


class Measurements:
    """A run takes its own away, so what stays belongs to none."""

    def __init__(self) -> None:
        self.benchmarks: dict[str, Job] = {}  # by path from the working directory
        self.reports: dict[str, dict[str, Job]] = {}  # by file, then by Slurm's job id

    def only_touched(self, log: Log, rewritten: set[str | None]) -> bool:
        """An older log does not give its command. Its jobs then take no time, unlike what their benchmarks say."""
        spans = [job.end - job.start for job in log.jobs if job.start and job.end]
        if not spans or max(spans) > CLOCK_SLACK_S or len(spans) < len(log.jobs):
            return False
        own = [job for job in log.jobs if job.benchmark not in rewritten]
        benchmarks = (self.benchmarks.get(posixpath.normpath(job.benchmark or "")) for job in own)
        return any(each and _outlasts(each, job) for each, job in zip(benchmarks, own, strict=True))

    def add_benchmarks(self, runs: list[Run]) -> None:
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
                    _measure(job, taken, run)
            self._add_by_rule(run)

    def _add_by_rule(self, run: Run) -> None:
        """Where the log hides a job's details, an extended benchmark is known by its rule and, if need be, number."""
        hidden: dict[str | None, list[Job]] = defaultdict(list)
        for job in run.jobs:
            if job.requested is None and job.outcome == "succeeded":
                hidden[job.rule].append(job)
        spare: dict[str | None, list[str]] = defaultdict(list)
        for path, benchmark in self.benchmarks.items() if hidden else ():
            if benchmark.rule:
                spare[benchmark.rule].append(path)
        for rule, jobs in hidden.items():
            numbered = {self.benchmarks[path].id: path for path in spare[rule]}
            # With more benchmarks than jobs, some are an earlier run's.
            is_plain = len(spare[rule]) <= len(jobs) and len(
                numbered.keys() & {job.id for job in jobs}
            ) < len(spare[rule])
            paths = spare[rule] if is_plain else [numbered.get(job.id, "") for job in jobs]
            for job, path in zip(jobs, paths, strict=False):
                if taken := self.benchmarks.pop(path, None):
                    _measure(job, taken, run)

    def add_reports(self, runs: list[Run]) -> list[Run]:
        """A job with no benchmark takes Slurm's figures. Returns the runs of reports that fit no log."""
        submitted = {job.slurm_id: (run, job) for run in runs for job in run.jobs if job.slurm_id}
        alone = []
        for name, report in list(self.reports.items()):
            if fitting := report.keys() & submitted.keys():
                del self.reports[name]
                for number in fitting:
                    run, job = submitted[number]
                    job.measurements = job.measurements or report[number].measurements
                    run.add_source("efficiency report")
            elif jobs := [job for job in report.values() if job.rule]:
                jobs = [replace(job, id=number, outcome="succeeded") for number, job in enumerate(jobs)]
                run = Run(file=name, found=["efficiency report"], jobs=jobs, timed=False)
                alone.append(replace(run, facts={"memory_in_mib": True}))
        return alone


def _measure(job: Job, benchmark: Job, run: Run) -> None:
    job.measurements, job.input_bytes = benchmark.measurements, benchmark.input_bytes
    job.input_sizes = benchmark.input_sizes
    job.has_details_hidden = job.requested is None and not job.outputs
    job.requested = job.requested or benchmark.requested
    if job.start is None and job.end and not job.queued:
        job.start = job.end - sum(measured.runtime_s for measured in job.measurements)
    run.facts |= benchmark.facts
    run.add_source("benchmarks")


def _outlasts(benchmark: Job, job: Job) -> bool:
    span = (job.end or 0) - (job.start or 0)
    return any(measured.runtime_s > span + 2 * CLOCK_SLACK_S for measured in benchmark.measurements)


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
