"""Filling in each task's recommendations: from the workspace's runs, else from others', else its request."""

from collections.abc import Sequence
from hashlib import blake2b

from msgspec import msgpack

from tracehub.estimates.methods.input_sizes import is_counted, summed_sizes, total_input
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.sizing import needs, others
from tracehub.estimates.methods.sizing.basis import others_basis, own_basis
from tracehub.estimates.methods.sizing.reading import Reader
from tracehub.estimates.methods.sizing.tradeoff import Demand, allocate
from tracehub.estimates.methods.sizing.trend import Inputs
from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.types import Requested

_NO_REQUEST = Requested()
_REMEMBERED_PLANS = 8  # for each `Evidence`
_BYTES_OF_A_TASK, _BYTES_OF_AN_INSTANCE = 4000, 32  # once sized, with the task's history


def recommend(queries: Sequence[Query], estimates: Sequence[Estimate]) -> None:
    for query, estimate in zip(queries, estimates, strict=True):
        plan, evidence = query.workflow, query.evidence
        if evidence.own or evidence.own_partial or evidence.shared or evidence.tools:
            _from_runs(query, estimate.tasks)
        for task, answer in zip(plan.tasks, estimate.tasks, strict=True):
            if requested := task.requested:
                answer.cpu.recommended = answer.cpu.recommended or requested.cpu_cores
                answer.memory.recommended = answer.memory.recommended or requested.memory
                answer.runtime_s.recommended = answer.runtime_s.recommended or requested.runtime_s


def _from_runs(query: Query, answers: list[TaskEstimate]) -> None:
    plan, evidence = query.workflow, query.evidence
    # The spans in a cluster trace include waiting for parents, and so give no time limit.
    reader = evidence.derived(
        (Reader, plan.memory_unit), lambda: Reader(evidence, plan.memory_unit == "bytes")
    )
    if not (reader.has_own or reader.has_others):
        return
    # A running workflow asks again before each task, and what has finished changes no recommendation.
    tasks = [
        (task.id, task.parents, task.instances, task.tool, task.requested, task.input_bytes)
        for task in plan.tasks
    ]
    key = blake2b(msgpack.encode((plan.memory_unit, total_input(plan.metadata), tasks))).digest()
    remembered: dict[bytes, list[TaskEstimate]] = evidence.derived(recommend, dict)
    if (sized := remembered.get(key)) is None:
        sized, inputs = [TaskEstimate("") for _ in tasks], _inputs(query, reader)
        if reader.has_own:
            _from_own_runs(query, reader, inputs, sized)
        if reader.has_others:
            _from_other_accounts(query, reader, inputs, sized)
        if len(remembered) >= _REMEMBERED_PLANS:
            remembered.clear()
        remembered[key] = sized
        instances = sum(len(each.memory.recommended_per_instance or ()) for each in sized)
        evidence.tally.bytes += _BYTES_OF_A_TASK * len(sized) + _BYTES_OF_AN_INSTANCE * instances
    for source, answer in zip(sized, answers, strict=True):
        answer.cpu.recommended = source.cpu.recommended
        answer.memory.recommended = source.memory.recommended
        if per_instance := source.memory.recommended_per_instance:
            answer.memory.recommended_per_instance = per_instance.copy()
        answer.runtime_s.recommended = source.runtime_s.recommended
        answer.basis = source.basis


def _instances(query: Query, index: int, reader: Reader) -> int:
    task = query.workflow.tasks[index]
    return task.instances if is_counted(task) or not reader.has_own else reader.own(query, index).instances


def _inputs(query: Query, reader: Reader) -> list[Inputs]:
    plan = query.workflow
    total = total_input(plan.metadata)
    scale = 1.0
    if total and (summed := summed_sizes(plan)):
        # A past trace that serves as the plan for a larger input still carries its old per-instance sizes.
        before = max(
            (its_total for its_sum, its_total in reader.input_totals if its_sum == summed), default=total
        )
        scale = max(total / before, 1)
    return [
        Inputs(
            [size and size * scale for size in task.input_bytes or ()],
            total and total / _instances(query, index, reader),
        )
        for index, task in enumerate(plan.tasks)
    ]


def _from_own_runs(query: Query, reader: Reader, inputs: list[Inputs], answers: list[TaskEstimate]) -> None:
    plan, unit = query.workflow, query.workflow.memory_unit
    demands = {}
    for index, (task, answer) in enumerate(zip(plan.tasks, answers, strict=True)):
        history, requested = reader.own(query, index), task.requested or _NO_REQUEST
        answer.cpu.recommended = needs.cores_for(history, requested.cpu_cores)
        projection = None
        if history.time.values:
            projection = history.time.trend.project(inputs[index])
            answer.runtime_s.recommended = needs.time_for(
                projection, history.time, requested, answer.cpu.recommended
            )
        if history.memory.values and not history.killed_unmeasured:
            projection = history.memory.trend.project(inputs[index])
            seconds = history.time.trend.mean if history.time.values else 1
            demands[index] = Demand(
                projection, _instances(query, index, reader), max(seconds, 1), not history.memory.open_kills
            )
        if projection or answer.cpu.recommended:
            answer.basis = own_basis(history, projection, unit)
    for (index, demand), (single, each) in zip(
        demands.items(), allocate(list(demands.values())), strict=True
    ):
        task, memory = plan.tasks[index], answers[index].memory
        requested, series = task.requested or _NO_REQUEST, reader.own(query, index).memory
        memory.recommended = needs.memory_for(single, demand.projection, series, requested.memory, unit)
        if task.input_bytes:
            memory.recommended_per_instance = needs.memory_per_instance(
                each, task.instances, memory.recommended, series, unit
            )


def _from_other_accounts(
    query: Query, reader: Reader, inputs: list[Inputs], answers: list[TaskEstimate]
) -> None:
    plan, unit = query.workflow, query.workflow.memory_unit
    for index, (task, answer) in enumerate(zip(plan.tasks, answers, strict=True)):
        cpu, memory, time = answer.cpu, answer.memory, answer.runtime_s
        before = cpu.recommended, memory.recommended, time.recommended
        if all(before):
            continue
        asked = task.requested or _NO_REQUEST
        same_plan, same_tool = reader.same_plan(query, index), reader.same_tool(task.tool)
        by_plan = others.figures_of(same_plan, inputs[index], asked, unit)
        # Another workflow's input sizes may measure something else, such as a reference genome.
        by_tool = others.figures_of(same_tool, Inputs(), asked, unit)
        cpu.recommended = cpu.recommended or others.pool_cores(by_plan.cores, by_tool.cores, asked.cpu_cores)
        memory.recommended = memory.recommended or others.pool_limit(
            by_plan.memory, by_tool.memory, asked.memory
        )
        time.recommended = time.recommended or others.pool_limit(
            by_plan.seconds, by_tool.seconds, asked.runtime_s
        )
        if before != (cpu.recommended, memory.recommended, time.recommended):
            answer.basis = "; ".join(
                filter(None, [answer.basis, others_basis(by_plan.accounts, by_tool.accounts)])
            )
