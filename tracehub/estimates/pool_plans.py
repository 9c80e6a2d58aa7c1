"""Stored runs as plans for someone who gives only a workflow's name."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from statistics import median_high

from msgspec.structs import replace

from tracehub.accounts.models import Member
from tracehub.estimates.known_workflows import Candidate, usual_engine
from tracehub.estimates.methods.sizes import RunSize, is_test_sized
from tracehub.traces.models import Trace
from tracehub.traces.serializers import shared_form
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Exported, Measured, Metadata, Task, Workflow

_MOST_ACCOUNTS, _RUNS_READ = 5, 6  # of each account
_OVERSIZED = 4  # times as many tasks as the usual account's runs have


class PoolPlan:
    """One run as a plan. Of another workspace's run it holds the DAG, the tools and the size, and nothing else."""

    def __init__(self, trace: Trace, member: Member) -> None:
        self.account, self.is_own = trace.contributor_id, trace.workspace_id == member.workspace_id
        self.is_vouched = trace.contributor.vouched
        self._trace, self.run = trace, trace.unpack()
        self._names = trace.task_names() if self.is_own else {}

    @cached_property
    def is_test(self) -> bool:
        return is_test_sized(self.run)

    @cached_property
    def tools(self) -> set[str]:
        return {tool for task in self.run.tasks if (tool := self._tool(task))}

    @cached_property
    def qualified_tools(self) -> set[str]:
        """Those that are not known to be their task's whole name."""
        pseudonym = self._trace.workspace.pseudonymizer.task_id
        return {
            tool
            for task in self.run.tasks
            if (tool := self._tool(task)) and self._names.get(task.id) != tool and pseudonym(tool) != task.id
        }

    @cached_property
    def plan(self) -> Workflow:
        """At the run's own size."""
        metadata: Metadata = {"workflow": self._trace.workflow}
        samples = round(RunSize.of(self.run).samples)
        # A stage's tasks are no samples.
        if (samples > 1 and not self.run.shares_executors) or "samples" in self.run.metadata:
            metadata["samples"] = samples
        if self.is_own:
            tasks = [replace(task, tool=self._tool(task)) for task in self.run.tasks]
            metadata = self.run.metadata | metadata
            return as_plan(
                replace(
                    self.run,
                    run_id=None,
                    started_at=None,
                    metadata=metadata,
                    exported=Exported(mine=True),
                    tasks=tasks,
                )
            )
        run = shared_form(self.run)
        # What another lab requested is not what the asker's pipeline will.
        tasks = [Task(task.id, task.parents, task.instances, task.tool) for task in run.tasks]
        plan = Workflow(
            engine=run.engine,
            status="planned",
            memory_unit=run.memory_unit,
            metadata=metadata,
            edges_known=run.edges_known,
            tasks=tasks,
        )
        return rename_tasks(plan, _named_by_tool(tasks, {}))

    def named(self, plan: Workflow) -> Workflow:
        """`plan`, at any size, as its asker is shown it."""
        if not self.is_own:
            return plan
        tasks = [
            replace(task, measured=_failures(ran))
            for task, ran in zip(plan.tasks, self.run.tasks, strict=True)
        ]
        named = rename_tasks(
            replace(plan, status="succeeded", exported=None, tasks=tasks), _named_by_tool(tasks, self._names)
        )
        return replace(named, pseudonym_key_id=None) if self.tools else named

    def _tool(self, task: Task) -> str | None:
        name = self._names.get(task.id)
        return task.tool or (name and (name.rpartition(":")[2] if self.run.engine == "nextflow" else name))


def worth_reading(member: Member, runs: list[Candidate]) -> list[Candidate]:
    """A few runs of the workspace, and of each of the oldest accounts, whose places no newcomer can take."""
    own = sorted((run for run in runs if run.workspace == member.workspace_id), key=lambda run: run.is_test)
    shared = [run for run in runs if run.workspace != member.workspace_id]
    if not shared:
        return own[:_RUNS_READ]
    engine = own[0].engine if own else usual_engine(shared)
    accounts = defaultdict(list)
    for run in shared:
        if run.engine == engine:
            accounts[run.account].append(run)
    usual = median_high([min(run.task_count for run in its) for its in accounts.values()] or [0])
    fitting = (
        [run for run in accounts[key] if run.task_count <= _OVERSIZED * usual] for key in sorted(accounts)
    )
    chosen = [own, *list(filter(None, fitting))[:_MOST_ACCOUNTS]]
    return [run for its in chosen for run in its[:_RUNS_READ]]


def read_plans(member: Member, runs: list[Candidate]) -> Iterator[PoolPlan]:
    traces = (
        Trace.objects.visible_to(member)
        .select_related("workspace", "contributor")
        .in_bulk([run.id for run in runs])
    )
    for run in runs:
        if run.id in traces:
            plan = PoolPlan(traces[run.id], member)
            if plan.is_own or (plan.tools and not plan.is_test):
                yield plan


def one_for_each_account(plans: list[PoolPlan]) -> list[PoolPlan]:
    """The run whose tools are most like the other accounts', and whose edges are known if any such has them."""
    accounts = defaultdict(list)
    for plan in plans:
        accounts[plan.account].append(plan)

    def likeness(plan: PoolPlan) -> float:
        overlaps = [
            max(len(plan.tools & other.tools) / len(plan.tools | other.tools) for other in others)
            for account, others in accounts.items()
            if account != plan.account
        ]
        return median_high(overlaps or [1])

    return [
        max(its, key=lambda plan: (round(likeness(plan), 1), plan.run.edges_known))
        for its in accounts.values()
    ]


def _named_by_tool(tasks: list[Task], names: dict[str, str]) -> dict[str, str]:
    """For the tasks that `names` lacks: `SORT`, and then `SORT (2)`."""
    names, taken, uses = dict(names), {task.id for task in tasks} | set(names.values()), Counter[str]()
    for task in tasks:
        if task.tool and task.id not in names:
            name = task.tool
            while name in taken:
                uses[task.tool] += 1
                name = f"{task.tool} ({uses[task.tool] + 1})"
            names[task.id] = name
            taken.add(name)
    return names


def _failures(task: Task) -> Measured | None:
    """A config must know which failures the pipeline ignored or retried."""
    measured = task.measured
    if not measured or set(measured.outcome or ()) <= {"succeeded", None}:
        return None
    return Measured(outcome=measured.outcome, instance=measured.instance)
