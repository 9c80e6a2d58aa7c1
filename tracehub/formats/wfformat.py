"""WfFormat 1.5, in which WfCommons publishes runs of Pegasus, Makeflow and Nextflow."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

import msgspec
from msgspec import Struct

from tracehub.formats import documents, tables
from tracehub.formats.about import About
from tracehub.formats.files import File
from tracehub.formats.found import Found
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Column, Measured, Metadata, Requested, Task, Workflow

ABOUT = About("WfFormat", records="An instance in JSON, as WfCommons publishes them")
_ENGINES = ("pegasus", "makeflow", "nextflow", "snakemake")
_TASKS = "workflow.specification.tasks"
_is_program = re.compile(r"[A-Za-z0-9][\w.+-]{0,99}", re.ASCII).fullmatch


class _Part(Struct, rename="camel", gc=False):
    pass


class _Specified(_Part):
    id: str
    name: str = ""
    parents: list[str] = []
    children: list[str] = []
    input_files: list[str] = []
    output_files: list[str] = []


class _File(_Part):
    id: str
    size_in_bytes: float | None = None


class _Specification(_Part):
    tasks: list[_Specified]
    files: list[_File] = []


class _Command(_Part):
    program: str = ""


class _Executed(_Part):
    id: str
    runtime_in_seconds: float | None = None
    command: _Command | None = None
    core_count: float | None = None
    avg_cpu: float | None = msgspec.field(default=None, name="avgCPU")
    memory_in_bytes: float | None = None
    machines: list[str] = []


class _Cpu(_Part):
    core_count: float | None = None


class _Machine(_Part):
    cpu: _Cpu | None = None


class _Execution(_Part):
    makespan_in_seconds: float | None = None
    executed_at: str = ""
    tasks: list[_Executed] = []
    machines: list[_Machine] = []


class _Workflow(_Part):
    specification: _Specification
    execution: _Execution | None = None


class _System(_Part):
    name: str = ""


class _Instance(_Part):
    workflow: _Workflow
    name: str = ""
    runtime_system: _System | None = None


_DECODER = msgspec.json.Decoder(_Instance)


def claims(file: File) -> str | None:
    head = file.head
    if not head.lstrip().startswith(b"{") or not re.search(rb'"workflow"\s*:\s*\{', head):
        return None
    return "instance" if re.search(rb'"(schemaVersion|specification|makespanInSeconds)"\s*:', head) else None


def read(files: list[File]) -> Iterator[Found]:
    (file,) = files
    if re.search(rb'"schemaVersion"\s*:\s*"(0\.\d|1\.[0-4])"', file.head):
        yield Problem("unreadable", "WfFormat before 1.5 is not read: migrate it with WfFormat's own tool")
        return
    try:
        workflow = _to_workflow(documents.decode(file.read_bytes(), _DECODER))
    except InvalidWorkflow as error:
        is_malformed = isinstance(error, documents.Malformed)
        yield Problem("unreadable" if is_malformed else "invalid", error.cause, error.place)
        return
    yield workflow
    if workflow.status == "planned":
        yield Problem("note", "the instance has no execution, so it is a plan")
    elif not any(task.measured and task.measured.memory_peak for task in workflow.tasks):
        yield Problem("note", "the run has no memoryInBytes, so it teaches time and CPU but not memory")


def _to_workflow(instance: _Instance) -> Workflow:
    specification, execution = instance.workflow.specification, instance.workflow.execution or _Execution()
    system = instance.runtime_system.name.lower() if instance.runtime_system else ""
    engine = next((name for name in _ENGINES if name in system), "wfformat")
    executed = {task.id: task for task in execution.tasks}
    sizes = {file.id: file.size_in_bytes for file in specification.files}
    parents = _parents(specification.tasks)
    depths = _depths(parents)
    members: dict[tuple[int, str, str | None], list[_Specified]] = {}
    for task in specification.tasks:
        members.setdefault((depths[task.id], *_kind(task, executed.get(task.id), engine)), []).append(task)
    tasks: list[Task] = []
    merged_into: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for (_, kind, tool), alike in sorted(members.items(), key=lambda item: item[0][:2]):
        # Counting a kind's repeats, rather than naming its depth, keeps ids the same across sizes.
        repeats[kind] += 1
        name = kind if repeats[kind] == 1 else f"{kind} #{repeats[kind]}"
        merged_into |= {task.id: name for task in alike}
        its_parents = sorted({merged_into[parent] for task in alike for parent in parents[task.id]})
        inputs = [_total([sizes.get(file) for file in set(task.input_files)]) for task in alike]
        tasks.append(Task(name, its_parents, len(alike), tool, input_bytes=_known(inputs)))
        _add_execution(tasks[-1], [executed.get(task.id) or _Executed(task.id) for task in alike])
    return Workflow(
        engine=engine,
        run_id=f"{instance.name} {execution.executed_at}".strip() if execution.executed_at else None,
        status="succeeded" if instance.workflow.execution else "planned",
        started_at=_start(execution.executed_at),
        runtime_s=execution.makespan_in_seconds,
        metadata=_metadata(specification, execution, sizes),
        tasks=tasks,
    )


def _parents(tasks: list[_Specified]) -> dict[str, set[str]]:
    parents: dict[str, set[str]] = {}
    for position, task in enumerate(tasks):
        if task.id in parents:
            raise InvalidWorkflow("repeated id", field=f"{_TASKS}[{position}].id")
        parents[task.id] = set(task.parents)
    for position, task in enumerate(tasks):
        for field, relative, ids in (
            ("parents", "parent", task.parents),
            ("children", "child", task.children),
        ):
            if not all(other in parents for other in ids):
                cause = f"unknown {relative}: no task has this id"
                raise InvalidWorkflow(cause, field=f"{_TASKS}[{position}].{field}")
        for child in task.children:
            parents[child].add(task.id)
    return parents


def _depths(parents: dict[str, set[str]]) -> dict[str, int]:
    depths: dict[str, int] = {}
    try:
        for task in TopologicalSorter({task: sorted(its) for task, its in parents.items()}).static_order():
            depths[task] = 1 + max((depths[parent] for parent in parents[task]), default=-1)
    except CycleError as cycle:
        position = list(parents).index(cycle.args[1][0])
        raise InvalidWorkflow("the tasks form a cycle", field=f"{_TASKS}[{position}].parents") from None
    return depths


def _kind(task: _Specified, executed: _Executed | None, engine: str) -> tuple[str, str | None]:
    """What a task shares with its like, and its tool. Its own name can hold a sample's."""
    if engine == "nextflow":
        # Here `program` is a whole script. Nextflow itself joins a process's names with colons.
        process = (task.name or task.id).partition(" (")[0].replace(".", ":")
        tool = process.rpartition(":")[2]
        return process, tool if task.name and _is_program(tool) else None
    command = executed.command.program.split() if executed and executed.command else []
    program = re.split(r"[/\\]", command[0])[-1] if command else ""
    if _is_program(program):
        return program, program
    return re.sub(r"_(ID)?\d+$", "", task.name or task.id), None


