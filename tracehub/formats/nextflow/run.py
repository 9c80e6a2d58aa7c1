"""One run's executions, report and DAG file, as a workflow."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracehub.formats.attempts import LAUNCHERS, build_task, earliest, elapsed, last_end
from tracehub.formats.nextflow import ending
from tracehub.formats.nextflow.executions import Execution, without_repeats
from tracehub.formats.nextflow.graph import ProcessGraph
from tracehub.formats.nextflow.size import run_size
from tracehub.workflow.types import Pipeline, Progress, Status, Task, Workflow

ENGINE = "nextflow"


class Run(Struct, kw_only=True):
    file: str
    executions: list[Execution]
    found: list[str]  # the kinds of file that it was read from
    processes: set[str] = set()
    succeeded: bool | None = None  # known from the report alone
    graph: ProcessGraph | None = None
    rows_lost: bool = False
    has_longer_sibling: bool = False  # a run beside it has ended, with its processes and more
    stubbed: bool = False
    test_profile: bool = False
    pipeline: Pipeline | None = None

    def add_report(self, report: "Run") -> None:
        """The report has every field unrounded, but lacks those that a plugin added to the trace."""
        if "report" in self.found:
            return
        self.found.append("report")
        self.succeeded, self.stubbed, self.test_profile = (
            report.succeeded,
            report.stubbed,
            report.test_profile,
        )
        self.pipeline = report.pipeline
        if not report.executions:
            return
        by_number = self.executions[0].number is not None
        traced = {e.number if by_number else e.hash: e for e in self.executions}
        for execution in report.executions:
            if twin := traced.get(execution.number if by_number else execution.hash):
                execution.input_bytes = twin.input_bytes
                if twin.memory_granted != twin.requested.memory:
                    execution.memory_granted, execution.outcome = twin.memory_granted, twin.outcome
        self.executions, self.rows_lost = report.executions, False

    @property
    def run_id(self) -> str | None:
        """The first task that ran afresh. Its hash covers the session, and is in the trace and the report."""
        hashed = (execution for execution in self.executions if execution.hash)
        first = min(
            hashed,
            key=lambda e: (bool(e.cached), e.aborted or not e.outcome, e.number or 0, e.hash),
            default=None,
        )
        return ("resumed-" if first.cached else "") + first.hash.replace("/", "") if first else None

    @property
    def left_shutdown_files(self) -> bool:
        """Nextflow writes the report and the DAG file last."""
        return self.succeeded is not None or self.graph is not None

    @property
    def has_gaps(self) -> bool:
        """Tasks are numbered from 1. A gap is a task that had not ended, or that a `when` clause left out."""
        numbers = {execution.number or 0 for execution in self.executions}
        return self.rows_lost or max(numbers) > len(numbers)


def build_plan(graph: ProcessGraph) -> Workflow:
    parents = graph.parents(set(graph.processes))
    tasks = [Task(id=process, parents=parents[process], tool=tool_of(process)) for process in graph.processes]
    return Workflow(engine=ENGINE, status="planned", tasks=tasks)


def build_trace(run: Run, *, shutdown_expected: bool) -> Workflow:
    """`shutdown_expected` says that the folder's other runs left a report or a DAG file."""
    in_order = sorted(without_repeats(run.executions), key=lambda e: (e.number or 0, e.submitted or 0))
    processes: dict[str, list[Execution]] = defaultdict(list)
    for execution in in_order:
        processes[execution.process].append(execution)
    fresh = [execution for execution in in_order if not execution.cached]
    origin = earliest(time for execution in fresh for time in (execution.submitted, execution.start))
    parents = run.graph.parents(processes) if run.graph else {}
    tasks = []
    for process, executions in processes.items():
        number_instances(executions)
        task = build_task(process, executions, origin)
        task.parents, task.tool = parents.get(process, []), tool_of(process)
        if not all(execution.outcome for execution in executions):
            task.runtime_s = None
        tasks.append(task)
    resumed = len(fresh) < len(in_order)
    status = _status(run, in_order, shutdown_expected)
    for task in tasks if status == "running" else ():
        if not task.has_outcome:  # its rows are all under way
            task.progress = Progress(running=task.instances)
    lacks_tasks = status == "running" or _may_lack_tasks(run, in_order)
    is_whole = not lacks_tasks or (
        not (run.rows_lost or run.has_longer_sibling) and ending.ends_by_gathering(in_order)
    )
    size = run_size(processes, is_whole=is_whole and status == "succeeded")
    return Workflow(
        engine=ENGINE,
        run_id=run.run_id,
        status=status,
        status_inferred=run.succeeded is None,
        started_at=origin,
        runtime_s=None if resumed or lacks_tasks else elapsed(origin, last_end(fresh)),
        metadata=size,
        resumed=resumed,
        test_profile=run.test_profile,
        pipeline=run.pipeline,
        edges_known=run.graph is not None,
        sampled_peaks=any(execution.sampled for execution in run.executions),
        tasks=tasks,
    )


