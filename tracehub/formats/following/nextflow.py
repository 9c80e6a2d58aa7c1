"""Following a Nextflow trace, which gains a row as each instance ends."""

import re
import time
from collections import defaultdict
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from tracehub.formats import nextflow
from tracehub.formats.attempts import elapsed
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.following.follower import Follower
from tracehub.formats.following.growing import GrowingFile, as_file, on_disk
from tracehub.formats.following.tally import Tally
from tracehub.formats.nextflow import ending, trace
from tracehub.formats.nextflow.executions import Execution, RowParser
from tracehub.formats.nextflow.folder import is_graph_of
from tracehub.formats.nextflow.graph import ProcessGraph
from tracehub.formats.nextflow.report import parse_report
from tracehub.formats.nextflow.run import Run, build_plan, build_trace, number_instances
from tracehub.formats.nextflow.size import run_size
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import Metadata, Status, Workflow

# The first tasks show the run's size. It is sought among so many rows, each time that they have grown by a tenth.
_ROWS_THAT_TELL_THE_SIZE, _GROWTH = 20_000, 1.1
# A bare trace that looks whole is, after so long a silence: where it ends by gathering its samples, and otherwise.
_SETTLED_S, _ABANDONED_S = 3600, 48 * 3600
_may_be_a_companion = re.compile(r".*\.(?:html|dot|mmd)(?:\.gz)?").fullmatch


