"""What a plan or a run says of the size of its input."""

from itertools import chain
from math import fsum

from tracehub.workflow.types import Metadata, Task, Workflow


def total_input(metadata: Metadata) -> float | None:
    return float(metadata.get("input_bytes", 0)) or None


def summed_sizes(workflow: Workflow) -> float:
    return fsum(filter(None, chain.from_iterable(task.input_bytes or () for task in workflow.tasks)))


def is_counted(task: Task) -> bool:
    """Whether its number of instances is known. A DAG file shows each task once, however often it runs."""
    return bool(task.instances > 1 or task.requested or task.input_bytes)
