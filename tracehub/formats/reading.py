"""From sources to checked workflows."""

import os
import traceback
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from tracehub.formats import native
from tracehub.formats.errors import PastLimit, UnreadableFile
from tracehub.formats.found import Placed
from tracehub.formats.limits import LOCAL_LIMITS, Limits
from tracehub.formats.recognition import FileGroup, Recognizer
from tracehub.formats.sources import Source, from_paths
from tracehub.workflow.checks import check
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.metadata import as_derived
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow

# What a reader raises when a file breaks one of its assumptions. A full disk is not among them.
_SURPRISES = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def read_paths(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Workflow | Problem]:
    return read(from_paths(paths))


def read(sources: Iterable[Source], *, limits: Limits = LOCAL_LIMITS) -> Iterator[Workflow | Problem]:
    """Checked workflows under their real names, in input order. Bad input gives problems, never errors."""
    for found in read_placed(sources, limits=limits):
        yield found.workflow if isinstance(found, Placed) else found


def read_placed(sources: Iterable[Source], *, limits: Limits = LOCAL_LIMITS) -> Iterator[Placed | Problem]:
    """As `read`, with each workflow's place and owner."""
    recognizer = Recognizer(limits)
    try:
        for source in sources:
            recognizer.add(source)
        for entry in recognizer.finish():
            yield from [entry] if isinstance(entry, Problem) else _read_group(entry)
    except PastLimit as error:
        yield Problem("unreadable", error.cause, file=error.file)
    # Where a folder gave nothing, its owner needs to know why.
    if not any(isinstance(entry, FileGroup) for entry in recognizer.entries):
        yield from (Problem("skipped", cause, file=file) for cause, file in recognizer.hints.items())
    if foreign := recognizer.foreign:
        others = f" (files like it: {len(foreign) - 1:,} more)" if len(foreign) > 1 else ""
        yield Problem("skipped", f"holds something other than a run's records{others}", file=foreign[0])


def _read_group(group: FileGroup) -> Iterator[Placed | Problem]:
    name = group.files[0].name
    try:
        for found in group.engine.read(group.files):
            if isinstance(found, Problem):
                found.file = found.file or name
                yield found
            else:
                placed = found if isinstance(found, Placed) else Placed(found, "")
                if group.engine is not native:
                    placed.workflow = as_derived(placed.workflow)
                yield _fault(placed.workflow, placed.place, placed.file or name) or placed
    except PastLimit as error:
        error.file = name
        raise
    except UnreadableFile as error:
        yield Problem("unreadable", error.cause, error.place, error.file or name)
    except InvalidWorkflow as error:
        yield Problem("unreadable", error.cause, error.place, name)
    except _SURPRISES as error:
        yield Problem("unreadable", _surprise_text(error), file=name)
    for file in group.files:
        file.forget_head()
        if file.damage:
            yield Problem("unreadable", file.damage, file=file.name)


def _fault(workflow: Workflow, place: str, file: str) -> Problem | None:
    try:
        check(workflow, stored=workflow.exported is not None)
    except InvalidWorkflow as error:
        task_id = None if error.task_index is None else workflow.tasks[error.task_index].id
        place = ", ".join(filter(None, [place, error.place]))
        return Problem("invalid", error.cause, place, file, workflow.run_id, task_id)
    return None


def _surprise_text(error: Exception) -> str:
    # The error's own message may quote the input.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{PurePath(frame.filename).name}:{frame.lineno}"
    return f"the content is not laid out as its format says ({type(error).__name__} in {where})"
