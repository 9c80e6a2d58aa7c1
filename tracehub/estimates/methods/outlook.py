"""All that the matching runs say about a plan before it starts. It is kept, as a running workflow asks often."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from hashlib import blake2b
from typing import NamedTuple, TypeVar

from msgspec import msgpack
from msgspec.structs import replace

from tracehub.estimates.methods import counterparts, explanations
from tracehub.estimates.methods.cluster import CLUSTER_KEYS, MACHINE_KEYS
from tracehub.estimates.methods.covariates import SIZE_KEYS
from tracehub.estimates.methods.inputs import Graph, Query
from tracehub.estimates.methods.observations import largest
from tracehub.estimates.methods.placement import Placement
from tracehub.estimates.methods.pooling import of_usual_size
from tracehub.estimates.methods.resizing import Example, Resized, filled_in, resized, with_open_counts
from tracehub.estimates.methods.sizes import is_outline
from tracehub.estimates.methods.sizing import memory_margins
from tracehub.estimates.methods.tasks import NO_FORECAST, TaskEvidence, TaskForecast, hindered
from tracehub.estimates.methods.workflow_runtime import Runtime, RuntimeEvidence
from tracehub.estimates.methods.workload import Workload
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Metadata, Requested

_REMEMBERED_PLANS = 4  # for each `Evidence`
_RUNS_THAT_TELL_THE_SIZE = 10
_T = TypeVar("_T")


class Outlook(NamedTuple):
    work: Workload  # at the plan's stated size
    margins: Sequence[float]
    bases: Sequence[str | None]
    expected_tasks: int  # a DAG file also lists those that will not run
    used: frozenset[str] = frozenset()
    largest_grant: Requested | None = None
    repeats_every_task: bool = False
    runtime: Runtime = Runtime()
    placement: Placement | None = None

    @property
    def plan(self) -> Graph:
        return self.work.plan

    @property
    def forecasts(self) -> Sequence[TaskForecast]:
        return self.work.forecasts


def task_evidence(query: Query) -> TaskEvidence:
    return query.evidence.derived(
        (TaskEvidence, query.is_learned),
        lambda: TaskEvidence(_before_it_starts(query), query.evidence, tails_only=query.is_learned),
    )


def outlook_for(query: Query, *, by_schedule: bool) -> Outlook:
    plan, count = query.workflow, len(query.workflow.tasks)
    if not query.evidence:
        return Outlook(Workload(query, [NO_FORECAST] * count), [1] * count, [None] * count, count)
    inputs = [(task.input_bytes, task.instances_known) for task in plan.tasks]
    flags = by_schedule, query.is_learned, plan.test_profile, plan.edges_known, plan.derived_keys
    key = blake2b(msgpack.encode((query.original_metadata, inputs, flags))).digest()

    def work_out() -> Outlook:
        asked = _before_it_starts(query)
        metadata = _as_tasks_see_it(query)
        tasks_alone = _remembered(
            query.evidence.derived(Workload, dict),
            (key, *metadata.items()),
            lambda: _of_the_tasks(query, _under(asked, metadata), by_schedule),
        )
        return _on_its_cluster(query, asked, tasks_alone, by_schedule)

    outlooks: dict[Hashable, Outlook] = query.evidence.derived(Outlook, dict)
    return _remembered(outlooks, (key, *plan.metadata.items()), work_out)


def _remembered(memory: dict[Hashable, _T], key: Hashable, make: Callable[[], _T]) -> _T:
    if (found := memory.get(key)) is None:
        if len(memory) >= _REMEMBERED_PLANS:
            memory.clear()
        found = memory[key] = make()
    return found


def _as_tasks_see_it(query: Query) -> Metadata:
    """Without what can change no task's forecast, so that plans for many clusters share those."""
    plan, evidence = query.workflow, query.evidence
    metadata = {
        key: value for key, value in plan.metadata.items() if key not in (*CLUSTER_KEYS, *MACHINE_KEYS)
    }
    runs = [*evidence.own, *evidence.own_partial, *evidence.shared, *evidence.with_tools]
    types, counts = evidence.derived(
        _as_tasks_see_it,
        lambda: [
            {run.metadata.get(key) for run in runs} - {None} for key in ("machine_type", "machine_count")
        ],
    )
    if "machine_type" in metadata and metadata["machine_type"] not in types:
        metadata["machine_type"] = ""  # one untried type is like another
    if len(counts) < 2 <= sum(task.instances for task in plan.tasks):
        metadata.pop("machine_count", None)
    return metadata


