"""What may differ between runs of one workflow: its metadata, and the size of its plan."""

from itertools import chain
from math import fsum
from typing import TypeGuard

from tracehub.workflow.types import Metadata, MetadataValue, Workflow

# No metadata key can hold a tab.
TASKS, INSTANCES, CORES = "\ttasks", "\tinstances", "\tcores"
ALL_INPUTS, LARGEST_INPUTS = "\tall inputs", "\tlargest inputs"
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


def task_inputs(workflow: Workflow, metadata: Metadata) -> Metadata:
    """What the tasks read: the largest instances of those that fan out, which the rest wait for, and all."""
    columns = [[size or 0 for size in task.input_bytes] for task in workflow.tasks if task.input_bytes]
    if not columns:
        return {}
    amounts = {
        LARGEST_INPUTS: fsum(max(sizes) for sizes in columns if len(sizes) > 1),
        ALL_INPUTS: 0 if "input_bytes" in metadata else fsum(chain(*columns)),
    }
    return {key: amount for key, amount in amounts.items() if amount}


def settings_of(workflow: Workflow) -> Settings:
    return freeze(workflow.metadata, plan_sizes(workflow), task_inputs(workflow, workflow.metadata))


def is_number(value: MetadataValue | None) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)
