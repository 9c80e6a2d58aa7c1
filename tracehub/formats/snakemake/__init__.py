"""Snakemake: a working directory's logs, metadata and benchmarks; a dry run or a drawn DAG as a plan."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from tracehub.formats.about import About
from tracehub.formats.errors import PastLimit, UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.found import Found, Placed
from tracehub.formats.snakemake import efficiency, metadata
from tracehub.formats.snakemake.benchmarks import is_benchmark, read_benchmark
from tracehub.formats.snakemake.graph import is_graph, read_graph
from tracehub.formats.snakemake.log import FILE_STAMP, parse_log
from tracehub.formats.snakemake.run import build_workflow, describe
from tracehub.formats.snakemake.workdir import Workdir
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.problems import Problem

ABOUT = About(
    "Snakemake",
    records="The working directory, with `.snakemake` and any benchmarks",
    plan="a Snakemake dry run",
    large_files="snakemake",
    hidden_folders={".snakemake": ("log", "metadata", "incomplete")},
)
_STATE = "/.snakemake/"
_OPENINGS = ("Building DAG of jobs", "Job stats:", "Job counts:")
_is_log = re.compile(rf"^(?:\x1b\[[0-9;]{{0,20}}m)?(?:{'|'.join(_OPENINGS)})", re.MULTILINE).search
_was_executed = re.compile(r"Provided c|Provided remote|Select jobs|Finished job").search
_LOOSE_BENCHMARKS = (
    "no job in a log claims {count:,} of the Snakemake benchmarks, and a plain one does not name its rule: "
    "give the whole working directory with .snakemake/log, or run with --benchmark-extended"
)
_RAN_NOTHING = "the Snakemake log measures no work: its jobs were only touched (--touch) or only submitted"
_NO_RULES = (
    "the efficiency report names no rule, as the cluster stores no comments: give it with .snakemake/log"
)


def claims(file: File) -> str | None:
    head, path = file.head_text, f"/{file.name}"
    if metadata.FOLDER in path or (head.startswith("{") and '"rule":' in head and '"starttime":' in head):
        return "metadata"
    if f"{_STATE}incomplete/" in path:
        return "marker"
    if is_graph(file):
        return "graph"
    if FILE_STAMP.fullmatch(file.basename):
        return "log"
    if any(opening in head for opening in _OPENINGS) and _is_log(head):
        return "log" if _was_executed(head) else "dry run"
    if efficiency.find_header(file):
        return "efficiency report"
    return "benchmark" if is_benchmark(file) else None


def group(file: File) -> Hashable:
    """A benchmark can lie anywhere below its working directory, so `read` sorts the files out."""
    return file if file.role in ("graph", "dry run") and not file.source.in_folder else None


def read(files: list[File]) -> Iterator[Found]:
    for root, its_files in _by_workdir(files).items():
        yield from _read_workdir(root, its_files)


def _by_workdir(files: list[File]) -> dict[str, list[File]]:
    """A file goes with the nearest folder above it that has `.snakemake`, or else a log or metadata."""
    roots = {_home(file) for file in files if _STATE in f"/{file.name}"}
    roots |= {_home(f) for f in files if f.role in ("log", "metadata") and _root_above(f, roots) is None}
    workdirs: dict[str, list[File]] = defaultdict(list)
    for file in files:
        root = _root_above(file, roots)
        if root is None and file.role in ("benchmark", "efficiency report"):
            root = next(iter(roots)) if len(roots) == 1 else ""
        workdirs[file.folder if root is None else root].append(file)
    return workdirs


def _root_above(file: File, roots: set[str]) -> str | None:
    folder = _home(file)
    while folder not in roots and folder != posixpath.dirname(folder):
        folder = posixpath.dirname(folder)
    return folder if folder in roots else None


def _home(file: File) -> str:
    path = f"/{file.name}"
    return path[1 : path.rindex(_STATE)] if _STATE in path else file.folder


def _path_from(root: str, file: File) -> str:
    return file.name.removeprefix(f"{root}/")


def _read_workdir(root: str, files: list[File]) -> Iterator[Found]:
    workdir, records = Workdir(), []
    has_own_logs = any(FILE_STAMP.fullmatch(file.basename) for file in files)
    for file in files:
        try:
            if file.role == "metadata":
                records.append(metadata.read_record(file))
            elif file.role == "benchmark":
                workdir.measurements.benchmarks[_path_from(root, file)] = read_benchmark(file)
            elif file.role == "efficiency report":
                workdir.measurements.reports[file.name] = efficiency.read_report(file)
            elif file.role in ("log", "dry run"):
                yield from _add_log(workdir, file, has_own_logs)
        except PastLimit:
            raise
        except (UnreadableFile, InvalidWorkflow) as error:
            yield Problem("unreadable", error.cause, error.place, file.name)
    workdir.recorded = metadata.recorded_jobs(records)
    runs = workdir.runs(root or files[0].name)
    for run in runs:
        try:
            workflow = build_workflow(run)
        except InvalidWorkflow as error:
            yield Problem("invalid", error.cause, file=run.file, run_id=run.run_id)
        else:
            yield Placed(workflow, "", run.file)
            yield from (Problem("note", note, file=run.file) for note in describe(run, workflow))
    if loose := [file.name for file in files if _path_from(root, file) in workdir.measurements.benchmarks]:
        yield Problem("skipped", _LOOSE_BENCHMARKS.format(count=len(loose)), file=loose[0])
    yield from (Problem("skipped", _RAN_NOTHING, file=name) for name in workdir.touched)
    used = {run.file for run in runs} | set(workdir.touched)
    yield from (
        Problem("skipped", _NO_RULES, file=name) for name in workdir.measurements.reports if name not in used
    )
    leftovers = [name for name, _ in workdir.logs if name not in used]
    for file in (file for file in files if file.role == "graph"):
        if runs:
            leftovers.append(file.name)
        else:
            yield from _plan(file)
    for name in leftovers:
        yield Problem("skipped", "a Snakemake plan lies beside the runs: name it alone to use it", file=name)


def _add_log(workdir: Workdir, file: File, has_own_logs: bool) -> Iterator[Problem]:
    stamp = FILE_STAMP.fullmatch(file.basename)
    if has_own_logs and file.role == "log" and file.source.in_folder and not stamp:
        cause = "saved Snakemake output, such as a cluster job's, repeats what .snakemake/log holds"
        yield Problem("skipped", cause, file=file.name)
        return
    log = parse_log(file.lines())
    log.run_id = log.run_id or (stamp[1] if stamp else None)
    if log.ran_nothing:
        workdir.touched.append(file.name)
    elif log.jobs or (log.counts and not log.gave_up):
        workdir.logs.append((file.name, log))
        if file.source.path:
            workdir.paths[file.name] = file.source.path
    else:
        why = "all files were up to date" if log.up_to_date else "it ended before any job began"
        yield Problem("skipped", f"the Snakemake log shows no job: {why}", file=file.name)


def _plan(file: File) -> Iterator[Found]:
    try:
        plan = read_graph(file)
    except InvalidWorkflow as error:
        yield Problem("invalid", error.cause, error.place, file.name)
        return
    if not plan.tasks:
        yield Problem(
            "skipped", "the Snakemake graph shows no rule: use --dag or --rulegraph", file=file.name
        )
        return
    yield Placed(plan, "", file.name)
    note = "read a Snakemake graph as a plan. A dry run's output (snakemake -n) also has each job's requests"
    yield Problem("note", note, file=file.name)
    if not plan.edges_known:
        note = "the graph has no edges, as --d3dag shows none after a finished run: add --forceall"
        yield Problem("note", note, file=file.name)
