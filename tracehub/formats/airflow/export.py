"""Putting together what many files say of runs, their task instances and their DAGs."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from tracehub.formats import tables
from tracehub.formats.airflow.definitions import Definition
from tracehub.formats.airflow.graph import read_graph
from tracehub.formats.airflow.pods import requests_in
from tracehub.formats.airflow.records import ApiRecord, lists_in
from tracehub.formats.airflow.run import ENDED, Run, TaskDefinition, Try
from tracehub.formats.attempts import earliest
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.workflow.types import Requested

_EMPTY_OPERATORS = {"EmptyOperator", "DummyOperator"}
_UNFINISHED = {"", "none", "scheduled", "queued", "running", "restarting", "deferred", "awaiting_input"}
_STATES = ENDED | _UNFINISHED | {"up_for_retry", "up_for_reschedule", "sensing", "shutdown"}


@dataclass
class Listing:
    """One run's task instances."""

    file: File
    tries: dict[Hashable, Try] = field(default_factory=dict)
    files: set[File] = field(default_factory=set)

    def add(self, each: Try, file: File) -> None:
        self.files.add(file)
        key = each.task_id, each.instance, each.number
        # An export that was made while the run went on may lie beside a later one.
        if key not in self.tries or self.tries[key].state not in ENDED:
            self.tries[key] = each


class Export:
    def __init__(self) -> None:
        self.runs: dict[tuple[str, str], Run] = {}
        self.listings: dict[tuple[str, str], Listing] = {}
        self.definitions: list[Definition] = []
        self.pages: list[ApiRecord] = []
        self.dags_by_folder: dict[str, set[str]] = defaultdict(set)
        self.missing_runs = 0
        self.damaged: set[File] = set()
        self._run_totals: list[int] = [0]
        self._run_ids: dict[tuple[str, float], str] = {}  # by logical date
        self._unnamed: list[tuple[str, float | None, Listing]] = []

    def add(self, file: File) -> None:
        """Raises `UnreadableFile`."""
        if file.role == "graph":
            dag_id, nodes = read_graph(file)
            self.definitions.append(Definition(file, nodes, dag_id))
            return
        for records in list(lists_in(file)):
            self._add_list(records, file)

    def finish(self) -> None:
        """The command's task instances name no run. They get that of their logical date, or of their times."""
        timetable = _Timetable(self.runs.values())
        for dag_id, logical, listing in self._unnamed:
            start = earliest(each.start for each in listing.tries.values())
            if logical is not None:
                run_id = self._run_ids.get((dag_id, logical))
            else:
                run_id = timetable.only_run_at(dag_id, start) if start else None
            self.listings.setdefault((dag_id, run_id or f"at {logical or start}"), listing)
        self.missing_runs = max(max(self._run_totals) - len(self.runs), 0)

    def _add_list(self, records: list[ApiRecord], file: File) -> None:
        nodes: dict[str, TaskDefinition] = {}
        unnamed: dict[tuple[str, float | None], Listing] = {}
        for number, record in enumerate(records, 1):
            lists = (record.task_instances, record.dag_runs, record.tasks)
            if is_page := any(each is not None for each in lists):
                self._add_page(record, file)
            if is_page and not record.dag_id:
                continue
            if record.task_id and record.downstream_task_ids is not None:
                timeout = record.execution_timeout
                nodes[record.task_id] = TaskDefinition(
                    record.downstream_task_ids, Requested(runtime_s=timeout.total_s if timeout else None)
                )
            elif record.dag_id:
                try:
                    self._add_record(record.dag_id, record, file, unnamed)
                except UnreadableFile as error:
                    raise UnreadableFile(error.cause, f"entry {number}, {error.place}", file.name) from None
            elif record.task_id or record.state:
                raise UnreadableFile("`dag_id` is missing", f"entry {number}", file.name)
        if nodes:
            self.definitions.append(Definition(file, nodes))

    def _add_page(self, page: ApiRecord, file: File) -> None:
        """A script may have put several lists into one object."""
        if page.task_instances:
            self.pages.append(page)
        elif page.dag_runs:
            self._run_totals.append(page.total_entries or 0)
        elif len(page.tasks or ()) < (page.total_entries or 0) and page.tasks is not None:
            raise UnreadableFile("the list of tasks is shorter than its `total_entries`", file=file.name)
        for listed in (page.task_instances, page.dag_runs, page.dag_run and [page.dag_run], page.tasks):
            self._add_list(listed or [], file)

    def _add_record(
        self, dag_id: str, record: ApiRecord, file: File, unnamed: dict[tuple[str, float | None], Listing]
    ) -> None:
        self.dags_by_folder[file.folder].add(dag_id)
        run_id = record.dag_run_id or record.run_id
        logical = _moment(record.logical_date or record.execution_date, "logical_date")
        start, end = _moment(record.start_date, "start_date"), _moment(record.end_date, "end_date")
        state = (record.state or "").strip().lower()
        if state not in _STATES:
            raise UnreadableFile("not one of Airflow's states", "state")
        if run_id and logical is not None:
            self._run_ids[dag_id, logical] = run_id
        if not record.task_id and state and not run_id:
            raise UnreadableFile("is missing", "task_id")
        if not record.task_id:
            start = None if start == logical else start  # `airflow dags test` gives the one for the other
            known = self.runs.get((dag_id, run_id or ""))
            if run_id and not (known and (known.end or 0) > (end or 0)):
                self.runs[dag_id, run_id] = Run(
                    dag_id=dag_id, run_id=run_id, state=state, start=start, end=end
                )
            return
        each = Try(
            task_id=record.task_id,
            instance=(_index(record.map_index), _index(record.region_index), record.region_id or ""),
            number=_try_number(record),
            state=state,
            start=start,
            end=end,
            requested=requests_in(config if isinstance(config := record.executor_config, str) else None),
        )
        if run_id:
            self.listings.setdefault((dag_id, run_id), Listing(file)).add(each, file)
            return
        listing = unnamed.get((dag_id, logical))
        # Tables of several runs may follow each other, with no date to tell them apart.
        if not listing or (logical is None and (each.task_id, each.instance, each.number) in listing.tries):
            listing = unnamed[dag_id, logical] = Listing(file)
            self._unnamed.append((dag_id, logical, listing))
        listing.add(each, file)


