"""A job's or an array's rows as a workflow of one task."""

import math
import time
from functools import lru_cache

from msgspec import Struct

from tracehub.formats.attempts import Attempt, build_task, elapsed, measures_a_launcher
from tracehub.formats.slurm import values
from tracehub.formats.slurm.names import Name, job_key, task_name
from tracehub.formats.slurm.table import Row
from tracehub.formats.slurm.values import cell, first_cell
from tracehub.workflow.types import NO_REQUEST, Measured, Metadata, Outcome, Requested, Status, Task, Workflow

_OUTCOMES: dict[str, Outcome] = {
    "COMPLETED": "succeeded",
    "OUT_OF_MEMORY": "out_of_memory",
    "TIMEOUT": "timeout",
}
OWN_STEPS = ("batch", "extern")
_FINAL = {*_OUTCOMES, "FAILED", "CANCELLED", "DEADLINE"}
_UNDER_WAY = {*values.WAITING, *values.ACTIVE}
_REQUEST_COLUMNS = (
    *("nnodes", "allocnodes", "alloccpus", "ncpus", "reqcpus", "timelimit", "timelimitraw", "reqmem"),
    *("alloctres", "reqtres", "reqgres", "allocgres"),
)


class Allocation(Struct, gc=False, array_like=True):
    """One job row, with what its steps add: an attempt at a job or an array's element."""

    job: str
    element: str
    name: str
    line: int
    task: Name | None = None
    user: str | None = None
    account: str | None = None
    state: str | None = None
    submit: float | None = None
    nodes: float | None = None
    processes: float | None = None  # of its widest step, where that has several
    has_uncounted_step: bool = False  # one that srun started, with no NTasks
    has_other_nodes: bool = False  # its batch step, which has all cores of the first node, has only some
    is_launcher: bool = False
    attempt: Attempt | None = None
    fault: tuple[str, str] | None = None  # cause and place


def read_job_row(allocation: Allocation, row: Row) -> None:
    allocation.task = task_name(allocation.name, row.get("comment", ""), row.get("submitline", ""))
    state = allocation.state = cell(row, values.state, "state")
    allocation.user = row.get("user") or row.get("uid") or None
    allocation.account = row.get("account") or None
    allocation.submit = cell(row, values.moment, "submit")
    requested, allocation.nodes, granted = _request(*map(row.get, _REQUEST_COLUMNS))
    attempt = allocation.attempt = Attempt(requested=requested)
    if state in values.WAITING:
        return
    attempt.start, attempt.end = cell(row, values.moment, "start"), cell(row, values.moment, "end")
    runtime = cell(row, values.duration, "elapsed")
    if runtime is None:
        runtime = cell(row, values.size, "elapsedraw")
    if runtime is None:
        runtime = elapsed(attempt.start, attempt.end)
    if state == "CANCELLED" and runtime == 0:
        attempt.start = attempt.end = None
    elif state not in values.ACTIVE:
        attempt.outcome = _OUTCOMES.get(state or "COMPLETED", "failed")
        attempt.runtime_s = runtime
        if attempt.end is None and attempt.start is not None and runtime is not None:
            attempt.end = attempt.start + runtime
        # No CPU time at all means that none was recorded.
        cpu_time = cell(row, values.duration, "totalcpu")
        attempt.cpu_mean_cores = cpu_time / runtime if cpu_time and runtime else None
        attempt.memory_granted = granted
        attempt.memory_peak = cell(row, values.size, "maxrss") or None
        if attempt.memory_peak:
            _count_processes(allocation, row, by_srun=False)


@lru_cache(maxsize=4096)
def _request(*cells: str | None) -> tuple[Requested, float | None, float | None]:
    """With the nodes, and the memory granted. A centre's jobs share few requests, so each is parsed once."""
    row = {column: text for column, text in zip(_REQUEST_COLUMNS, cells, strict=True) if text}
    nodes = _count(row, "node", "nnodes", "allocnodes")
    cores = _count(row, "cpu", "alloccpus", "ncpus", "reqcpus")
    minutes = cell(row, values.size, "timelimitraw")
    time_limit = cell(row, values.duration, "timelimit") or (minutes and minutes * 60)
    memory = _requested_memory(row, cores, nodes)
    requested = Requested(cores, memory, time_limit or None, values.gpus(row, nodes))
    return requested, nodes, values.tres(row, "mem", "alloctres") or memory


