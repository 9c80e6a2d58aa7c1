"""What may differ between runs of one workflow: its metadata, and the size of its plan."""

from math import fsum
from typing import TypeGuard

from tracehub.workflow.types import Metadata, MetadataValue, Workflow

# No metadata key can hold a tab.
TASKS, INSTANCES, CORES, TASK_INPUT = "\ttasks", "\tinstances", "\tcores", "\tinput"
NAME = "workflow"

Settings = tuple[tuple[str, MetadataValue], ...]  # sorted by key


def freeze(*parts: Metadata) -> Settings:
    return tuple(sorted(item for part in parts for item in part.items()))


def plan_sizes(workflow: Workflow) -> Metadata:
    """The same for all workflows with one fingerprint."""
    tasks = workflow.tasks
    instances = sum([task.instances for task in tasks])
    cores = [task.requested.cpu_cores for task in tasks if task.requested and task.requested.cpu_cores]
    if cores:
        return {TASKS: len(tasks), INSTANCES: instances, CORES: fsum(cores) / len(cores)}
    # A bare DAG says nothing of how much will run.
    return {TASKS: len(tasks), INSTANCES: instances} if instances > len(tasks) else {}


def task_input(workflow: Workflow) -> Metadata:
    """All that the tasks read, which stands in for `input_bytes` where the metadata has none."""
    if "input_bytes" in workflow.metadata:
        return {}
    total = fsum([size for task in workflow.tasks if task.input_bytes for size in task.input_bytes if size])
    return {TASK_INPUT: total} if total else {}


def settings_of(workflow: Workflow) -> Settings:
    return freeze(workflow.metadata, plan_sizes(workflow), task_input(workflow))


def is_number(value: MetadataValue | None) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)
