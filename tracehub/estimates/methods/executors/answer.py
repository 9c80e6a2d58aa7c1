"""The executors' part of an estimate: their settings, other counts, and the hours that they are held."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil
from statistics import median

from msgspec.structs import astuple

from tracehub.estimates.methods.distribution import rounded
from tracehub.estimates.methods.executors import counts
from tracehub.estimates.methods.executors.memory import Layout, fits, size_memory
from tracehub.estimates.methods.executors.partitions import size_partitions
from tracehub.estimates.methods.executors.runs import ExecutorRun, nearest_in_size, obstacle_for, runs_for
from tracehub.estimates.methods.explanations import OBSTACLES
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.outlook import Outlook
from tracehub.workflow.estimate import (
    SETTING_LABELS,
    Estimate,
    ExecutorChoice,
    ExecutorsEstimate,
    ExecutorSetting,
    Quantiles,
    RunTotals,
)
from tracehub.workflow.executors import Executors
from tracehub.workflow.units import GIB, format_duration

_HOUR = 3600
_LEAST_CORES = 2  # the JVM's own threads need one
_MULTIPLES = 0.25, 0.5, 2, 4
_NO_RUN = "no run of yours with these stages has recorded its executors"
_WORDING = {
    **OBSTACLES,
    "test": "only local or test runs have measured the need",
    "unfinished": "no run has succeeded",
    "asks more": "the plan asks for more than any run did",
    "other work": "the runs may be of another job. Name it with the metadata key workflow",
}


def add_executors(query: Query, outlook: Outlook, estimate: Estimate) -> list[str]:
    """`estimate` has its runtime. Returns the warnings."""
    asked = query.workflow.executors
    if query.workflow.status == "running":
        return []
    if asked is None:
        return [
            "No executor is sized, as the input lists none. That takes an event log with its ExecutorAdded events."
        ]
    every_run = runs_for(query)
    if any(run.is_same_plan for run in every_run):
        runs = nearest_in_size(every_run)
        obstacle = (cause := obstacle_for(query, runs, outlook.forecasts)) and _WORDING[cause]
    else:
        runs, obstacle = [], _NO_RUN
    answer = estimate.executors = ExecutorsEstimate()
    cores = asked.cores or 1
    planned = counts.planned_count(query, outlook, cores) if asked.cores else asked.count
    answer.shuffle_partitions = size_partitions(asked, runs, planned * cores, obstacle)
    if asked.manager == "local":
        _add_totals(estimate, _held(asked, runs), planned * cores)
        return ["No executor is sized, as Spark ran in local mode. Give the log of a run on a cluster."]
    layout = Layout(planned, cores, _chosen(answer.shuffle_partitions))
    if asked.manager == "databricks":
        obstacle = "on Databricks the cluster's workers and their type decide it"
        runs = []
    elif not asked.cores:
        runs, obstacle = [], "the executors were of several sizes"
    layout, answer.count, answer.cores = _size_count(query, asked, runs, layout, obstacle)
    answer.memory, answer.memory_overhead = size_memory(asked, runs, layout, obstacle)
    if asked.cores:
        _add_choices(query, outlook, estimate, answer, asked, _held(asked, every_run), planned, layout)
    return _kept(answer)


def _size_count(
    query: Query, asked: Executors, runs: Sequence[ExecutorRun], planned: Layout, obstacle: str | None
) -> tuple[Layout, ExecutorSetting, ExecutorSetting]:
    now, cores = asked.requested_count or asked.count, planned.cores
    is_stated = planned.executors != asked.count
    same_cores = ExecutorSetting(
        asked.cores, None if obstacle else cores, obstacle or _cores_basis(runs, cores)
    )

    def unchanged(cause: str) -> tuple[Layout, ExecutorSetting, ExecutorSetting]:
        if is_stated and asked.manager != "databricks":
            return (
                planned,
                ExecutorSetting(now, planned.executors, "the cluster that you gave holds so many"),
                same_cores,
            )
        return planned, ExecutorSetting(now, None, cause), same_cores

    if obstacle:
        return unchanged(obstacle)
    if asked.dynamic:
        return unchanged(f"dynamic allocation chooses them, and chose up to {asked.count:,}")
    if (fewest := counts.fewest_cores(query, runs, ceil(planned.executors * cores))) is None:
        return unchanged("no run has timed the stages")
    as_listed, needed = fewest
    by_time = min(ceil(needed / cores), planned.executors)
    count = counts.first_that(
        lambda each: fits(asked, runs, planned._replace(executors=each)), by_time, planned.executors
    )
    if count == planned.executors and now > count and not is_stated:
        return unchanged(f"the run got only {count:,} of the {now:,} that it asked for")
    if count > by_time:
        basis = "fewer would be as fast, but may lack the memory for their share of the work"
    elif count > ceil(as_listed / cores):
        basis = "these stages need fewer, but a larger input has more tasks"
    elif count < planned.executors:
        basis = f"the stages are no slower on {count:,} than on {planned.executors:,}"
    else:
        basis = "on fewer, the stages would take longer" if count > 1 else "the runs needed no more"
    least = max(
        needed,
        _LEAST_CORES,
        *[task.requested.cpu_cores or 1 for task in query.workflow.tasks if task.requested],
    )
    if count == 1 and (fewer := ceil(least)) < cores and not asked.subprocesses:
        cores, same_cores = (
            fewer,
            ExecutorSetting(cores, fewer, f"the stages are no slower on {fewer:,} cores"),
        )
    return planned._replace(executors=count, cores=cores), ExecutorSetting(now, count, basis), same_cores


def _cores_basis(runs: Sequence[ExecutorRun], cores: float) -> str:
    return f"the tasks' times and memory were measured on executors of {runs[0].executors.cores or cores:g}"


def _chosen(setting: ExecutorSetting | None) -> float | None:
    return (setting.recommended or setting.requested) if setting else None


def _held(asked: Executors, runs: Sequence[ExecutorRun]) -> float:
    """The share of the runtime for which an executor is held: it starts late and, if dynamic, may leave early."""
    shares = [
        min(run.executors.held_s / run.executors.count / run.workflow.runtime_s, 1)
        for run in runs
        if run.executors.held_s and run.workflow.runtime_s and run.executors.dynamic == asked.dynamic
    ]
    return median(shares) if shares else 1


def _hours(runtime: Quantiles, amount: float | None) -> Quantiles | None:
    return Quantiles(*[rounded(amount * each / _HOUR) for each in astuple(runtime)]) if amount else None


def _totals(runtime: Quantiles, executors: float, cores: float, memory: float | None) -> RunTotals:
    return RunTotals(
        runtime, _hours(runtime, executors * cores), _hours(runtime, memory and executors * memory / GIB)
    )


def _add_totals(estimate: Estimate, held: float, cores: float) -> None:
    if estimate.runtime_s:
        estimate.as_requested = estimate.as_recommended = _totals(estimate.runtime_s, held, cores, None)
        estimate.core_hours = estimate.as_requested.core_hours


def _add_choices(
    query: Query,
    outlook: Outlook,
    estimate: Estimate,
    answer: ExecutorsEstimate,
    asked: Executors,
    held: float,
    planned: int,
    layout: Layout,
) -> None:
    others = {layout.executors, *[max(round(planned * each), 1) for each in _MULTIPLES]}
    runtimes = counts.runtimes_by_count(query, outlook, estimate, asked.cores or 1, planned, others)
    if not runtimes:
        return
    memory = asked.total_memory
    for setting in (answer.memory, answer.memory_overhead):
        if memory and setting and setting.recommended:
            memory += setting.recommended - (setting.requested or 0)
    totals = {
        count: _totals(each, held * count, asked.cores or 1, memory) for count, each in runtimes.items()
    }
    if len(runtimes) > 1:
        answer.choices = [
            ExecutorChoice(count, runtimes[count], each.core_hours, each.memory_gib_hours)
            for count, each in totals.items()
        ]
    estimate.as_requested = _totals(runtimes[planned], held * planned, asked.cores or 1, asked.total_memory)
    runtime = runtimes.get(layout.executors, runtimes[planned])
    estimate.as_recommended = best = _totals(runtime, held * layout.executors, layout.cores, memory)
    estimate.core_hours, estimate.memory_gib_hours = best.core_hours, best.memory_gib_hours
    if (
        answer.count
        and answer.count.recommended
        and (fewer := [each for each in runtimes if runtimes[each].p50 > runtime.p50])
    ):
        times = [
            f"{format_duration(runtimes[each].p50)} on {each:,}" for each in (layout.executors, fewer[-1])
        ]
        answer.count.basis += f"; the run takes {' and '.join(times)}"


def _kept(answer: ExecutorsEstimate) -> list[str]:
    by_cause = defaultdict(list)
    for name, setting in answer.settings.items():
        if setting.recommended is None:
            by_cause[setting.basis].append(SETTING_LABELS[name])
    return [f"Left as set ({', '.join(labels)}): {cause}." for cause, labels in by_cause.items()]