def _under(plan: Graph, metadata: Metadata) -> Query:
    original = plan.original_metadata if isinstance(plan, Query) else None
    changed = Query(replace(plan.workflow, metadata=metadata), original_metadata=original)
    changed.dag, changed.fingerprint = plan.dag, plan.fingerprint
    return changed


def _before_it_starts(query: Query) -> Query:
    """Without its evidence, which would otherwise keep itself alive."""
    plan = query.workflow
    planned = as_plan(replace(plan, status="planned")) if plan.status == "running" else plan
    if plan.test_profile and not query.is_test:
        # A test profile caps the requests, so those of the real run are unknown.
        planned = replace(planned, tasks=[replace(task, requested=None) for task in planned.tasks])
    bare = Query(planned, original_metadata=query.original_metadata)
    bare.dag, bare.fingerprint = query.dag, query.fingerprint
    return bare


def _of_the_tasks(query: Query, asked: Query, by_schedule: bool) -> Outlook:
    evidence, tasks = query.evidence, task_evidence(query)
    example, expected = partial(_example, query, tasks), len(asked.workflow.tasks)
    if not all(task.instances_known for task in asked.workflow.tasks) and (found := example()):
        asked = with_open_counts(asked, found)
    plan, is_guessed = Resized(asked)
    if not is_outline(asked.workflow):
        plan, is_guessed = resized(
            asked, (evidence.own or evidence.shared)[:_RUNS_THAT_TELL_THE_SIZE], example
        )
    elif by_schedule and (found := example()):
        filled = filled_in(asked, found)
        if "samples" in asked.workflow.metadata or filled.plan.workflow.tasks != asked.workflow.tasks:
            plan, is_guessed = filled
        expected = (
            sum(map(bool, found.places)) if found.run in (*evidence.own, *evidence.shared) else expected
        )
    used = set[str]()
    if plan is not asked and plan.workflow.tasks != asked.workflow.tasks:
        used = {"samples"} if is_outline(asked.workflow) else set(SIZE_KEYS)
    forecasts = tasks.forecasts(plan)
    if is_guessed:
        # Any of the tasks may gather all samples instead, and then needs more.
        forecasts = [
            dataclasses.replace(
                each, time=hindered(each.time, "larger"), memory=hindered(each.memory, "larger")
            )
            for each in forecasts
        ]
    for forecast in forecasts:
        used.update(*[each.used for each in (forecast.time, forecast.memory) if each])
    histories = [each.own for each in forecasts if each.own and "memory" not in each.borrowed]
    # A test profile caps the requests, and a real run has no such cap.
    grants = [
        history.granted
        for history in histories
        if plan.is_test or not all(run.graph.workflow.test_profile for run, _ in history.runs)
    ]
    return Outlook(
        Workload(plan, forecasts),
        memory_margins(forecasts),
        [explanations.task_basis(each, plan.workflow.memory_unit) for each in forecasts],
        expected,
        frozenset(used),
        largest(grants) if grants else None,
        is_guessed,
    )


def _on_its_cluster(query: Query, asked: Query, outlook: Outlook, by_schedule: bool) -> Outlook:
    evidence, work = query.evidence, outlook.work
    sizes = {key: value for key, value in work.plan.workflow.metadata.items() if key in SIZE_KEYS}
    plan = _under(work.plan, asked.workflow.metadata | sizes)
    plan.size, plan.is_test = work.plan.size, work.plan.is_test
    runtime = RuntimeEvidence(asked, evidence, task_evidence(query)).forecast(
        plan, work, by_schedule=by_schedule
    )
    # A setting that the runs share with the plan has counted.
    runs = evidence.own or evidence.shared
    shared = {
        key
        for key, value in plan.workflow.metadata.items()
        if runs and all(run.metadata.get(key) == value for run in runs)
    }
    placement = None
    if runtime.schedule and runtime.cluster:
        placement = Placement(work, runtime.schedule, runtime.cluster, runtime.metadata)
    return outlook._replace(used=outlook.used | runtime.used | shared, runtime=runtime, placement=placement)


def _example(query: Query, tasks: TaskEvidence) -> Example | None:
    evidence = query.evidence
    candidates = (
        [(run, tasks.counterparts(run, own=True)) for run in evidence.own[:_RUNS_THAT_TELL_THE_SIZE]]
        or [(run, tasks.counterparts(run, own=False)) for run in of_usual_size(evidence.shared)]
        or [(run, counterparts.by_tool(query, run)) for run in evidence.with_tools]
    )

    def merit(example: Example) -> tuple[int, ...]:
        run = example.run
        return (
            not run.graph.is_test,
            run.graph.size.samples > 1,
            run.runtime_s is not None,
            sum(map(bool, example.places)),
        )

    return max(map(Example._make, candidates), key=merit, default=None)
