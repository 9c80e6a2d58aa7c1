"""The one function that answers plans."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.runtime import estimate_runtimes
from tracehub.estimates.methods.sizing import recommend
from tracehub.estimates.methods.usage import estimate_usage
from tracehub.workflow.estimate import Estimate, TaskEstimate

if TYPE_CHECKING:
    from tracehub.estimates.training.fit import Models


def estimate(queries: Sequence[Query], models: "Models | None") -> list[Estimate]:
    """One estimate for each query. Each step fills in its own fields, and may read the earlier steps'."""
    estimates = [_blank(query) for query in queries]
    estimate_usage(queries, estimates, models.usage if models else None)
    estimate_runtimes(queries, estimates, models.runtime if models else None)
    recommend(queries, estimates)
    return estimates


def _blank(query: Query) -> Estimate:
    plan = query.workflow
    tasks = [TaskEstimate(task.id, task.has_outcome) for task in plan.tasks]
    finished = {position for position, task in enumerate(tasks) if task.finished}
    ready = [
        task.id
        for task, parents in zip(tasks, query.dag.parents, strict=True)
        if finished.issuperset(parents) and not task.finished
    ]
    return Estimate(run_id=plan.run_id, memory_unit=plan.memory_unit, next_tasks=ready, tasks=tasks)
