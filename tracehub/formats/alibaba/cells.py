"""What the trace's cells mean. Few distinct values occur, so each is parsed once."""

import math
import re
from collections.abc import Callable
from functools import lru_cache

from tracehub.formats import tables
from tracehub.workflow.types import Requested

UNFINISHED = {"running", "waiting", "ready"}
STATUSES = {"terminated", "failed", "interrupted", "cancelled", *UNFINISHED}

_NUMBERED = re.compile(r"[A-Za-z](\d+)((?:_+\d+)*)(?:_.*)?")
_cached = lru_cache(maxsize=1 << 12)


@_cached
def numbers(name: str) -> tuple[str, tuple[str, ...]]:
    """`J5_3_4` is task 5, after tasks 3 and 4. Other names have no number and no parents."""
    match = _NUMBERED.fullmatch(name)
    return (match[1], tuple(dict.fromkeys(filter(None, match[2].split("_"))))) if match else ("", ())


@_cached
def status(text: str) -> str:
    if text.lower() not in STATUSES:
        raise ValueError
    return text.lower()


@_cached
def time(text: str) -> float | None:
    """A time of 0 is unknown."""
    value = float(text) if text.isdecimal() and len(text) < 12 else _number(text, tables.count)
    if value and value < 0:
        raise ValueError
    return value or None


@_cached
def count(text: str) -> int:
    value = _number(text, tables.count) or 1
    if value != int(value):
        raise ValueError
    return int(value)


@_cached
def cores(text: str) -> float | None:
    value = _number(text, tables.number)
    return None if value is None or value == -1 else value / 100


@_cached
def percent(text: str) -> float | None:
    value = _number(text, tables.number)
    return None if value in (-1, 101) else value


@_cached
def requested(cpu: str, memory: str) -> Requested | None:
    amounts = Requested(cores(cpu), percent(memory))
    return None if amounts == Requested() else amounts


def fault(cells: dict[str, str]) -> tuple[str, str]:
    """The column that could not be read, and what it must hold."""
    rules: dict[str, tuple[Callable[[str], object], str]] = {
        "status": (status, "must be a status of the trace, such as Terminated"),
        "start_time": (time, "must be seconds, finite and not negative"),
        "end_time": (time, "must be seconds, finite and not negative"),
        "instance_num": (count, "must be a whole number"),
    }
    amount = (percent, "must be a finite number")
    checks = ((column, *rules.get(column, amount)) for column in cells if "_name" not in column)
    return next((column, cause) for column, parse, cause in checks if _rejects(parse, cells[column]))


def _rejects(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return True
    return False


def _number(text: str, parse: Callable[[str], float]) -> float | None:
    value = parse(text) if text else None
    if value is not None and not math.isfinite(value):
        raise ValueError
    return value