def _add_execution(task: Task, runs: list[_Executed]) -> None:
    measured = Measured(
        runtime_s=_known([run.runtime_in_seconds for run in runs]),
        cpu_mean_cores=_known([None if run.avg_cpu is None else run.avg_cpu / 100 for run in runs]),
        memory_peak=_known([run.memory_in_bytes or None for run in runs]),
    )
    task.measured = measured if measured.columns else None
    if cores := max(run.core_count or 0 for run in runs):
        task.requested = Requested(cpu_cores=cores)
    # The format gives no starts, so only a single instance's span is known.
    if len(runs) == 1:
        task.runtime_s = runs[0].runtime_in_seconds


def _metadata(
    specification: _Specification, execution: _Execution, sizes: dict[str, float | None]
) -> Metadata:
    used = {file for task in specification.tasks for file in task.input_files}
    made = {file for task in specification.tasks for file in task.output_files}
    machines = len(execution.machines) or len({name for task in execution.tasks for name in task.machines})
    facts = {"input_bytes": _total([sizes.get(file) for file in used - made]), "machine_count": machines}
    cores = [machine.cpu.core_count or 0 if machine.cpu else 0 for machine in execution.machines]
    facts["machine_cores"] = sum(cores) / len(cores) if min(cores, default=0) >= 1 else None
    return {key: int(value) for key, value in facts.items() if value}


def _known(column: Column) -> Column | None:
    return column if any(value is not None for value in column) else None


def _total(sizes: Column) -> float | None:
    known = [size for size in sizes if size is not None]
    return sum(sorted(known)) if known else None


def _start(text: str) -> float | None:
    with suppress(ValueError):
        # Some published Pegasus runs have the month first: 03-23-21T06:04:36Z.
        return tables.moment(re.sub(r"^(\d\d-\d\d)-(\d\d)T", r"20\2-\1T", text))
    return None
