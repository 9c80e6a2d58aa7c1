"""Finished runs that come with a plan count as the asker's own, and are not kept."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from msgspec import structs

from tracehub.estimates.evidence.names import likeness
from tracehub.estimates.evidence.queries import StoredRun
from tracehub.estimates.methods.inputs import Evidence, PastRun, Query
from tracehub.estimates.methods.sizes import is_outline
from tracehub.traces.changes import workflow_name
from tracehub.workflow.fingerprints import plan_fingerprint
from tracehub.workflow.metadata_values import as_numbers
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.types import Workflow


def with_runs_at_hand(query: Query, pseudonymizer: Pseudonymizer) -> Evidence:
    """The query's evidence itself, where all those runs are stored already."""
    evidence, plan = query.evidence, query.workflow
    stored = {run.run_key: run for run in cast(Sequence[StoredRun], [*evidence.own, *evidence.own_partial])}
    added: dict[str | None, list[PastRun]] = {"same": [], "related": []}
    outdone = set()
    for key, sent in {pseudonymizer.run_key(each): each for each in query.at_hand}.items():
        if not (kind := _likeness(query, sent)):
            continue
        workflow = structs.replace(sent, metadata=as_numbers(sent.metadata))
        if twin := stored.get(key):
            if not _says_more(workflow, twin):
                continue
            workflow.metadata = workflow.metadata | twin.metadata
            outdone.add(twin)
        added[kind].append(_as_past_run(workflow))
    if not (added["same"] or added["related"]):
        return evidence
    # Other jobs with a default name share nothing with this one but their requests.
    is_alone = plan.traits.lone_jobs and plan.positional_ids
    by_name = is_alone or not plan.positional_ids

    def joined(runs: Sequence[PastRun], kind: str) -> list[PastRun]:
        kept = [run for run in runs if run not in outdone] if by_name == evidence.by_name else []
        return sorted([*added[kind], *kept], key=lambda run: run.recency, reverse=True)

    return replace(
        evidence,
        own=joined(evidence.own, "same"),
        own_partial=joined(evidence.own_partial, "related"),
        by_name=by_name,
    )


def _likeness(query: Query, run: Workflow) -> str | None:
    plan = query.workflow
    names = {workflow_name(each.metadata) for each in (plan, run)} - {""}
    users = {plan.job_key, run.job_key} - {None}
    if (plan.engine, plan.memory_unit) != (run.engine, run.memory_unit) or len(names) > 1 or len(users) > 1:
        return None
    if plan.positional_ids or run.positional_ids:
        return "same" if plan.positional_ids and plan_fingerprint(run) == query.fingerprint.plan else None
    planned, ran = ({task.id for task in each.tasks} for each in (plan, run))
    return likeness(len(planned & ran), len(planned), len(ran), outline=is_outline(plan))


def _says_more(run: Workflow, stored: PastRun) -> bool:
    def extent(workflow: Workflow) -> list[int]:
        measured = [task.measured for task in workflow.tasks if task.measured]
        return [
            sum(each.attempts * len(each.columns) for each in measured),
            workflow.test_profile,
            bool(workflow.executors),
            bool(workflow.runtime_s),
        ]

    more = any(new > old for new, old in zip(extent(run), extent(stored.graph.workflow), strict=True))
    return more or not run.metadata.keys() <= stored.metadata.keys()


def _as_past_run(run: Workflow) -> PastRun:
    start, measured = run.start_time, any(task.measured for task in run.tasks)
    recency = time.time() if start is None else start
    return PastRun(
        0, run.full_runtime_s, start, run.metadata, plan_fingerprint(run), lambda: run, measured, recency
    )
