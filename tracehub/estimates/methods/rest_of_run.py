"""The time that a run has left, from a schedule of the instances still to come.

The schedule gives the share of the whole that is left. What it misses, such as a queue's ways, it also
misses for the earlier run at the same point, where the true share is known.
"""

from collections.abc import Sequence
from math import exp, hypot, inf, log
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.cluster import ComputeCluster, stated_capacity
from tracehub.estimates.methods.distribution import Distribution, Floats, amount_of, logarithm, rounded
from tracehub.estimates.methods.outlook import Outlook
from tracehub.estimates.methods.schedule import Load, Provision, Resources, Schedule
from tracehub.estimates.methods.under_way import EarlierRun, RunUnderWay
from tracehub.estimates.methods.workflow_runtime import LEAST_TIMED_SHARE
from tracehub.workflow.dag import Dag
from tracehub.workflow.estimate import Quantiles
from tracehub.workflow.types import Progress, Task

_MOST_SAMPLED = 512  # of a task's instances
_START_UP_S = 5  # below this, a time says little about the machines or the input
# So many of a task's instances count as much as the whole run's pace, and this share of the work as the earlier runs.
_INERTIA_OF_A_TASK, _INERTIA_OF_A_RUN = 2, 0.02
_CHANCE = 0.15  # by how much the first half of a run differs from its usual time, with no lasting cause
# Half-widths: of the rest at a known pace, of a size that is not known yet, and with no earlier run to go by.
_HALF_WIDTH, _OF_A_GUESSED_SIZE, _OF_A_BARE_SCHEDULE, _OF_AN_UNCHECKED_WHOLE = 0.15, 0.45, 0.3, 1.0
_LEAST_DOUBT = 0.015  # of the whole run


class Rest(NamedTuple):
    seconds: Quantiles
    untimed: list[int]  # the unfinished tasks that it leaves out


def rest_of_run(run: RunUnderWay, outlook: Outlook, counts: Sequence[int], quiet_s: float) -> Rest | None:
    """`counts` are each task's instances, and `quiet_s` the time since one last ended."""
    left = [
        0 if is_over else max(count - each.done, 0 if run.is_open and each.done else 1)
        for count, each, is_over in zip(counts, run.progress, run.finished, strict=True)
    ]
    if not any(left):
        return None if run.is_open else Rest(Quantiles(0, 0, 0), [])
    times = _times(run, outlook)
    untimed = [task for task, time in enumerate(times) if left[task] and not time]
    whole, roles = outlook.runtime.distribution, outlook.plan.roles
    is_calibrated = bool(whole and outlook.runtime.schedule)
    if not is_calibrated and (run.is_open or len(untimed) > (1 - LEAST_TIMED_SHARE) * len(times)):
        return None
    dag = outlook.runtime.schedule.dag if outlook.runtime.schedule else run.dag
    last_end = max(each.last_end_s or 0 for each in run.progress)
    setting = _setting(run, outlook, last_end)
    paces = _paces(run, times, [each.cores for each in setting.demands])
    paced = setting._replace(paces=tuple(np.multiply(setting.paces, paces).tolist()))

    def schedule(instances: Sequence[int]) -> Schedule:
        loads = [
            Load(count, time.sample(min(count, _MOST_SAMPLED)), role == "sample")
            if time and count
            else Load(0, np.empty(0), role == "sample")
            for count, time, role in zip(instances, times, roles, strict=True)
        ]
        return Schedule(dag, loads)

    everything = schedule(
        [max(count - each.cached, 0) for count, each in zip(counts, run.progress, strict=True)]
    )
    if not (scheduled := everything.runtime(paced)):
        return None
    rest = schedule(left)
    share = _share_left(everything, rest, paced)
    if not share:
        return None
    total, doubt = scheduled, _OF_AN_UNCHECKED_WHOLE
    if whole and is_calibrated:
        # A resumed run has less to do than the whole that was expected.
        is_resumed = any(each.cached for each in run.progress)
        total *= amount_of(whole.median) / (schedule(counts) if is_resumed else everything).runtime(setting)
        doubt = (whole.below + whole.above) / 2
    is_like_earlier = run.earlier is not None and not run.workflow.resumed
    if run.earlier and is_like_earlier:
        share = _as_it_went(share, run, run.earlier, dag, setting)
    carried, doubt = _lag(last_end, total, share, doubt, _CHANCE if is_like_earlier else _OF_A_BARE_SCHEDULE)
    middle = share * total * exp(carried)
    width = hypot(
        _HALF_WIDTH if is_like_earlier else _OF_A_BARE_SCHEDULE,
        doubt,
        _OF_A_GUESSED_SIZE * run.size_is_guessed,
    )
    slack = _LEAST_DOUBT * (last_end + middle)
    # While nothing ends, the instances under way go on, but for no longer than they take.
    longest = _longest_under_way(everything, rest, paced)
    gone, overdue = min(quiet_s, longest), max(quiet_s - min(longest, middle), 0)
    quantiles = (
        max(middle * exp(-width) - slack - gone, 0),
        max(middle - gone, min(middle, slack)),
        max(middle * exp(min(width, 20)) - gone, min(overdue, middle)) + slack,
    )
    return Rest(Quantiles(*map(rounded, quantiles)), untimed)


