"""Sorting a folder's traces, reports and DAG files into runs."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from tracehub.formats.errors import PastLimit, UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.found import Found, Placed
from tracehub.formats.nextflow import seqera, trace
from tracehub.formats.nextflow.executions import RowParser
from tracehub.formats.nextflow.graph import ProcessGraph
from tracehub.formats.nextflow.report import parse_report
from tracehub.formats.nextflow.run import Run, build_plan, build_trace, describe
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.problems import Problem

_TIMESTAMP = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)[_T-](\d\d)-?(\d\d)-?(\d\d)(?!\d)")
_ROTATION = re.compile(r"\.(\d{1,9})(?:\.gz|\.zst)?$")
# Where a config asks the clock once for each file, their names differ by a moment.
_NAME_DRIFTS = [timedelta(seconds=seconds) for seconds in (0, 1, -1, 2, -2)]
# Mermaid leaves out a process that has no channels.
_LEAST_SHARE_IN_GRAPH = 0.8
_MOST_GRAPHS_TRIED = 20
_LOST_MARKS = (
    "the trace's sizes are unknown: under a locale with a decimal comma, old Nextflow wrote 1.8 GB as 18 GB. "
    "Give the report too, or set trace.raw = true"
)

Stamp = datetime | str


def read_folder(files: list[File]) -> Iterator[Found]:
    folder = _Folder()
    # A report is matched against the traces, so those come first.
    readers = {"trace": folder.add_trace, "report": folder.add_report, "graph": folder.add_graph}
    for role, add in readers.items():
        for file in (file for file in files if file.role == role):
            try:
                yield from add(file)
            except PastLimit:
                raise
            except (UnreadableFile, InvalidWorkflow) as error:
                yield Problem("unreadable", error.cause, error.place, file.name)
    yield from folder.workflows({file.name: position for position, file in enumerate(files)})


class _Folder:
    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._by_id: dict[str, Run] = {}
        self._by_stamp: dict[Stamp, list[Run]] = {}
        self._graphs: list[tuple[File, ProcessGraph]] = []

    def add_trace(self, file: File) -> Iterator[Problem]:
        unit, read_rows = ("task", seqera.read_rows) if file.starts_as_json else ("line", trace.read_rows)
        parser = RowParser(unit)
        executions = parser.parse(read_rows(file))
        if parser.sizes_lost_their_marks:
            executions = RowParser(unit, trusts_sizes=False).parse(read_rows(file))
            yield Problem("note", _LOST_MARKS, file=file.name)
        yield from parser.problems(file.name)
        if executions:
            lost = bool(parser.lost or file.damage)
            self._add_run(Run(file=file.name, executions=executions, found=["trace"], rows_lost=lost), file)
        elif not parser.lost:
            yield Problem(
                "skipped", "the Nextflow trace has a header and no rows: no task ended", file=file.name
            )

    def add_report(self, file: File) -> Iterator[Problem]:
        report = parse_report(file.read_text())
        parser = RowParser("task")
        executions = parser.parse(enumerate(report.rows or [], 1))
        yield from parser.problems(file.name)
        own = Run(file=file.name, executions=executions, found=["report"])
        own.succeeded, own.stubbed, own.test_profile = report.succeeded, report.stubbed, report.test_profile
        own.pipeline = report.pipeline
        if run := self._by_id.get(own.run_id or "") or self._named_alike(file, own):
            run.add_report(own)
            self._by_stamp.setdefault(_stamp(file), []).append(run)
        elif executions:
            self._add_run(own, file)
        else:
            cause = (
                "no task ended"
                if report.rows == []
                else "beyond report.maxTasks, use the trace (-with-trace)"
            )
            yield Problem("skipped", f"the Nextflow report lists no tasks: {cause}", file=file.name)

    def add_graph(self, file: File) -> Iterator[Problem]:
        graph = ProcessGraph(file.read_text().replace("\r", "\n"))
        if graph.processes:
            self._graphs.append((file, graph))
        else:
            yield Problem("skipped", "the Nextflow DAG file shows no process", file=file.name)

    def workflows(self, positions: dict[str, int]) -> Iterator[Found]:
        spare = self._pair_graphs()
        shutdown_expected = any(run.left_shutdown_files for run in self._runs)
        ended = {frozenset(run.processes) for run in self._runs if run.left_shutdown_files}
        for run in sorted(self._runs, key=lambda run: positions[run.file]):
            run.has_longer_sibling = not run.left_shutdown_files and any(run.processes < its for its in ended)
            if run.stubbed:
                yield Problem("skipped", "a run with -stub-run measures only the stubs", file=run.file)
                continue
            try:
                workflow = build_trace(run, shutdown_expected=shutdown_expected)
            except InvalidWorkflow as error:
                yield Problem("invalid", error.cause, file=run.file, run_id=run.run_id)
                continue
            yield Placed(workflow, "", run.file)
            yield from (Problem("note", note, file=run.file) for note in describe(run, workflow))
        for file, graph in spare:
            if self._runs:
                cause = "the DAG file is of none of the runs beside it: name it alone to use it as a plan"
                yield Problem("skipped", cause, file=file.name)
            else:
                yield from _plan(file, graph)

    def _add_run(self, run: Run, file: File) -> None:
        run.processes = {execution.process for execution in run.executions}
        self._runs.append(run)
        self._by_stamp.setdefault(_stamp(file), []).append(run)
        if run_id := run.run_id:
            self._by_id.setdefault(run_id, run)

    def _runs_named_like(self, file: File) -> list[Run]:
        stamp = _stamp(file)
        stamps: list[Stamp] = (
            [stamp + drift for drift in _NAME_DRIFTS] if isinstance(stamp, datetime) else [stamp]
        )
        return next((self._by_stamp[near] for near in stamps if near in self._by_stamp), [])

    def _named_alike(self, report: File, own: Run) -> Run | None:
        """The one trace that the report's name pairs it with, unless their tasks show two different runs."""
        runs = self._runs_named_like(report)
        if len(runs) != 1 or "report" in runs[0].found:
            return None
        ours, theirs = ({e.hash for e in run.executions if e.hash and not e.cached} for run in (own, runs[0]))
        return runs[0] if not (own.run_id and runs[0].run_id) or ours & theirs else None

    def _pair_graphs(self) -> list[tuple[File, ProcessGraph]]:
        """Pairs by name, then whatever is left by content. Returns the DAG files that belong to no run."""
        tried: Counter[Stamp | None] = Counter()

        def attach(graph: ProcessGraph, key: Stamp | None, runs: list[Run]) -> bool:
            tried[key] += 1
            return tried[key] <= _MOST_GRAPHS_TRIED and _attach(graph, runs)

        spare = [
            (f, graph) for f, graph in self._graphs if not attach(graph, _stamp(f), self._runs_named_like(f))
        ]
        # Among several runs, a timestamp that pairs with none is that of a run without a trace.
        several = len(self._runs) + len(self._graphs) > 2
        return [
            (file, graph)
            for file, graph in spare
            if (several and isinstance(_stamp(file), datetime)) or not attach(graph, None, self._runs)
        ]


