"""Answering a workspace's plans, from the published snapshot and the runs stored right now."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from tracehub.accounts.models import Workspace
from tracehub.estimates.evidence.earlier_run import as_under_way
from tracehub.estimates.evidence.matching import attach_evidence
from tracehub.estimates.loading import published_models
from tracehub.estimates.methods.cost import compare_costs
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.executors.counts import with_stated_count
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.run_progress import as_asked
from tracehub.estimates.methods.under_way import RunUnderWay
from tracehub.traces.metadata_keys import synonyms, without_synonyms
from tracehub.traces.models import Trace
from tracehub.traces.name_sets import hashed_names, name_set
from tracehub.workflow.checks import check
from tracehub.workflow.cost import CostComparison, CostRequest, check_machines
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.metadata_values import as_numbers
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.renaming import rename_tasks, restore_names, restore_names_in_costs
from tracehub.workflow.request import EstimateRequest
from tracehub.workflow.size_figures import SizeFigures
from tracehub.workflow.types import Requested, Workflow

_COMPARED_RUNS = 20


def estimate_plan(*, workspace: Workspace, plan: Workflow) -> Estimate:
    """Raises `InvalidWorkflow`."""
    return answer(workspace, [plan], [prepare(workspace, plan)])[0]


def prepare(workspace: Workspace, plan: Workflow) -> Query:
    """Raises `InvalidWorkflow`."""
    dag, anonymize = check(plan, stored=plan.exported is not None), workspace.pseudonymizer.anonymize
    query = Query(anonymize(as_plan(plan), keep_tools=True))
    query.dag = dag
    if isinstance(plan, EstimateRequest):
        query.original_metadata, query.with_timeline = plan.original_metadata, plan.with_timeline
        if plan.ignore_stored_run and plan.run_id:
            query.ignored_run = workspace.pseudonymizer.run_key(query.workflow)
        for position, run in enumerate(plan.past_runs):
            try:
                check(run)
            except InvalidWorkflow as fault:
                raise InvalidWorkflow(fault.cause, field=f"past_runs[{position}].{fault.place}") from None
        query.at_hand = [
            anonymize(run)
            for run in plan.past_runs
            if run.status in ("succeeded", "failed") and run.has_outcome
        ]
    if isinstance(plan, EstimateRequest) and plan.callers_job_key and not plan.job_key:
        _take_for_the_callers(workspace, query, plan.callers_job_key)
    return as_under_way(workspace, plan, query) or query


def _take_for_the_callers(workspace: Workspace, query: Query, job_key: str) -> None:
    """Only where the caller has such a job: their login here need not be the one on the cluster."""
    theirs = replace(query.workflow, job_key=job_key)
    names = hashed_names(workspace.pk, theirs)
    if any(run.job_key == job_key for run in query.at_hand) or (
        names and Trace.objects.filter(name_set=name_set(names)).exists()
    ):
        query.workflow.job_key = job_key


def answer(workspace: Workspace, plans: Sequence[Workflow], queries: Sequence[Query]) -> list[Estimate]:
    """`queries` are the `plans`, prepared."""
    if not queries:
        return []
    unify_metadata(queries)
    attach = partial(attach_evidence, workspace)
    if loaded := published_models():
        estimates = estimate(queries, loaded.models, trained_at=loaded.trained_at, attach_evidence=attach)
    else:
        estimates = estimate(queries, None, attach_evidence=attach)
    for each, query, plan in zip(estimates, queries, plans, strict=True):
        if isinstance(plan, EstimateRequest) and plan.ignore_stored_run:
            each.earlier_sizes = _earlier_sizes(query)
        if isinstance(query, RunUnderWay):
            as_asked(query, each)
        each.model_version = loaded.version if loaded else None
    return [restore_names(each, plan) for each, plan in zip(estimates, plans, strict=True)]


def _earlier_sizes(query: Query) -> list[SizeFigures]:
    names = {task.id for task in query.workflow.tasks}
    # A run that failed early has only the first of its workflow's tasks.
    longer = (run.graph for run in query.evidence.own_partial[:_COMPARED_RUNS])
    runs = [run.graph for run in query.evidence.own[:_COMPARED_RUNS]] or [
        run for run in longer if names <= {task.id for task in run.workflow.tasks}
    ]
    return [
        SizeFigures.of(run.workflow)
        for run in runs
        if run.workflow.status == "succeeded" and (query.is_test or not run.is_test)
    ]


def compare_machines(
    *, workspace: Workspace, request: CostRequest, shown: Workflow | None = None
) -> CostComparison:
    """`shown` is the plan under the task names to answer with. Raises `InvalidWorkflow`."""
    check_machines(request.machines, request.max_cores, request.max_memory, len(request.plan.tasks))
    # Other machines mean another run, from its start.
    plan = replace(request.plan, status="planned")
    if request.as_recommended:
        plan = _with_recommended_requests(plan, estimate_plan(workspace=workspace, plan=plan))
    query = prepare(workspace, plan)
    unify_metadata([query])
    loaded = published_models()
    comparison = compare_costs(
        query, request, loaded.models if loaded else None, partial(attach_evidence, workspace)
    )
    return restore_names_in_costs(
        comparison, query.workflow, shown or rename_tasks(plan, plan.task_names or {})
    )


def _with_recommended_requests(plan: EstimateRequest, needs: Estimate) -> EstimateRequest:
    tasks = []
    for task, need in zip(plan.tasks, needs.tasks, strict=True):
        asked = task.requested or Requested()
        cores, memory = need.cpu.recommended or asked.cpu_cores, need.memory.recommended or asked.memory
        tasks.append(replace(task, requested=replace(asked, cpu_cores=cores, memory=memory)))
    return replace(plan, tasks=tasks)


def unify_metadata(queries: Sequence[Query]) -> None:
    if any(query.workflow.metadata for query in queries) and (known := synonyms()):
        for workflow in (each for query in queries for each in (query.workflow, *query.at_hand)):
            workflow.metadata = without_synonyms(workflow.metadata, known)
    for query in queries:
        query.workflow.metadata = as_numbers(query.workflow.metadata)
        query.workflow.metadata = with_stated_count(query.workflow)
