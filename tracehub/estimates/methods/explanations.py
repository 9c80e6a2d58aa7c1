"""The evidence behind an answer, and what could not be used, in words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import inf

from tracehub.estimates.methods.cluster import CLUSTER_KEYS, MACHINE_KEYS, stated, stated_capacity
from tracehub.estimates.methods.covariates import CAPACITY_KEYS, DESCRIPTIVE_KEYS
from tracehub.estimates.methods.distribution import Obstacle
from tracehub.estimates.methods.inputs import Evidence, Graph, Query
from tracehub.estimates.methods.placement import Placement
from tracehub.estimates.methods.predictions import RuntimePrediction
from tracehub.estimates.methods.tasks import TaskForecast
from tracehub.estimates.methods.workflow_runtime import Runtime
from tracehub.exports.wording import counted
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.metadata_values import unsuitable_keys
from tracehub.workflow.shared_names import derived_names
from tracehub.workflow.types import MemoryUnit, Requested
from tracehub.workflow.units import format_bytes, format_duration, format_memory

_NAMES_SHOWN = 6
OBSTACLES: Mapping[Obstacle | None, str] = {
    None: "no run has measured the need",
    "test": "only test-sized runs have measured the need",
    "larger": "the plan is far larger than any run",
    "asks more": "the plan asks for far more than any run did",
    "unsized": "the plan's size cannot be compared with the runs'",
    "other work": "the runs may have done other work",
    "other users": "several users have jobs of this name",
    "unknown user": "the jobs of this name asked for something else, and may be another user's",
    "unknown workflow": "the plan does not name its workflow, and another may have tasks of these names",
    "unfinished": "no attempt has succeeded",
    "killed": "an attempt was killed at an unknown memory limit",
    "few accounts": "too few other accounts agree on the need",
}
EVERY_TASK_REPEATS = (
    "A run of one sample does not show which tasks run once for all samples, so every task is taken to repeat for"
    " each, and the hours may be too many. Upload a run of two or more."
)
_ADVICE = {
    "input_bytes": "no matching run has a size. Upload runs with theirs",
    "samples": "no matching run shows what follows the samples",
    "machine_count": "no matching run shows what one machine holds. Upload a run with its own, or give cluster_cores",
}


def task_basis(forecast: TaskForecast, unit: MemoryUnit) -> str | None:
    parts = []
    if (history := forecast.own) and forecast.evidence == "own":
        memory, time = history.memory, history.time
        runs = len({id(run) for run, _ in history.runs})
        parts.append(f"{counted(history.attempts, 'attempt')} in {runs:,} of your runs")
        parts += [f"highest {history.memory_kind} {format_memory(memory.highest, unit)}"] * bool(
            memory.highest
        )
        parts += [f"longest {format_duration(time.highest)}"] * bool(time.highest)
        parts += [f"{memory.kills} killed for memory"] * bool(memory.kills)
        parts += [f"{time.kills} killed for time"] * bool(time.kills)
    for kind, what in (("tool", "this tool"), ("structure", "this pipeline")):
        if accounts := sum(source.kind == kind for source in forecast.others):
            parts.append(f"shared runs of {what} from {counted(accounts, 'account')}")
    beyond = max([each.beyond for each in (forecast.time, forecast.memory) if each], default=1)
    if beyond >= 1.05:
        parts.append(f"scaled to an input {beyond:,.1f} times the largest seen")
    return ", ".join(parts) or None


def with_obstacle(basis: str | None, obstacle: Obstacle | None) -> str | None:
    return f"{basis}; nothing is cut, as {OBSTACLES[obstacle]}" if basis and obstacle else basis


def runtime_basis(runtime: Runtime, prediction: RuntimePrediction, estimate: Estimate) -> str:
    sources = [f"{runtime.own_runs:,} of your own runs"] if runtime.own_runs else []
    if runtime.shared_runs:
        sources.append(f"{counted(runtime.shared_runs, 'shared run')} of this pipeline")
    if sources:
        return " and ".join(sources)
    if runtime.distribution:
        whose = (
            "your own runs"
            if all(task.evidence in (None, "own") for task in estimate.tasks)
            else "shared runs"
        )
        return f"The times of its tasks in {whose}; no whole run has checked the total"
    if prediction.runtime_s:
        if estimate.novel:
            return "A rough guess from other plans: this one is unlike any that the hub has seen"
        return counted(prediction.runs, "similar shared run")
    if estimate.novel:
        return "No runtime: this plan is unlike any run that the hub has seen. Upload one of its runs"
    return (
        "No runtime: no run like this plan, and of a like size, is known to have succeeded from start to end"
    )


def kept_requests(estimate: Estimate, obstacles: Sequence[Obstacle | None]) -> Iterator[str]:
    by_cause: dict[tuple[Obstacle | None, str], list[str]] = defaultdict(list)
    for task, obstacle in zip(estimate.tasks, obstacles, strict=True):
        resources = ("cores", task.cpu), ("memory", task.memory), ("time", task.runtime_s)
        kept = [name for name, resource in resources if resource.kept]
        if not any(resource.recommended and not resource.kept for _, resource in resources):
            by_cause[obstacle, "Requests are"].append(task.id)
        elif kept:
            by_cause[
                obstacle, f"The {' and '.join(kept)} request{'s are' if len(kept) > 1 else ' is'}"
            ].append(task.id)
    for (obstacle, what), names in by_cause.items():
        yield f"{what} kept for {_listed(names, len(estimate.tasks))}: {OBSTACLES[obstacle]}."


def bounded_requests(held_back: Sequence[str], above: Sequence[str], total: int) -> Iterator[str]:
    if held_back:
        yield f"Unless caps allow more, the most that was ever granted bounds {_listed(held_back, total)}."
    if above:
        yield f"More than was ever granted is asked for {_listed(above, total)}. Check that it can be had."


def unused_metadata(plan: Query, used: frozenset[str]) -> Iterator[str]:
    used = used.union(derived_names(plan.workflow))
    # What a reader says of how a job was run is no setting of the user's.
    used |= {"machine_count", "cluster_cores", "partial_peaks", "memory_in_mib"}.intersection(
        plan.workflow.derived_keys
    )
    if not plan.evidence:
        used = used.union(plan.workflow.derived_keys)  # nothing could have used them, and nobody typed them
    unused = sorted(key for key in plan.workflow.metadata if key not in used and key not in DESCRIPTIVE_KEYS)
    yield from (f"{key} was not used: {_ADVICE[key]}." for key in unused if key in _ADVICE)
    if others := [key for key in unused if key not in _ADVICE]:
        yield f"Not used, as no matching run shows what difference it makes: {', '.join(others)}."


def unsuitable_values(evidence: Evidence) -> Iterator[str]:
    keys = evidence.derived(
        "unsuitable",
        lambda: set[str]().union(*(unsuitable_keys(run.metadata) for run in evidence.own if run.metadata)),
    )
    for key in sorted(keys):
        yield f"In some of your runs {key} is no valid amount, and counts as unknown. Set it again with Enrich."


def about_the_schedule(plan: Graph, runtime: Runtime, placement: Placement | None) -> Iterator[str]:
    if placement is None:
        return
    metadata, before = plan.workflow.metadata, placement.cluster.metadata
    changed = [
        key
        for key in CAPACITY_KEYS
        if key in runtime.used and metadata.get(key) not in (None, before.get(key))
    ]
    # A lone job spreads over its machines, which no schedule shows.
    if changed and placement.has_room_to_spare and not plan.is_one_job:
        yield f"A larger {' or '.join(changed)} gains nothing: the longest chain of tasks limits this run."
    for key, total, held in zip(
        CLUSTER_KEYS, stated(metadata, CLUSTER_KEYS), stated_capacity(metadata), strict=True
    ):
        if held < total < inf and key in runtime.metadata:
            yield f"{key} was not used: the machines hold less. Give a larger machine_count."
    if not runtime.own_runs and stated_capacity(metadata).cores == inf:
        where = (
            "a cluster like the other accounts'"
            if runtime.shared_runs
            else "a cluster with room for every instance"
        )
        yield f"The runtime is for {where}. Give cluster_cores for yours."


def unfit_tasks(plan: Graph, estimate: Estimate) -> Iterator[str]:
    """Those that ask for more, or need more, than the stated machine or cluster has."""
    workflow = plan.workflow
    machine, cluster = (stated(workflow.metadata, keys) for keys in (MACHINE_KEYS, CLUSTER_KEYS))
    cores, memory = map(min, machine, cluster)
    if cores == memory == inf:
        return
    # Snakemake lowers a rule's threads to the cores that it is given.
    cores = inf if workflow.engine == "snakemake" else cores
    memory = memory if workflow.memory_unit == "bytes" else inf
    causes: dict[str, list[str]] = defaultdict(list)
    for task, answer in zip(workflow.tasks, estimate.tasks, strict=True):
        asked = task.requested or Requested()
        resources = (
            (cores, asked.cpu_cores, answer.cpu, machine.cores, f"{cores:g} cores"),
            (memory, asked.memory, answer.memory, machine.memory, format_bytes(min(memory, 1e18))),
        )
        for has, request, resource, on_a_machine, shown in () if answer.finished else resources:
            need = resource.recommended or (resource is answer.memory and resource.expected) or 0
            if max(need, request or 0) > has:
                where = "a machine" if has == on_a_machine else "a cluster"
                remedy = "" if need > has else " as requested, but can as recommended"
                causes[f"cannot fit {where} of {shown}{remedy}"].append(task.id)
    for cause, names in causes.items():
        yield f"{_listed(names, 0)} {cause}."


def about_the_size(plan: Graph, forecasts: Sequence[TaskForecast], untimed: Sequence[str]) -> Iterator[str]:
    tested = any(each.time and each.time.tail.obstacle == "test" for each in forecasts)
    if plan.is_test:
        yield "This plan is test-sized, and so are its figures. For a real run, give its input_bytes and samples."
    elif tested:
        yield "Some figures come from test-sized runs, which say little about real input. Upload a real run."
    if not plan.size.input_bytes and any(
        "time" in each.borrowed and each.evidence == "tool" for each in forecasts
    ):
        yield "The plan gives no size, so its figures are for runs like the shared ones. Give input_bytes and samples."
    if untimed:
        yield f"No time is known for {_listed(untimed, len(forecasts))}, so the totals may be short."


def capped(plan: Graph, forecasts: Sequence[TaskForecast]) -> Iterator[str]:
    pairs = zip(plan.workflow.tasks, forecasts, strict=True)
    if names := [
        task.id for task, each in pairs if any(its and its.is_capped for its in (each.time, each.memory))
    ]:
        yield (
            f"One other account's runs suggest far more than is requested for {_listed(names, len(forecasts))}. "
            "As no other confirms it, the figures stop short of that, and may be too low."
        )


def look_alikes(plan: Graph, forecasts: Sequence[TaskForecast]) -> Iterator[str]:
    if plan.workflow.positional_ids:
        return  # numbered tasks are never known by more than their place
    pairs = zip(plan.workflow.tasks, forecasts, strict=True)
    if names := [task.id for task, forecast in pairs if forecast.is_of_look_alikes]:
        yield (
            f"Anonymous runs do not tell {_listed(names, len(forecasts))} from other tasks, so their figures are "
            "a group's and may be far off. Upload a run."
        )


def _listed(names: Sequence[str], total: int) -> str:
    if len(names) == total > _NAMES_SHOWN:
        return f"all {total:,} tasks"
    more, names = len(names) - _NAMES_SHOWN, sorted(names)
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