def _times(run: RunUnderWay, outlook: Outlook) -> list[Distribution | None]:
    """The forecasts or, for a task with none, the mean of the earlier run's instances or of this run's."""

    def mean(task: Task, each: Progress) -> Distribution | None:
        if run.earlier and task.id in run.earlier.places:
            seconds = run.earlier.seconds[run.earlier.places[task.id]].mean()
        elif each.done > each.cached:
            seconds = each.busy_s / (each.done - each.cached)
        else:
            return None
        return Distribution(logarithm(seconds), 0, 0, 0)

    forecasts = outlook.work.times(own=bool(outlook.runtime.own_runs))
    rows = zip(forecasts, run.workflow.tasks, run.progress, strict=True)
    return [time or mean(task, each) for time, task, each in rows]


def _setting(run: RunUnderWay, outlook: Outlook, elapsed: float) -> Provision:
    """With no cluster to go by, the run has what it has held so far."""
    work, metadata = outlook.work, outlook.runtime.metadata or run.workflow.metadata
    setting = (outlook.runtime.cluster or ComputeCluster(work.demands)).setting(work, metadata)
    if outlook.runtime.own_runs or min(stated_capacity(metadata)) < inf or min(setting.capacity) < inf:
        return setting
    pairs = list(zip(run.progress, setting.demands, strict=True))
    now = sum((each.running or 0) * demand.cores for each, demand in pairs)
    mean = sum(each.busy_s * demand.cores for each, demand in pairs) / elapsed if elapsed else 0
    return setting._replace(capacity=Resources(max(now, mean) or inf, inf))


def _paces(run: RunUnderWay, times: Sequence[Distribution | None], cores: Sequence[float]) -> Floats:
    """How each task's finished instances compared, shrunk towards how all did."""
    seen, expected, counts, planned = np.zeros((4, len(times)))
    for at, (task, time, each) in enumerate(zip(run.workflow.tasks, times, run.progress, strict=True)):
        if time:
            counts[at] = fresh = each.done - each.cached if each.busy_s else 0
            usual = time.expected * _head_start(run.earlier, task.id, each.done / task.instances)
            seen[at], expected[at] = each.busy_s + fresh * _START_UP_S, fresh * (usual + _START_UP_S)
            planned[at] = task.instances * (time.expected + _START_UP_S) * cores[at]
    if not counts.any():
        return np.ones(len(times))
    gaps = np.log(np.maximum(seen, 1e-9) / np.maximum(expected, 1e-9))
    work = expected * cores
    # One task that is slow says less of the others than several do.
    tasks = work.sum() ** 2 / (work @ work)
    overall = (gaps @ work) / (work.sum() + _INERTIA_OF_A_RUN * planned.sum()) * tasks / (tasks + 1)
    return np.exp(overall + (gaps - overall) * counts / (counts + _INERTIA_OF_A_TASK))


