"""sacct's ways of writing ids, states, times and sizes. A bad value raises `BadValue`."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import TypeVar

from tracehub.formats import tables
from tracehub.formats.gres import gpus_in_gres

_T = TypeVar("_T")

# 123, 123_4, 123_[9-11,20%2] or the component 123+0, then perhaps a step. A last `+` marks a cut.
# A spreadsheet may take the step 123.0 for a number, and save it with a decimal comma.
JOB_ID = re.compile(
    r"(?P<job>\d{1,12}(?:\+\d{1,6})?)(?:_(?P<element>\d{0,10}|\[[\d,:%.-]*\]?))?(?P<step>\..*?|,\d+)?(?P<cut>\+)?"
)
ACTIVE = ("RUNNING", "COMPLETING", "CONFIGURING", "SUSPENDED", "STOPPED", "SIGNALING", "STAGE_OUT")
WAITING = ("PENDING", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT")
_ENDED = (
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "DEADLINE"),
    *("PREEMPTED", "REQUEUED", "RESIZING", "REVOKED", "LAUNCH_FAILED"),
)
_UNKNOWN = {"", "unknown", "none", "n/a", "na", "nan", "null", "-", "invalid", "unlimited", "partition_limit"}
_CLOCK = re.compile(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,9}):(\d\d?(?:[.,]\d{1,9})?)")
_SIZE = re.compile(r"(\d[\d., ]{0,24}(?:e[+-]?\d\d?)?) ?([KMGTP]?)([cn]?)", re.IGNORECASE)
# Most durations are under a day, and a look-up reads those three times as fast.
_MINUTES = {f"{minutes // 60:02}:{minutes % 60:02}:": minutes * 60 for minutes in range(24 * 60)}
_EPOCH = datetime(1970, 1, 1)


class BadValue(ValueError):
    def __init__(self, column: str, expected: str) -> None:
        super().__init__(f"must be {expected}")
        self.column = column


def cell(row: Mapping[str, str], parse: Callable[[str], _T], column: str) -> _T | None:
    """`None` where it is unknown, as is a number that sacct has cut, or marked with `?`."""
    if not (text := row.get(column)):
        return None
    try:
        value = parse(text)
    except ValueError:
        if text.lower() in _UNKNOWN or (parse is not state and text.endswith(("+", "?"))):
            return None
        raise BadValue(column, _EXPECTED[parse]) from None
    return value if value == value else None  # `NaN` parses as a plain number


def first_cell(row: Mapping[str, str], parse: Callable[[str], _T], *columns: str) -> _T | None:
    """The first of the columns that is known."""
    for column in columns:
        if (value := cell(row, parse, column)) is not None:
            return value
    return None


def is_plausible(row: Mapping[str, str]) -> bool:
    """Whether the cells fit their columns, as they do not once a stray separator has shifted them."""
    try:
        for parse, columns in _CHECKED.items():
            for column in columns:
                cell(row, parse, column)
    except BadValue:
        return False
    return bool(JOB_ID.fullmatch(row.get("jobid") or row.get("jobidraw", "")))


@lru_cache(maxsize=1024)
def state(text: str) -> str:
    word = text.split()[0].upper()
    for known in (*_ENDED, *ACTIVE, *WAITING):
        if known == word.removesuffix("+") or (word.endswith("+") and known.startswith(word[:-1])):
            return known
    raise ValueError


def duration(text: str) -> float:
    """`[days-][hours:]minutes:seconds[.fraction]`"""
    if (whole := _MINUTES.get(text[:-2])) is not None and (seconds := text[-2:]).isdecimal():
        return whole + float(seconds)
    clock = _CLOCK.fullmatch(text)
    if clock is None:
        raise ValueError
    days, hours, minutes, seconds = clock.groups("0")
    return ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + float(seconds.replace(",", "."))


def moment(text: str) -> float:
    """As `tables.moment`, and quicker for sacct's own spelling."""
    if len(text) == 19 and text[10] == "T" and text[0] == "2" and text[16] == ":":
        return (datetime.fromisoformat(text) - _EPOCH).total_seconds()
    return tables.moment(text)


def size(text: str) -> float:
    """Bytes, or a count: sacct writes 2,048 CPUs as `2K` too."""
    if len(text) < 20 and (digits := text.removesuffix("K")).isdecimal():
        return float(digits) if digits == text else float(digits) * 1024
    amount, unit, _ = _split_size(text)
    return amount * 1024 ** " KMGTP".index(unit or " ")


def memory_request(text: str) -> tuple[float, str]:
    """Bytes, and what they are for: `c` each CPU, `n` each node, else the whole job."""
    amount, unit, scope = _split_size(text)
    return amount * 1024 ** " KMGTP".index(unit or "M"), scope


def tres(row: Mapping[str, str], name: str, *columns: str) -> float | None:
    """One amount from a list such as `billing=1,cpu=1,mem=1000M,node=1`."""
    for column in columns:
        if amount := re.search(rf"(?:^|,){name}=(\d{{1,20}}(?:\.\d+)?[KMGTP]?)(?:,|$)", row.get(column, "")):
            return size(amount[1])
    return None


def gpus(row: Mapping[str, str], nodes: float | None) -> float | None:
    """A list of TRES has their total, each type's count, or both. Before 20.11, GRES gave those of a node."""
    for column in ("alloctres", "reqtres"):
        if "gres/gpu" in (listed := row.get(column, "")):
            by_type = re.findall(r"gres/gpu:[^=,]*=(\d{1,9})(?:,|$)", listed)
            return tres(row, "gres/gpu", column) or float(sum(map(int, by_type))) or None
    gres = row.get("reqgres") or row.get("allocgres")
    return (gpus_in_gres(gres) or 0) * (nodes or 1) or None if gres else None


def element_count(element: str) -> int:
    """How many elements `4` or `[9-11,20-30:5%2]` stands for."""
    ranges = re.findall(r"(\d{1,10})(?:-(\d{1,10})(?::(\d{1,10}))?)?", element.partition("%")[0])
    return (
        sum(len(range(int(low), int(high or low) + 1, int(step or 1) or 1)) for low, high, step in ranges)
        or 1
    )


def _split_size(text: str) -> tuple[float, str, str]:
    parts = _SIZE.fullmatch(text)
    if parts is None:
        raise ValueError
    return tables.count(parts[1].strip()), parts[2].upper(), parts[3].lower()


_EXPECTED: dict[Callable, str] = {
    state: "a job state, such as COMPLETED",
    duration: "a duration, such as 1-04:30:00",
    size: "a number that is not negative, such as 8 or 1500K",
    memory_request: "an amount of memory, such as 4G or 4000Mc",
    tables.number: "a plain number",
    moment: "a time such as 2024-05-13T16:31:50: unset SLURM_TIME_FORMAT",
}
_CHECKED: dict[Callable, tuple[str, ...]] = {
    state: ("state",),
    duration: ("elapsed", "timelimit", "totalcpu"),
    size: ("alloccpus", "ncpus", "nnodes", "maxrss", "elapsedraw"),
    memory_request: ("reqmem",),
    moment: ("submit", "start", "end"),
}
