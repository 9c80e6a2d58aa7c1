"""A running workflow as a whole plan: what it has shown so far, and what an earlier run says is still to come."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, log

import numpy as np
from msgspec.structs import replace

from tracehub.estimates.methods.distribution import Floats
from tracehub.estimates.methods.inputs import Graph, Query
from tracehub.workflow.dag import build_dag
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_INSTANCES
from tracehub.workflow.metadata_values import amount
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.progress import lists_only_ended, progress_of
from tracehub.workflow.types import Metadata, Progress, Task, Workflow

# A count that outgrows the earlier run's rises in such steps, so that the plan, and what is kept for it, seldom change.
_STEP = 1.1
# A task is over once the run has gone this share of its time past the task's usual end, and past its last instance.
_PASSED = 0.05
_NOT_BEGUN = Progress()


class EarlierRun:
    """A whole run of the same workflow, with each task's instances in the order in which they ended."""

    def __init__(self, run: Workflow, names: Mapping[str, str]) -> None:
        self.plan, self.runtime_s, self.names = Graph(as_plan(run)), run.runtime_s or 0, names
        self.places = {task.id: place for place, task in enumerate(run.tasks)}
        self.ends, self.seconds = zip(*map(_instances, run.tasks), strict=True)

    @property
    def last_task(self) -> str:
        return max(self.places, key=lambda name: self.ends[self.places[name]][-1])

    @cached_property
    def by_length(self) -> list[Floats]:
        """Each task's times, the longest first."""
        return [np.sort(each)[::-1] for each in self.seconds]

    @cached_property
    def weights(self) -> Floats:
        """The work in one instance of each task."""
        cores = [(task.requested and task.requested.cpu_cores) or 1 for task in self.plan.workflow.tasks]
        return np.array([each.mean() + 1 for each in self.seconds]) * cores

    @cached_property
    def _work_by_time(self) -> tuple[Floats, Floats]:
        ends = np.concatenate(self.ends)
        order = ends.argsort()
        work = np.repeat(self.weights, list(map(len, self.ends)))[order].cumsum()
        return work / work[-1], ends[order]

    def moment_of(self, shares: Mapping[str, float]) -> float:
        """When it had done as much work as these shares of its tasks are."""
        totals = self.weights * list(map(len, self.ends))
        done = totals @ [shares.get(name, 0) for name in self.places] / totals.sum()
        work, ends = self._work_by_time
        return ends.item(min(work.searchsorted(done - 1e-12).item(), len(ends) - 1)) if done else 0


@dataclass
class RunUnderWay(Query):
    """Its `workflow` lists the tasks still to come too. Only the finished ones have outcomes."""

    asked: Sequence[str] = ()  # the tasks that the caller listed
    progress: Sequence[Progress] = ()
    finished: Sequence[bool] = ()
    earlier: EarlierRun | None = field(default=None, repr=False)
    moment: float = 0  # when the earlier run had come as far
    is_open: bool = False  # more tasks or instances may come than `workflow` lists
    size_is_guessed: bool = False


def _instances(task: Task) -> tuple[Floats, Floats]:
    """Their ends and times. Where it has no starts, they end evenly over the task's span."""
    measured, start, span = task.measured, task.start_offset_s or 0, task.runtime_s or 0
    if not (measured and measured.runtime_s):
        return np.array([start + span]), np.array([span], dtype=float)
    seconds = np.nan_to_num(np.array(measured.runtime_s, dtype=float))
    if measured.start_offset_s:
        ends = np.nan_to_num(np.array(measured.start_offset_s, dtype=float), nan=start) + seconds
    else:
        ends = start + span * np.arange(1, len(seconds) + 1) / len(seconds)
    kept = np.flatnonzero([each in (None, "succeeded") for each in measured.outcome or [None] * len(ends)])
    order = kept[ends[kept].argsort()] if len(kept) else ends.argsort()
    return ends[order], seconds[order]


def under_way(run: Workflow, earlier: EarlierRun | None) -> RunUnderWay:
    """`run` is anonymized, and counts its instances."""
    counted = {task.id: progress_of(task) for task in run.tasks}
    lacks_counts, is_guessed, moment = lists_only_ended(run), False, 0.0
    plan = run
    if earlier:
        plan, is_guessed = _with_counts(run, counted, earlier) if lacks_counts else (run, False)
        plan = _with_later_tasks(plan, earlier, lacks_counts or run.engine == "spark")
    progress = [counted.get(task.id, _NOT_BEGUN) for task in plan.tasks]
    pairs = list(zip(plan.tasks, progress, strict=True))
    if earlier:
        moment = earlier.moment_of({task.id: min(each.done / task.instances, 1) for task, each in pairs})
    if lacks_counts:
        finished = _finished(plan, progress, earlier, moment)
    else:
        finished = [each.done >= task.instances and not each.running for task, each in pairs]
    tasks = [
        replace(task, progress=None) if is_over and task.has_outcome else _as_planned(task)
        for task, is_over in zip(plan.tasks, finished, strict=True)
    ]
    if lacks_counts and not earlier and not all(task.has_outcome or task.progress for task in run.tasks):
        # The DAG's tasks were given. As a bare DAG, the plan takes its counts from others' runs.
        tasks = [Task(task.id, task.parents, tool=task.tool) for task in tasks]
    return RunUnderWay(
        replace(plan, tasks=tasks),
        # The counts are those of the stated size already.
        original_metadata=plan.metadata if earlier else None,
        asked=[task.id for task in run.tasks],
        progress=progress,
        finished=finished,
        earlier=earlier,
        moment=moment,
        is_open=not earlier and (lacks_counts or run.engine == "spark"),
        size_is_guessed=is_guessed,
    )