def _count_processes(allocation: Allocation, row: Row, *, by_srun: bool) -> None:
    """MaxRSS is that of a step's largest process, so sizing must know where there were several."""
    processes = cell(row, values.size, "ntasks")
    if processes is None:
        allocation.has_uncounted_step |= by_srun and first_cell(row, values.size, "alloccpus", "ncpus") != 1
    elif processes > 1:
        allocation.processes = max(processes, allocation.processes or 0)


def read_step_row(allocation: Allocation, row: Row, step: str) -> None:
    attempt = allocation.attempt
    if attempt is None:
        return
    if row.get("ntasks") != "1":
        _count_processes(allocation, row, by_srun=not (step[:1].isalpha() or row.get("jobname") in OWN_STEPS))
    if step == "batch" and allocation.nodes is None:
        cores = first_cell(row, values.size, "alloccpus", "ncpus")
        allocation.has_other_nodes = 0 < (cores or 0) < (attempt.requested.cpu_cores or 0)
    if (peak := cell(row, values.size, "maxrss")) and peak > (attempt.memory_peak or 0):
        attempt.memory_peak = peak
    if attempt.outcome == "failed" and cell(row, values.state, "state") == "OUT_OF_MEMORY":
        attempt.outcome = "out_of_memory"


def separate_runs(allocations: list[Allocation]) -> list[list[Allocation]]:
    """Listings that were joined repeat a job's rows, and a long one can hold two jobs of one number."""
    if len(allocations) == 1:
        return [allocations]
    runs: list[dict[str, dict[object, Allocation]]] = [{}]
    for allocation in allocations:
        key, earlier = _attempt_key(allocation), runs[-1].get(allocation.element, {})
        last = earlier[next(reversed(earlier))] if earlier else None
        if last and key not in earlier:
            if last.submit == allocation.submit and not _has_ended(last):
                earlier.popitem()
            elif last.submit == allocation.submit and not _has_ended(allocation) and last.state in _FINAL:
                continue
            # Requeueing resets the time of submission.
            elif last.state in _FINAL:
                runs.append({})
        runs[-1].setdefault(allocation.element, {})[key] = allocation
    return [[allocation for tries in run.values() for allocation in tries.values()] for run in runs]


def _attempt_key(allocation: Allocation) -> object:
    """Without times, only how they ended tells a requeued job's attempts apart."""
    attempt = allocation.attempt or Attempt()
    if not _has_ended(allocation):
        return allocation.submit
    return allocation.submit, attempt.start or (allocation.state, attempt.runtime_s)


def _has_ended(allocation: Allocation) -> bool:
    return allocation.state not in _UNDER_WAY


def to_workflow(allocations: list[Allocation]) -> Workflow:
    """A job that was requeued has several allocations, of which the last decides."""
    first = allocations[0]
    name = first.task or task_name(first.name)
    states: dict[str, str | None] = {}
    instances: dict[str, int] = {}
    attempts = []
    submit = start = None
    nodes = processes = 0.0
    is_partial = False
    for allocation in allocations:
        attempt = allocation.attempt or Attempt()
        attempt.instance = instances.setdefault(allocation.element, len(instances))
        states[allocation.element] = allocation.state
        if moment := attempt.start or allocation.submit:
            attempt.execution_id = f"{allocation.job}_{allocation.element}@{round(moment)}"
        if measures_a_launcher(attempt.runtime_s, attempt.cpu_mean_cores, attempt.memory_peak):
            attempt.cpu_mean_cores = attempt.memory_peak = None
            allocation.is_launcher = True
        attempts.append(attempt)
        submit, start = _earlier(submit, allocation.submit), _earlier(start, attempt.start)
        if allocation.nodes and allocation.nodes > nodes:
            nodes = allocation.nodes
        if allocation.processes and allocation.processes > processes:
            processes = allocation.processes
        is_partial = is_partial or _may_be_partial(allocation)
    task = lone_task(name.task, attempt) if len(attempts) == 1 else build_task(name.task, attempts, start)
    if first.element or len(states) > 1:
        task.instances = sum(map(values.element_count, states))
    status = _status(frozenset(states.values()))
    if status == "running":
        task.runtime_s = None
    if first.state is None and task.measured:
        task.measured.outcome = None
    metadata: Metadata = {"machine_count": int(nodes)} if nodes else {}
    if processes:
        metadata["process_count"] = int(processes)
    if is_partial:
        metadata["partial_peaks"] = True
    return Workflow(
        engine="slurm",
        run_id=f"{first.job}@{_mark(submit or start) or first.name or task.id}",
        status=status,
        started_at=start or (submit if task.measured else None),
        runtime_s=task.runtime_s if first.state else None,
        memory_unit="bytes",
        metadata=metadata,
        sampled_peaks=bool(task.measured and task.measured.memory_peak),
        job_key=job_key(name, first.user),
        positional_ids=not name.is_telling,
        tasks=[task],
    )


