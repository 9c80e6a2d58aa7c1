"""What a task is called on a page."""

from collections.abc import Sequence

from tracehub.exports.short_names import short_names, shortened
from tracehub.workflow.pseudonyms import PSEUDONYM, is_pseudonym
from tracehub.workflow.types import Task, Workflow

_PSEUDONYM_SHOWN = 6


def task_labels(workflow: Workflow) -> list[str]:
    names = [_name(task, workflow.positional_ids) for task in workflow.tasks]
    short = short_names(set(names))
    return [short[name] for name in names]


def with_labels(texts: Sequence[str], workflow: Workflow) -> list[str]:
    """Texts that call tasks what the page's tables do."""
    labels = dict(zip((task.id for task in workflow.tasks), task_labels(workflow), strict=True))
    # A plan that was asked for by name lists no task.
    unlisted = {name: name[:_PSEUDONYM_SHOWN] for text in texts for name in PSEUDONYM.findall(text)}
    labels = unlisted | labels
    return [shortened(text, labels) for text in texts]


def has_pseudonyms(workflow: Workflow) -> bool:
    return workflow.pseudonym_key_id is not None and any(is_pseudonym(task.id) for task in workflow.tasks)


def _name(task: Task, positional: bool) -> str:
    name = task.id[:_PSEUDONYM_SHOWN] if is_pseudonym(task.id) else task.id
    says_nothing = positional or name != task.id
    return f"{name} {task.tool}" if task.tool and says_nothing else name
