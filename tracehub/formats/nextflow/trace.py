"""The trace file's rows.

Nextflow quotes nothing, so a tag can hold the separator and a script whole lines. Such a row is put back
in line by the fields whose form is known.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from tracehub.formats import tables
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.nextflow.executions import AMOUNT_FIELDS, FIELDS, STATUSES, Row

MAX_COLUMNS = 100
_TELLING = {"task_id", "hash", "native_id", "realtime", "%cpu", "peak_rss", "peak_vmem", "rchar"}
_MULTILINE = ("script", "env")
_MOST_SEPARATORS_IN_A_TAG = 200
_OTHER_AMOUNTS = (
    *("%mem", "vmem", "peak_vmem", "disk", "wchar", "syscr", "syscw"),
    *("read_bytes", "write_bytes", "vol_ctxt", "inv_ctxt"),
)
_FORMS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys((*AMOUNT_FIELDS, *_OTHER_AMOUNTS), re.compile(r"-?|-?\d[\w .,:%/+-]{0,63}").fullmatch),
    "task_id": re.compile(r"\d+").fullmatch,
    "hash": re.compile(r"-|[0-9a-f]{2}/[0-9a-f]+").fullmatch,
    "process": re.compile(r"[\w:.-]+").fullmatch,
    "status": lambda text: text.upper() in STATUSES,
    "error_action": re.compile(r"-?|[A-Z]+").fullmatch,
}
_is_name = re.compile(r"[\w:.-]+(?: \(.*\))?").fullmatch
_is_percent_tail = re.compile(r"\d%").fullmatch


def find_header(file: File) -> tables.Header | None:
    start = file.head.lower()
    return tables.find_header(file, _is_header) if any(name.encode() in start for name in _TELLING) else None


def _is_header(names: set[str]) -> bool:
    own = names & _TELLING
    # Other tables have one `task_id` or `hash` too.
    is_telling = len(own) > 1 or own - {"task_id", "hash"} or (own and names >= {"status", "exit"})
    return bool(names & {"name", "process"} and is_telling)


def read_rows(file: File) -> Iterator[tuple[int, Row | None]]:
    """Each row's line number and fields, or `None` for a row that does not fit the header."""
    header = find_header(file)
    file.forget_head()
    if header is None:
        return
    columns, separator = [column.replace(" ", "_") for column in header.columns], header.separator
    if len(columns) > MAX_COLUMNS:
        raise UnreadableFile(
            f"more than the limit of {MAX_COLUMNS} columns in a Nextflow trace", file=file.name
        )
    positions = [(field, columns.index(field)) for field in FIELDS if field in columns]
    multiline = any(column in _MULTILINE for column in columns)
    rows = tables.rows(file, header)
    for line, cells in _joined(rows, columns, separator) if multiline else rows:
        while len(cells) > len(columns) and not cells[-1]:
            cells.pop()
        aligned = cells if len(cells) == len(columns) else _align(cells, columns, separator)
        if aligned:
            yield line, {field: aligned[position] for field, position in positions}
        # Anything shorter is a remark below the table.
        elif len(cells) > 2:
            yield line, None


def _joined(
    rows: Iterator[tuple[int, list[str]]], columns: list[str], separator: str
) -> Iterator[tuple[int, list[str]]]:
    """A line that does not begin as a row does continues the script or environment above it."""
    leading = columns[: min(columns.index(column) for column in _MULTILINE if column in columns) + 1]
    recognizable = any(column in _FORMS and column != "process" for column in leading)
    first, held = 0, list[str]()
    for line, cells in rows:
        if held and not (_align(cells, leading, separator) and (recognizable or len(held) >= len(columns))):
            held += cells[1:]
        else:
            if held:
                yield first, held
            first, held = line, cells
    if held:
        yield first, held


def _align(cells: list[str], columns: Sequence[str], separator: str) -> list[str] | None:
    """Free text takes the spare cells, up to the first place where the next fields of known form all fit."""
    if separator == ",":
        cells = _mend_percentages(cells)
    spare = len(cells) - len(columns)
    if spare < 0:
        return None
    aligned: list[str] = []
    free: list[str] = []
    position = 0
    stretches = [list(stretch) for _, stretch in groupby(columns, _FORMS.__contains__)]
    for stretch in stretches:
        if stretch[0] not in _FORMS:
            free = stretch
            continue
        shifts = range(spare if stretch is stretches[-1] else 0, (spare if free else 0) + 1)
        start = position + len(free)
        shift = next((shift for shift in shifts if _fits(cells, start + shift, stretch)), None)
        texts = None if shift is None else _share_out(cells[position : start + shift], free, separator)
        if shift is None or texts is None:
            return None
        position, spare, free = start + shift + len(stretch), spare - shift, []
        aligned += texts + cells[start + shift : position]
    texts = _share_out(cells[position:], free, separator)
    return None if texts is None else aligned + texts


def _fits(cells: list[str], start: int, columns: list[str]) -> bool:
    return all(_FORMS[column](cells[start + offset]) for offset, column in enumerate(columns))


def _share_out(cells: list[str], columns: list[str], separator: str) -> list[str] | None:
    """Neighbouring fields of free text. Only the name matters, and no part of a tag may pass for it."""
    spare = len(cells) - len(columns)
    if not spare or "name" not in columns:
        return cells[: len(columns)]
    tagged = [column for column in columns if column in ("tag", "name")]
    others = [column for column in columns if column not in tagged]
    widest = max(others, key=_MULTILINE.__contains__, default=None)
    most = spare // len(tagged)
    for in_tag in range(min(most, _MOST_SEPARATORS_IN_A_TAG) + 1) if others else [most]:
        rest = spare - in_tag * len(tagged)
        texts, position = {}, 0
        for column in columns:
            width = 1 + (in_tag if column in tagged else rest if column == widest else 0)
            texts[column] = separator.join(cells[position : position + width]) if column in tagged else ""
            position += width
        tag = texts.get("tag", "-")
        if (
            position == len(cells)
            and _is_name(texts["name"])
            and (tag == "-" or texts["name"].endswith(f"({tag})"))
        ):
            return [texts[column] for column in columns]
    return None


def _mend_percentages(cells: list[str]) -> list[str]:
    """Some locales write `99,3%`. A percentage always has one decimal, so `3%` is never a cell of its own."""
    mended: list[str] = []
    for cell in cells:
        if mended and _is_percent_tail(cell) and mended[-1].isdigit():
            mended[-1] += f",{cell}"
        else:
            mended.append(cell)
    return mended
