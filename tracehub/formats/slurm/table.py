"""sacct's output, delimited or in fixed widths, as rows by column name."""

import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter

from tracehub.formats import tables
from tracehub.formats.files import File
from tracehub.formats.slurm import values

Row = dict[str, str]

IDS = {"jobid", "jobidraw"}
COLUMNS = (
    *("jobid", "jobidraw", "jobname", "cluster", "state", "submit", "start", "end", "elapsed", "elapsedraw"),
    *("timelimit", "timelimitraw", "alloccpus", "ncpus", "reqcpus", "nnodes", "allocnodes", "ntasks"),
    *("reqmem", "alloctres", "reqtres", "totalcpu", "maxrss", "partition", "user", "uid"),
    *("account", "comment", "submitline", "allocgres", "reqgres"),
)
# sacct escapes nothing, so these may hold the separator or a line break.
_FREE_TEXT = (
    "submitline",
    "constraints",
    "jobname",
    "comment",
    "admincomment",
    "workdir",
    "alloctres",
    "reqtres",
)
_MOST_JOINED_LINES = 1000
_RULER = re.compile(r"^([^\n]{1,20000})\n(-+(?: -+)+) *$", re.MULTILINE)


def is_sacct(file: File) -> bool:
    return b"job" in file.head.lower() and bool(_spans(file) or tables.find_header(file, _is_header))


def rows(file: File) -> Iterator[tuple[int, Row, bool]]:
    """Each row's line, its cells, and whether it has them all."""
    if spans := _spans(file):
        return _fixed_rows(file, spans)
    header = tables.find_header(file, _is_header)
    assert header is not None
    return _delimited_rows(file, header)


def _as_sacct_spells(name: str) -> str:
    """A spreadsheet's owner may have made `Max RSS` of `MaxRSS`."""
    return name.replace(" ", "").replace("_", "")


def _is_header(names: set[str]) -> bool:
    # Snakemake's efficiency report has sacct's columns, but only the rows of steps.
    if "mainjobid" in names:
        return False
    telling = {"state", "elapsed", "elapsedraw", "maxrss", "reqmem", "alloccpus", "totalcpu"}
    if names & IDS and names & telling:
        return True
    # It takes more to be sure of respelled names: a Snakemake benchmark has `jobid` and `max_rss`.
    names = set(map(_as_sacct_spells, names))
    return bool(names & {*IDS, "jobname"}) and len(names & telling) > 2


def _spans(file: File) -> dict[str, slice] | None:
    """Where each column lies, by the line of dashes under the header."""
    ruled = _RULER.search(file.head_text.replace("\r", ""))
    if ruled is None:
        return None
    spans = (slice(*dashes.span()) for dashes in re.finditer("-+", ruled[2]))
    named = {_full_name(ruled[1][span].strip().lower(), span): span for span in spans}
    return named if _is_header(set(named)) else None


def _full_name(name: str, span: slice) -> str:
    # A header that is wider than its column is cut, with no mark.
    if name in COLUMNS or len(name) < span.stop - span.start:
        return name
    return next((column for column in COLUMNS if column.startswith(name)), name)


def _fixed_rows(file: File, spans: dict[str, slice]) -> Iterator[tuple[int, Row, bool]]:
    used = [(name, span) for name, span in spans.items() if name in COLUMNS]
    # An editor may have trimmed the spaces and the line break that end the file.
    last_start = max(span.start for span in spans.values())
    is_past_header = False
    for number, line in enumerate(file.lines(), 1):
        row = {name: line[span].strip() for name, span in used}
        if line.startswith("-") and not line.strip("- \n"):
            is_past_header = True
        elif is_past_header and line.strip() and not row.get("jobid", "").lower().startswith("jobid"):
            yield number, row, line.endswith("\n") or len(line) > last_start


def _delimited_rows(file: File, header: tables.Header) -> Iterator[tuple[int, Row, bool]]:
    columns = list(map(_as_sacct_spells, header.columns))
    width = max(position for position, name in enumerate(columns, 1) if name)
    used = [(name, columns.index(name)) for name in COLUMNS if name in columns]
    free = [columns.index(name) for name in _FREE_TEXT if name in columns]

    def named(cells: list[str]) -> Row:
        return {name: cells[position] for name, position in used if position < len(cells)}

    lines = tables.rows(file, header)
    names, pick = [name for name, _ in used], itemgetter(*(position for _, position in used), 0)
    for number, cells in lines:
        if len(cells) == len(columns):
            yield number, dict(zip(names, pick(cells))), True  # noqa: B905 (a keyword makes it a tenth slower)
            continue
        if "submitline" in columns[:width] and columns.index("submitline") < len(cells) < width:
            for _, more in islice(lines, _MOST_JOINED_LINES):
                cells += more[1:]
                if len(cells) >= width:
                    break
        extra = len(cells) - len(columns)
        if extra > 0 and free:
            mended = (
                named(
                    [*cells[:at], header.separator.join(cells[at : at + extra + 1]), *cells[at + extra + 1 :]]
                )
                for at in free
            )
            row = next(filter(values.is_plausible, mended), None)
            yield number, row or named(cells), row is not None
        else:
            yield number, named(cells), len(cells) >= width and not any(cells[len(columns) :])
