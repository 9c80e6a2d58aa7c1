"""Delimited tables as engines and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tracehub.formats.files import File

SEPARATORS = "\t|;,"
_LINES_SEARCHED = 20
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
    lines = file.head_text.splitlines()[:_LINES_SEARCHED]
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
        if '"' in line or " " in line:
            cells = [cell.strip() for cell in split(line, separator)]
        else:
            cells = line.rstrip("\n").split(separator)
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
