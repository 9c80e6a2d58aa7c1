"""The Slurm executor's efficiency report: sacct's row for each job's step, with the job's rule and memory."""

from tracehub.formats import tables
from tracehub.formats.attempts import Attempt
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.slurm import values
from tracehub.formats.slurm.jobs import may_be_one_of_several
from tracehub.formats.slurm.names import rule_in
from tracehub.formats.snakemake.jobs import MAX_JOBS, Job, Measurement
from tracehub.workflow.types import Requested
from tracehub.workflow.units import MIB

_COLUMNS = (
    "jobid",
    "jobname",
    "rulename",
    "elapsed",
    "totalcpu",
    "nnodes",
    "ncpus",
    "maxrss",
    "requestedmem_mb",
)


def find_header(file: File) -> tables.Header | None:
    if b"mainjobid" not in file.head[:4096].lower():
        return None
    return tables.find_header(file, lambda names: names >= {"mainjobid", "jobid", "elapsed"})


def read_report(file: File) -> dict[str, Job]:
    """By Slurm's job id. The report does not say how a job ended."""
    header = find_header(file)
    assert header is not None
    jobs: dict[str, Job] = {}
    for line, row in tables.records(file, header, _COLUMNS):
        parts = values.JOB_ID.fullmatch(row.get("jobid", ""))
        try:
            job = _job(row) if parts else None
        except values.BadValue as error:
            raise UnreadableFile(str(error), f"line {line}, {error.column}", file.name) from None
        if parts and job:
            number = "_".join(filter(None, [parts["job"], parts["element"]]))
            jobs[number] = _with_step(jobs[number], job) if number in jobs else job
        if len(jobs) > MAX_JOBS:
            raise UnreadableFile(f"more than the limit of {MAX_JOBS:,} jobs in one report", file=file.name)
    return jobs


def _job(row: dict[str, str]) -> Job | None:
    runtime, cpu_time = (values.cell(row, values.duration, column) for column in ("elapsed", "totalcpu"))
    if runtime is None:
        return None
    peak = values.cell(row, values.size, "maxrss") or None
    cpus, nodes, mib = (
        values.cell(row, tables.number, column) for column in ("ncpus", "nnodes", "requestedmem_mb")
    )
    requested = Requested(cpus or None, mib * MIB if mib else None)
    cores = cpu_time / runtime if cpu_time and runtime else None
    step = Attempt(
        requested=requested, cpu_mean_cores=cores, memory_peak=peak, memory_granted=requested.memory
    )
    # Snakemake runs a job in one process of its own, unless it is an MPI job. Then the peak is one rank's.
    is_mpi = not row.get("jobname", "").startswith(("python", "snakemake")) and may_be_one_of_several(step)
    peak = None if is_mpi or (nodes or 1) > 1 else peak
    measured = Measurement(runtime, cpu_time or None, cores, peak)
    return Job(rule=rule_in(row.get("rulename", "")), requested=requested, measurements=[measured])


def _with_step(job: Job, step: Job) -> Job:
    """A job's steps follow each other."""
    (first,), (second,) = job.measurements, step.measurements
    first.runtime_s += second.runtime_s
    first.cpu_time_s = (first.cpu_time_s or 0) + (second.cpu_time_s or 0) or None
    first.load_cores = first.cpu_time_s / first.runtime_s if first.cpu_time_s and first.runtime_s else None
    first.memory_peak = (
        first.memory_peak and second.memory_peak and max(first.memory_peak, second.memory_peak)
    )
    return job
