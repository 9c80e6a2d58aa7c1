"""Where a run stands: each task's state, the time that is left, and what deserves a look."""

from collections.abc import Sequence

from msgspec.structs import astuple

from tracehub.estimates.methods.distribution import rounded
from tracehub.estimates.methods.outlook import Outlook
from tracehub.estimates.methods.rest_of_run import rest_of_run
from tracehub.estimates.methods.under_way import RunUnderWay
from tracehub.workflow.alerts import task_alerts
from tracehub.workflow.estimate import Estimate, Quantiles, RunProgress, TaskEstimate, TaskState
from tracehub.workflow.progress import lists_only_ended
from tracehub.workflow.renaming import rename_mentions
from tracehub.workflow.units import format_duration

_NO_EARLIER_RUN = "No time remaining: no whole run shows what is still to come. Upload one of this workflow"
_BY_ITS_TASKS = "The times of its tasks, and its pace so far; no whole run has checked the total"
_LEAST_SILENCE_S = 300


def add_progress(run: RunUnderWay, outlook: Outlook, estimate: Estimate) -> None:
    last_end = max(each.last_end_s or 0 for each in run.progress)
    elapsed = max(run.workflow.elapsed_s or 0, last_end)
    # `trace.fields` may leave out every time of day.
    has_clock = (
        not lists_only_ended(run.workflow)
        or run.workflow.started_at is not None
        or run.workflow.elapsed_s is not None
    )
    counts = [
        max(task.instances, each.done)
        for task, each in zip(outlook.plan.workflow.tasks, run.progress, strict=True)
    ]
    rest = rest_of_run(run, outlook, counts, elapsed - last_end)
    states = _states(run, outlook, counts)
    alerts = [
        f"{task.id}: {alert}."
        for task, each, state in zip(run.workflow.tasks, run.progress, states, strict=True)
        for alert in task_alerts(each, task.requested, state)
    ]
    usual = max(
        (each.usual_longest_s or 0 for each in states if each.state in ("under_way", "next")), default=0
    )
    if run.earlier and not all(run.finished) and elapsed - last_end > 2 * usual + _LEAST_SILENCE_S:
        silence = format_duration(elapsed - last_end)
        alerts.insert(
            0, f"Nothing has ended for {silence}: the run may be waiting in a queue, or have stopped."
        )
    for answer, is_over in zip(estimate.tasks, run.finished, strict=True):
        answer.finished = is_over
    estimate.next_tasks = [
        task.id
        for task, parents in zip(estimate.tasks, run.dag.parents, strict=True)
        if not task.finished and all(run.finished[parent] for parent in parents)
    ]
    estimate.progress = RunProgress(
        rounded(elapsed) if has_clock else None, None, states, [], bool(run.earlier), alerts
    )
    if rest is None:
        if not estimate.runtime_s or estimate.runtime_s.p10 < elapsed:
            estimate.runtime_s, estimate.basis = None, _NO_EARLIER_RUN
        return
    if not outlook.runtime.distribution:
        estimate.basis = _BY_ITS_TASKS
        if untimed := [estimate.tasks[task].id for task in rest.untimed]:
            alerts.append(f"No time is known for {', '.join(untimed[:6])}, so more may be left.")
    estimate.remaining_s = rest.seconds
    if not has_clock:
        return
    estimate.runtime_s = Quantiles(*[rounded(elapsed + each) for each in astuple(rest.seconds)])
    estimate.progress.share_done = round(elapsed / (elapsed + rest.seconds.p50), 3) if rest.seconds.p50 else 1


def _states(run: RunUnderWay, outlook: Outlook, counts: Sequence[int]) -> list[TaskState]:
    begun = [bool(each.done or each.running or each.failures) for each in run.progress]
    dag = (outlook.runtime.schedule or run).dag
    is_counted = not (run.is_open and lists_only_ended(run.workflow))
    states = []
    for at, (task, each, forecast) in enumerate(
        zip(run.workflow.tasks, run.progress, outlook.forecasts, strict=True)
    ):
        state = TaskState(task.id, "waiting", each.done, counts[at] if is_counted else None)
        if run.finished[at]:
            state.state, state.instances = (
                "finished" if begun[at] or task.has_outcome else "skipped",
                each.done,
            )
        elif begun[at]:
            state.state = "under_way"
        elif all(run.finished[parent] or begun[parent] for parent in dag.parents[at]):
            state.state = "next"
        # Another lab's machines and input say little of what is usual here.
        if forecast.time and (time := forecast.time.distribution) and "time" not in forecast.borrowed:
            state.usual_s = rounded(time.expected)
            state.usual_longest_s = rounded(max(time.maximum, forecast.time.tail.recorded))
        states.append(state)
    return states


def as_asked(run: RunUnderWay, estimate: Estimate) -> Estimate:
    """`tasks` are the caller's again, and the others stand apart, under what names the hub has for them."""
    assert estimate.progress is not None
    answers = {task.id: task for task in estimate.tasks}
    # A DAG file also lists the branches that do not run.
    estimate.progress.states += [
        TaskState(name, "skipped", 0, 0) for name in run.asked if name not in answers
    ]
    estimate.tasks = [answers.pop(name, TaskEstimate(name)) for name in run.asked]
    estimate.progress.later_tasks = list(answers.values())
    if answers:
        # These describe the whole run by its tasks, of which the caller has only some.
        estimate.limited_by = estimate.timeline = None
    names = run.earlier.names if run.earlier else {}
    return rename_mentions(estimate, {name: names[name] for name in answers if name in names})
