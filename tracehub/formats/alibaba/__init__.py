"""Alibaba's cluster-trace-v2018: `batch_task`, and `batch_instance` beside it."""

import posixpath
import re
from collections.abc import Iterator

from tracehub.formats import grouping
from tracehub.formats.about import About
from tracehub.formats.alibaba import jobs, rows
from tracehub.formats.files import File
from tracehub.formats.found import Found
from tracehub.formats.limits import MAX_DOCUMENT_BYTES
from tracehub.workflow.problems import Problem

ABOUT = About("Alibaba's cluster trace", records="`batch_task` and `batch_instance`", large_files="batch_")
_NO_INSTANCES = "batch_task alone gives runtimes and requests: put batch_instance beside it to add usage"
_NO_TASKS = (
    "batch_instance alone gives usage, but neither requests nor runtimes of whole tasks and jobs: "
    "put batch_task beside it"
)


def claims(file: File) -> str | None:
    table = rows.find_table(file)
    return table[0] if table and table[1].line else None


def guesses(file: File) -> str | None:
    """As published, the tables have no header."""
    table = rows.find_table(file)
    return table and table[0]


def group(file: File) -> str:
    # Each table is published in an archive of its own.
    own_archive = re.search(r"batch_(task|instance)[^/]*\.(tar|tgz|zip)[^/]*$", file.folder)
    return posixpath.dirname(file.folder) if own_archive else file.folder


def read(files: list[File]) -> Iterator[Found]:
    roles = {file.role for file in files}
    tables = rows.Tables(files)
    unmatched = 0
    for pieces in grouping.gather(tables.pieces(), MAX_DOCUMENT_BYTES):
        job = rows.AlibabaJob(pieces, files)
        if rows.TASKS in roles and not job.is_listed:
            unmatched += 1
        else:
            yield jobs.to_workflow(job, is_cut=job.name in tables.cut_jobs)
    yield from tables.problems()
    if unmatched:
        yield Problem("note", f"left out {unmatched:,} jobs that are in batch_instance but not in batch_task")
    if not tables.has_rows:
        yield Problem("skipped", "the table has a header but no rows")
    elif len(roles) == 1:
        yield Problem("note", _NO_INSTANCES if rows.TASKS in roles else _NO_TASKS)
