"""Which of many given workflows one config is written from."""

import math
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from tracehub.exports.settings import Answers
from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.request import as_it_ran
from tracehub.workflow.types import Workflow

# Of runs whose inputs are within about this factor, the newest stands for the next.
_LIKE_SIZE = 4
_NAMESAKES = "Several users have a job of this name, so it keeps its request. Give one user's jobs to size it"


def choose_plans(workflows: Iterable[Workflow]) -> list[Workflow]:
    """The most complete, large and recent, and then any that add a task name or another user's job."""
    chosen = []
    covered: set[tuple[str | None, str]] = set()
    for workflow in sorted(workflows, key=_preference, reverse=True):
        names = {(workflow.job_key, task.id) for task in workflow.tasks}
        if not names <= covered:
            chosen.append(workflow)
            covered |= names
    return chosen


def without_namesakes(answers: Answers) -> Answers:
    """A config knows a job by its name alone, and one user's size could kill the other's job."""
    users = defaultdict(set)
    for plan, _ in answers:
        for task in plan.tasks if plan.job_key else ():
            users[task.id].add(plan.job_key)
    shared = {name for name, keys in users.items() if len(keys) > 1}
    return [(plan, _unsized(estimate, shared)) for plan, estimate in answers] if shared else answers


def _unsized(estimate: Estimate, names: set[str]) -> Estimate:
    tasks = [TaskEstimate(task.id, basis=_NAMESAKES) if task.id in names else task for task in estimate.tasks]
    return replace(estimate, tasks=tasks)


def _preference(workflow: Workflow) -> tuple[bool, bool, bool, int, int, float]:
    # A plan with input sizes or requests describes the next run; a trace only stands in for it.
    metadata = as_it_ran(workflow).metadata
    described = (
        "input_bytes" in metadata
        or bool(workflow.templates)
        or any(task.input_bytes or task.requested for task in workflow.tasks)
    )
    size = float(metadata.get("input_bytes", 0))
    return (
        not workflow.test_profile,
        described and not workflow.has_outcome,
        workflow.status == "succeeded",
        len(workflow.tasks),
        round(math.log(1 + size, _LIKE_SIZE)),
        workflow.start_time or 0,
    )
