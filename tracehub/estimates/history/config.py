"""Today's config for a workflow, from its newest runs, as the command would write it from their files."""

from bisect import bisect
from contextlib import nullcontext
from itertools import accumulate

from msgspec.structs import replace

from tracehub import exports
from tracehub.accounts.errors import Refused
from tracehub.accounts.large_requests import one_at_a_time
from tracehub.accounts.models import Member
from tracehub.estimates.answers import answer, prepare
from tracehub.estimates.history.assessments import is_large
from tracehub.estimates.history.totals import task_names, unpack_figures, unpack_totals
from tracehub.estimates.models import WorkflowHistory
from tracehub.exports.history import HistoryConfig, RunFigures
from tracehub.traces.models import Trace
from tracehub.traces.serializers import export_for
from tracehub.workflow.limits import MAX_TASKS
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Workflow

_RUNS_READ = 10
_MOST_PLANS = 3


def todays_config(member: Member, history: WorkflowHistory, engine: str | None = None) -> HistoryConfig:
    """`engine` is for runs of an engine of the user's own. Raises `Refused` or `Busy`."""
    newest = _newest_runs(history)
    with one_at_a_time(member.user_id) if any(map(is_large, newest)) else nullcontext():
        ids = [run.trace_id for run in newest]
        traces = Trace.objects.owned_by(member).in_bulk(ids)
        runs = {pk: export_for(traces[pk], member) for pk in ids if pk in traces}
        if not runs:
            return HistoryConfig(no_config="There is a config once a run has ended.")
        plans = exports.choose_plans(runs.values())[:_MOST_PLANS]
        names = task_names(unpack_totals(history.totals).named_run)
        for run in runs.values():
            names |= run.task_names or {}
        named = [rename_tasks(plan, names) for plan in plans]
        estimates = answer(member.workspace, named, [prepare(member.workspace, plan) for plan in plans])
    planned_as = next(pk for pk, run in runs.items() if run is plans[0])
    first = estimates[0]
    found = HistoryConfig(
        planned_as=planned_as,
        runtime_s=first.runtime_s,
        as_requested=first.as_requested,
        as_recommended=first.as_recommended,
    )
    fitting = exports.engines_for(plans[0])
    if engine and engine not in fitting:
        raise Refused(f"{exports.misfit(engine, plans[0]).capitalize()}.")
    if not fitting:
        unit = "" if history.memory_unit == "bytes" else " with memory in percent"
        return replace(found, no_config=f"There is no config for {history.engine}{unit}.")
    found.engine = engine or fitting[0]
    if not _is_named(plans[0], names):
        cause = "The hub has only pseudonyms for these tasks, and a config needs their real names."
        return replace(found, no_config=cause)
    pairs = [(named[at], estimates[at]) for at, plan in enumerate(plans) if _is_named(plan, names)]
    config = exports.render_all(found.engine, pairs)
    return replace(found, filename=config.filename, text=config.text)


def has_large_runs(history: WorkflowHistory) -> bool:
    """Among those that its config is written from."""
    return any(map(is_large, _newest_runs(history)))


def _newest_runs(history: WorkflowHistory) -> list[RunFigures]:
    rows = history.runs.exclude(status="running").order_by("-started_at", "-pk")
    runs = list(map(unpack_figures, rows.values_list("figures", flat=True)[:_RUNS_READ]))
    return runs[: bisect(list(accumulate(run.task_count for run in runs)), MAX_TASKS)]


def _is_named(plan: Workflow, names: dict[str, str]) -> bool:
    return all(task.id in names for task in plan.tasks)
