"""The user's table of machines and prices. It is no trace, so no reading looks for it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from math import isfinite

from tracehub.formats import tables
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.limits import Limits
from tracehub.formats.sources import Source
from tracehub.formats.streams import Budget
from tracehub.workflow.cost import MAX_CHOICES, MAX_COUNT, Machine
from tracehub.workflow.limits import MAX_METADATA_TEXT_LENGTH, MAX_NUMBER
from tracehub.workflow.units import GIB, MIB, parse_bytes

MAX_TABLE_BYTES = MIB
_REQUIRED = {"machine_type", "price_per_hour"}
_COLUMNS = {name: name for name in Machine.__struct_fields__} | {
    "vcpus": "cores",
    "vcpu": "cores",
    "cpus": "cores",
}
_HEADING = re.compile(r"(.*?)(?:[ _]*[(\[](.*)[)\]]|[ _]([kmgt]i?b|bytes))?")
_PRICE = re.compile(
    r"(?P<before>[^\d.,-]*)(?P<number>[\d.,][\d.,' \u00a0\u202f]*?(?:e[+-]?\d+)?)(?P<after>[^\d.,]*)", re.I
)
_PER_HOUR = re.compile(r"\s*(?:/|per )\s*(?:h|hr|hour)$", re.I)
_CURRENCY = re.compile(r"[A-Z]{0,3}|kr|zł|Kč|Fr")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")
_SIZE = re.compile(r"(.*?)\s*([a-z]*)", re.I)
_NO_MACHINE = re.compile(r"#.*|```|(?:(?:grand )?totals?|sum|average|mean):?", re.I)
_UNKNOWN = ("", "-", "n/a", "#n/a", "na", "nan", "null", "none")
_MOST_GIB, _LEAST_BYTES = 2**15, 64 * MIB


def read_machines(source: Source) -> list[Machine]:
    """Raises `UnreadableFile`. A row that is left out could be the cheapest, so any fault refuses the table."""
    file = File(source, Budget(Limits(expanded_bytes=MAX_TABLE_BYTES)))
    header = tables.find_header(file, lambda names: {_heading(name)[0] for name in names} >= _REQUIRED)
    if header is None:
        raise UnreadableFile(file.damage or "needs a header with the columns machine_type and price_per_hour")
    names, units = zip(*map(_heading, header.columns), strict=True)
    if twice := next((name for name in Machine.__struct_fields__ if names.count(name) > 1), None):
        raise UnreadableFile(f"has two columns for {twice}", f"line {header.line}")
    rows = _rows(file, header, names)
    memory_unit = units[names.index("memory")] if "memory" in names else ""
    prices = [row.get("price_per_hour", "") for _, row in rows]
    # The prices show which mark is the decimal one. Semicolons stand between cells where a comma is.
    sign = "," if header.separator == ";" else r"\b0,\d|,(\d\d?|\d{4,})\b"
    decimal_comma = any(re.search(sign, each) for each in prices)
    machines, currencies = [], set()
    for line, row in rows:
        with _at(line, "price_per_hour"):
            price, currency = _price(row.get("price_per_hour", ""), decimal_comma)
            currencies |= {currency} - {""}
            if len(currencies) > 1:
                raise _Fault("is in another currency than the rows above")
        machines.append(_machine(line, row, price, memory_unit, decimal_comma))
    if file.damage or not machines:
        raise UnreadableFile(file.damage or "lists no machine")
    return list(dict.fromkeys(machines))


def as_table(machines: Iterable[Machine]) -> str:
    """Text that reads back as the same machines."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Machine.__struct_fields__)
    for each in machines:
        memory = each.memory and f"{each.memory / GIB!r} GiB".replace(".0 ", " ")
        writer.writerow([each.machine_type, each.price_per_hour, each.machine_count, each.cores, memory])
    return text.getvalue()


class _Fault(Exception):
    """Of one cell."""


@contextmanager
def _at(line: int, column: str) -> Iterator[None]:
    try:
        yield
    except _Fault as fault:
        raise UnreadableFile(f"{column} {fault}", f"line {line}") from None
    except ValueError:
        raise UnreadableFile(f"{column} is not a number", f"line {line}") from None


