"""The rules of the native format that its types cannot express. No message quotes a user's text."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import count

from msgspec import Struct
from msgspec.structs import asdict, astuple

from tracehub.workflow import limits
from tracehub.workflow.dag import Dag, build_dag
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.executors import Executors
from tracehub.workflow.metadata_values import AMOUNT_KEYS, amount_fault, number_fault
from tracehub.workflow.pseudonyms import is_pseudonym
from tracehub.workflow.types import Measured, Task, Workflow

_ENGINE = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._+-]{0,39}")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_NOT_AMOUNTS = {"outcome", "execution_id", "cached"}
# Every release has stored these as numbers.
_ALWAYS_NUMBERS = {"input_bytes", "machine_count"}


def check(workflow: Workflow, *, stored: bool = False) -> Dag:
    """The workflow's DAG, or `InvalidWorkflow` with the first fault's cause and place."""
    if not workflow.tasks:
        raise InvalidWorkflow("a workflow needs at least one task", field="tasks")
    if len(workflow.tasks) > limits.MAX_TASKS:
        raise InvalidWorkflow(f"more than the limit of {limits.MAX_TASKS:,} tasks", field="tasks")
    if not _ENGINE.fullmatch(workflow.engine):
        raise InvalidWorkflow("an engine's name is 1 to 40 letters, digits, spaces or ._+-", field="engine")
    if workflow.run_id is not None:
        _check_name(workflow.run_id, None, "run_id")
    if workflow.job_key is not None:
        _check_name(workflow.job_key, None, "job_key")
    _check_amount(workflow.runtime_s, None, "runtime_s")
    _check_amount(workflow.elapsed_s, None, "elapsed_s")
    _check_amount(workflow.observed_at, None, "observed_at")
    _check_start(workflow)
    check_metadata(workflow.metadata, stored=stored or workflow.exported is not None)
    if workflow.executors:
        _check_executors(workflow.executors)
    if workflow.exported:
        check_tags(workflow.exported.tags)
        if workflow.exported.run_key is not None and not is_pseudonym(workflow.exported.run_key):
            raise InvalidWorkflow("this is not a key that a hub wrote", field="exported.run_key")
    attempts = sum(map(_check_task, workflow.tasks, count()))
    if attempts > limits.MAX_ATTEMPTS:
        raise InvalidWorkflow(
            f"more than the limit of {limits.MAX_ATTEMPTS:,} measured attempts", field="tasks"
        )
    if workflow.pseudonym_key_id is not None:
        _check_pseudonyms(workflow)
    return build_dag(workflow.tasks)


def check_tags(tags: Collection[str]) -> None:
    most, longest = limits.MAX_TAGS, limits.MAX_TAG_LENGTH
    if len(tags) > most or any(len(tag) > longest or not tag.isprintable() for tag in tags):
        raise InvalidWorkflow(
            f"at most {most} tags, each one line of at most {longest} characters", field="tags"
        )


def check_metadata(metadata: Mapping[str, object], *, stored: bool = False) -> None:
    """What is `stored` already may hold odd amounts, such as 0 machines, and must still open and change."""
    if len(metadata) > limits.MAX_METADATA_KEYS:
        raise InvalidWorkflow(
            f"more than the limit of {limits.MAX_METADATA_KEYS} metadata keys", field="metadata"
        )
    for key, value in metadata.items():
        if not 0 < len(key) <= limits.MAX_METADATA_KEY_LENGTH or _CONTROL_CHARACTER.search(key):
            cause = f"a key is one line of 1 to {limits.MAX_METADATA_KEY_LENGTH} characters"
            raise InvalidWorkflow(cause, field="metadata")
        # Metadata is shared as written, so its keys may be named.
        field = f"metadata.{key}"
        if key in (_ALWAYS_NUMBERS if stored else AMOUNT_KEYS):
            if fault := number_fault(value) if stored else amount_fault(key, value):
                raise InvalidWorkflow(fault, field=field)
        elif isinstance(value, str):
            if len(value) > limits.MAX_METADATA_TEXT_LENGTH or _CONTROL_CHARACTER.search(value):
                cause = f"a text is one line of at most {limits.MAX_METADATA_TEXT_LENGTH} characters"
                raise InvalidWorkflow(cause, field=field)
        elif not isinstance(value, int | float) or not abs(value) <= limits.MAX_NUMBER:
            raise InvalidWorkflow("must be a finite number or a short text", field=field)


def _check_start(workflow: Workflow) -> None:
    try:
        start = workflow.start_time
    except (ValueError, OverflowError):
        raise InvalidWorkflow("must be Unix seconds or an ISO 8601 time", field="started_at") from None
    _check_amount(start, None, "started_at")
    if start is not None and start > limits.MAX_START_TIME:
        raise InvalidWorkflow("lies after the year 3000: is it in milliseconds?", field="started_at")


def _check_task(task: Task, index: int) -> int:
    """The number of attempts that the task measured."""
    _check_name(task.id, index, "id")
    if task.tool is not None:
        _check_name(task.tool, index, "tool")
    if not 1 <= task.instances <= limits.MAX_INSTANCES:
        problem = "is negative" if task.instances < 0 else "is out of range"
        cause = f"{problem}: a task has 1 to {limits.MAX_INSTANCES:,} instances"
        raise InvalidWorkflow(cause, task_index=index, field="instances")
    _check_amount(task.runtime_s, index, "runtime_s")
    _check_amount(task.start_offset_s, index, "start_offset_s")
    if requested := task.requested:
        _check_amount(requested.cpu_cores, index, "requested.cpu_cores")
        _check_amount(requested.memory, index, "requested.memory")
        _check_amount(requested.runtime_s, index, "requested.runtime_s")
        _check_amount(requested.gpus, index, "requested.gpus")
    if progress := task.progress:
        for name in progress.__struct_fields__:
            _check_amount(getattr(progress, name), index, f"progress.{name}")
        if not progress.cached <= progress.done <= limits.MAX_INSTANCES:
            cause = f"is at least `cached`, and at most {limits.MAX_INSTANCES:,}"
            raise InvalidWorkflow(cause, task_index=index, field="progress.done")
    if task.input_bytes is not None:
        if len(task.input_bytes) != task.instances:
            cause = f"needs one entry an instance: {len(task.input_bytes)} for {task.instances}"
            raise InvalidWorkflow(cause, task_index=index, field="input_bytes")
        _check_amounts(task.input_bytes, index, "input_bytes")
    if task.metrics:
        _check_fields(task.metrics, index, "metrics")
    return _check_measured(task.measured, task.instances, index) if task.measured else 0


def _check_executors(executors: Executors) -> None:
    _check_fields(executors, None, "executors")
    for name in ("count", "cores", "requested_count", "shuffle_partitions"):
        if (value := getattr(executors, name)) is not None and not 1 <= value <= limits.MAX_INSTANCES:
            raise InvalidWorkflow(f"must be 1 to {limits.MAX_INSTANCES:,}", field=f"executors.{name}")
    if executors.memory_fraction is not None and not 0.01 <= executors.memory_fraction <= 1:
        raise InvalidWorkflow("must be 0.01 to 1", field="executors.memory_fraction")


def _check_fields(amounts: Struct, task_index: int | None, field: str) -> None:
    for name, value in asdict(amounts).items():
        if isinstance(value, Struct):
            _check_fields(value, task_index, f"{field}.{name}")
        elif not isinstance(value, str):
            _check_amount(value, task_index, f"{field}.{name}")


def _check_measured(measured: Measured, instances: int, index: int) -> int:
    attempts, most = measured.attempts, limits.MAX_NUMBER
    for name, column in zip(measured.__struct_fields__, astuple(measured), strict=True):
        if column is None:
            continue
        if len(column) != attempts:
            cause = f"columns must be of equal length: {len(column)} entries beside {attempts}"
            raise InvalidWorkflow(cause, task_index=index, field=f"measured.{name}")
        if name not in _NOT_AMOUNTS:
            # A call for each column would take most of the time of checking a one-attempt job.
            for value in column:
                if value is not None and not 0 <= value <= most:
                    _check_amounts(column, index, f"measured.{name}")
    if measured.instance and any(measured.instance) and max(filter(None, measured.instance)) >= instances:
        cause = f"counts from 0, so it must be below the task's {instances} instances"
        raise InvalidWorkflow(cause, task_index=index, field="measured.instance")
    return attempts


def _check_name(name: str, task_index: int | None, field: str) -> None:
    if not 0 < len(name) <= limits.MAX_NAME_LENGTH or (
        not name.isprintable() and _CONTROL_CHARACTER.search(name)
    ):
        cause = f"must be one line of 1 to {limits.MAX_NAME_LENGTH} characters"
        raise InvalidWorkflow(cause, task_index=task_index, field=field)


def _check_amount(value: float | None, task_index: int | None, field: str) -> None:
    if value is not None and not 0 <= value <= limits.MAX_NUMBER:
        cause = "must not be negative" if value < 0 else f"must be finite, and at most {limits.MAX_NUMBER:g}"
        raise InvalidWorkflow(cause, task_index=task_index, field=field)


def _check_amounts(values: Iterable[float | None], task_index: int, field: str) -> None:
    for position, value in enumerate(values):
        if value is not None and not 0 <= value <= limits.MAX_NUMBER:
            _check_amount(value, task_index, f"{field}[{position}]")


def _check_pseudonyms(workflow: Workflow) -> None:
    cause = "pseudonym_key_id is set, but this is not a pseudonym"
    for field in ("pseudonym_key_id", "run_id", "job_key"):
        if (name := getattr(workflow, field)) is not None and not is_pseudonym(name):
            raise InvalidWorkflow(cause, field=field)
    for index, task in enumerate(workflow.tasks):
        if not is_pseudonym(task.id):
            raise InvalidWorkflow(cause, task_index=index, field="id")
        executions = task.measured and task.measured.execution_id
        if executions and not all(execution is None or is_pseudonym(execution) for execution in executions):
            raise InvalidWorkflow(cause, task_index=index, field="measured.execution_id")
        if workflow.task_names and task.id in workflow.task_names:
            _check_name(workflow.task_names[task.id], index, "name")
