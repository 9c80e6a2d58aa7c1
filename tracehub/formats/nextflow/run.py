"""One run's executions, report and DAG file, as a workflow."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracehub.formats.attempts import build_task, earliest, elapsed, last_end
from tracehub.formats.nextflow.executions import Execution
from tracehub.formats.nextflow.graph import ProcessGraph
from tracehub.formats.nextflow.size import run_size
from tracehub.workflow.types import Status, Task, Workflow

ENGINE = "nextflow"
_SECONDS_TO_STOP = 30  # a cloud executor learns of a failure only when it next polls


class Run(Struct, kw_only=True):
    file: str
    executions: list[Execution]
    found: list[str]  # the kinds of file that it was read from
    processes: set[str] = set()
    succeeded: bool | None = None  # known from the report alone
    graph: ProcessGraph | None = None
    rows_lost: bool = False
    stubbed: bool = False
    test_profile: bool = False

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
        first = min(hashed, key=lambda e: (bool(e.cached), e.aborted, e.number or 0, e.hash), default=None)
        return ("resumed-" if first.cached else "") + first.hash.replace("/", "") if first else None

    @property
    def reached_shutdown(self) -> bool:
        """Nextflow writes the report and the DAG file last."""
        return self.succeeded is not None or self.graph is not None

    @property
    def may_lack_tasks(self) -> bool:
        """Tasks are numbered from 1. A gap is a task that had not ended, or that a `when` clause left out."""
        highest = max(execution.number or 0 for execution in self.executions)
        return self.rows_lost or (not self.reached_shutdown and highest > len(self.executions))


def build_plan(graph: ProcessGraph) -> Workflow:
    parents = graph.parents(set(graph.processes))
    tasks = [Task(id=process, parents=parents[process], tool=_tool(process)) for process in graph.processes]
    return Workflow(engine=ENGINE, status="planned", tasks=tasks)


def build_trace(run: Run, *, shutdown_expected: bool) -> Workflow:
    """`shutdown_expected` says that the folder's other runs left a report or a DAG file."""
    processes: dict[str, list[Execution]] = defaultdict(list)
    for execution in sorted(run.executions, key=lambda e: (e.number or 0, e.submitted or 0)):
        processes[execution.process].append(execution)
    fresh = [execution for execution in run.executions if not execution.cached]
    origin = earliest(time for execution in fresh for time in (execution.submitted, execution.start))
    parents = run.graph.parents(processes) if run.graph else {}
    tasks = []
    for process, executions in processes.items():
        _number_instances(executions)
        task = build_task(process, executions, origin)
        task.parents, task.tool = parents.get(process, []), _tool(process)
        tasks.append(task)
    resumed = len(fresh) < len(run.executions)
    status = _status(run, shutdown_expected)
    is_whole = not run.may_lack_tasks or (not run.rows_lost and _ends_by_gathering(run.executions))
    size = run_size(processes, is_whole=is_whole and status == "succeeded")
    return Workflow(
        engine=ENGINE,
        run_id=run.run_id,
        status=status,
        started_at=origin,
        runtime_s=None if resumed or run.may_lack_tasks else elapsed(origin, last_end(fresh)),
        metadata=size,
        resumed=resumed,
        test_profile=run.test_profile,
        edges_known=run.graph is not None,
        sampled_peaks=any(execution.sampled for execution in run.executions),
        tasks=tasks,
    )


def _ends_by_gathering(executions: Sequence[Execution]) -> bool:
    """Whether the last task is of no sample and alone in its process, and came after all the others."""
    *others, last = sorted(executions, key=lambda execution: execution.number or 0)
    is_alone = not any(e.process == last.process or (last.tag and e.tag == last.tag) for e in others)
    return is_alone and (last.submitted or 0) >= (last_end(others) or math.inf) - 1


def _tool(process: str) -> str:
    return process.rpartition(":")[2] or process


def _number_instances(executions: Sequence[Execution]) -> None:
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
        if execution.outcome != "succeeded" and execution.action in (None, "RETRY"):
            execution.action = None
            waiting.append(execution)


def _follows(execution: Execution, failure: Execution) -> bool:
    if execution.submitted is None or failure.end is None:
        return True
    # A readable `duration` is rounded to the second.
    return execution.submitted > failure.end - 1


def _status(run: Run, shutdown_expected: bool) -> Status:
    if run.succeeded is not None:
        return "succeeded" if run.succeeded else "failed"
    stopped_early = shutdown_expected and not run.reached_shutdown and run.may_lack_tasks
    return "failed" if stopped_early or _ended_by_failure(run.executions) else "succeeded"


def _ended_by_failure(executions: Sequence[Execution]) -> bool:
    """Nextflow submits nothing after a fatal failure, so one that the run outlived is of a kind it ignores."""
    failures = [e for e in executions if e.outcome != "succeeded" and e.action not in ("RETRY", "IGNORE")]
    last_submission = max((e.submitted or 0 for e in executions if not e.cached), default=0)
    ignoring = {e.process for e in failures if e.end and e.end + _SECONDS_TO_STOP < last_submission}
    return any(e.aborted or e.action or e.process not in ignoring for e in failures)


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
    if not any(execution.memory_peak for execution in run.executions):
        yield "memory was not measured: add peak_rss and %cpu to trace.fields, and give each container `ps`"
    if trace.resumed:
        yield "this run was resumed: cached executions count once, and its wall time is not the pipeline's"
    elif run.may_lack_tasks:
        yield "tasks may be missing, so the runtime is unknown: use -with-report, and upload once it ends"
