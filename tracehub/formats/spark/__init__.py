"""Spark event logs: one file, or the numbered parts of a rolled log."""

import re
from collections.abc import Hashable, Iterator

from tracehub.formats.files import CUT_SHORT, File
from tracehub.formats.found import Found, Owner, Placed
from tracehub.formats.spark.about import ABOUT as ABOUT
from tracehub.formats.spark.application import Application
from tracehub.formats.spark.events import ApplicationStart, databricks_part, read_events
from tracehub.workflow.pressure import is_sampled
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow

_has_event = re.compile(
    rb'^\s?\{.{0,2000}?"Event" ?: ?"(?:SparkListener|DBCEventLogging|org\.apache\.spark\.)', re.MULTILINE
).search
# Spark replaces the dots in an application's id, so the first one starts the extensions.
_PART = re.compile(r"(?:events_(\d{1,9})|appstatus)_([^.]+)(\..*)?")
_is_rolled_over = re.compile(r"eventlog-\d{4}-\d\d-\d\d--").match


def claims(file: File) -> str | None:
    if b'"Event"' in file.head and _has_event(file.head):
        return "log"
    return "marker" if not file.head and _PART.fullmatch(file.basename) else None


def group(file: File) -> Hashable:
    if databricks := databricks_part(file):
        return file.folder, databricks.context_id
    part = _PART.fullmatch(file.basename)
    return (file.folder, part[2]) if part else file


def read(files: list[File]) -> Iterator[Found]:
    parts = _parts(files)
    if not parts:
        yield Problem(
            "skipped", "holds no events: they are in the events_* files of the application's folder"
        )
        return
    application = Application(is_compacted=any(_position(file)[1] for file in parts.values()))
    for file in parts.values():
        faulty_lines: list[int] = []
        for event in read_events(file, faulty_lines):
            # Logs that were joined into one file follow each other.
            if isinstance(event, ApplicationStart) and application.started:
                yield from _results(application)
                application = Application()
            application.follow(event)
        file.forget_head()
        if faulty_lines:
            cause = "lines that hold no whole event were left out, starting with this one"
            yield Problem("unreadable", cause, f"line {faulty_lines[0]}", file.name)
    # Databricks puts a time in a part's name as it starts the next.
    application.has_later_parts = _is_rolled_over(file.basename) is not None
    # The last frame of a log is open for as long as its application runs.
    if file.damage == CUT_SHORT:
        file.damage = None
    if len(parts) <= max(parts) - min(parts):
        yield Problem("unreadable", "parts of the rolled log are missing: give its whole folder")
    else:
        yield from _results(application)


def _parts(files: list[File]) -> dict[int, File]:
    """In order. A compacted part replaces all up to its number."""
    parts: dict[int, File] = {}
    for file in sorted((file for file in files if file.role == "log"), key=_position):
        number, is_compacted = _position(file)
        if is_compacted:
            parts.clear()
        parts[number] = file
    return parts


def _position(file: File) -> tuple[int, bool]:
    if databricks := databricks_part(file):
        return databricks.rollover_number, False
    part = _PART.fullmatch(file.basename)
    return int(part[1] or 0) if part else 0, file.basename.endswith(".compact")


def _results(application: Application) -> Iterator[Found]:
    if application.started is None:
        cause = "the log lacks the application's start: give it whole, or a rolled log's whole folder"
        yield Problem("unreadable", cause)
        return
    workflow = application.to_workflow()
    if workflow.tasks:
        user = application.started.user
        yield Placed(workflow, "", owner=Owner(str(user) if user else None, workflow=application.name))
        yield Problem("note", "; ".join(_remarks(workflow, application.is_compacted)), run_id=workflow.run_id)
    else:
        cause = "the application ran no stage" if application.ended else "the log ends before the first stage"
        yield Problem("skipped", cause, run_id=workflow.run_id)


def _remarks(workflow: Workflow, is_compacted: bool) -> Iterator[str]:
    measured = [task.measured for task in workflow.tasks if task.measured]
    attempts = sum(stage.attempts for stage in measured)
    yield f"stages found: {len(workflow.tasks):,}, measured task attempts: {attempts:,}"
    if workflow.status == "running":
        yield "the log stops before the application's end, so it counts as running"
        yield "unfinished stages carry no measurements until the whole log is read"
    if workflow.status_inferred:
        yield "Databricks seldom logs an application's end, so it counts as ended with its last job"
    if is_compacted:
        yield "the History Server has compacted the log and dropped jobs from it, so it teaches no runtime"
    if not workflow.edges_known:
        yield "edges are unknown, as Spark logs a stage's parents since version 1.4"
    if measured and not any(stage.cpu_mean_cores for stage in measured):
        yield "CPU use is unknown, as Spark logs it since version 2.1"
    if not is_sampled(workflow):
        yield (
            "the executors' memory was not sampled, so it cannot be lowered: set "
            "spark.eventLog.logStageExecutorMetrics=true and spark.executor.metrics.pollingInterval=1s"
        )
