"""`traces`."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec

from tracehub.client.client import Client
from tracehub.client.commands.display import print_json, print_line, print_table
from tracehub.client.commands.files import parse_metadata
from tracehub.client.commands.messages import say
from tracehub.client.errors import ClientError, HubRefused
from tracehub.exports.wording import counted
from tracehub.workflow.metadata_values import spelled
from tracehub.workflow.types import Measured, MemoryUnit, Requested, Task
from tracehub.workflow.units import UNKNOWN, format_cores, format_duration, format_memory, format_start

_LARGEST_PAGE = 1_000
_PARENTS_WIDTH = 42  # two pseudonyms


def list_traces(filters: dict[str, Any], limit: int, *, as_json: bool) -> None:
    with Client() as client:
        found = client.traces(**filters, page_size=min(limit + 1, _LARGEST_PAGE) if limit else _LARGEST_PAGE)
        traces = islice(found, limit or None)
        if as_json:
            for trace in traces:
                print_json(trace)
        elif rows := list(map(_trace_row, traces)):
            headers = [
                "Id",
                "Engine",
                "Workflow",
                "Status",
                "Visibility",
                "Started (UTC)",
                "Tasks",
                "Runtime",
            ]
            print_table(headers, rows, text_columns=6)
        else:
            say("There are no such traces.")
        if next(found, None):
            say(f"These are the first {limit:,}. Add --limit 0 for all.")


def show(trace_id: str, *, as_json: bool) -> None:
    with Client() as client:
        (print_json if as_json else _print_trace)(client.trace(trace_id))


def change(
    trace_id: str, meta: list[str], unset: list[str], visibility: str | None, *, unname: bool, as_json: bool
) -> None:
    metadata = {**dict.fromkeys(unset), **parse_metadata(meta)}
    if not metadata and not visibility and not unname:
        raise ClientError("say what to change, with --meta, --unset, --visibility or --no-tool-names")
    with Client() as client:
        trace = client.change_trace(
            trace_id, metadata=metadata or None, visibility=visibility, tool_names=False if unname else None
        )
    (print_json if as_json else _print_heading)(trace)


def withdraw(trace_ids: list[str]) -> None:
    refusals = []
    with Client() as client:
        client.workspace()  # a bad token is one failure, not one for each trace
        for trace_id in dict.fromkeys(trace_ids):
            try:
                client.withdraw(trace_id)
                print_line(f"Withdrew {trace_id}.")
            except HubRefused as refusal:
                refusals.append(f"{trace_id}: {refusal}")
    if refusals:
        raise ClientError("; ".join(refusals))


def _trace_row(trace: dict[str, Any]) -> list[str]:
    return [
        trace["id"],
        trace["engine"],
        str(trace["metadata"].get("workflow", UNKNOWN)),
        trace["status"],
        _visibility(trace),
        _start(trace),
        f"{trace['task_count']:,}",
        format_duration(trace["runtime_s"]),
    ]


def _visibility(trace: dict[str, Any]) -> str:
    if trace["quarantined"]:
        return "quarantined"
    return trace["visibility"] if trace["mine"] else "another's"


def _start(trace: dict[str, Any]) -> str:
    return format_start(trace["started_at"], mine=trace["mine"])


def _print_heading(trace: dict[str, Any]) -> None:
    print_line(f"Trace {trace['id']} ({_visibility(trace)})")
    runtime = format_duration(trace["runtime_s"])
    print_line(f"  {trace['engine']}, {trace['status']}, started {_start(trace)}, runtime {runtime}")
    if trace.get("test_profile"):
        print_line("  It ran on its pipeline's test profile.")
    if trace["quarantine_reason"]:
        print_line(f"  Quarantined: {trace['quarantine_reason']}")
    for key, value in trace["metadata"].items():
        print_line(f"  {key} = {spelled(value)}")


def _print_trace(trace: dict[str, Any]) -> None:
    _print_heading(trace)
    print_line()
    print_table(
        ["Task", "Parents", "Instances", "Span", "Cores", "Used", "Memory", "Peak"],
        (_task_row(task, trace["memory_unit"]) for task in msgspec.convert(trace["tasks"], list[Task])),
        text_columns=2,
    )


def _task_row(task: Task, unit: MemoryUnit) -> list[str]:
    requested, measured = task.requested or Requested(), task.measured or Measured()
    parents = ", ".join(task.parents)
    return [
        task.id,
        parents if len(parents) <= _PARENTS_WIDTH else counted(len(task.parents), "task"),
        f"{task.instances:,}",
        format_duration(task.runtime_s),
        format_cores(requested.cpu_cores),
        format_cores(_highest(measured.cpu_mean_cores)),
        format_memory(requested.memory, unit),
        format_memory(_highest(measured.memory_peak), unit),
    ]


def _highest(column: Iterable[float | None] | None) -> float | None:
    return max((value for value in column or () if value is not None), default=None)
