"""Benchmark files, plain or extended, as a table or as JSON Lines."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from tracehub.formats import documents, tables
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.snakemake.jobs import (
    MAX_JOBS,
    Job,
    Measurement,
    amount,
    listed,
    requested,
    settings_used,
)
from tracehub.workflow.units import MIB

_MEASURES = ("s", "max_rss", "mean_load", "cpu_time")
_UNMEASURED = (None, "", "-", "NA", "N/A", "NaN")
_DECODER = msgspec.json.Decoder(dict[str, Any])
_TOKEN = re.compile(r"""'((?:[^'\\]|\\.)*+)'?|"((?:[^"\\]|\\.)*+)"?|([^\s,:{}'"]+)""")


def is_benchmark(file: File) -> bool:
    head = file.head.lower()
    return (b"h:m:s" in head or b"max_rss" in head) and (_is_json(file) or _find_header(file) is not None)


def read_benchmark(file: File) -> Job:
    """Several rows are repeats of one job. Only an extended benchmark knows more than its measurements."""
    job = Job(outcome="succeeded")
    for line, row in _rows(file):
        if row.get("s") in _UNMEASURED:
            continue
        runtime, peak, load, cpu_time = (_cell(row, column, line, file) for column in _MEASURES)
        job.measurements.append(
            Measurement(runtime or 0, cpu_time, load and load / 100, round(peak * MIB) if peak else None)
        )
        if len(job.measurements) > MAX_JOBS:
            raise UnreadableFile(f"more than the limit of {MAX_JOBS:,} rows in one benchmark", file=file.name)
        if job.rule is None and row.get("rule_name") not in _UNMEASURED:
            job.id = int(amount(row.get("jobid")) or 0)
            sizes = _mapping(row.get("input_size_mb"))
            job.rule, job.inputs = str(row["rule_name"]), listed(sizes)
            job.input_bytes = (
                round(sum(amount(size) or 0 for size in sizes.values()) * MIB) if sizes else None
            )
            job.input_sizes = {
                file: mib * MIB for file, size in sizes.items() if (mib := amount(size)) is not None
            }
            pairs = ", ".join(f"{name}={value}" for name, value in _mapping(row.get("wildcards")).items())
            job.wildcards = frozenset(filter(None, pairs.split(", ")))
            resources = _mapping(row.get("resources"))
            job.requested, job.facts = requested(row.get("threads"), resources), settings_used(resources)
    return job


def _is_json(file: File) -> bool:
    return file.head.lstrip().startswith(b"{") and b'"h:m:s":' in file.head


def _find_header(file: File) -> tables.Header | None:
    return tables.find_header(file, lambda names: "s" in names and bool(names & {"h:m:s", "max_rss"}))


def _rows(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    header = None if _is_json(file) else _find_header(file)
    file.forget_head()
    if header:
        columns = [column.replace(" ", "_") for column in header.columns]
        return ((line, dict(zip(columns, cells, strict=False))) for line, cells in tables.rows(file, header))
    lines = enumerate(file.lines(), 1)
    return ((line, documents.decode(text.encode(), _DECODER)) for line, text in lines if text.strip())


def _cell(row: dict[str, Any], column: str, line: int, file: File) -> float | None:
    value = amount(row.get(column))
    if value is None and row.get(column) not in _UNMEASURED:
        raise UnreadableFile(f"the benchmark's {column} is not a plain number", f"line {line}", file.name)
    # Only `s` has more than two decimals. Where a spreadsheet has put commas in, three digits are a group.
    text = row.get(column)
    if value and column != "s" and isinstance(text, str) and "," in text + str(row["s"]):
        return tables.count(text)
    return value


def _mapping(cell: object) -> dict[str, object]:
    """A table's cell holds a flat dictionary as Python prints it."""
    if isinstance(cell, dict):
        return cell
    tokens = ["".join(groups) for groups in _TOKEN.findall(str(cell or ""))]
    return dict(zip(tokens[::2], tokens[1::2], strict=False))