def is_graph_of(graph: ProcessGraph, processes: set[str]) -> bool:
    return len(processes.intersection(graph.processes)) >= _LEAST_SHARE_IN_GRAPH * len(processes)


def _attach(graph: ProcessGraph, runs: list[Run]) -> bool:
    fitting = [run for run in runs if is_graph_of(graph, run.processes)]
    for run in fitting:
        if run.graph is None:
            run.graph = graph
            run.found.append("DAG")
    return bool(fitting)


def _plan(file: File, graph: ProcessGraph) -> Iterator[Found]:
    try:
        yield Placed(build_plan(graph), "", file.name)
    except InvalidWorkflow as error:
        yield Problem("invalid", error.cause, file=file.name)
    else:
        note = (
            f"read a Nextflow DAG file as a plan of {len(graph.processes):,} processes. It has no "
            "instance counts or requests: an earlier run's report (-with-report) has both"
        )
        yield Problem("note", note, file=file.name)


def _stamp(file: File) -> Stamp:
    """What the names of one run's files share: a timestamp, the number that rotation added, or nothing."""
    if timestamp := _TIMESTAMP.search(file.basename):
        try:
            return datetime.strptime("".join(timestamp.groups()), "%Y%m%d%H%M%S")
        except ValueError:
            return timestamp[0]
    rotation = _ROTATION.search(file.basename)
    return rotation[1] if rotation else ""