def _as_planned(task: Task) -> Task:
    return Task(task.id, task.parents, task.instances, task.tool, task.requested)


def _with_counts(
    run: Workflow, counted: Mapping[str, Progress], earlier: EarlierRun
) -> tuple[Workflow, bool]:
    """With the earlier run's tasks, each as often as this run's size suggests. Also whether that is a guess."""
    past, size = earlier.plan, earlier.plan.size
    seen = {task.id: task for task in run.tasks if task.has_outcome or task.progress}
    least = {name: counted[name].done + (counted[name].running or 0) for name in seen}
    scale, is_guessed = _growth(amount(run.metadata, "samples"), counted, earlier)
    tasks = []
    for task, role in zip(past.workflow.tasks, past.roles, strict=True):
        count = max(round(task.instances * scale), 1) if role == "sample" else task.instances
        count = min(round(count * _next_step(least.get(task.id, 0) / count)), MAX_INSTANCES)
        its = seen.pop(task.id, task)
        tasks.append(replace(its, parents=task.parents, instances=count, input_bytes=None))
    tasks += [replace(task, parents=[], instances=max(least[task.id], 1)) for task in seen.values()]
    sizes: Metadata = {}
    if amount(past.workflow.metadata, "samples"):
        sizes["samples"] = max(round(size.samples * scale), 1)
    if size.input_bytes:
        sizes["input_bytes"] = round(size.input_bytes * scale)
    # From a part of the rows, a reader may take other tasks for the samples' first than from all.
    is_comparable = run.metadata.get("samples") == sizes.get("samples")
    given = {key: run.metadata[key] for key in run.metadata if is_comparable or key not in run.derived_keys}
    plan = replace(run, tasks=tasks, metadata=sizes | given, edges_known=past.workflow.edges_known)
    plan.derived_keys = [*{*run.derived_keys, *(sizes.keys() - given.keys())} & plan.metadata.keys()]
    return plan, is_guessed


def _growth(stated: float | None, counted: Mapping[str, Progress], earlier: EarlierRun) -> tuple[float, bool]:
    """The samples, as a multiple of the earlier run's, and whether that is a guess."""
    past = earlier.plan
    fanned_out = [
        (earlier.ends[place][-1], place, counted.get(task.id, _NOT_BEGUN), task.instances)
        for place, (task, role) in enumerate(zip(past.workflow.tasks, past.roles, strict=True))
        if role == "sample"
    ]
    if not fanned_out:
        return 1, False
    fanned_out.sort(key=lambda row: row[:2])
    if stated:
        counts = (count for _, _, each, count in fanned_out if each.done == stated)
        return stated / next(counts, past.size.samples), False
    end, place, first, count = fanned_out[0]
    # The task that was the first to finish has had all its instances, once others end and it has long been quiet.
    quiet_s = max(each.last_end_s or 0 for each in counted.values()) - (first.last_end_s or 0)
    pause_s = max(
        np.diff(earlier.ends[place]).max(initial=0), earlier.by_length[place][0], first.longest_s or 0
    )
    if first.done and quiet_s > 2 * pause_s + _PASSED * end:
        return first.done / count, False
    return _next_step(first.done / count), first.done != count


def _next_step(growth: float) -> float:
    return _STEP ** ceil(log(growth, _STEP)) if growth > 1 else 1


def _with_later_tasks(run: Workflow, earlier: EarlierRun, adds_tasks: bool) -> Workflow:
    """A task that has not begun has yet to show its parents and its requests."""
    past = {task.id: task for task in earlier.plan.workflow.tasks}
    tasks = {task.id: task for task in run.tasks}
    if adds_tasks:
        tasks = past | tasks
    joined = [
        replace(
            task,
            parents=list(dict.fromkeys([*(name for name in its.parents if name in tasks), *task.parents])),
            requested=task.requested or its.requested,
        )
        if (its := past.get(task.id))
        else task
        for task in tasks.values()
    ]
    try:
        build_dag(joined)
    except InvalidWorkflow:  # the two runs order some tasks differently
        return run
    return replace(run, tasks=joined, edges_known=run.edges_known or earlier.plan.workflow.edges_known)


def _finished(
    plan: Workflow, progress: Sequence[Progress], earlier: EarlierRun | None, moment: float
) -> list[bool]:
    """Where counts are only expected, a task can end short of its own, or never begin."""
    if not earlier:
        return [False] * len(progress)
    dag, roles = build_dag(plan.tasks), earlier.plan.roles
    places = [earlier.places.get(task.id) for task in plan.tasks]
    now = max(each.last_end_s or 0 for each in progress)
    # A task that gathers all samples has waited for all that ended before it began.
    gathered = [
        earlier.ends[place][0] - earlier.seconds[place][0]
        for place, each in zip(places, progress, strict=True)
        if place is not None and each.done and roles[place] == "gather"
    ]
    awaited = [False] * len(places)
    for at in reversed(dag.order):
        place = places[at]
        if awaited[at] or (place is not None and progress[at].done and roles[place] == "gather"):
            for parent in dag.parents[at]:
                awaited[parent] = True
    finished = []
    for task, place, each, is_awaited in zip(plan.tasks, places, progress, awaited, strict=True):
        if place is None or each.running:
            finished.append(not each.running)
            continue
        end = earlier.ends[place][-1]
        is_quiet = now - (each.last_end_s or 0) > _PASSED * now
        is_passed = is_quiet and end < moment - _PASSED * earlier.runtime_s
        is_gathered = (is_awaited or (not plan.edges_known and is_quiet)) and end <= max(gathered, default=-1)
        finished.append(bool(each.done >= task.instances or is_passed or is_gathered))
    return finished
