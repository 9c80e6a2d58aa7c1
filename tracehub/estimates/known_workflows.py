"""The workflows that a member may ask about by name, and the stored runs that could supply their plans."""

from collections import Counter, defaultdict
from collections.abc import Collection
from difflib import get_close_matches
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Member
from tracehub.estimates.methods.sizes import is_test_sized
from tracehub.traces.models import FORMAT_VERSION, NAMED, ToolUse, Trace
from tracehub.workflow.by_name import KnownWorkflow
from tracehub.workflow.types import Metadata, Workflow

MOST_LISTED = 200
_RUNS_OF_AN_ACCOUNT = 30
_NEAR_NAMES = 5


class UnknownWorkflow(Refused):
    status_code = 400


class Candidate(NamedTuple):
    """A run, before its tasks are read."""

    id: UUID
    workflow: str
    engine: str
    account: int
    workspace: int
    task_count: int
    metadata: Metadata

    @property
    def is_test(self) -> bool:
        """As far as its size tells."""
        return is_test_sized(Workflow(engine=self.engine, metadata=self.metadata, tasks=[]))


def known_workflows(member: Member) -> list[KnownWorkflow]:
    """The workspace's own come first, and then those that most accounts ran."""
    counts = (
        _usable(member)
        .values("workflow")
        .annotate(
            is_own=Count("workspace", distinct=True, filter=Q(workspace=member.workspace_id)),
            accounts=Count("contributor", distinct=True),
        )
    )
    first = counts.order_by("-is_own", "-accounts", "workflow")[:MOST_LISTED]
    names = [row["workflow"] for row in first]
    by_name = defaultdict(list)
    for run in candidates(member, names):
        by_name[run.workflow].append(run)
    return [_described(member, by_name[name]) for name in names if name in by_name]


def candidates(member: Member, names: Collection[str]) -> list[Candidate]:
    """Each account's newest runs, newest first. Another workspace's test runs are left out."""
    age = Window(
        RowNumber(), partition_by=["workflow", "contributor", "workspace"], order_by=F("recency").desc()
    )
    rows = (
        _usable(member)
        .filter(workflow__in=names)
        .annotate(age=age)
        .filter(age__lte=_RUNS_OF_AN_ACCOUNT)
        .order_by("-recency", "run_key")
        .values_list("id", "workflow", "engine", "contributor", "workspace", "task_count", "metadata")
    )
    runs = map(Candidate._make, rows)
    return [run for run in runs if run.workspace == member.workspace_id or not run.is_test]


def unknown(member: Member, name: str) -> UnknownWorkflow:
    if Trace.objects.visible_to(member).filter(NAMED, workflow=name).exists():
        return UnknownWorkflow(
            f"No run of {name!r} can supply a plan: that takes a successful run of your own, or a shared one "
            "of real size that names its tools. Estimate from its DAG file, or from a run's files."
        )
    names = [each.name for each in known_workflows(member)]
    short = name.rstrip("/").rpartition("/")[2]
    by_short_name = {each.rpartition("/")[2]: each for each in reversed(names)}
    near = [each for each in names if short in each]
    near += [by_short_name[each] for each in get_close_matches(short, by_short_name)]
    listed = ", ".join(list(dict.fromkeys(near or names))[:_NEAR_NAMES])
    advice = f"Did you mean: {listed}?" if near else f"It knows, among others: {listed}." if names else ""
    return UnknownWorkflow(
        f"The hub knows no workflow called {name!r}. {advice or 'Estimate from its DAG file, or upload a run.'}"
    )


def _usable(member: Member) -> QuerySet[Trace]:
    names_tools = Exists(ToolUse.objects.filter(trace=OuterRef("pk")))
    return Trace.objects.filter(
        NAMED,
        Q(workspace=member.workspace_id) | Q(names_tools, pooled=True),
        status="succeeded",
        quarantined=False,
        format_version__lte=FORMAT_VERSION,
    )


def _described(member: Member, runs: list[Candidate]) -> KnownWorkflow:
    own = [run for run in runs if run.workspace == member.workspace_id]
    shared = [run for run in runs if run.workspace != member.workspace_id]
    engine = own[0].engine if own else usual_engine(shared)
    return KnownWorkflow(
        runs[0].workflow, engine, len(own), len(shared), len({run.account for run in shared})
    )


def usual_engine(runs: list[Candidate]) -> str:
    """Each account has one vote, and the older account breaks a tie."""
    return Counter(engine for _, engine in sorted({(run.account, run.engine) for run in runs})).most_common(
        1
    )[0][0]