def tool_of(process: str) -> str:
    return process.rpartition(":")[2] or process


def number_instances(executions: Sequence[Execution]) -> None:
    """A retry has a new number and hash, but its instance's name. Names can repeat among instances."""
    # A scheduler that retries on its own leaves `attempt` at 1.
    attempts_counted = any((execution.attempt or 1) > 1 for execution in executions)
    failures: dict[tuple[str, float | None], deque[Execution]] = defaultdict(deque)
    instances = 0
    for execution in executions:
        waiting = failures[execution.name, execution.input_bytes]
        if waiting and (execution.attempt != 1 if attempts_counted else _follows(execution, waiting[0])):
            failure = waiting.popleft()
            failure.action = "RETRY"
            execution.instance, execution.is_retry = failure.instance, True
        else:
            execution.instance = instances
            instances += 1
        if execution.has_failed and execution.action in (None, "RETRY"):
            execution.action = None
            waiting.append(execution)


def _follows(execution: Execution, failure: Execution) -> bool:
    if execution.submitted is None or failure.end is None:
        return True
    # A readable `duration` is rounded to the second.
    return execution.submitted > failure.end - 1


def _status(run: Run, executions: list[Execution], shutdown_expected: bool) -> Status:
    if run.succeeded is not None:
        return "succeeded" if run.succeeded else "failed"
    if ending.ended_by_failure(executions):
        return "failed"
    if not _breaks_off(run, executions):
        return "succeeded"
    return "failed" if shutdown_expected and not run.left_shutdown_files else "running"


def _breaks_off(run: Run, executions: list[Execution]) -> bool:
    if not all(execution.outcome for execution in executions):
        return True
    if not (run.has_gaps or ending.stops_among_samples(executions)) or ending.ends_by_gathering(executions):
        return False
    # A DAG file shows that the run has ended, unless a preview or an earlier run left it.
    return run.graph is None or not run.graph.is_last(executions[-1].process)


def _may_lack_tasks(run: Run, executions: list[Execution]) -> bool:
    if run.rows_lost or run.succeeded is not None:
        return run.rows_lost
    if run.graph is None:
        is_early = ending.has_yet_to_gather(executions) or ending.lacks_its_summary(executions)
        return run.has_gaps or run.has_longer_sibling or is_early
    return not run.graph.is_last(executions[-1].process) and ending.has_yet_to_gather(executions)


def describe(run: Run, trace: Workflow) -> Iterator[str]:
    """What was found, what is missing, and how to have Nextflow record it."""
    yield (
        f"read a Nextflow run from its {', '.join(run.found)} (processes: {len(trace.tasks):,}, "
        f"instances: {sum(task.instances for task in trace.tasks):,})"
    )
    if not trace.edges_known:
        yield "no DAG file matches this run, so its edges are unknown: run Nextflow with -with-dag dag.dot"
    if not any(task.requested for task in trace.tasks):
        yield "requests are unknown: run with -with-report, or add cpus, memory and time to trace.fields"
    if any(execution.is_launcher for execution in run.executions):
        yield LAUNCHERS
    elif not any(execution.memory_peak for execution in run.executions):
        yield "memory was not measured: add peak_rss and %cpu to trace.fields, and give each container `ps`"
    if trace.resumed:
        yield "this run was resumed: cached executions count once, and its wall time is not the pipeline's"
    elif trace.runtime_s is None and trace.started_at is not None:
        yield "tasks may be missing, so the runtime is unknown: use -with-report, and upload once it ends"