def _head_start(earlier: EarlierRun | None, task: str, share: float) -> float:
    """The instances that end first are often the short ones. This is their mean time, as a share of all's."""
    if not (earlier and task in earlier.places and share):
        return 1
    seconds = earlier.seconds[earlier.places[task]] + 1e-3
    return seconds[: max(round(share * len(seconds)), 1)].mean() / seconds.mean()


def _share_left(whole: Schedule, rest: Schedule, setting: Provision) -> float:
    """The time of the rest, less the part that the instances under way have behind them.

    No file says how much that is. It is as much as puts the run where the whole schedule has finished as much work.
    """
    total, anew = whole.runtime(setting), rest.runtime(setting)
    if not (total and anew):
        return 0
    tasks, starts, ends, widths = np.array(whole.batches(setting)).T
    tasks, order = tasks.astype(int), ends.argsort()
    work = (ends - starts) * widths * np.array(setting.demands)[tasks, 0]
    counts, left = (np.array([load.instances for load in each.loads]) for each in (whole, rest))
    done = work @ (1 - left[tasks] / counts[tasks]).clip(min=0)
    reached = np.interp(done, [0, *work[order].cumsum()], [0, *ends[order]]).item()
    longest = _longest_under_way(whole, rest, setting)
    return min(max(total - reached, anew - longest, _LEAST_DOUBT * anew), anew) / total


def _longest_under_way(whole: Schedule, rest: Schedule, setting: Provision) -> float:
    """The longest instance of the unfinished tasks whose parents have all begun."""
    pairs = list(zip(whole.loads, rest.loads, strict=True))
    begun = [left.instances < each.instances or not left.instances for each, left in pairs]
    return max(
        (each if each.instances else left).seconds.item(0) * pace + setting.latency
        for (each, left), pace, parents in zip(pairs, setting.paces, rest.dag.parents, strict=True)
        if left.instances and all(begun[parent] for parent in parents)
    )


def _as_it_went(share: float, run: RunUnderWay, earlier: EarlierRun, dag: Dag, setting: Provision) -> float:
    """`share`, corrected by the true and the scheduled share that the earlier run had left at this point."""
    whole, rest = list[Load](), list[Load]()
    for task in run.workflow.tasks:
        place = earlier.places.get(task.id)
        per_sample = place is not None and earlier.plan.roles[place] == "sample"
        ends, seconds = (
            (np.empty(0),) * 2 if place is None else (earlier.ends[place], earlier.by_length[place])
        )
        for loads, count in (
            (whole, len(ends)),
            (rest, len(ends) - ends.searchsorted(run.moment, "right").item()),
        ):
            sampled = min(count, _MOST_SAMPLED)
            places = ((np.arange(sampled) + 0.5) * len(seconds) / max(sampled, 1)).astype(int)
            loads.append(Load(count, seconds[places], per_sample))
    scheduled = _share_left(Schedule(dag, whole), Schedule(dag, rest), setting)
    true = max(1 - run.moment / earlier.runtime_s, 0)
    # A run of another size queues in other ways.
    sizes = sum(task.instances for task in run.workflow.tasks), sum(load.instances for load in whole)
    return min(share * ((true + _LEAST_DOUBT) / (scheduled + _LEAST_DOUBT)) ** (min(sizes) / max(sizes)), 1)


def _lag(elapsed: float, total: float, share: float, doubt: float, chance: float) -> tuple[float, float]:
    """How much of the run's lag, or lead, will last, as a logarithm, and a half-width for what is then unknown.

    A small gap may be chance, and the more so early on. A large one has a cause, such as a smaller cluster.
    """
    if not elapsed:
        return 0, doubt
    done, start_up = max(1 - share, 1e-3), _LEAST_DOUBT * total + _START_UP_S
    gap = log((elapsed + start_up) / (done * total + start_up))
    noise = chance**2 / (2 * done) + (start_up / (done * total + start_up)) ** 2
    lasting = (doubt / 6) ** 2 + gap**2
    weight = lasting / (lasting + noise)
    return weight * gap, hypot(doubt * (1 - weight) * share, gap / 3)
