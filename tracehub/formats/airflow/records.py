"""The records in an answer of Airflow's REST API, or in the output of its command."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from tracehub.formats import documents, tables
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.workflow.errors import InvalidWorkflow

_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
# The command logs to standard output too.
_LOG_LINE = re.compile(rb"^(?:\[?\d{4}-\d\d-\d\d[T ]|\S+\.py:\d+:? \w*Warning).*", re.MULTILINE)
_JSON_START = re.compile(rb"^[ \t]*(?:\{|\[\s*[\[{\]])", re.MULTILINE)
_starts_as_yaml = re.compile(rb"\s*(?:---\s+)?- \W?dag_id\W?: ").match
_TABLE_COLUMNS = {"dag_id", "state", "start_date", "end_date"}


class Timeout(Struct):
    days: float = 0
    seconds: float = 0
    microseconds: float = 0

    @property
    def total_s(self) -> float:
        return self.days * 86_400 + self.seconds + self.microseconds / 1e6


class ApiRecord(Struct, gc=False):
    """A task instance, a run, a task, a DAG, or a page of one of these. No other field is read."""

    dag_id: str | None = None
    dag_run_id: str | None = None
    run_id: str | None = None  # as the command calls it
    logical_date: str | None = None
    execution_date: str | None = None  # as Airflow 2 calls it
    task_id: str | None = None
    map_index: float | str | None = None
    region_id: str | None = None
    region_index: float | str | None = None
    try_number: int | None = None
    state: str | None = None
    start_date: str | None = None
    end_date: str | None = None
    operator: str | None = None
    executor_config: str | dict | None = None
    downstream_task_ids: list[str] | None = None
    execution_timeout: Timeout | None = None

    task_instances: "list[ApiRecord] | None" = None
    dag_run: "ApiRecord | None" = None
    dag_runs: "list[ApiRecord] | None" = None
    tasks: "list[ApiRecord] | None" = None
    total_entries: int | None = None
    total_entries_limit: int | None = None
    next_cursor: str | None = None
    previous_cursor: str | None = None


_decoder = msgspec.json.Decoder(ApiRecord | list[ApiRecord])


def json_part(content: bytes) -> bytes:
    """Without the lines that the command logged. Empty where there is no JSON."""
    if not content.lstrip().startswith(b"{"):
        content = _without_log(content)
    start = _JSON_START.search(content)
    return content[start.start() :] if start else b""


def _without_log(content: bytes) -> bytes:
    return _LOG_LINE.sub(b"", _COLOUR.sub(b"", content))


def is_yaml(file: File) -> bool:
    return _starts_as_yaml(_without_log(file.head)) is not None and b"start_date" in file.head


def _yaml(content: bytes) -> Iterator[list[ApiRecord]]:
    # Every command asks each engine about its files, and few need a YAML parser.
    from tracehub.formats.yaml_documents import load_all

    return (documents.convert(each, list[ApiRecord]) for each in load_all(_without_log(content)))


def table_header(file: File) -> tables.Header | None:
    return tables.find_header(
        file, lambda names: names >= _TABLE_COLUMNS and bool(names & {"task_id", "run_id"})
    )


def lists_in(file: File) -> Iterator[list[ApiRecord]]:
    """The records of each document."""
    if file.role == "table":
        yield _table(file)
        return
    content = file.read_bytes()
    try:
        if file.role == "yaml":
            yield from _yaml(content)
            return
        for part in documents.split(json_part(content)):
            found = documents.decode(part, _decoder)
            yield found if isinstance(found, list) else [found]
    except InvalidWorkflow as error:
        raise UnreadableFile(error.cause, error.place, file.name) from None


def _table(file: File) -> list[ApiRecord]:
    header = table_header(file)
    assert header
    wanted = _TABLE_COLUMNS | {"task_id", "run_id", "logical_date", "execution_date", "map_index"}
    rows: list[dict[str, list[str]]] = []
    for number, cells in tables.records(file, header, sorted(wanted | {"region_id", "region_index"})):
        if cells.keys() <= {header.columns[0]}:  # the rule under the header, or a line of the log
            continue
        if not cells.keys() >= _TABLE_COLUMNS:
            raise UnreadableFile("the row lacks cells", f"line {number}", file.name)
        # The command folds a cell that is too wide onto the next line.
        if rows and not cells["state"] and cells["dag_id"] != rows[-1]["dag_id"][0]:
            for name, cell in cells.items():
                rows[-1].setdefault(name, []).append(cell)
        else:
            rows.append({name: [cell] for name, cell in cells.items()})
    return msgspec.convert([{name: "".join(row[name]) for name in row} for row in rows], list[ApiRecord])