def _heading(text: str) -> tuple[str, str]:
    """The column and the unit that a heading such as `Memory (GiB)` names."""
    found = _HEADING.fullmatch(text)
    assert found
    return _COLUMNS.get(re.sub(r"[\s_-]+", "_", found[1]), ""), (found[2] or found[3] or "").strip()


def _rows(file: File, header: tables.Header, names: tuple[str, ...]) -> list[tuple[int, dict[str, str]]]:
    rows = []
    for line, cells in tables.rows(file, header):
        if _NO_MACHINE.fullmatch(cells[0]):
            continue
        if any(cells[len(names) :]):
            cause = "has more cells than the header: put a number with a comma in quotes"
            raise UnreadableFile(cause, f"line {line}")
        pairs = zip(names, cells, strict=False)
        rows.append((line, {name: cell for name, cell in pairs if cell.lower() not in _UNKNOWN}))
        if len(rows) > MAX_CHOICES:
            raise UnreadableFile(f"has more than the limit of {MAX_CHOICES:,} rows")
    return rows


def _machine(line: int, row: dict[str, str], price: float, memory_unit: str, decimal_comma: bool) -> Machine:
    with _at(line, "machine_type"):
        name = " ".join(row.get("machine_type", "").split())
        if not (0 < len(name) <= MAX_METADATA_TEXT_LENGTH and name.isprintable()):
            raise _Fault(f"must be a name of 1 to {MAX_METADATA_TEXT_LENGTH} characters")
    counts = {}
    for column in ("machine_count", "cores"):
        with _at(line, column):
            counts[column] = _count(row[column]) if column in row else None
    with _at(line, "memory"):
        memory = _memory(row["memory"], memory_unit, decimal_comma) if "memory" in row else None
    return Machine(name, price, counts["machine_count"], counts["cores"], memory)


def _price(text: str, decimal_comma: bool) -> tuple[float, str]:
    """The amount, and any currency."""
    if not text:
        raise _Fault("is missing")
    found = _PRICE.fullmatch(_PER_HOUR.sub("", text))
    currency = (found["before"].strip() + found["after"].strip()) if found else ""
    letters = "".join(each for each in currency if unicodedata.category(each) != "Sc").strip()
    if not found or not _CURRENCY.fullmatch(letters):
        raise _Fault("must be one machine's price for an hour, such as 0.34 or $0.34")
    if not decimal_comma and _THOUSANDS_OR_DECIMALS.fullmatch(found["number"]):
        raise _Fault("has a comma that may mark decimals or thousands: write 1.234 or 1234")
    if (price := _number(found["number"].strip(), decimal_comma)) > MAX_NUMBER:
        raise _Fault("is too large")
    return price, currency


def _number(text: str, decimal_comma: bool) -> float:
    return tables.count(text) if ("." if decimal_comma else ",") in text else tables.number(text)


def _count(text: str) -> int:
    count = tables.count(text)
    if not 1 <= count <= MAX_COUNT or count % 1:
        raise _Fault(f"must be a whole number from 1 to {MAX_COUNT:,}")
    return int(count)


def _memory(text: str, column_unit: str, decimal_comma: bool) -> float:
    """A bare number is GiB, as price lists give it, or bytes. No machine has an amount that could be either."""
    found = _SIZE.fullmatch(text)
    assert found
    digits, unit = found[1], found[2] or column_unit
    amount = _number(digits, decimal_comma)
    if not unit and _MOST_GIB < amount < _LEAST_BYTES:
        raise _Fault("needs a unit, such as 64 GB")
    try:
        scale = (
            parse_bytes("1" + unit.lower().replace("bytes", "b"))
            if unit
            else GIB
            if amount <= _MOST_GIB
            else 1
        )
    except ValueError:
        raise _Fault("must be a size, such as 64 GB") from None
    if not (isfinite(amount) and 0 < amount * scale <= MAX_NUMBER):
        raise _Fault("must be more than 0, and less than an exabyte")
    return amount * scale
