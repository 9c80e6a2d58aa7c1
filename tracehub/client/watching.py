"""Following a run while it runs."""

import os
import time
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracehub.client.client import Client
from tracehub.client.errors import ClientError, HubUnavailable
from tracehub.client.reading import Reading
from tracehub.client.uploads import UploadSummary
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.following.finding import find_run
from tracehub.formats.following.follower import Follower
from tracehub.formats.following.growing import Replaced
from tracehub.workflow.alerts import task_alerts
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.estimate import Estimate, Quantiles, RunProgress, TaskState
from tracehub.workflow.metadata import as_derived, with_typed
from tracehub.workflow.progress import HEARTBEAT_S, lists_only_ended, progress_of
from tracehub.workflow.pseudonyms import is_pseudonym
from tracehub.workflow.types import Measured, Metadata, Status, Task, Workflow

INTERVAL_S = 1.0
# Seconds between questions while nothing changes, between tries while the hub is away, and between searches for a run.
_REFRESH_S, _RETRY_S, _SEARCH_S = 15, 5, 3
# Between uploads: at first and later on. Each upload makes the hub read its evidence anew.
_FIRST_UPLOADS_S, _UPLOADS_S = 3, 60
_SHARE_BETWEEN_UPLOADS = 0.02  # of the time watched
_IDENTIFYING_ATTEMPTS = 3


class Update(Struct, kw_only=True):
    """A run as it stands."""

    status: Status
    run: Workflow  # each task with its `progress`, and a few of its attempts
    progress: RunProgress  # the estimate's or, while the hub is away, what the files alone show
    estimate: Estimate | None = None  # its `tasks` include those still to come
    hub_error: str | None = None
    has_changed: bool = True  # otherwise only time has passed
    stored: UploadSummary | None = None  # of the finished run


class Watcher:
    """Iterate over it to get an `Update` for each change of the run at `path`, until that has ended.

    With `upload`, the workspace sees the run live, and the finished trace takes its place. `upload_options` are
    those of `Client.upload`.
    """

    def __init__(
        self,
        client: Client,
        path: str | os.PathLike[str],
        *,
        upload: bool = False,
        metadata: Metadata | None = None,
        interval_s: float = INTERVAL_S,
        **upload_options: Any,
    ) -> None:
        self._client, self._path, self._metadata, self._interval_s = (
            client,
            Path(path),
            metadata or {},
            interval_s,
        )
        self._upload_options = upload_options if upload else None
        self._follower: Follower | None = None
        self._begun = time.monotonic()
        self._searched = self._asked = self._uploaded = -inf
        self._is_unanswered = self._is_unsent = self._is_away = self._is_over = False

    def __iter__(self) -> Iterator[Update]:
        while not self._is_over:
            if update := self.poll():
                yield update
            time.sleep(0 if self._is_over else self._interval_s)

    def poll(self) -> Update | None:
        """Reads what was appended. `None` where there is no news, or no task yet."""
        try:
            return self._poll()
        except Replaced:
            self._follower, self._searched = None, -inf
            return None
        except (UnreadableFile, InvalidWorkflow) as error:
            raise ClientError(f"{self._path}: {error.cause}") from None
        except FileNotFoundError:  # moved aside, as Nextflow does to an older trace
            self._follower = None
            return None

    def _poll(self) -> Update | None:
        now = time.monotonic()
        if self._follower is None and now - self._searched >= _SEARCH_S * self._path.is_dir():
            self._follower, self._searched = find_run(self._path), now
        if (follower := self._follower) is None:
            return None
        if follower.read():
            self._is_unanswered = self._is_unsent = True
        is_due = self._is_unanswered or (self._is_unsent and self._upload_is_due(now))
        pause = _RETRY_S if self._is_away else 0 if is_due else _REFRESH_S
        if now - self._asked < pause:
            return None
        if (run := follower.summary()) is None:
            self._asked, self._is_unanswered = now, False
            if follower.ending(has_nothing_left=None):
                raise ClientError(f"{follower.path}: the run has ended, and ran no task")
            return None
        run = with_typed(as_derived(run), self._metadata)
        update = Update(
            status="running", run=run, progress=_from_the_files(run), has_changed=self._is_unanswered
        )
        try:
            self._answer(follower, update)
            self._upload(follower, update, now)
        except HubUnavailable as error:
            update.hub_error = str(error)
            if not update.estimate:
                update.status = follower.ending(has_nothing_left=None) or "running"
        self._asked, self._is_away = time.monotonic(), bool(update.hub_error)
        self._is_unanswered &= not update.estimate
        if update.status != "running":
            _close(update)
            self._is_over = self._upload_options is None or update.stored is not None
        return update

    def _answer(self, follower: Follower, update: Update) -> None:
        estimate = self._client.asker(False).ask_one(update.run)
        if not (progress := estimate.progress):
            raise ClientError("the hub is too old to follow a run: ask its operator to upgrade it")
        # The branches of a DAG file that the earlier run did not take are no part of this one.
        absent = {state.id for state in progress.states if state.state == "skipped"}
        estimate.tasks = [task for task in [*estimate.tasks, *progress.later_tasks] if task.id not in absent]
        progress.states, progress.later_tasks = (
            [each for each in progress.states if each.id not in absent],
            [],
        )
        has_nothing_left = all(task.finished for task in estimate.tasks) if progress.earlier_run else None
        update.status = follower.ending(has_nothing_left=has_nothing_left) or "running"
        update.estimate, update.progress = estimate, progress

    def _upload_is_due(self, now: float) -> bool:
        pause = min(_FIRST_UPLOADS_S + _SHARE_BETWEEN_UPLOADS * (now - self._begun), _UPLOADS_S)
        is_due = now - self._uploaded >= (pause if self._is_unsent else HEARTBEAT_S)
        return is_due and self._upload_options is not None

    def _upload(self, follower: Follower, update: Update, now: float) -> None:
        if self._upload_options is None:
            return
        if update.status != "running":
            whole = _as_recorded(Reading(follower.records, metadata=self._metadata), update)
            update.stored = self._client.upload(whole, wait=True, **self._upload_options)
        elif self._upload_is_due(now):
            # With no id yet, each summary would be stored as a run of its own.
            if update.run.run_id and not update.run.run_id.startswith("resumed-"):
                self._client.upload(_as_live(update), **self._upload_options)
            self._uploaded, self._is_unsent = now, False


