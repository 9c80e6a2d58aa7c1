"""All that the matching runs say about a plan before it starts. It is kept, as a running workflow asks often."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from tracehub.estimates.methods import counterparts, explanations
from tracehub.estimates.methods.inputs import Graph, PastRun, Query
from tracehub.estimates.methods.observations import largest
from tracehub.estimates.methods.resizing import filled_in, resized
from tracehub.estimates.methods.schedule import Capacity
from tracehub.estimates.methods.sizes import is_outline
from tracehub.estimates.methods.sizing import memory_margins
from tracehub.estimates.methods.tasks import NO_FORECAST, TaskEvidence, TaskForecast
from tracehub.estimates.methods.workflow_runtime import Runtime, RuntimeEvidence
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Requested

_REMEMBERED_PLANS = 4  # for each `Evidence`
_RUNS_THAT_TELL_THE_SIZE = 10
_CHAIN_BOUND = 1.02


class Outlook(NamedTuple):
    plan: Graph  # at its stated size
    forecasts: Sequence[TaskForecast]
    margins: Sequence[float]
    bases: Sequence[str | None]
    runtime: Runtime = Runtime()
    used: frozenset[str] = frozenset()
    expected_tasks: int = 0  # a DAG file also lists those that will not run
    largest_grant: Requested | None = None
    is_chain_bound: bool = False


def task_evidence(query: Query) -> TaskEvidence:
    return query.evidence.derived(
        TaskEvidence, lambda: TaskEvidence(_before_it_starts(query), query.evidence)
    )


def outlook_for(query: Query, *, by_schedule: bool) -> Outlook:
    plan, count = query.workflow, len(query.workflow.tasks)
    if not query.evidence:
        return Outlook(query, [NO_FORECAST] * count, [1] * count, [None] * count, expected_tasks=count)
    inputs = [task.input_bytes for task in plan.tasks]
    flags = by_schedule, plan.test_profile, plan.edges_known, plan.derived_keys
    key = blake2b(msgpack.encode((plan.metadata, query.original_metadata, inputs, flags))).digest()
    remembered: dict[bytes, Outlook] = query.evidence.derived(Outlook, dict)
    if (outlook := remembered.get(key)) is None:
        if len(remembered) >= _REMEMBERED_PLANS:
            remembered.clear()
        outlook = remembered[key] = _work_out(query, by_schedule)
    return outlook


def _before_it_starts(query: Query) -> Query:
    """Without its evidence, which would otherwise keep itself alive."""
    plan = query.workflow
    planned = as_plan(replace(plan, status="planned")) if plan.status == "running" else plan
    bare = Query(planned, original_metadata=query.original_metadata)
    bare.dag, bare.fingerprint = query.dag, query.fingerprint
    return bare


def _work_out(query: Query, by_schedule: bool) -> Outlook:
    evidence, tasks, asked = query.evidence, task_evidence(query), _before_it_starts(query)
    plan = resized(asked, (evidence.own or evidence.shared)[:_RUNS_THAT_TELL_THE_SIZE])
    used = (
        {"input_bytes", "samples"}
        if plan is not asked and plan.workflow.tasks != asked.workflow.tasks
        else set()
    )
    expected = len(plan.workflow.tasks)
    if by_schedule and is_outline(plan.workflow) and (found := _example(query, tasks)):
        if any(task.instances > 1 for task in found[0].graph.workflow.tasks):
            plan = filled_in(plan, *found)
            used.add("samples")
        expected = sum(map(bool, found[1])) if found[0] in (*evidence.own, *evidence.shared) else expected
    forecasts = tasks.forecasts(plan)
    runtime = RuntimeEvidence(asked, evidence, tasks).forecast(plan, forecasts, by_schedule=by_schedule)
    for forecast in forecasts:
        used.update(*[each.used for each in (forecast.time, forecast.memory) if each])
    # A setting that the runs share with the plan has counted.
    runs = evidence.own or evidence.shared
    used.update(
        key
        for key, value in plan.workflow.metadata.items()
        if runs and all(run.metadata.get(key) == value for run in runs)
    )
    is_chain_bound = False
    if runtime.schedule and (cluster := runtime.cluster):
        limited = cluster.runtime(runtime.schedule, plan.workflow.metadata)
        is_chain_bound = limited <= _CHAIN_BOUND * cluster.factor * runtime.schedule.runtime(
            Capacity(), cluster.latency
        )
    grants = [each.own.granted for each in forecasts if each.own]
    return Outlook(
        plan,
        forecasts,
        memory_margins(forecasts),
        [explanations.task_basis(each, plan.workflow.memory_unit) for each in forecasts],
        runtime,
        runtime.used | used,
        expected,
        largest(grants) if grants else None,
        is_chain_bound,
    )


def _example(query: Query, tasks: TaskEvidence) -> tuple[PastRun, counterparts.Counterparts] | None:
    """The run that shows best how often each task of a bare DAG file runs."""
    evidence = query.evidence
    candidates = (
        [(run, tasks.counterparts(run, own=True)) for run in evidence.own[:_RUNS_THAT_TELL_THE_SIZE]]
        or [(run, tasks.counterparts(run, own=False)) for run in evidence.shared[:_RUNS_THAT_TELL_THE_SIZE]]
        or [(run, counterparts.by_tool(query, run)) for run in evidence.with_tools]
    )
    return max(
        candidates,
        key=lambda each: (not each[0].graph.is_test, each[0].runtime_s is not None, sum(map(bool, each[1]))),
        default=None,
    )
