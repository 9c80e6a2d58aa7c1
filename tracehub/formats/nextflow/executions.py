"""From a row of the trace or the report, with raw or readable values, to one attempt."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from tracehub.formats import tables
from tracehub.formats.attempts import Attempt, measures_a_launcher
from tracehub.workflow import limits
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Outcome, Requested
from tracehub.workflow.units import parse_bytes, parse_duration

Row = dict[str, str]

MAX_ROWS = 500_000
STATUSES = {"COMPLETED", "CACHED", "FAILED", "ABORTED", "NEW", "SUBMITTED", "RUNNING"}
_UNDER_WAY = ("NEW", "SUBMITTED", "RUNNING")
_UNKNOWN = {"", "-", "null", "NA", "N/A", "NaN"}
_LONGEST_VALUE = 64
_MOST_DIGITS = 18
_KILLED = 137  # SIGKILL: the kernel, Docker and Kubernetes end a task that outgrows its memory so
_WARNED = 140  # SIGUSR2: Slurm and Grid Engine send it shortly before the time limit
_NEAR_LIMIT = 0.95


class Execution(Attempt, kw_only=True, gc=False):
    process: str
    name: str  # with its tag, which often names a sample
    tag: str
    number: float | None
    hash: str
    attempt: float | None
    action: str | None
    submitted: float | None
    aborted: bool
    sampled: bool
    is_retry: bool = False
    is_launcher: bool = False

    @property
    def has_failed(self) -> bool:
        return self.outcome not in ("succeeded", None)


def _bytes(text: str) -> float:
    return parse_bytes(text.replace(",", ".")) if text[-1].isalpha() else tables.count(text)


def _seconds(text: str) -> float:
    if text.startswith("-"):
        return -1
    if (text[-1].isdigit() and ":" not in text) or text.endswith("ms"):
        return tables.count(text.removesuffix("ms")) / 1000
    return parse_duration(text.replace(",", "."))


def _cores(text: str) -> float:
    return round(tables.number(text.removesuffix("%")) / 100, 4)


def _time(text: str) -> float:
    """A readable time names no zone, and is taken as UTC."""
    return tables.moment(text) if ":" in text else tables.count(text) / 1000


class _Unit(NamedTuple):
    parse: Callable[[str], float]
    raw_steps: int  # in one second, core or byte
    form: str


_NUMBER = _Unit(tables.number, 1, "a number")
_TIME = _Unit(_time, 1000, "a time such as 2024-06-08 11:42:58.339, or Unix milliseconds")
_SPAN = _Unit(_seconds, 1000, "a duration such as 1m 30s, or milliseconds")
_SIZE = _Unit(_bytes, 1, "a size such as 1.5 GB, or bytes")
# `input_size` and `memory_adapted` come from the Common Workflow Scheduler's plugin.
_AMOUNTS = {
    **dict.fromkeys(["task_id", "exit", "attempt", "cpus", "accelerator"], _NUMBER),
    **dict.fromkeys(["submit", "start", "complete"], _TIME),
    **dict.fromkeys(["duration", "realtime", "time"], _SPAN),
    **dict.fromkeys(["memory", "memory_adapted", "peak_rss", "rss", "rchar", "input_size"], _SIZE),
    "%cpu": _Unit(_cores, 100, "a percentage"),
}
AMOUNT_FIELDS = tuple(_AMOUNTS)
FIELDS = ("process", "name", "tag", "hash", "status", "error_action", *AMOUNT_FIELDS)
UNFINISHED_ROW = "the last row is cut short, and is left out"


class RowParser:
    """Leaves out a row that makes no sense, takes an unreadable value as unknown, and reports both."""

    def __init__(self, unit: str, *, trusts_sizes: bool = True) -> None:
        self._trusts_sizes = trusts_sizes
        self._has_comma = self._has_plain_size = self._has_marked_size = False
        self.lost: list[int] = []
        self._ends_in_a_part = False
        self._unit = unit
        self._faults: dict[str, int] = {}

    def parse(self, rows: Iterable[tuple[int, Row | None]]) -> list[Execution]:
        executions = []
        for count, (place, fields) in enumerate(rows):
            if count == MAX_ROWS:
                raise InvalidWorkflow(f"more than the limit of {MAX_ROWS:,} rows in one Nextflow run")
            row = {field: text for field, text in (fields or {}).items() if text not in _UNKNOWN}
            # `name` is the process, followed by a tag in brackets.
            names = ((fields or {}).get(field, "") for field in ("process", "name"))
            process = next((name for name in names if name not in ("", "-")), "").partition("(")[0].strip()
            status = (fields or {}).get("status", "COMPLETED").upper()
            self._ends_in_a_part = fields is None
            if process and status in STATUSES:
                executions.append(_execution(sys.intern(process), status, row, self._amounts(row, place)))
            elif fields is None or "status" in row or "hash" in row:
                self.lost.append(place)
        return executions

    @property
    def sizes_lost_their_marks(self) -> bool:
        """Where the locale has a decimal comma, old versions wrote `99,3%` but `18 GB` for 1.8."""
        return self._has_comma and self._has_plain_size and not self._has_marked_size

    def problems(self, file: str) -> Iterator[Problem]:
        if len(self.lost) == 1 and self._ends_in_a_part:
            yield Problem("unreadable", UNFINISHED_ROW, f"{self._unit} {self.lost[0]}", file)
        elif self.lost:
            cause = f"a row that is cut short, or lacks a name or a valid status, is left out ({len(self.lost):,})"
            yield Problem("unreadable", cause, f"{self._unit} {self.lost[0]}", file)
        for field, place in self._faults.items():
            cause = f"a value of {field} is not {_AMOUNTS[field].form}, and counts as unknown"
            yield Problem("unreadable", cause, f"{self._unit} {place}", file)

    def _amounts(self, row: Row, place: int) -> dict[str, float]:
        amounts = {}
        for field, text in row.items():
            # A raw trace is nearly all plain digits, which need no parser.
            if field in _AMOUNTS and text.isdecimal() and len(text) <= _MOST_DIGITS:
                amounts[field] = float(text) / _AMOUNTS[field].raw_steps
            elif field in _AMOUNTS:
                if _AMOUNTS[field] is _SIZE and text[-1] == "B" and not text.endswith(" B"):
                    self._has_marked_size |= "." in text or "," in text
                    self._has_plain_size |= text[1:2].isdigit()
                    if not self._trusts_sizes:
                        continue
                self._has_comma |= "," in text and text[-1] in "%s" and not text.endswith("ms")
                value = _parse(field, text) if len(text) <= _LONGEST_VALUE else None
                if value is None:
                    self._faults.setdefault(field, place)
                elif value >= 0:
                    amounts[field] = value
        return amounts


def without_repeats(executions: list[Execution]) -> list[Execution]:
    """An execution is known by what its row holds: a cached one can be listed twice, under two numbers."""
    if len({e.hash for e in executions}) == len(executions):
        return executions
    ended = {(e.process, e.hash or e.number) for e in executions if e.outcome}
    distinct: dict[tuple[object, ...], Execution] = {}
    for place, e in enumerate(executions):
        if e.outcome or (e.process, e.hash or e.number) not in ended:
            label = (
                (e.hash, "" if e.cached and e.tag.isdecimal() else e.tag) if e.hash else e.number or -place
            )
            key = (
                e.process,
                label,
                e.submitted,
                e.runtime_s,
                e.attempt,
                e.outcome,
                e.has_failed and e.number,
            )
            if key not in distinct or (distinct[key].cached and not e.cached):
                distinct[key] = e
    return list(distinct.values())


def _execution(process: str, status: str, row: Row, amounts: dict[str, float]) -> Execution:
    get = amounts.get
    submitted, runtime = get("submit") or None, get("realtime")
    start, end = _span(amounts)
    # Before 2019 there was only `rss`, read now and then by `ps`. A peak of 0 was not measured.
    sampled = "peak_rss" not in row and bool(get("rss"))
    name = row.get("name", "")
    execution = Execution(
        process=process,
        name=name or row.get("tag", ""),
        tag=name.partition("(")[2].removesuffix(")") if name else row.get("tag", ""),
        number=get("task_id"),
        hash=row.get("hash", "").lower(),
        attempt=get("attempt"),
        action=row.get("error_action", "").upper() or None,
        submitted=submitted,
        aborted=status == "ABORTED",
        sampled=sampled,
        requested=Requested(
            get("cpus") or None, get("memory") or None, get("time") or None, get("accelerator") or None
        ),
        input_bytes=get("input_size"),
        start=start,
        end=end,
        runtime_s=runtime,
        cpu_mean_cores=get("%cpu"),
        memory_peak=get("rss" if sampled else "peak_rss") or None,
        memory_granted=get("memory_adapted") or get("memory") or None,
        read_bytes=get("rchar"),
        cached=status == "CACHED",
    )
    # The short hash has 32 bits, too few to tell apart all of a workspace's executions.
    execution.execution_id = f"{process}/{execution.hash}" if execution.hash else None
    if status == "FAILED":
        execution.outcome = _failure(execution, get("exit"))
    elif status not in _UNDER_WAY:
        execution.outcome = "failed" if execution.aborted else "succeeded"
    if measures_a_launcher(runtime, execution.cpu_mean_cores, execution.memory_peak):
        execution.cpu_mean_cores = execution.memory_peak = execution.read_bytes = None
        execution.is_launcher = True
    return execution


@lru_cache(maxsize=4096)
def _parse(field: str, text: str) -> float | None:
    try:
        value = _AMOUNTS[field].parse(text)
    except (ValueError, OverflowError):
        return None
    return value if abs(value) <= limits.MAX_NUMBER else None


def _span(amounts: dict[str, float]) -> tuple[float | None, float | None]:
    """`duration` runs from submission to the end, and so includes the queue. `realtime` does not."""
    submitted, start, end = (amounts.get(field) or None for field in ("submit", "start", "complete"))
    runtime = amounts.get("realtime", 0)
    if end is None and submitted and "duration" in amounts:
        end = submitted + amounts["duration"]
    elif end is None and (begun := start or submitted) and "realtime" in amounts:
        end = begun + runtime
    if start is None and end is not None:
        start = max(end - runtime, submitted or 0) if "realtime" in amounts else submitted
    # Some executors round their times to the second.
    return start, end if start is None or end is None else max(end, start + runtime)


def _failure(execution: Execution, exit_code: float | None) -> Outcome:
    time_limit, runtime = execution.requested.runtime_s, execution.runtime_s or 0
    if time_limit and runtime >= _NEAR_LIMIT * time_limit:
        return "timeout"
    if exit_code == _WARNED and runtime >= (time_limit or 0) / 2:
        return "timeout"
    peak, granted = execution.memory_peak, execution.memory_granted
    if exit_code == _KILLED or (peak and granted and peak >= _NEAR_LIMIT * granted):
        return "out_of_memory"
    return "failed"
