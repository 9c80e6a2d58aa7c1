"""Which of the finished runs that a user gives are sent along with a plan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

from tracehub.workflow.cost import CostComparison
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.request import EstimateRequest, as_it_ran, is_finished_run
from tracehub.workflow.types import Task, Workflow

_Answer = TypeVar("_Answer", Estimate, CostComparison)

MOST_RUNS = 50
# Attempts, tasks and edges. Each takes up to some 250 bytes, of the 16 MiB that one request may have.
MOST_ENTRIES = 50_000


class PlanAtHand(EstimateRequest, kw_only=True, tag="tracehub/1"):
    """A request that has not left the asker yet."""

    warnings: list[str] = []  # of the runs that did not fit, for the estimate


def with_itself(plan: Workflow) -> Workflow:
    """Where `plan` is a finished run, it counts. Quicker than `RunsAtHand`, for thousands of jobs."""
    if not is_finished_run(plan):
        return plan
    own = _within_bounds([as_it_ran(plan)])
    given = plan.past_runs if isinstance(plan, EstimateRequest) else []
    return PlanAtHand.of(plan, past_runs=own + given, warnings=_warnings(len(own), 1))


def with_warnings(estimate: _Answer, plan: Workflow) -> _Answer:
    if isinstance(plan, PlanAtHand) and plan.warnings:
        estimate.warnings = plan.warnings + estimate.warnings
    return estimate


class RunsAtHand:
    def __init__(self, workflows: Iterable[Workflow]) -> None:
        self._runs = [as_it_ran(each) for each in workflows if is_finished_run(each)]
        self._by_task: dict[str, list[int]] = defaultdict(list)
        for position, run in enumerate(self._runs):
            for task in run.tasks:
                self._by_task[task.id].append(position)

    def beside(self, plan: Workflow) -> PlanAtHand:
        """`plan` with the runs that may be of its workflow. The hub decides which of them are."""
        matching = self._matching(plan)
        runs = _within_bounds(matching)
        return PlanAtHand.of(plan, past_runs=runs, warnings=_warnings(len(runs), len(matching)))

    def _matching(self, plan: Workflow) -> list[Workflow]:
        common: dict[int, int] = defaultdict(int)
        for task in plan.tasks:
            for position in self._by_task.get(task.id, ()):
                common[position] += 1
        return [
            run
            for position, shared in sorted(common.items())
            if 2 * shared >= min(len(plan.tasks), len((run := self._runs[position]).tasks))
            and _may_be_the_same(plan, run)
        ]


def _may_be_the_same(plan: Workflow, run: Workflow) -> bool:
    names = (plan.job_key, run.job_key), (plan.metadata.get("workflow"), run.metadata.get("workflow"))
    return (plan.engine.lower(), plan.memory_unit) == (run.engine.lower(), run.memory_unit) and all(
        None in pair or pair[0] == pair[1] for pair in names
    )


def _within_bounds(runs: list[Workflow]) -> list[Workflow]:
    """It stops at the first run that does not fit, so that no smaller one takes its place."""
    entries = list(map(_entries, runs))
    if len(runs) <= MOST_RUNS and sum(entries) <= MOST_ENTRIES:
        return runs
    chosen: set[int] = set()
    room = MOST_ENTRIES
    for position in dict.fromkeys(_by_importance(runs)):
        room -= entries[position]
        if room < 0 or len(chosen) == MOST_RUNS:
            break
        chosen.add(position)
    return [runs[position] for position in sorted(chosen)]


def _by_importance(runs: list[Workflow]) -> Iterator[int]:
    """Positions: the runs in which some task needed most, and then the largest and the newest in turn."""
    needs = [{key: need for task in run.tasks for key, need in _needs(task)} for run in runs]
    most: dict[tuple[str, str], float] = defaultdict(float)
    for key, need in chain.from_iterable(each.items() for each in needs):
        most[key] = max(most[key], need)
    shares = [sum(need / most[key] for key, need in each.items()) for each in needs]
    largest = sorted(range(len(runs)), key=lambda position: -shares[position])
    newest = sorted(range(len(runs)), key=lambda position: (runs[position].start_time or 0, position))[::-1]
    for position in largest:
        if records := [key for key, need in needs[position].items() if need == most.get(key)]:
            yield position
            for key in records:
                del most[key]
    yield from chain.from_iterable(zip(largest, newest, strict=True))


def _needs(task: Task) -> Iterator[tuple[tuple[str, str], float]]:
    columns = task.measured.columns if task.measured else {"runtime_s": [task.runtime_s]}
    for name in ("memory_peak", "memory_mean", "runtime_s"):
        if need := max(filter(None, columns.get(name, ())), default=0):
            yield (task.id, name), need


def _entries(run: Workflow) -> int:
    return sum(
        1
        + len(task.parents)
        + max(task.measured.attempts if task.measured else 0, len(task.input_bytes or ()))
        for task in run.tasks
    )


def _warnings(counted: int, given: int) -> list[str]:
    if counted == given:
        return []
    if not counted:
        return ["A run that was given is too large to count without being stored. Upload it first."]
    return [
        f"Of the {given:,} runs that were given, the {counted} largest and newest count. Upload them to count all."
    ]