class NextflowFollower(Follower):
    def __init__(self, path: Path) -> None:
        self.path, self._file = path, GrowingFile(path)
        self._header = b""
        self._tallies: dict[str, Tally[Execution]] = defaultdict(Tally)
        self._seen: set[object] = set()
        self._rows = self._highest_number = 0
        self._origin: float | None = None
        self._first_rows: list[Execution] = []
        self._size: Metadata = {}
        self._sized_at = 0
        self._last: Execution | None = None
        self._was_stopped = False
        self._under_way: set[object] = set()  # old versions of Nextflow list these too
        self._companions: dict[Path, tuple[float, ProcessGraph | bool | None]] = {}

    def read(self) -> bool:
        rows, companions = self._rows, dict(self._companions)
        for lines in self._file.appended():
            file = as_file(self.path.name, self._header + lines)
            if not self._header and (header := trace.find_header(file)):
                self._header = lines.splitlines(keepends=True)[header.line - 1]
            for execution in RowParser("line").parse(trace.read_rows(file)):
                self._add(execution)
        if self._first_rows and len(self._first_rows) > _GROWTH * self._sized_at:
            self._find_size()
        self._read_companions()
        return (rows, companions) != (self._rows, self._companions)

    def summary(self) -> Workflow | None:
        graph = self._graph
        if not self._rows:
            return None
        run = self._as_run()
        tasks = {task.id: task for task in run.tasks}
        shift = elapsed(self._origin, run.start_time) or 0
        for name, task in tasks.items():
            task.progress = self._tallies[name].progress(self._origin)
            if task.progress.done > task.instances:
                task.instances, task.input_bytes = task.progress.done, None
            if shift and task.measured and task.measured.start_offset_s:
                task.start_offset_s = (task.start_offset_s or 0) + shift
                task.measured.start_offset_s = [
                    each and each + shift for each in task.measured.start_offset_s
                ]
        if graph:
            outline = {task.id: task for task in build_plan(graph).tasks}
            tasks = outline | {
                name: replace(task, parents=outline[name].parents if name in outline else [])
                for name, task in tasks.items()
            }
        last_end = max(task.progress.last_end_s or 0 for task in tasks.values() if task.progress)
        return replace(
            run,
            status="running",
            started_at=self._origin,
            runtime_s=None,
            # A readable trace has the times of an unknown zone, so the clock is read from the file's last change.
            elapsed_s=None if self._lacks_a_clock else round(last_end + self._file.quiet_s, 1),
            observed_at=time.time(),
            metadata=self._size,
            tasks=list(tasks.values()),
        )

    def ending(self, *, has_nothing_left: bool | None) -> Status | None:
        if verdicts := [found for _, found in self._companions.values() if isinstance(found, bool)]:
            return "succeeded" if verdicts[-1] else "failed"
        if self._was_stopped:
            return "failed"
        if has_nothing_left or self._last is None:
            return "succeeded" if has_nothing_left else None
        if self._under_way:
            return None
        executions, graph = self._in_order(), self._graph
        has_gathered = ending.ends_by_gathering(executions)
        if not has_gathered and (has_nothing_left is False or self._highest_number > self._rows):
            return None
        # Nextflow writes the DAG file as it shuts down, after the trace's last row.
        written = self.path.stat().st_mtime
        is_drawn = any(found is graph and changed >= written for changed, found in self._companions.values())
        if (
            graph
            and is_drawn
            and graph.is_last(self._last.process)
            and not ending.lacks_its_summary(executions)
        ):
            return "succeeded"
        longest = max(tally.progress(None).longest_s or 0 for tally in self._tallies.values())
        is_whole = (
            has_gathered and self._rows > len(self._tallies) and not ending.lacks_its_summary(executions)
        )
        patience_s = (_SETTLED_S if is_whole else _ABANDONED_S) + 3 * longest
        return "succeeded" if self._file.quiet_s > patience_s else None

    @property
    def records(self) -> list[Path]:
        return [self.path, *(path for path, (_, found) in self._companions.items() if found is not None)]

    @property
    def _lacks_a_clock(self) -> bool:
        """`trace.fields` may leave out every time of day."""
        tallies = (tally.progress(None) for tally in self._tallies.values())
        return self._origin is None and any(each.done > each.cached for each in tallies)

    @property
    def _graph(self) -> ProcessGraph | None:
        """The newest that has the run's processes: a preview's, an earlier run's or, at the end, its own."""
        newest_first = sorted(self._companions.values(), key=lambda pair: -pair[0])
        graphs = (found for _, found in newest_first if isinstance(found, ProcessGraph))
        return next((graph for graph in graphs if is_graph_of(graph, set(self._tallies))), None)

    def _add(self, execution: Execution) -> None:
        if not execution.outcome:
            self._under_way.add(execution.hash or execution.number)
            return
        self._under_way.discard(execution.hash or execution.number)
        # A cached execution can be listed twice.
        if execution.cached and execution.hash and execution.execution_id in self._seen:
            return
        if execution.cached:
            self._seen.add(execution.execution_id)
        elif begun := execution.submitted or execution.start:
            self._origin = min(begun, self._origin or begun)
        self._tallies[execution.process].add(execution, execution)
        self._rows, self._last = self._rows + 1, execution
        self._highest_number = max(self._highest_number, int(execution.number or 0))
        self._was_stopped |= execution.aborted or execution.action == "TERMINATE"
        if self._rows <= _ROWS_THAT_TELL_THE_SIZE and not self._size:
            self._first_rows.append(execution)

    def _in_order(self) -> list[Execution]:
        samples = chain.from_iterable(tally.sample for tally in self._tallies.values())
        return sorted(samples, key=lambda execution: (execution.number or 0, execution.submitted or 0))

    def _as_run(self) -> Workflow:
        run = Run(file=self.path.name, executions=self._in_order(), found=["trace"], graph=self._graph)
        return build_trace(run, shutdown_expected=False)

    def _find_size(self) -> None:
        processes: dict[str, list[Execution]] = defaultdict(list)
        for execution in sorted(self._first_rows, key=lambda execution: execution.number or 0):
            processes[execution.process].append(execution)
        for executions in processes.values():
            number_instances(executions)
        self._size, self._sized_at = run_size(processes, is_whole=False), len(self._first_rows)
        if self._size or self._sized_at == _ROWS_THAT_TELL_THE_SIZE:
            self._first_rows = []

    def _read_companions(self) -> None:
        """DAG files and reports beside the trace, each once. Of a report, only how its run ended."""
        for path in filter(lambda path: _may_be_a_companion(path.name), self.path.parent.iterdir()):
            changed = path.stat().st_mtime
            if path not in self._companions or self._companions[path][0] != changed:
                self._companions[path] = changed, None
                with suppress(InvalidWorkflow, UnreadableFile):  # it may be half written
                    self._companions[path] = changed, self._companion(path, changed)

    def _companion(self, path: Path, changed: float) -> ProcessGraph | bool | None:
        file = on_disk(path)
        role = nextflow.claims(file)
        if role == "graph":
            return ProcessGraph(file.read_text())
        if role != "report" or changed < self.path.stat().st_mtime - _SETTLED_S:
            return None
        report = parse_report(file.read_text())
        hashes = {execution.hash for execution in self._in_order() if not execution.cached} - {""}
        if report.rows and hashes:
            return report.succeeded if any(row.get("hash") in hashes for row in report.rows) else None
        return report.succeeded if changed >= self.path.stat().st_mtime else None
