"""The output of Slurm's `sacct`, and an sbatch script as a plan. Each job or array is a workflow of one task."""

from collections.abc import Iterator
from operator import attrgetter

import msgspec

from tracehub.formats import grouping
from tracehub.formats.attempts import LAUNCHERS
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.found import Found, Owner, Placed
from tracehub.formats.limits import MAX_DOCUMENT_BYTES
from tracehub.formats.slurm import document, jobs, script, table, values
from tracehub.formats.slurm.about import ABOUT as ABOUT
from tracehub.formats.slurm.jobs import Allocation
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import format_bytes

COMMAND = (
    "sacct --parsable2 --format=JobID,JobName,Comment,User,Account,Cluster,State,Submit,Start,End,Elapsed,"
    "Timelimit,AllocCPUS,NNodes,NTasks,ReqMem,AllocTRES,TotalCPU,MaxRSS"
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
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Allocation).decode
_is_launcher = attrgetter("is_launcher")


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
    found = _Counts()
    pieces = ((f"{one.job} {one.name}", _encode(one)) for one in reader.allocations())
    for gathered in grouping.gather(pieces, MAX_DOCUMENT_BYTES):
        allocations = list(map(_decode, filter(None, gathered)))
        first = allocations[0]
        fault = None
        for allocation in allocations:
            fault = fault or allocation.fault
        if not all(gathered):
            fault = f"the array's rows are larger than the limit of {format_bytes(MAX_DOCUMENT_BYTES)}", ""
        if fault:
            yield Problem("invalid", *fault, run_id=first.job, task_id=first.name or None)
            continue
        for run in jobs.separate_runs(allocations):
            workflow = jobs.to_workflow(run)
            found.count(run, workflow)
            owner = Owner(run[0].user, run[0].account)
            yield Placed(workflow, f"{reader.unit} {run[0].line}", owner=owner)
    if reader.first_stray:
        cause = f"rows that belong to no job were left out, starting with this one{_SHIFTED}"
        yield Problem("unreadable", cause, f"{reader.unit} {reader.first_stray}")
    elif not reader.columns:
        yield Problem("skipped", "the table lists no job: give sacct a --starttime")
    if found.jobs:
        yield _note(found, reader.columns)
    if found.launchers:
        yield Problem("note", LAUNCHERS)


class _Counts(msgspec.Struct):
    """Of jobs, for the note on what the listing lacks."""

    jobs: int = 0
    with_cpu: int = 0
    with_memory: int = 0
    parallel: int = 0
    launchers: int = 0
    run_names: int = 0
    cut_names: int = 0

    def count(self, run: list[Allocation], workflow: Workflow) -> None:
        self.jobs += 1
        if measured := workflow.tasks[0].measured:
            self.with_cpu += measured.cpu_mean_cores is not None
            self.with_memory += measured.memory_peak is not None
        self.parallel += workflow.has_partial_peaks
        self.launchers += any(map(_is_launcher, run))
        self.run_names += workflow.positional_ids and len(run[0].name) > 35
        self.cut_names += run[0].name.endswith("+")


class _Reader:
    def __init__(self, file: File) -> None:
        self._file = file
        self.unit, self._rows = ("job", document.rows) if file.role == "json" else ("line", table.rows)
        self.columns: set[str] = set()
        self.first_stray = 0

    def allocations(self) -> Iterator[Allocation]:
        """sacct lists a job's steps right after it."""
        current: Allocation | None = None
        current_number = ""
        for line, row, is_whole in self._rows(self._file):
            self.columns = self.columns or set(row)
            parts = values.JOB_ID.fullmatch(row.get("jobid") or row.get("jobidraw", ""))
            if parts is None:
                if is_whole and not table.IDS & row.keys():
                    raise UnreadableFile(
                        f"without JobID, jobs cannot be told from their steps: run {COMMAND}"
                    )
                self.first_stray = self.first_stray or line
                continue
            number, element, step, cut = parts.groups("")
            is_step = bool(step) or (bool(cut) and _looks_like_a_step(row))
            if not is_step:
                if current:
                    yield current
                job = f"{cluster}/{number}" if (cluster := row.get("cluster")) else number
                # Elements whose numbers sacct has cut are told apart by their rows.
                current = Allocation(
                    job, f"{element}%{line}" if cut else element, row.get("jobname", ""), line
                )
                current_number = number
            if current is None or current_number != number:
                self.first_stray = self.first_stray or line
            elif not is_whole:
                current.fault = f"the row has too few or too many columns{_SHIFTED}", f"line {line}"
            else:
                try:
                    if is_step:
                        jobs.read_step_row(current, row, step[1:])
                    else:
                        jobs.read_job_row(current, row)
                except values.BadValue as error:
                    current.fault = str(error), f"{self.unit} {line}, {error.column}"
        if current and self._file.damage:
            current.fault = "the file breaks off in this job's rows", f"line {current.line}"
        yield from filter(None, [current])


def _looks_like_a_step(row: table.Row) -> bool:
    """Where sacct has cut an id before its step, a step is known by what only jobs have."""
    return "" in (row.get("partition"), row.get("timelimit")) or row.get("jobname") in jobs.OWN_STEPS


def _note(found: _Counts, columns: set[str]) -> Problem:
    missing = [what for what, needed in _NEEDED.items() if not needed & columns]
    if not (found.with_cpu or found.launchers):
        missing.append("CPU use")
    if not (found.with_memory or found.launchers):
        missing.append("memory use (it is on step rows, so leave out -X, and needs a JobAcctGatherType)")
    if found.cut_names:
        missing.append("the ends of long job names")
    if found.run_names:
        missing.append("the rules of Snakemake's jobs (they are in Comment)")
    advice = f"; missing: {'; '.join(missing)}. Record all with: {COMMAND}" if missing else ""
    if found.parallel:
        advice = f"; {found.parallel:,} {_PARTIAL}{advice}"
    return Problem("note", f"jobs or arrays found: {found.jobs:,}{advice}")
