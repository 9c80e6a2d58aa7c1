"""A past run as the plan of one with another input."""

from msgspec.structs import replace

from tracehub.workflow.types import Metadata, Task, Workflow


def resized(plan: Workflow, metadata: Metadata) -> Workflow:
    """`plan` under new metadata. Where that changes `input_bytes`, the instances' inputs follow in proportion."""
    before, after = plan.metadata.get("input_bytes"), metadata.get("input_bytes")
    tasks = plan.tasks
    if before and after is not None and after != before:
        factor, running = float(after) / float(before), plan.status == "running"
        tasks = [task if running and task.has_outcome else _resized(task, factor) for task in tasks]
    return replace(plan, metadata=metadata, tasks=tasks)


def _resized(task: Task, factor: float) -> Task:
    # A lone instance may read something fixed, such as a reference genome, so it never gets less.
    factor = factor if task.instances > 1 else max(factor, 1)
    return replace(
        task, input_bytes=task.input_bytes and [size and size * factor for size in task.input_bytes]
    )
