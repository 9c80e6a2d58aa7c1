"""A config for a workflow that was given by name, whose tasks are known by their tools alone."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import astuple, replace

from tracehub.exports.settings import ExportError
from tracehub.workflow.by_name import WorkflowEstimate
from tracehub.workflow.estimate import Estimate, ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.types import Requested, Task, Workflow

ANY_SCOPE = "*:"
_Need = TypeVar("_Need", ResourceEstimate, TimeEstimate)


class ToolPlan(Workflow, tag="tracehub/1"):
    """A task for each tool. An id such as `*:SORT` stands for that process in any subworkflow."""


def tool_id(task: Task, estimate: WorkflowEstimate, engine: str) -> str | None:
    if engine != "nextflow" or not task.tool or task.tool in estimate.top_level_tools:
        return task.tool
    return ANY_SCOPE + task.tool


def by_tool(estimate: WorkflowEstimate, engine: str) -> tuple[Workflow, Estimate]:
    """A tool is sized by the first plan that has it, for the most that any of its tasks there needs."""
    tools: dict[str, list[tuple[Task, TaskEstimate]]] = {}
    for each in (estimate, *estimate.variants):
        found = defaultdict(list)
        for task, answer in zip(each.plan.tasks, each.tasks, strict=True):
            if name := tool_id(task, estimate, engine):
                found[name].append((task, answer))
        tools |= {name: pairs for name, pairs in found.items() if name not in tools}
    if not tools:
        raise ExportError(
            "the hub has only pseudonyms for this workflow's tasks, and a config needs their names: "
            "estimate from a run's files"
        )
    tasks, answers = zip(*[merged(name, pairs) for name, pairs in tools.items()], strict=True)
    plan = estimate.plan
    return (
        ToolPlan(engine=plan.engine, status=plan.status, memory_unit=plan.memory_unit, tasks=list(tasks)),
        Estimate(tasks=list(answers), warnings=estimate.warnings, largest_grant=estimate.largest_grant),
    )


def merged(name: str, pairs: list[tuple[Task, TaskEstimate]]) -> tuple[Task, TaskEstimate]:
    tasks, answers = zip(*pairs, strict=True)
    requests = zip(*[astuple(task.requested or Requested()) for task in tasks], strict=True)
    task = replace(
        next((task for task in tasks if task.measured), tasks[0]),
        id=name,
        requested=Requested(*map(_most, requests)),
    )
    answer = replace(
        max(answers, key=lambda answer: answer.memory.recommended or float("inf")),
        id=name,
        cpu=_covering([answer.cpu for answer in answers]),
        memory=_covering([answer.memory for answer in answers]),
        runtime_s=_covering([answer.runtime_s for answer in answers]),
    )
    return task, answer


def _covering(needs: list[_Need]) -> _Need:
    """One selector reaches all of a tool's tasks, so it sets nothing while one of them is unsized."""
    amounts, highest = [need.recommended for need in needs], [need.highest for need in needs]
    is_bounded = all(amounts) and any(need.unbounded for need in needs)
    return replace(
        needs[0],
        unbounded=_most(need.unbounded or need.recommended for need in needs) if is_bounded else None,
        recommended=_most(amounts) if all(amounts) else None,
        highest=_most(highest) if all(highest) else None,
        kept=all(need.kept for need in needs),
        retry=_most(need.retry for need in needs),
    )


def _most(amounts: Iterable[float | None]) -> float | None:
    return max(filter(None, amounts), default=None)