def _from_the_files(run: Workflow) -> RunProgress:
    is_counted, states, alerts = not lists_only_ended(run), [], []
    for task in (task for task in run.tasks if is_counted or task.progress):
        each = progress_of(task)
        state = TaskState(task.id, "waiting", each.done, task.instances if is_counted else None)
        if is_counted and each.done >= task.instances:
            state.state = "finished"
        elif each.done or each.running or each.failures:
            state.state = "under_way"
        states.append(state)
        alerts += [f"{task.id}: {alert}." for alert in task_alerts(each, task.requested, None)]
    return RunProgress(run.elapsed_s, None, states, alerts=alerts)


def _close(update: Update) -> None:
    """Whatever was still expected will not come."""
    progress, has_succeeded = update.progress, update.status == "succeeded"
    took = None if progress.elapsed_s is None else _last_end_s(update.run)
    progress.elapsed_s, progress.share_done = took, 1 if has_succeeded else None
    named = {state.id for state in progress.states}
    progress.alerts = [alert for alert in progress.alerts if alert.partition(": ")[0] in named]
    for state in progress.states if has_succeeded else ():
        state.state, state.instances = "finished" if state.done else "skipped", state.done
    if estimate := update.estimate:
        estimate.remaining_s = Quantiles(0, 0, 0) if has_succeeded else None
        estimate.runtime_s = Quantiles(took, took, took) if has_succeeded and took is not None else None
        estimate.next_tasks = []
        for task in estimate.tasks:
            task.finished |= has_succeeded


def _last_end_s(run: Workflow) -> float:
    spans = ((task.start_offset_s or 0) + (task.runtime_s or 0) for task in run.tasks)
    return max(*spans, *(progress_of(task).last_end_s or 0 for task in run.tasks))


def _as_live(update: Update) -> Workflow:
    """Only the counts, and what tells which run it is: a few attempts would be poor evidence for other runs."""

    run, listed = update.run, {state.id for state in update.progress.states}

    def counted(task: Task) -> Task:
        live = Task(task.id, task.parents, task.instances, task.tool, task.requested, progress=task.progress)
        if (measured := task.measured) and measured.execution_id:
            kept = {"execution_id", "cached", "start_offset_s"}.intersection(measured.columns)
            live.measured = Measured(
                **{name: measured.columns[name][:_IDENTIFYING_ATTEMPTS] for name in kept}
            )
        return live

    tasks = {task.id: counted(task) for task in run.tasks if task.id in listed}
    for task in tasks.values():
        task.parents = [parent for parent in task.parents if parent in tasks]
    if lists_only_ended(run):
        # So that the page can name them too.
        later = (state.id for state in update.progress.states if not is_pseudonym(state.id))
        tasks |= {name: Task(name) for name in later if name not in tasks}
    return replace(run, tasks=list(tasks.values()))


def _as_recorded(reading: Reading, update: Update) -> Workflow:
    """Of the runs that the files hold, the watched one."""
    runs = [run for run in reading.workflows() if run.engine == update.run.engine and run.has_outcome]
    named = [run for run in runs if run.run_id == update.run.run_id]
    if not runs:
        raise ClientError("; ".join(map(str, reading.problems)) or "the run measured nothing to store")
    run = max(named or runs, key=lambda each: each.start_time or 0)
    if run.status == "running" or (
        run.status_inferred and update.status == "succeeded" and run.runtime_s is None
    ):
        # A bare trace does not show that it is whole, but it has reached an earlier run's end.
        took = _last_end_s(run)
        is_timed = update.status == "succeeded" and not run.resumed and update.progress.elapsed_s is not None
        return replace(run, status=update.status, runtime_s=took or None if is_timed else None)
    return run
