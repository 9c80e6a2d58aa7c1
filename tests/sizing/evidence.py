"""Small runs and plans, and what is recommended for them."""

from tests.asking import answer, own
from tracehub.workflow.types import Measured, Requested, Task, Workflow
from tracehub.workflow.units import GIB

REQUEST = Requested(cpu_cores=8, memory=32 * GIB, runtime_s=8 * 3600)


def task(name="align", *, requested=REQUEST, sizes=None, instances=None, tool=None, **columns):
    measured = Measured(**columns) if columns else None
    count = instances or (len(sizes) if sizes else measured.attempts if measured else 1)
    return Task(name, instances=count, tool=tool, requested=requested, input_bytes=sizes, measured=measured)


def workflow(*tasks, input_bytes=None, **fields):
    metadata = {"input_bytes": input_bytes} if input_bytes else {}
    return Workflow(tasks=list(tasks), metadata=metadata, **fields)


def sized(plan, evidence):
    """The answer for the plan's first task."""
    return answer(plan, evidence).tasks[0]


def next_time(*runs):
    """The answer for one instance of `align`, after these runs of the workspace's own."""
    return sized(workflow(task()), own(*runs))
