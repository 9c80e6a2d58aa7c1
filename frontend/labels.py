"""What a task is called on a page."""

from collections import Counter

from tracehub.workflow.pseudonyms import is_pseudonym
from tracehub.workflow.types import Task, Workflow


def task_labels(workflow: Workflow) -> list[str]:
    """Short names: of `PIPELINE:STEP:TOOL`, as few of the last parts as tell it from the others."""
    parts = [_name(task, workflow.positional_ids).split(":") for task in workflow.tasks]
    uses = Counter(tuple(name[-kept:]) for name in parts for kept in range(1, min(len(name), 4) + 1))
    labels = []
    for name in parts:
        kept = next((kept for kept in range(1, 5) if uses[tuple(name[-kept:])] == 1), len(name))
        labels.append(":".join(name[-kept:]).strip() or ":".join(name))
    return labels


def has_pseudonyms(workflow: Workflow) -> bool:
    return workflow.pseudonym_key_id is not None and any(is_pseudonym(task.id) for task in workflow.tasks)


def _name(task: Task, positional: bool) -> str:
    name = task.id[:6] if is_pseudonym(task.id) else task.id
    says_nothing = positional or name != task.id
    return f"{name} {task.tool}" if task.tool and says_nothing else name
