"""Answering about a workflow that is given by name alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from math import log
from statistics import median

from msgspec.structs import asdict, replace

from tracehub.accounts.large_requests import LARGE_TASKS, one_at_a_time
from tracehub.accounts.models import Member
from tracehub.estimates.answers import answer, compare_machines, prepare
from tracehub.estimates.known_workflows import candidates, unknown
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.pooling import QUORUM
from tracehub.estimates.methods.resizing import resized
from tracehub.estimates.methods.sizes import RunSize
from tracehub.estimates.pool_plans import PoolPlan, one_for_each_account, read_plans, worth_reading
from tracehub.traces.changes import workflow_name
from tracehub.workflow.by_name import WorkflowEstimate, WorkflowRequest
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.cost import CostComparison, CostRequest
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.request import EstimateRequest, as_request, as_workflow, with_changes
from tracehub.workflow.types import Metadata, Workflow
from tracehub.workflow.units import format_bytes

_MOST_VARIANTS = 6
_NO_FIGURE = 100  # a distance in logarithms, beyond any real one


def estimate_workflow(*, member: Member, request: WorkflowRequest) -> WorkflowEstimate:
    """Raises `InvalidWorkflow`, `UnknownWorkflow` or `Busy`."""
    check_metadata(request.metadata)
    with named_workflow(member, workflow_name(request.metadata)) as workflow:
        return workflow.estimate(request)[0]


def compare_for_workflow(*, member: Member, request: CostRequest) -> CostComparison:
    """For a plan that has only metadata. The caller has taken its turn. Raises as `estimate_workflow` does."""
    check_metadata(request.plan.metadata)
    with named_workflow(member, workflow_name(request.plan.metadata), has_turn=True) as workflow:
        return workflow.compare(request)


@contextmanager
def named_workflow(member: Member, name: str, *, has_turn: bool = False) -> Iterator["NamedWorkflow"]:
    """`name` is a `workflow_name`. Raises as `estimate_workflow` does."""
    if not name:
        raise InvalidWorkflow("must name a workflow", field="metadata.workflow")
    check_metadata({"workflow": name})
    runs = worth_reading(member, candidates(member, [name]))
    is_large = any(run.task_count >= LARGE_TASKS for run in runs)
    with one_at_a_time(member.user_id) if is_large and not has_turn else nullcontext():
        if not (plans := list(read_plans(member, runs))):
            raise unknown(member, name)
        yield NamedWorkflow(member, plans)


class NamedWorkflow:
    """One run supplies the plan, so alternative branches are never added up. Others only add tools to a config."""

    def __init__(self, member: Member, plans: list[PoolPlan]) -> None:
        self._workspace = member.workspace
        real = [plan for plan in plans if not plan.is_test] or plans
        own = [plan for plan in real if plan.is_own]
        self.main = own[0] if own else self._most_typical(one_for_each_account(real))
        self._variants: list[PoolPlan] = []
        self._top_level = set[str]().union(*[plan.tools for plan in real])
        self._top_level.difference_update(*[plan.qualified_tools for plan in real])
        covered, kind = set(self.main.tools), (self.main.run.engine, self.main.run.memory_unit)
        # Every account's first run comes before any account's second.
        turns = [sum(other.account == plan.account for other in real[:at]) for at, plan in enumerate(real)]
        for _, plan in sorted(zip(turns, real, strict=True), key=lambda each: (not each[1].is_own, each[0])):
            fits = (plan.run.engine, plan.run.memory_unit) == kind
            if fits and plan.tools - covered and len(self._variants) < _MOST_VARIANTS:
                self._variants.append(plan)
                covered |= plan.tools

    @property
    def blank_plan(self) -> Workflow:
        """The plan before the asker has stated anything but its name."""
        plan = self.main.plan
        return replace(plan, derived_keys=sorted(plan.metadata.keys() - {"workflow"}))

    def estimate(self, request: WorkflowRequest) -> tuple[WorkflowEstimate, Query]:
        given = request.metadata | {"workflow": self.main.plan.metadata["workflow"]}
        main, query = self._answers([self.main], given, with_timeline=request.with_timeline)[0]
        size = {key: value for key, value in main.plan.metadata.items() if key in RunSize._fields}
        others = self._answers(self._variants, size | given)
        main.variants = [variant for variant, _ in others]
        main.top_level_tools = sorted(self._top_level)
        main.warnings = [*self._about_the_plan(given), *main.warnings]
        return main, query

    def compare(self, request: CostRequest) -> CostComparison:
        given = request.plan.metadata | {"workflow": self.main.plan.metadata["workflow"]}
        plan = as_request(with_changes(self.main.plan, given))
        comparison = compare_machines(
            workspace=self._workspace,
            request=replace(request, plan=plan),
            shown=self.main.named(as_workflow(plan)),
        )
        comparison.warnings = [*self._about_the_plan(given), *comparison.warnings]
        return comparison

    def _answers(
        self, sources: Sequence[PoolPlan], given: Metadata, *, with_timeline: bool = False
    ) -> list[tuple[WorkflowEstimate, Query]]:
        plans = [
            EstimateRequest.of(with_changes(each.plan, given), with_timeline=with_timeline)
            for each in sources
        ]
        queries = [prepare(self._workspace, plan) for plan in plans]
        shown = []
        for source, plan, query in zip(sources, plans, queries, strict=True):
            tasks = [
                replace(task, instances=sized.instances, input_bytes=sized.input_bytes)
                for task, sized in zip(
                    plan.tasks, resized(query, [], lambda: None).plan.workflow.tasks, strict=True
                )
            ]
            shown.append(source.named(replace(as_workflow(plan), tasks=tasks)))
        estimates = answer(self._workspace, shown, queries)
        return [
            (WorkflowEstimate(**asdict(estimate), plan=plan), query)
            for estimate, plan, query in zip(estimates, shown, queries, strict=True)
        ]

    def _most_typical(self, plans: list[PoolPlan]) -> PoolPlan:
        """The plan whose totals are nearest to the accounts' median, so that none of them can steer the answer.

        They are compared at the runs' usual size, so that the choice is the same whatever is asked.
        """
        if len(plans) < QUORUM:
            return max(plans, key=lambda plan: (plan.is_vouched, plan.run.edges_known))
        sizes = [RunSize.of(plan.run) for plan in plans]
        usual: Metadata = {"samples": round(median(size.samples for size in sizes))}
        if inputs := [size.input_bytes for size in sizes if size.input_bytes]:
            usual["input_bytes"] = median(inputs)
        totals = [_log_totals(estimate) for estimate, _ in self._answers(plans, usual)]
        centre = [median(column) for column in zip(*totals, strict=True)]
        gaps = [max(abs(a - b) for a, b in zip(each, centre, strict=True)) for each in totals]
        return plans[gaps.index(min(gaps))]

    def _about_the_plan(self, given: Metadata) -> Iterator[str]:
        size = RunSize.of(self.main.run)
        whose = "your newest run of it" if self.main.is_own else "one shared run"
        yield f"The plan has the tasks of {whose}. With another version or other options, yours may differ."
        if self.main.run.shares_executors:
            if "input_bytes" not in given:
                yield "The figures are for an input like that run's. Give your own input_bytes."
        elif missing := [key for key in RunSize._fields if key not in given]:
            assumed = {
                "samples": f"that run's {size.samples:,.0f} samples",
                "input_bytes": f"samples of {format_bytes(size.sample_bytes)}, as in that run"
                if self.main.is_own and size.sample_bytes
                else "an input like the runs'",
            }
            figures = " and ".join(map(assumed.__getitem__, missing))
            yield f"The figures are for {figures}. Give your own {' and '.join(missing)}, as --input does."
        if self._variants and not self.main.tools:
            yield "Your runs name no tools, so a config rests on others'. To use yours, give a run's files."


def _log_totals(estimate: Estimate) -> list[float]:
    totals = estimate.runtime_s, estimate.core_hours, estimate.memory_gib_hours
    return [log(each.p50) if each and each.p50 > 0 else -_NO_FIGURE for each in totals]
