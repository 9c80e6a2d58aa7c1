"""A plan as it is put to the hub."""

from typing import Annotated, Any, Self

from msgspec import Meta
from msgspec.structs import asdict, replace

from tracehub.workflow.limits import MAX_PAST_RUNS
from tracehub.workflow.metadata import with_typed
from tracehub.workflow.types import Metadata, Workflow


class EstimateRequest(Workflow, kw_only=True, tag="tracehub/1"):
    """A plan, with what only an estimate reads. None of it is stored."""

    # Finished runs that count as the asker's own. Those of another workflow are passed over.
    past_runs: Annotated[list[Workflow], Meta(max_length=MAX_PAST_RUNS)] = []
    # Where a past run serves as the plan under other metadata: what it ran with. Counts and inputs follow the change.
    original_metadata: Metadata | None = None
    with_timeline: bool = False
    # Whether to pass over the stored run with the plan's `run_id`, to learn what the others say of it.
    ignore_stored_run: bool = False
    # For a Slurm plan with no `job_key`: the one that it would have under the caller's login, as a pseudonym.
    callers_job_key: Annotated[str, Meta(max_length=64)] | None = None

    @classmethod
    def of(cls, plan: Workflow, **fields: Any) -> Self:
        return cls(**asdict(plan) | fields)


def with_changes(plan: Workflow, changes: Metadata) -> Workflow:
    """The same workflow's next run, under other metadata."""
    if not changes:
        return plan
    return replace(as_request(with_typed(plan, changes)), original_metadata=as_it_ran(plan).metadata)


def as_request(plan: Workflow) -> EstimateRequest:
    return plan if isinstance(plan, EstimateRequest) else EstimateRequest.of(plan)


def as_workflow(plan: Workflow) -> Workflow:
    """Without what only an estimate reads."""
    if not isinstance(plan, EstimateRequest):
        return plan
    return Workflow(**{name: getattr(plan, name) for name in Workflow.__struct_fields__})


def as_it_ran(plan: Workflow) -> Workflow:
    """Without the changes made for the next run. A workflow's name is no such change: it holds for both."""
    run = as_workflow(plan)
    if not isinstance(plan, EstimateRequest) or plan.original_metadata is None:
        return run
    name = {key: value for key, value in plan.metadata.items() if key == "workflow"}
    return replace(run, metadata=plan.original_metadata | name)


def is_finished_run(workflow: Workflow) -> bool:
    return workflow.status in ("succeeded", "failed") and workflow.has_outcome


def with_own_outcomes(request: EstimateRequest) -> EstimateRequest:
    """Where the plan is a finished run, it counts as a past run too."""
    if not is_finished_run(request):
        return request
    return replace(request, past_runs=[as_it_ran(request), *request.past_runs])