class _Timetable:
    def __init__(self, runs: Iterable[Run]) -> None:
        # Each run's start and end, the latest end of those that started earlier, and its id.
        self._by_dag: dict[str, list[tuple[float, float, float, str]]] = defaultdict(list)
        for run in sorted(runs, key=lambda run: run.start or 0):
            if run.start:
                rows = self._by_dag[run.dag_id]
                rows.append((run.start, run.end or math.inf, max(rows[-1][1:3]) if rows else 0, run.run_id))

    def only_run_at(self, dag_id: str, moment: float) -> str | None:
        rows = self._by_dag[dag_id]
        if not (position := bisect_right(rows, moment, key=lambda row: row[0])):
            return None
        _, end, others_end, run_id = rows[position - 1]
        return run_id if others_end < moment <= end else None


def _try_number(record: ApiRecord) -> int:
    """The scheduler ends an empty operator itself, and may count no try."""
    if record.try_number is None or (record.try_number == 0 and record.operator in _EMPTY_OPERATORS):
        return 1
    return record.try_number


def _moment(text: str | None, name: str) -> float | None:
    try:
        return tables.moment(text.strip()) if text and text != "None" else None
    except ValueError:
        raise UnreadableFile("not a time in ISO 8601, or one whose day and month are clear", name) from None


def _index(value: float | str | None) -> int:
    try:
        return -1 if value in (None, "") else int(float(value or 0))
    except (ValueError, OverflowError):
        raise UnreadableFile("not a whole number", "map_index") from None
