"""The output of Slurm's `sacct`, and an sbatch script as a plan. Each job or array is a workflow of one task."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from tracehub.formats import grouping
from tracehub.formats.attempts import LAUNCHERS
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.found import Found, Placed
from tracehub.formats.limits import MAX_DOCUMENT_BYTES
from tracehub.formats.slurm import document, jobs, script, table, values
from tracehub.formats.slurm.jobs import Allocation
from tracehub.workflow.problems import Problem
from tracehub.workflow.units import format_bytes

COMMAND = (
    "sacct --parsable2 --format=JobID,JobName,Comment,User,Cluster,State,Submit,Start,End,Elapsed,Timelimit,"
    "AllocCPUS,NNodes,NTasks,ReqMem,AllocTRES,TotalCPU,MaxRSS"
)
BESIDE_RUNS = ("script",)
_NEEDED = {
    "job names": {"jobname"},
    "users, to tell their jobs of one name apart": {"user", "uid"},
    "states, and so the runtimes of whole runs": {"state"},
    "runtimes": {"elapsed", "elapsedraw", "end"},
    "time limits": {"timelimit", "timelimitraw"},
    "memory requests": {"reqmem", "reqtres", "alloctres"},
}
_SHIFTED = " (sacct quotes nothing: if a cell holds the separator, use --parsable2 with its own)"
_PARTIAL = (
    "ran on several nodes or as several processes, or may have (NTasks tells), so MaxRSS may be only one rank's, "
    "and their memory requests are kept"
)
_LATE = "sbatch ignores the #SBATCH lines after the script's first command, so they were not read"
_decode = msgspec.msgpack.Decoder(Allocation).decode


def claims(file: File) -> str | None:
    if script.is_script(file):
        return "script"
    if document.is_listing(file):
        return "json"
    return "sacct" if table.is_sacct(file) else None


def guesses(file: File) -> str | None:
    """A script may leave all its requests to the command line."""
    return "script" if file.basename.endswith((".sbatch", ".slurm")) and file.head.startswith(b"#!") else None


def read(files: list[File]) -> Iterator[Found]:
    (file,) = files
    if file.role != "script":
        yield from _read_accounting(file)
        return
    yield from script.read_script(file)
    if script.has_late_directives(file):
        yield Problem("note", _LATE)


def _read_accounting(file: File) -> Iterator[Found]:
    reader = _Reader(file)
    found: Counter[str] = Counter()
    pieces = ((f"{one.job} {one.name}", msgspec.msgpack.encode(one)) for one in reader.allocations())
    for gathered in grouping.gather(pieces, MAX_DOCUMENT_BYTES):
        allocations = [_decode(piece) for piece in gathered if piece]
        first = allocations[0]
        fault = next((allocation.fault for allocation in allocations if allocation.fault), None)
        if not all(gathered):
            fault = f"the array's rows are larger than the limit of {format_bytes(MAX_DOCUMENT_BYTES)}", ""
        if fault:
            yield Problem("invalid", *fault, run_id=first.job, task_id=first.name or None)
            continue
        for run in jobs.separate_runs(allocations):
            workflow = jobs.to_workflow(run)
            found.update(["jobs", *(measured.columns if (measured := workflow.tasks[0].measured) else ())])
            found["parallel"] += workflow.has_partial_peaks
            found["launchers"] += any(allocation.is_launcher for allocation in run)
            found["run names"] += workflow.positional_ids and len(first.name) > 35
            found["cut names"] += first.name.endswith("+")
            yield Placed(workflow, f"{reader.unit} {run[0].line}")
    if reader.first_stray:
        cause = f"rows that belong to no job were left out, starting with this one{_SHIFTED}"
        yield Problem("unreadable", cause, f"{reader.unit} {reader.first_stray}")
    elif not reader.columns:
        yield Problem("skipped", "the table lists no job: give sacct a --starttime")
    if found["jobs"]:
        yield _note(found, reader.columns)
    if found["launchers"]:
        yield Problem("note", LAUNCHERS)


class _Reader:
    def __init__(self, file: File) -> None:
        self._file = file
        self.unit, self._rows = ("job", document.rows) if file.role == "json" else ("line", table.rows)
        self.columns: set[str] = set()
        self.first_stray = 0

    def allocations(self) -> Iterator[Allocation]:
        """sacct lists a job's steps right after it."""
        current: Allocation | None = None
        for line, row, is_whole in self._rows(self._file):
            self.columns = self.columns or set(row)
            if is_whole and not table.IDS & row.keys():
                raise UnreadableFile(f"without JobID, jobs cannot be told from their steps: run {COMMAND}")
            parts = values.JOB_ID.fullmatch(row.get("jobid") or row.get("jobidraw", ""))
            if parts is None:
                self.first_stray = self.first_stray or line
                continue
            # Where sacct has cut an id before its step, a step is known by what only jobs have.
            lacks_job_field = "" in (row.get("partition"), row.get("timelimit"))
            is_step = bool(
                parts["step"] or (parts["cut"] and (lacks_job_field or row.get("jobname") in jobs.OWN_STEPS))
            )
            if not is_step:
                yield from filter(None, [current])
                job = "/".join(filter(None, [row.get("cluster"), parts["job"]]))
                # Elements whose numbers sacct has cut are told apart by their rows.
                element = f"{parts['element'] or ''}{f'%{line}' if parts['cut'] else ''}"
                current = Allocation(job, element, row.get("jobname", ""), line)
            if current is None or current.job.rpartition("/")[2] != parts["job"]:
                self.first_stray = self.first_stray or line
            elif not is_whole:
                current.fault = f"the row has too few or too many columns{_SHIFTED}", f"line {line}"
            else:
                try:
                    (jobs.read_step_row if is_step else jobs.read_job_row)(current, row)
                except values.BadValue as error:
                    current.fault = str(error), f"{self.unit} {line}, {error.column}"
        if current and self._file.damage:
            current.fault = "the file breaks off in this job's rows", f"line {current.line}"
        yield from filter(None, [current])


def _note(found: Counter[str], columns: set[str]) -> Problem:
    missing = [what for what, needed in _NEEDED.items() if not needed & columns]
    if not (found["cpu_mean_cores"] or found["launchers"]):
        missing.append("CPU use")
    if not (found["memory_peak"] or found["launchers"]):
        missing.append("memory use (it is on step rows, so leave out -X, and needs a JobAcctGatherType)")
    if found["cut names"]:
        missing.append("the ends of long job names")
    if found["run names"]:
        missing.append("the rules of Snakemake's jobs (they are in Comment)")
    advice = f"; missing: {'; '.join(missing)}. Record all with: {COMMAND}" if missing else ""
    if found["parallel"]:
        advice = f"; {found['parallel']:,} {_PARTIAL}{advice}"
    return Problem("note", f"jobs or arrays found: {found['jobs']:,}{advice}")
