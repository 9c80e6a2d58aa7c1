"""Sample sheets of nf-core's kind: a table with a sample's name and its files in each row."""

import os
import re
from collections import defaultdict
from pathlib import Path

from tracehub.formats import tables
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.limits import HUB_LIMITS
from tracehub.formats.sources import from_paths
from tracehub.formats.streams import Budget

SampleFiles = dict[tuple[str, ...], set[Path]]

# `Path` leaves one of an address's two slashes.
REMOTE = re.compile(r"(?!file:)[a-z][a-z0-9+]+:/", re.IGNORECASE)
NOT_FETCHED = (
    "a remote address, which is never fetched. Measure a local copy, or state the size: "
    "--samples 12 --meta input_bytes=80GB"
)
READS = re.compile(r"\.(f(ast)?q|bam|cram)(\.(gz|bz2|zst))?(?![\w.])", re.IGNORECASE)

_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".tab", ".txt", ".json", ".yaml", ".yml")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_NAME_COLUMNS = ("sample", "sampleid", "samplename")
_OTHER_NAME_COLUMNS = ("id", "name", "group")
# Sarek, mag, taxprofiler, atacseq and cutandrun start a task for each of these.
_PART_COLUMNS = ("patient", "replicate", "lane", "run", "runaccession")
# The sheets of rnaseq and of fetchngs, in which a name's rows are joined whatever else they say.
_JOINED_BY_NAME = {"strandedness", "experimentaccession"}
_is_read_column = re.compile(
    r"(fastq|fq|r|reads?|shortreads)[12]|fastq|(long|forward|reverse)reads|bam|cram"
).fullmatch
_looks_like_a_file = re.compile(r"/.*\.[A-Za-z]\w*$").search
_NO_FILE = ("", "na", "n/a", "null", "none", "-")


def read(path: Path) -> SampleFiles | None:
    """Each sample's files; `None` where `path` is no sheet, but data. Raises `UnreadableFile`."""
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise UnreadableFile("a workbook cannot be read: save the sample sheet as CSV", file=str(path))
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        return None
    file = File(from_paths([path])[0], Budget(HUB_LIMITS))
    if file.head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise UnreadableFile("it is UTF-16 text: save the sample sheet as CSV in UTF-8", file=file.name)
    header = tables.find_header(file, lambda names: _is_header(set(map(_plain, names))))
    samples = _samples(file, header, path.parent) if header else None
    if file.damage:
        raise UnreadableFile(file.damage, file=file.name)
    if not samples and (READS.search(file.head_text) or (header and _lists_samples(header))):
        cause = "no sample has a file: a sample sheet is a table with a header such as sample,fastq_1,fastq_2"
        raise UnreadableFile(cause, file=file.name)
    return samples


def _plain(column: str) -> str:
    return re.sub(r"[\W_]", "", column)


def _is_header(columns: set[str]) -> bool:
    is_named = not columns.isdisjoint(_NAME_COLUMNS + _OTHER_NAME_COLUMNS)
    return len(columns - {""}) > 1 and (is_named or any(map(_is_read_column, columns)))


def _lists_samples(header: tables.Header) -> bool:
    return any(name in _NAME_COLUMNS or _is_read_column(name) for name in map(_plain, header.columns))


def _samples(file: File, header: tables.Header, folder: Path) -> SampleFiles:
    columns = list(map(_plain, header.columns))
    if not _lists_samples(header) and not _looks_like_a_table_of_files(file):
        return {}
    rows = {
        line: dict(zip(columns, cells, strict=False))
        for line, cells in tables.rows(file, header)
        if not cells[0].startswith("#")
    }
    name = next((each for each in _NAME_COLUMNS + _OTHER_NAME_COLUMNS if each in columns), None)
    parts = _PART_COLUMNS if _JOINED_BY_NAME.isdisjoint(columns) else ()
    with_files = _file_columns(list(rows.values()), [each for each in columns if each != name], folder)
    samples: SampleFiles = defaultdict(set)
    for line, row in rows.items() if with_files else ():
        cells = {column: row[column] for column in with_files if row.get(column, "").lower() not in _NO_FILE}
        if not cells:
            wanted = " or ".join(header.columns[columns.index(each)] for each in with_files)
            raise UnreadableFile(f"no file under {wanted}", f"line {line}", file.name)
        if name and not row.get(name):
            raise UnreadableFile(f"no name under {name}", f"line {line}", file.name)
        sample = tuple(row.get(each, "") for each in (name, *parts)) if name else (file.name, str(line))
        for cell in cells.values():
            if REMOTE.match(cell):
                raise UnreadableFile(f"{cell!r} is {NOT_FETCHED}", f"line {line}", file.name)
            if not (path := _found(cell, folder)):
                cause = f"{cell!r} is found neither from the working directory nor from the sheet's"
                raise UnreadableFile(cause, f"line {line}", file.name)
            samples[sample].add(path)
    return samples


def _looks_like_a_table_of_files(file: File) -> bool:
    """Any table of data may have an `id`, and be far too large to read."""
    cells = (cell for _, _, row in tables.first_rows(file) for cell in row)
    return any(_looks_like_a_file(cell) and not REMOTE.match(cell) for cell in cells)


def _file_columns(rows: list[dict[str, str]], columns: list[str], folder: Path) -> list[str]:
    cells = {
        name: {row[name] for row in rows if row.get(name, "").lower() not in _NO_FILE} for name in columns
    }
    if reads := [name for name in cells if _is_read_column(name) and cells[name]]:
        return reads

    def is_file(cell: str) -> bool:
        path = _found(cell, folder)
        return bool(_looks_like_a_file(cell) or (path and (path.is_file() or "/" in cell)))

    # What all samples share is a reference, which does not grow with them.
    return [
        name for name in cells if len(cells[name]) >= min(len(rows), 2) and any(map(is_file, cells[name]))
    ]


def _found(cell: str, folder: Path) -> Path | None:
    """Nextflow reads a relative path from where it is launched, which is usually one of these two."""
    path = Path(os.path.expanduser(cell.removeprefix("file://")))  # noqa: PTH111 (`Path`'s raises for an unknown user)
    return next((each.resolve() for each in (path, folder / path) if os.path.exists(each)), None)  # noqa: PTH110
