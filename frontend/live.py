"""A running workflow on its trace's page."""

import time
from typing import NamedTuple

from msgspec.structs import replace

from frontend.answers import PageAnswer
from tracehub.exports.run_state import TaskRow, instances_done, task_labels, task_rows, with_labels
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.progress import HEARTBEAT_S
from tracehub.workflow.types import Workflow

_LOST_AFTER_S = 2 * HEARTBEAT_S
_MOST_ROWS = 200
_STATES = {"under_way": "under way", "next": "next", "waiting": "waiting", "finished": "finished"}


class LiveView(NamedTuple):
    estimate: Estimate
    is_followed: bool  # by `watch`. Otherwise it is a trace that was uploaded half written.
    age_s: float | None  # of the last report
    is_current: bool
    done: str
    rows: list[tuple[TaskRow, str]]
    alerts: list[str]


def as_of_now(run: Workflow) -> Workflow:
    """The time since the last report counts, for as long as the next may still come."""
    age = _age_s(run)
    if age is None or age > _LOST_AFTER_S or run.elapsed_s is None:
        return run
    return replace(run, elapsed_s=run.elapsed_s + age)


def live_view(answer: PageAnswer) -> LiveView | None:
    run, estimate = answer.plan, answer.estimate
    if run.status != "running" or not (progress := estimate.progress):
        return None
    labels, age = task_labels(progress), _age_s(run)
    rows = task_rows(progress, estimate, {task.id: task for task in run.tasks}, labels)
    is_counted = all(state.instances is not None for state in progress.states)
    words = _STATES if is_counted else _STATES | {"under_way": "begun"}
    return LiveView(
        estimate,
        age is not None,
        age,
        age is not None and age <= _LOST_AFTER_S,
        instances_done(progress),
        [(row, word) for state, word in words.items() for row in rows if row.state == state][:_MOST_ROWS],
        [with_labels(alert, labels) for alert in progress.alerts],
    )


def _age_s(run: Workflow) -> float | None:
    return None if run.observed_at is None else max(round(time.time() - run.observed_at), 0)
