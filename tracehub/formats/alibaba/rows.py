"""The two tables' rows, packed by job."""

import re
from collections import Counter
from collections.abc import Iterator
from operator import itemgetter

from msgspec import msgpack

from tracehub.formats import tables
from tracehub.formats.alibaba.cells import STATUSES
from tracehub.formats.files import File
from tracehub.workflow.problems import Problem

TASKS, INSTANCES = "batch_task", "batch_instance"

_PUBLISHED = {
    TASKS: "task_name instance_num job_name task_type status start_time end_time plan_cpu plan_mem",
    INSTANCES: "instance_name task_name job_name task_type status start_time end_time machine_id seq_no "
    "total_seq_no cpu_avg cpu_max mem_avg mem_max",
}
_COMMON = ["task_name", "status", "start_time", "end_time"]
USED = {
    TASKS: [*_COMMON, "instance_num", "plan_cpu", "plan_mem"],
    INSTANCES: [*_COMMON, "instance_name", "cpu_avg", "cpu_max", "mem_avg", "mem_max"],
}
_ROWS_PER_PIECE = 1000
_mentions_status = re.compile("|".join([*STATUSES, "job_name"]).encode()).search

Row = tuple[int, tuple[str, ...] | None]  # its line, and its `USED` cells unless it has too few or many

_pack = msgpack.Encoder().encode
_unpack = msgpack.Decoder(tuple[str, int, list[Row]]).decode


def find_table(file: File) -> tuple[str, tables.Header] | None:
    if not _mentions_status(file.head[:4096].lower()):
        return None
    for line, separator, cells in tables.first_rows(file):
        names = [cell.lower() for cell in cells]
        for role, published in _PUBLISHED.items():
            if {"job_name", *USED[role]} <= set(names):
                return role, tables.Header(separator, names, line)
            columns = published.split()
            if len(cells) >= len(columns) and not any(cells[len(columns) :]) and _is_published_row(names):
                return role, tables.Header(separator, columns, 0)
    return None


def _is_published_row(cells: list[str]) -> bool:
    """Other engines' rows have a status followed by two numbers too, but start with a number."""
    are_names = cells[0][:1].isalpha() and cells[2][:1].isalpha()
    amounts = [*cells[5:7], *cells[8:]]
    return are_names and cells[4] in STATUSES and all(re.fullmatch(r"[\d.,\se+-]*", cell) for cell in amounts)


class Tables:
    def __init__(self, files: list[File]) -> None:
        self._files = files
        self.has_rows = False
        self.cut_jobs: set[str] = set()
        self._first_stray: dict[str, int] = {}
        self._strays: Counter[str] = Counter()

    def pieces(self) -> Iterator[tuple[str, bytes]]:
        """Runs of adjacent rows under their job's name, those of `batch_task` first."""
        for position, file in sorted(enumerate(self._files), key=lambda pair: pair[1].role != TASKS):
            job = ""
            for job, rows in self._runs(file):
                self.has_rows = True
                yield job, _pack((job, position, rows))
            if file.damage:
                self.cut_jobs.add(job)

    def problems(self) -> Iterator[Problem]:
        for name, line in self._first_stray.items():
            cause = f"rows that name no job, or are cut short, were left out: {self._strays[name]:,}"
            yield Problem("unreadable", cause, f"line {line}", name)

    def _runs(self, file: File) -> Iterator[tuple[str, list[Row]]]:
        table = find_table(file)
        assert table is not None
        header = table[1]
        width, job_column = len(header.columns), header.columns.index("job_name")
        used = itemgetter(*map(header.columns.index, USED[file.role]))
        job = ""
        rows: list[Row] = []
        for line, cells in tables.rows(file, header):
            whole = len(cells) == width or (len(cells) > width and not any(cells[width:]))
            # Where a row breaks off at the job's name, that name may be another job's.
            name = cells[job_column] if whole or len(cells) > job_column + 1 else ""
            if not name:
                is_title = not job and not header.line
                if not is_title:
                    self._first_stray.setdefault(file.name, line)
                    self._strays[file.name] += 1
                continue
            if name != job or len(rows) == _ROWS_PER_PIECE:
                if rows:
                    yield job, rows
                job, rows = name, []
            rows.append((line, used(cells) if whole else None))
        if rows:
            yield job, rows


class AlibabaJob:
    """One job's rows, which are unpacked a piece at a time."""

    def __init__(self, pieces: list[bytes], files: list[File]) -> None:
        self._pieces, self._files = pieces, files
        self.name, position, self._first_rows = _unpack(pieces[0])
        self.file = files[position]
        self.line = self._first_rows[0][0]
        self.is_listed = self.file.role == TASKS
        self.is_too_large = not all(pieces)

    def runs(self) -> Iterator[tuple[File, list[Row]]]:
        yield self.file, self._first_rows
        for piece in self._pieces[1:]:
            _, position, rows = _unpack(piece)
            yield self._files[position], rows
