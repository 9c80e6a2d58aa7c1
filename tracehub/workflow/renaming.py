"""Putting other ids on a workflow's tasks, or on an estimate's."""

from collections.abc import Mapping

from msgspec.structs import replace

from tracehub.workflow.cost import CostComparison
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.pseudonyms import PSEUDONYM
from tracehub.workflow.types import Workflow


def rename_tasks(workflow: Workflow, names: Mapping[str, str]) -> Workflow:
    """An id that `names` lacks stays as it is."""
    tasks = [
        replace(
            task,
            id=names.get(task.id, task.id),
            parents=[names.get(parent, parent) for parent in task.parents],
        )
        for task in workflow.tasks
    ]
    return replace(workflow, tasks=tasks)


def restore_names(estimate: Estimate, plan: Workflow) -> Estimate:
    """Puts the plan's own ids on the estimate of the anonymized `plan`, and returns it."""
    names = {}
    for answer, task in zip(estimate.tasks, plan.tasks, strict=True):
        names[answer.id] = task.id
        answer.id = task.id
    estimate.run_id = plan.run_id
    return rename_mentions(estimate, names)


def rename_mentions(estimate: Estimate, names: Mapping[str, str]) -> Estimate:
    """Wherever else it names a task than in `tasks`. An id that `names` lacks stays as it is."""
    estimate.next_tasks = [names.get(task, task) for task in estimate.next_tasks]
    if estimate.limited_by:
        estimate.limited_by.tasks = [names.get(task, task) for task in estimate.limited_by.tasks]
    for span in estimate.timeline.tasks if estimate.timeline else ():
        span.id = names.get(span.id, span.id)
    if progress := estimate.progress:
        for state in progress.states:
            state.id = names.get(state.id, state.id)
        for later in progress.later_tasks:
            later.id = names.get(later.id, later.id)
        progress.alerts = _renamed(progress.alerts, names)
    for setting in estimate.executors.settings.values() if estimate.executors else ():
        (setting.basis,) = _renamed([setting.basis], names)
    estimate.warnings = _renamed(estimate.warnings, names)
    return estimate


def restore_names_in_costs(
    comparison: CostComparison, anonymized: Workflow, plan: Workflow
) -> CostComparison:
    names = {hidden.id: task.id for hidden, task in zip(anonymized.tasks, plan.tasks, strict=True)}
    comparison.run_id, comparison.warnings = plan.run_id, _renamed(comparison.warnings, names)
    for choice in comparison.choices:
        choice.warnings = _renamed(choice.warnings, names)
    return comparison


def _renamed(texts: list[str], names: Mapping[str, str]) -> list[str]:
    return [PSEUDONYM.sub(lambda found: names.get(found[0], found[0]), each) for each in texts]
