"""An estimate with what the pages show beside it."""

from typing import NamedTuple

from tracehub.accounts.models import Member
from tracehub.estimates.answers import answer, prepare
from tracehub.estimates.by_name import NamedWorkflow
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.neighbours import nearest_runs
from tracehub.traces.models import Trace
from tracehub.traces.serializers import TraceSummary, summarize
from tracehub.workflow.by_name import WorkflowRequest
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.metadata import typed_metadata
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.request import EstimateRequest
from tracehub.workflow.runs_at_hand import with_warnings
from tracehub.workflow.types import Workflow


class PageAnswer(NamedTuple):
    """`plan` and `estimate` go by real task names, where the plan came with them."""

    plan: Workflow
    estimate: Estimate
    query: Query

    def neighbours(
        self, member: Member, *, apart_from: Trace | None = None
    ) -> list[tuple[TraceSummary, str]]:
        runs = nearest_runs(member, self.query, apart_from=apart_from)
        # Outside every cluster, the nearest plans may be far.
        is_member = self.estimate.cluster and self.estimate.cluster.member
        return [
            (summarize(trace, member), likeness)
            for trace, likeness in runs
            if is_member or likeness != "similar plan"
        ]


def ask(member: Member, plan: Workflow, *, apart_from: Trace | None = None) -> PageAnswer:
    query = prepare(member.workspace, plan)
    query.ignored_run = apart_from.run_key if apart_from else None
    named = rename_tasks(plan, plan.task_names or {})
    return PageAnswer(named, with_warnings(answer(member.workspace, [named], [query])[0], plan), query)


def ask_by_name(workflow: NamedWorkflow, plan: Workflow) -> PageAnswer:
    """`plan` is the workflow's `blank_plan`, with what the asker typed."""
    request = WorkflowRequest(typed_metadata(plan), EstimateRequest.of(plan).with_timeline)
    estimate, query = workflow.estimate(request)
    return PageAnswer(estimate.plan, estimate, query)
