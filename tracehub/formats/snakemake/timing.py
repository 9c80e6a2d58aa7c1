"""Giving a log's jobs the exact times, and the files, that the metadata has of them."""

from collections import defaultdict, deque

from tracehub.formats.snakemake.jobs import Job
from tracehub.formats.snakemake.run import Run
from tracehub.workflow.identity import CLOCK_SLACK_S, LARGEST_ZONE_S, ZONE_STEP_S


def add_metadata(runs: list[Run], recorded: list[Job]) -> None:
    """Gives the log's times their zone and fractions, and jobs with a `message` their files."""
    records = {file: job for job in recorded if job.start for file in job.outputs}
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
    for record in recorded:
        if record.start and record.id not in claimed:
            by_second[int(record.start)].append(record)
    for run in runs:
        for job in run.jobs:
            if job.requested is None and not job.outputs and job.start:
                _adopt_by_start(job, by_second, run)
        _adopt_by_end(run, [record for waiting in by_second.values() for record in waiting])
        _start_after_inputs(run.jobs)


def _zone(logged: list[Job], records: dict[str, Job]) -> float:
    """Seconds from the log's clock to UTC, judged by the newest job that has a record."""
    pairs = ((job, records.get(job.outputs[0])) for job in reversed(logged) if job.outputs)
    for job, record in pairs:
        if record:
            difference = (record.start or 0) - (job.start or 0)
            zone = round(difference / ZONE_STEP_S) * ZONE_STEP_S
            if abs(zone) < LARGEST_ZONE_S and abs(difference - zone) <= CLOCK_SLACK_S:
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
    run.add_source("metadata")
    return True


def _adopt_by_start(job: Job, by_second: dict[int, deque[Job]], run: Run) -> None:
    for second in range(int(job.start or 0), int(job.start or 0) + CLOCK_SLACK_S):
        waiting = by_second.get(second)
        if waiting and _adopt(job, waiting[0], run):
            waiting.popleft()
            return


def _adopt_by_end(run: Run, records: list[Job]) -> None:
    """For a log that gives only the ends of jobs. Its zone is the one under which the last of them has a record."""
    jobs = [job for job in run.jobs if job.start is None and job.end and job.outcome == "succeeded"]
    by_end: dict[tuple[str | None, int], list[Job]] = defaultdict(list)
    for record in records if jobs else ():
        by_end[record.rule, int(record.end or 0) % ZONE_STEP_S].append(record)
    zone = None
    for job in reversed(jobs):
        end = int(job.end or 0)
        for near in (by_end[job.rule, (end - late) % ZONE_STEP_S] for late in range(CLOCK_SLACK_S + 1)):
            shift = round(((near[-1].end or 0) - end) / ZONE_STEP_S) * ZONE_STEP_S if near else None
            if shift is not None and abs(shift) < LARGEST_ZONE_S and zone in (None, shift):
                zone, record = shift, near.pop()
                job.start, job.end, job.inputs, job.outputs = (
                    record.start,
                    record.end,
                    record.inputs,
                    record.outputs,
                )
                run.add_source("metadata")
                break
    for job in jobs:
        if job.start is None and job.end:
            job.end += zone or 0


def _start_after_inputs(jobs: list[Job]) -> None:
    """A job without a record keeps the log's whole seconds, which can put it ahead of its inputs."""
    written: dict[str, float] = {}
    for job in jobs:
        ready = max((written.get(file, 0) for file in job.inputs), default=0)
        if job.start and 0 < ready - job.start < 1:
            job.start, job.end = ready, job.end and max(job.end, ready)
        written.update(dict.fromkeys(job.outputs, job.end or 0))


def _close(first: float | None, second: float | None) -> bool:
    return first is not None and second is not None and abs(first - second) <= CLOCK_SLACK_S
