"""Delimited tables as engines and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from tracehub.formats.files import File

SEPARATORS = "\t|;,"
_LINES_SEARCHED = 20
_SPELLED_DATE = re.compile(r"(\d{4}|\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d?),? (\d\d?)(:[\d:.]+) ?([AaPp][Mm])?")
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:([,.' \u00a0\u202f])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


@dataclass(frozen=True)
class Header:
    separator: str
    columns: list[str]  # in lower case
    line: int  # counted from 1; 0 for a table that has no header


def split(line: str, separator: str) -> list[str]:
    """A quote never reaches past its line, as engines write stray ones unescaped."""
    line = line.rstrip("\r\n")
    if '"' in line:
        try:
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            pass
    return line.split(separator)


def first_rows(file: File) -> Iterator[tuple[int, str, list[str]]]:
    """The line number, separator and cells of each way to split the file's first lines."""
    if file.starts_as_json:
        return
    lines = re.split(r"\r\n?|\n", file.head_text, maxsplit=_LINES_SEARCHED)[:_LINES_SEARCHED]
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            if separator in line:
                yield number, separator, [cell.strip() for cell in split(line, separator)]


def find_header(file: File, is_header: Callable[[set[str]], bool]) -> Header | None:
    """The first line whose names, in lower case, satisfy `is_header`. A title may precede it."""
    for number, separator, cells in first_rows(file):
        columns = [cell.lower() for cell in cells]
        if is_header(set(columns)):
            return Header(separator, columns, number)
    return None


def rows(file: File, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The line number and stripped cells of each row that is not empty. A row may be short or long."""
    separator, last_name = header.separator, header.columns[-1]
    for number, line in enumerate(file.lines(), 1):
        if number <= header.line:
            continue
        line = line.rstrip("\n")
        # The space is the only blank that counts as printable.
        if '"' in line or " " in line or not line.isprintable():
            cells = list(map(str.strip, split(line, separator)))
        else:
            cells = line.split(separator)
        # Files that were joined repeat their header.
        repeated = cells[-1].lower() == last_name and [cell.lower() for cell in cells] == header.columns
        if any(cells) and not repeated:
            yield number, cells


def records(file: File, header: Header, wanted: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """As `rows`, by column name. A column that the table or a short row lacks is left out."""
    positions = [(name, header.columns.index(name)) for name in wanted if name in header.columns]
    for number, cells in rows(file, header):
        yield number, {name: cells[position] for name, position in positions if position < len(cells)}


def number(text: str) -> float:
    """A number with a decimal point or comma. Raises `ValueError`, whose message quotes the text.

    A lone mark is a decimal one. Marks group thousands only where they can mean nothing else.
    """
    try:
        return float(text)
    except ValueError:
        grouped = _GROUPED.fullmatch(text)
        if grouped and (grouped[1] != "," or text.count(",") > 1 or "." in text):
            text = text.replace(grouped[1], "")
        return float(text.replace(",", "."))


def count(text: str) -> float:
    """As `number`, where an engine writes no thousandths, so that `1,234` and `1.234` are both 1234."""
    return number(re.sub(r"[.,]", "", text) if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) else text)


def moment(text: str) -> float:
    """Unix seconds, from those or from a date and time. One without a zone is UTC. Raises `ValueError`."""
    if re.fullmatch(r"\d{9,10}", text):
        return float(text)
    if spelled := _SPELLED_DATE.fullmatch(text):
        first, mark, second, third, hour, rest, half = spelled.groups("")
        year, month, day = int(first), int(second), int(third)
        if len(third) == 4:
            year, day = day, year
            # With dots the day comes first. With slashes only the numbers can tell.
            if mark != "." and day != month and max(day, month) <= 12:
                raise ValueError("day and month cannot be told apart")
            day, month = (month, day) if month > 12 else (day, month)
        hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
        text = f"{year:04}-{month:02}-{day:02}T{hours:02}{rest}"
    parsed = datetime.fromisoformat(text)
    if not 1970 <= parsed.year < 3000:
        raise ValueError("out of range")
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
