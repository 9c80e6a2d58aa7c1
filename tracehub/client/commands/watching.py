"""`watch`."""

import shutil
import sys
import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from tracehub.client.client import Client
from tracehub.client.commands.display import print_json
from tracehub.client.commands.messages import printable, say
from tracehub.client.commands.uploading import describe_upload
from tracehub.client.errors import ClientError
from tracehub.client.watching import Update, Watcher
from tracehub.exports.run_state import TaskRow, instances_done, task_labels, task_rows, with_labels
from tracehub.exports.wording import counted
from tracehub.workflow.pseudonyms import is_pseudonym
from tracehub.workflow.units import format_duration

_PATIENCE_S = 20
_ROWS, _ALERTS, _BAR = 6, 4, 30
_LINES_APART_S = 60  # in a log, unless there is a new alert or the run has ended
_HEADER = ("Done", "Each", "Cores", "Memory")
_UNCOUNTED = {"under_way": "Begun", "next": "May come next"}
_UNNAMED = "Some tasks have no name yet. Put the workflow's DAG file beside the trace."


def watch(path: Path, key_file: Path | None, *, once: bool, as_json: bool, **options: Any) -> None:
    with Client(key_file=key_file, patience_s=_PATIENCE_S) as client:
        watcher = Watcher(client, path, **options)
        if (first := watcher.poll()) is None:
            if once:
                path.stat()
                raise ClientError(f"{path}: no Nextflow, Snakemake or Spark run has recorded a task here yet")
            say(f"Waiting for a run to record its first task at {path}")
        if options["upload"] and (first is None or first.status == "running"):
            say(f"Live at {client.login.url}/traces/?status=running")
        updates = _following(watcher, first, once)
        try:
            last = (
                _print_json(updates) if as_json else _show(updates, is_live=sys.stdout.isatty() and not once)
            )
        except KeyboardInterrupt:
            say("Stopped watching. The run goes on.")
            return
    if last.stored:
        say(describe_upload(last.stored))
        if last.stored.error or last.stored.rejected:
            raise ClientError(
                f"the hub could not store the run: {last.stored.error or last.stored.problems[0]}"
            )
    if once and last.hub_error:
        raise ClientError(last.hub_error)


def _following(watcher: Watcher, first: Update | None, once: bool) -> Iterator[Update]:
    if first:
        yield first
    if not once:
        yield from watcher


def _print_json(updates: Iterator[Update]) -> Update:
    error, status = None, "running"
    for update in updates:
        if update.estimate and (update.has_changed or update.status != status):
            print_json(update.estimate)
            sys.stdout.flush()
        if update.hub_error and not error:
            say(f"Warning: {update.hub_error}")
        error, status = update.hub_error, update.status
    return update


def _show(updates: Iterator[Update], *, is_live: bool) -> Update:
    """A terminal has one view that is redrawn. A log gets one now and then."""
    shown_at, news = -float("inf"), None
    with Live(console=Console(), auto_refresh=False) if is_live else nullcontext() as live:
        for update in updates:
            text = "\n".join(describe(update, min(shutil.get_terminal_size().columns, 110)))
            latest = update.status, len(update.progress.alerts), update.hub_error is None
            if live:
                live.update(Text(text), refresh=True)
            elif latest != news or (update.has_changed and time.monotonic() - shown_at >= _LINES_APART_S):
                print(text if news is None else f"\n{text}", flush=True)
                shown_at, news = time.monotonic(), latest
    return update


def describe(update: Update, width: int) -> Iterator[str]:
    progress, labels = update.progress, task_labels(update.progress)
    yield from _headline(update, width)
    rows = task_rows(progress, update.estimate, {task.id: task for task in update.run.tasks}, labels)
    is_counted = all(state.instances is not None for state in progress.states)
    titles = {"under_way": "Under way", "next": "Next"} if is_counted else _UNCOUNTED
    if is_counted and not (update.run.edges_known or progress.earlier_run):
        titles = titles | {"next": "Still to come"}
    titles = titles if update.status == "running" else {}
    yield from _tables(
        {title: [row for row in rows if row.state == state] for state, title in titles.items()}, width
    )
    notes = [f"! {with_labels(alert, labels)}" for alert in progress.alerts[:_ALERTS]]
    if len(progress.alerts) > _ALERTS:
        notes.append(f"! {len(progress.alerts) - _ALERTS:,} more warnings are in --json.")
    if update.hub_error:
        notes.append(f"! The files alone show this, as {update.hub_error}")
    if titles and any(is_pseudonym(state.id) for state in progress.states if state.state == "next"):
        notes.append(_UNNAMED)
    yield from [""] * bool(notes)
    for note in notes:
        yield from textwrap.wrap(printable(note), width, subsequent_indent="  ")


def _headline(update: Update, width: int) -> Iterator[str]:
    progress, estimate = update.progress, update.estimate
    share, title = progress.share_done, f"{update.run.engine.title()} run"
    elapsed = progress.elapsed_s is not None and format_duration(progress.elapsed_s)
    if update.status != "running":
        after = f" after {elapsed}" if elapsed else ""
        yield f"{title} {update.status}{after}: {instances_done(progress)}"
        return
    if estimate and (left := estimate.remaining_s):
        end = datetime.now().astimezone() + timedelta(seconds=min(left.p50, 1e9))
        when = f"{end:%H:%M}" if left.p50 < 12 * 3600 else f"{end:%b %d, %H:%M}"
        low, middle, high = map(format_duration, (left.p10, left.p50, left.p90))
        yield f"About {middle} left ({low} to {high}), ending near {when}"
    bar = "" if share is None else f"[{'#' * int(share * _BAR):.<{_BAR}}] {int(100 * share)}%  "
    yield f"{bar}{title}, {elapsed} so far" if elapsed else f"{title}, whose files have no time of day"
    finished = sum(state.state == "finished" for state in progress.states)
    tasks = f"; {finished:,} of {counted(len(progress.states), 'task')} finished" if finished else ""
    yield instances_done(progress) + tasks
    if estimate:
        lead = "Based on: " if estimate.remaining_s else ""
        yield from textwrap.wrap(printable(lead + estimate.basis), width, subsequent_indent="  ")


def _tables(groups: Mapping[str, Sequence[TaskRow]], width: int) -> Iterator[str]:
    cells = [row.cells for rows in groups.values() for row in rows[:_ROWS]]
    widths = [max(map(len, column)) for column in zip(_HEADER, *cells, strict=True)]
    labels = [printable(row.label) for rows in groups.values() for row in rows[:_ROWS]]
    room = min(max(width - sum(widths) - 2 * len(widths), 12), max(map(len, [*labels, *groups, ""])))

    def line(label: str, figures: Sequence[str]) -> str:
        fitted = label if len(label) <= room else f"{label[: room // 2 - 1]}..{label[room // 2 + 1 - room :]}"
        return "  ".join([fitted.ljust(room), *map(str.rjust, figures, widths)])

    for title, rows in groups.items():
        if rows:
            yield from ("", line(title, _HEADER))
            yield from (line(printable(row.label), row.cells) for row in rows[:_ROWS])
            yield from [f"and {len(rows) - _ROWS:,} more"] * (len(rows) > _ROWS)
