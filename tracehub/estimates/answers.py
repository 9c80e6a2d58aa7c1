"""Answering a workspace's plans, from the published snapshot and the runs stored right now."""

from collections.abc import Sequence

from tracehub.accounts.models import Workspace
from tracehub.estimates.loading import published_models
from tracehub.estimates.matching import attach_evidence
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.inputs import Query
from tracehub.traces.metadata_keys import synonyms, without_synonyms
from tracehub.workflow.checks import check
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.renaming import restore_names
from tracehub.workflow.types import Workflow


def estimate_plan(*, workspace: Workspace, plan: Workflow) -> Estimate:
    """Raises `InvalidWorkflow`."""
    return answer(workspace, [plan], [prepare(workspace, plan)])[0]


def prepare(workspace: Workspace, plan: Workflow) -> Query:
    """Raises `InvalidWorkflow`."""
    dag = check(plan)
    query = Query(workspace.pseudonymizer.anonymize(as_plan(plan), keep_tools=True))
    query.dag = dag
    return query


def answer(workspace: Workspace, plans: Sequence[Workflow], queries: Sequence[Query]) -> list[Estimate]:
    """`queries` are the `plans`, prepared."""
    if not queries:
        return []
    loaded = published_models()
    if any(query.workflow.metadata for query in queries) and (known := synonyms()):
        for query in queries:
            query.workflow.metadata = without_synonyms(query.workflow.metadata, known)
    attach_evidence(workspace, queries)
    estimates = estimate(queries, loaded.models if loaded else None)
    for each in estimates:
        each.model_version = loaded.version if loaded else None
    return [restore_names(each, plan) for each, plan in zip(estimates, plans, strict=True)]
