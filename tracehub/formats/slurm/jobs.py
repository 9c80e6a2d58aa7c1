"""A job's or an array's rows as a workflow of one task."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from tracehub.formats import tables
from tracehub.formats.attempts import Attempt, build_task, earliest, elapsed, measures_a_launcher
from tracehub.formats.slurm import values
from tracehub.formats.slurm.names import Name, task_name
from tracehub.formats.slurm.table import Row
from tracehub.formats.slurm.values import cell
from tracehub.workflow.types import Metadata, Outcome, Requested, Status, Workflow

_OUTCOMES: dict[str, Outcome] = {
    "COMPLETED": "succeeded",
    "OUT_OF_MEMORY": "out_of_memory",
    "TIMEOUT": "timeout",
}
OWN_STEPS = ("batch", "extern")
_FINAL = {*_OUTCOMES, "FAILED", "CANCELLED", "DEADLINE"}


class Allocation(Struct, gc=False):
    """One job row, with what its steps add: an attempt at a job or an array's element."""

    job: str
    element: str
    name: str
    line: int
    task: Name | None = None
    user: str | None = None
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
    allocation.submit = cell(row, tables.moment, "submit")
    allocation.nodes = _count(row, "node", "nnodes", "allocnodes")
    cores = _count(row, "cpu", "alloccpus", "ncpus", "reqcpus")
    minutes = cell(row, values.size, "timelimitraw")
    time_limit = cell(row, values.duration, "timelimit") or (minutes and minutes * 60)
    memory, gpus = _requested_memory(row, cores, allocation.nodes), values.gpus(row, allocation.nodes)
    requested = Requested(cores, memory, time_limit or None, gpus)
    attempt = allocation.attempt = Attempt(requested=requested)
    if state in values.WAITING:
        return
    attempt.start, attempt.end = cell(row, tables.moment, "start"), cell(row, tables.moment, "end")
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
        attempt.memory_granted = values.tres(row, "mem", "alloctres") or requested.memory
        attempt.memory_peak = cell(row, values.size, "maxrss") or None
        if attempt.memory_peak:
            _count_processes(allocation, row, by_srun=False)


def _count_processes(allocation: Allocation, row: Row, *, by_srun: bool) -> None:
    """MaxRSS is that of a step's largest process, so sizing must know where there were several."""
    processes = cell(row, values.size, "ntasks")
    if processes is None:
        allocation.has_uncounted_step |= by_srun and cell(row, values.size, "alloccpus", "ncpus") != 1
    elif processes > 1:
        allocation.processes = max(processes, allocation.processes or 0)


def read_step_row(allocation: Allocation, row: Row) -> None:
    attempt = allocation.attempt
    if attempt is None:
        return
    step = (row.get("jobid") or row.get("jobidraw", "")).partition(".")[2]
    _count_processes(allocation, row, by_srun=not (step[:1].isalpha() or row.get("jobname") in OWN_STEPS))
    if step == "batch" and allocation.nodes is None:
        cores = cell(row, values.size, "alloccpus", "ncpus")
        allocation.has_other_nodes = 0 < (cores or 0) < (attempt.requested.cpu_cores or 0)
    attempt.memory_peak = max(cell(row, values.size, "maxrss") or 0, attempt.memory_peak or 0) or None
    if attempt.outcome == "failed" and cell(row, values.state, "state") == "OUT_OF_MEMORY":
        attempt.outcome = "out_of_memory"


def separate_runs(allocations: list[Allocation]) -> list[list[Allocation]]:
    """Listings that were joined repeat a job's rows, and a long one can hold two jobs of one number."""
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
    return allocation.state not in (*values.ACTIVE, *values.WAITING)


def to_workflow(allocations: list[Allocation]) -> Workflow:
    """A job that was requeued has several allocations, of which the last decides."""
    first = allocations[0]
    latest = {allocation.element: allocation for allocation in allocations}
    instances = {element: position for position, element in enumerate(latest)}
    attempts = []
    for allocation in allocations:
        attempt = allocation.attempt or Attempt()
        attempt.instance = instances[allocation.element]
        if moment := attempt.start or allocation.submit:
            attempt.execution_id = f"{allocation.job}_{allocation.element}@{moment:.0f}"
        if measures_a_launcher(attempt.runtime_s, attempt.cpu_mean_cores, attempt.memory_peak):
            attempt.cpu_mean_cores = attempt.memory_peak = None
            allocation.is_launcher = True
        attempts.append(attempt)
    start = earliest(attempt.start for attempt in attempts)
    name = first.task or task_name(first.name)
    task = build_task(name.task, attempts, start)
    task.instances = sum(map(values.element_count, latest))
    status = _status(allocation.state for allocation in latest.values())
    if status == "running":
        task.runtime_s = None
    elif len(attempts) == 1:
        # Unlike the end less the start, this leaves out a suspension, and a change of the clocks.
        task.runtime_s = attempts[0].runtime_s
    if first.state is None and task.measured:
        task.measured.outcome = None
    submit = earliest(allocation.submit for allocation in allocations)
    layout = {
        "machine_count": max(allocation.nodes or 0 for allocation in allocations),
        "process_count": max(allocation.processes or 0 for allocation in allocations),
    }
    metadata: Metadata = {key: int(count) for key, count in layout.items() if count}
    if any(map(_may_be_partial, allocations)):
        metadata["partial_peaks"] = True
    return Workflow(
        engine="slurm",
        run_id=f"{first.job}@{_mark(submit or start) or first.name or task.id}",
        status=status,
        started_at=start or (submit if task.measured else None),
        runtime_s=task.runtime_s if first.state else None,
        metadata=metadata,
        sampled_peaks=bool(task.measured and task.measured.memory_peak),
        job_key=name.job_key(first.user),
        positional_ids=not name.is_telling,
        tasks=[task],
    )


def _may_be_partial(allocation: Allocation) -> bool:
    """Whether a job that does not say how many processes or nodes it had may have had several."""
    attempt = allocation.attempt
    is_uncounted = bool(attempt and allocation.has_uncounted_step and may_be_one_of_several(attempt))
    return is_uncounted or allocation.has_other_nodes


def may_be_one_of_several(attempt: Attempt) -> bool:
    """Whether the peak may be that of one process among equals: two fit, and more than one core was busy."""
    busy = attempt.cpu_mean_cores or attempt.requested.cpu_cores or math.inf
    fit = (attempt.memory_granted or math.inf) / attempt.memory_peak if attempt.memory_peak else 0
    return busy > 1.1 and fit >= 2


def _mark(moment: float | None) -> str | None:
    """Slurm reuses its job numbers, so a run's id needs more."""
    return None if moment is None else f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S}"


def _status(states: Iterable[str | None]) -> Status:
    distinct = set(states)
    if distinct <= set(values.WAITING):
        return "planned"
    if distinct & {*values.WAITING, *values.ACTIVE, "REQUEUED"}:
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