def lone_task(name: str, attempt: Attempt) -> Task:
    """What `build_task` makes of one attempt, in a tenth of its time. Most jobs have just one."""
    task = Task(name, [], 1, requested=None if attempt.requested == NO_REQUEST else attempt.requested)
    if attempt.outcome:
        # Unlike the end less the start, this leaves out a suspension, and a change of the clocks.
        task.runtime_s = attempt.runtime_s
        task.start_offset_s = None if attempt.start is None else 0.0
        task.measured = Measured(
            runtime_s=None if attempt.runtime_s is None else [attempt.runtime_s],
            cpu_mean_cores=None if attempt.cpu_mean_cores is None else [attempt.cpu_mean_cores],
            memory_peak=None if attempt.memory_peak is None else [attempt.memory_peak],
            memory_granted=None if attempt.memory_granted is None else [attempt.memory_granted],
            outcome=[attempt.outcome],
            instance=[0],
            execution_id=None if attempt.execution_id is None else [attempt.execution_id],
            start_offset_s=None if attempt.start is None else [0.0],
        )
    return task


def _earlier(one: float | None, other: float | None) -> float | None:
    return other if one is None or (other is not None and other < one) else one


def _may_be_partial(allocation: Allocation) -> bool:
    """Whether a job that does not say how many processes or nodes it had may have had several."""
    attempt = allocation.attempt
    is_uncounted = allocation.has_uncounted_step and attempt is not None and may_be_one_of_several(attempt)
    return is_uncounted or allocation.has_other_nodes


def may_be_one_of_several(attempt: Attempt) -> bool:
    """Whether the peak may be that of one process among equals: two fit, and more than one core was busy."""
    busy = attempt.cpu_mean_cores or attempt.requested.cpu_cores or math.inf
    fit = (attempt.memory_granted or math.inf) / attempt.memory_peak if attempt.memory_peak else 0
    return busy > 1.1 and fit >= 2


def _mark(moment: float | None) -> str | None:
    """Slurm reuses its job numbers, so a run's id needs more."""
    return None if moment is None else time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))


@lru_cache(maxsize=1024)
def _status(distinct: frozenset[str | None]) -> Status:
    if distinct <= set(values.WAITING):
        return "planned"
    if distinct & {*_UNDER_WAY, "REQUEUED"}:
        return "running"
    return "succeeded" if distinct <= {"COMPLETED", None} else "failed"


def _count(row: Row, resource: str, *columns: str) -> float | None:
    # What is allocated is 0 until the job starts.
    counts = (cell(row, values.size, column) for column in columns)
    return next(filter(None, counts), None) or values.tres(row, resource, "alloctres", "reqtres")


def _requested_memory(row: Row, cores: float | None, nodes: float | None) -> float | None:
    amount, scope = cell(row, values.memory_request, "reqmem") or (0, "")
    total = amount * {"c": cores or 0, "n": nodes or 1}.get(scope, 1)
    return total or values.tres(row, "mem", "reqtres", "alloctres") or None
