"""Durations and amounts of memory, as people read and type them."""

import re
from datetime import UTC, datetime

from tracehub.workflow.types import MemoryUnit

MIB = 2**20
GIB = 2**30
UNKNOWN = "-"

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
_NUMBER = r"(\d{1,18}(?:\.\d*)?|\.\d+)"
_SIZE = re.compile(rf"{_NUMBER}[ .]?(?:([kmgtp])(?:i?b)?|b)", re.IGNORECASE)
_SPAN = re.compile(rf"\s*{_NUMBER}[ .]?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)")
_CLOCK = re.compile(r"(?:(\d{1,9})-)?(\d{1,9}):([0-5]\d):([0-5]\d)")
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


def format_duration(seconds: float | None) -> str:
    """The two largest units: `4.2s`, `12m 5s`, `3h`, `2d 4h`."""
    if seconds is None:
        return UNKNOWN
    if seconds < 10:
        return f"{round(seconds, 3):.2g}s"
    for large, small in ("ms", "hm", "dh"):
        steps = _SECONDS[large] // _SECONDS[small]
        whole, rest = divmod(round(seconds / _SECONDS[small]), steps)
        if whole < (24 if large == "h" else 60):
            break
    return " ".join(f"{count}{unit}" for count, unit in ((whole, large), (rest, small)) if count)


def format_start(started_at: float | None, *, mine: bool) -> str:
    """In UTC. Of another workspace's run, only the day is known."""
    if started_at is None:
        return UNKNOWN
    return datetime.fromtimestamp(started_at, UTC).strftime("%Y-%m-%d %H:%M" if mine else "%Y-%m-%d")


def format_bytes(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    power = 0
    while round(amount) >= 1024 and power < len(_BYTE_UNITS) - 1:
        amount, power = amount / 1024, power + 1
    return f"{round(amount, 1 if power and amount < 100 else 0):g} {_BYTE_UNITS[power]}"


def format_memory(amount: float | None, unit: MemoryUnit) -> str:
    return format_bytes(amount) if unit == "bytes" or amount is None else f"{amount:.3g}%"


def format_number(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    decimals = 0 if number >= 100 else 1 if number >= 10 else 2 if number >= 0.01 else 4
    return f"{round(number, decimals):g}" if decimals else f"{number:,.0f}"


def format_cores(cores: float | None) -> str:
    return UNKNOWN if cores is None else f"{round(cores, 2):g}"


def parse_bytes(text: str) -> int:
    """`64G`, `64 GB` and `64GiB` all count in powers of 1,024, as Slurm and Nextflow do.

    A bare number is refused: Slurm would read it as megabytes, and Nextflow as bytes.
    """
    size = _SIZE.fullmatch(text.strip())
    if not size:
        raise ValueError(f"{text!r} is not an amount of memory: write it with a unit, like 512MB or 64GB")
    return round(float(size[1]) * 1024 ** "bkmgtp".index((size[2] or "b").lower()))


def parse_duration(text: str) -> float:
    """Seconds, from `90m`, `1h 30m`, `2 days` or `[days-]hours:minutes:seconds`.

    A bare number is refused: Slurm would read it as minutes, and the native format as seconds.
    """
    spelled = text.strip().lower()
    if clock := _CLOCK.fullmatch(spelled):
        return sum(
            int(count) * unit for count, unit in zip(clock.groups("0"), _SECONDS.values(), strict=True)
        )
    if not spelled or _SPAN.sub("", spelled):
        raise ValueError(f"{text!r} is not a duration: write it with a unit, like 90m, 48h or 2-00:00:00")
    return sum(float(count) * _SECONDS[unit[0]] for count, unit in _SPAN.findall(spelled))
