"""Airflow's runs and DAGs, as its REST API and its command export them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tracehub.formats.airflow.about import ABOUT
from tracehub.formats.airflow.definitions import Definition, Definitions
from tracehub.formats.airflow.export import Export
from tracehub.formats.airflow.graph import is_graph
from tracehub.formats.airflow.paging import ADVICE, incomplete_runs
from tracehub.formats.airflow.records import is_yaml, json_part, table_header
from tracehub.formats.airflow.run import ENDED, Run, Try, as_plan, as_trace
from tracehub.formats.errors import PastLimit, UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.found import Found, Placed
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.problems import Problem

__all__ = ["ABOUT", "claims", "group", "read"]

_KEY = re.compile(rb'"(\w+)"\s*:')
_SIGNATURES = (
    {b"dag_id", b"task_id", b"state", b"start_date"},
    {b"dag_id", b"dag_run_id", b"start_date"},
    {b"dag_id", b"run_id", b"state", b"start_date"},
    {b"dag_id", b"fileloc"},
    {b"downstream_task_ids", b"depends_on_past"},
    {b"downstream_task_ids", b"task_id"},
    {b"task_instances", b"total_entries"},
    {b"task_instances", b"dag_id", b"dag_run_id"},  # a task's rendered fields may fill the file's head
    {b"dag_runs", b"total_entries"},
)
_may_be_ours = re.compile(rb"(?i)dag_id|downstream_task_ids|total_entries").search
_REMARKS = {
    "edges": "edges are unknown: add the DAG's tasks as they were then, from /dags/DAG/tasks",
    "run": "the end is inferred from the tasks: add the runs, from /dags/DAG/dagRuns or `airflow dags list-runs`",
    "tries": "earlier attempts are missing: add those of each retried task, from .../taskInstances/TASK/tries",
    "cleared": "tasks were cleared and run again, so there is no runtime to learn",
}


def claims(file: File) -> str | None:
    if is_graph(file):
        return "graph"
    if not _may_be_ours(file.head):
        return None
    keys = set(_KEY.findall(json_part(file.head)))
    if any(signature <= keys for signature in _SIGNATURES):
        return "records"
    if is_yaml(file):
        return "yaml"
    return "table" if table_header(file) else None


def group(_: File) -> str:
    """Records name their DAG and their run, so they may lie in any folders."""
    return ""


def read(files: list[File]) -> Iterator[Found]:
    export = Export()
    for file in files:
        try:
            export.add(file)
        except PastLimit:
            raise
        except (UnreadableFile, InvalidWorkflow) as error:
            yield Problem("unreadable", error.cause, error.place, file.name)
            export.damaged.add(file)
    export.finish()
    listed = {dag_id for dag_id, _ in export.listings}
    definitions = Definitions(export.definitions, export.dags_by_folder, listed)
    yield from _traces(export, definitions)
    for definition in definitions.plans():
        yield from _plan(definition)
    if bare := len(export.runs.keys() - export.listings.keys()):
        cause = f"runs without their task instances were left out ({bare:,}): add .../dagRuns/~/taskInstances"
        yield Problem("skipped", cause)
    elif not (listed or export.definitions or export.damaged):
        yield Problem("skipped", "holds no task instance and no task: add /dags/DAG/dagRuns/~/taskInstances")
    if export.missing_runs:
        yield Problem(
            "note", f"a page of the list of runs is missing ({export.missing_runs:,} runs): {ADVICE}"
        )


def _traces(export: Export, definitions: Definitions) -> Iterator[Found]:
    incomplete, remarks = incomplete_runs(export.pages), Counter[str]()
    for (dag_id, run_id), listing in export.listings.items():
        tries = list(listing.tries.values())
        nodes = definitions.nodes_for(
            dag_id, frozenset(each.task_id for each in tries if each.state != "removed")
        )
        run = export.runs.get((dag_id, run_id), Run(dag_id=dag_id, run_id=run_id))
        try:
            if listing.files & export.damaged:
                raise InvalidWorkflow("only a part of its task instances could be read")
            if cause := incomplete.get((dag_id, run_id)) or _gap(tries):
                raise InvalidWorkflow(cause)
            workflow = as_trace(_as_listed(run, tries), tries, nodes)
        except InvalidWorkflow as error:
            yield Problem("invalid", error.cause, file=listing.file.name, run_id=f"{dag_id}/{run_id}")
            continue
        lacks_tries = any(
            each.number > 1 and (each.task_id, each.instance, each.number - 1) not in listing.tries
            for each in tries
        )
        remarks.update(
            {
                "all": 1,
                "edges": not nodes,
                "run": not run.state,
                "tries": lacks_tries,
                "cleared": workflow.resumed,
            }
        )
        yield Placed(workflow, "", listing.file.name)
    if remarks:
        said = [f"{text} (runs: {remarks[name]:,})" for name, text in _REMARKS.items() if remarks[name]]
        usage = "Airflow records no CPU or memory: TraceHub's plugin measures them"
        yield Problem("note", "; ".join([f"runs found: {remarks['all']:,}", *said, usage]))


def _as_listed(run: Run, tries: list[Try]) -> Run:
    """The run may have ended between the export of its task instances and its own."""
    last = {(each.task_id, each.instance): each for each in sorted(tries, key=lambda each: each.number)}
    if run.state == "success" and any(each.state not in ENDED for each in last.values()):
        return replace(run, state="running", end=None)
    return run


def _gap(tries: list[Try]) -> str | None:
    """Where `jq` has dropped the totals, a missing page may still show."""
    indexes = defaultdict(set)
    for each in tries:
        if (index := each.instance[0]) >= 0:
            indexes[each.task_id].add(index)
    if any(len(seen) <= max(seen) for seen in indexes.values()):
        return f"instances of a mapped task are missing: {ADVICE}"
    return None


def _plan(definition: Definition) -> Iterator[Found]:
    try:
        yield Placed(as_plan(definition.dag_id, definition.nodes), "", definition.file.name)
    except InvalidWorkflow as error:
        yield Problem("invalid", error.cause, file=definition.file.name)
    if not definition.dag_id:
        cause = (
            "a list of tasks does not name its DAG: to tell it from others like it, add /dags/DAG beside it"
        )
        yield Problem("note", cause, file=definition.file.name)
