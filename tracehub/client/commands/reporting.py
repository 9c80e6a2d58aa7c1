"""`report`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from tracehub.client.client import Client
from tracehub.client.commands.display import print_json, print_line, print_table, with_progress
from tracehub.client.commands.estimate_tables import run_title
from tracehub.client.commands.estimating import telling_refusals
from tracehub.client.commands.files import conclude
from tracehub.client.commands.messages import counted, say
from tracehub.client.errors import NotLoggedIn
from tracehub.client.reading import Reading
from tracehub.exports.report import Report, Sizes, TaskReport, build_report
from tracehub.exports.spreadsheet import to_csv
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.request import EstimateRequest
from tracehub.workflow.runs_at_hand import with_itself
from tracehub.workflow.types import MemoryUnit
from tracehub.workflow.units import UNKNOWN, format_cores, format_duration, format_memory


def report(reading: Reading, key_file: Path | None, *, tool_names: bool, as_json: bool, as_csv: bool) -> None:
    reports = with_progress(_reports(reading, key_file, tool_names), "Reporting")
    if as_csv:
        sys.stdout.buffer.write(to_csv(_saying_warnings(reports)).encode())
    else:
        for each in reports:
            (print_json if as_json else _print_report)(each)
    conclude(reading)


def _reports(reading: Reading, key_file: Path | None, tool_names: bool) -> Iterator[Report]:
    try:
        client = Client(key_file=key_file)
    except NotLoggedIn:
        say("Note: no hub is known, so nothing is recommended or compared with history.")
        yield from (build_report(trace, None) for trace in reading.workflows())
        return
    with client:
        # The advice counts the run itself, and the history that it is compared with does not.
        plans = (
            plan
            for run in reading.workflows()
            for plan in (with_itself(run), EstimateRequest.of(run, ignore_stored_run=True))
        )
        answers = client.asker(tool_names).ask(plans)
        for trace, advice in telling_refusals(answers, reading):
            history = next(answers).estimate
            if trace is not None:
                yield build_report(
                    trace, *(each if isinstance(each, Estimate) else None for each in (advice, history))
                )


def _saying_warnings(reports: Iterable[Report]) -> Iterator[Report]:
    said: set[str] = set()
    for each in reports:
        for warning in each.warnings:
            if warning not in said:
                say(f"Warning: {warning}")
        said.update(each.warnings)
        yield each


def _print_report(report: Report) -> None:
    print_line(f"{run_title(report.run_id)} ({report.engine}), runtime {format_duration(report.runtime_s)}")
    print_line("Requests and usage are per instance; waste is over all instances.")
    print_line()
    print_table(
        ["Task", "", "Requested", "Used", "Ask for", "Wasted"],
        (row for task in report.tasks for row in _rows(task, report.memory_unit)),
        text_columns=2,
    )
    print_line()
    for unit, wasted, requested in (
        ("core-hours", report.wasted_core_hours, report.requested_core_hours),
        ("GiB-hours", report.wasted_gib_hours, report.requested_gib_hours),
    ):
        if wasted is not None and requested:
            print_line(f"Wasted {wasted:,.2f} of {requested:,.2f} {unit} ({wasted / requested:.0%}).")
    if report.gpu_hours is not None:
        print_line(f"Held {report.gpu_hours:,.2f} GPU-hours.")
    if report.critical_path:
        print_line(f"Critical path: {' -> '.join(report.critical_path)}")
    for unusual in report.unusual:
        print_line(f"Unusual: {unusual.task_id}: {unusual.text}")
    for warning in report.warnings:
        print_line(f"Warning: {warning}")
    print_line()


def _rows(task: TaskReport, unit: MemoryUnit) -> Iterator[list[str]]:
    count = counted(task.instances, "instance") + (f", {task.killed:,} killed" if task.killed else "")
    memory = partial(format_memory, unit=unit)
    yield [task.id, "cores", *_sizes(task.cpu, format_cores), _waste(task.wasted_core_hours, "core-h")]
    yield [f"  {count}", "memory", *_sizes(task.memory, memory), _waste(task.wasted_gib_hours, "GiB-h")]
    yield ["", "time", *_sizes(task.runtime_s, format_duration), ""]
    if task.gpus:
        yield ["", "GPUs", *_sizes(Sizes(task.gpus, None, task.gpus, kept=True), format_cores), ""]


def _sizes(sizes: Sizes, spell: Callable[[float | None], str]) -> list[str]:
    return [spell(sizes.requested), spell(sizes.used), "kept" if sizes.kept else spell(sizes.recommended)]


def _waste(hours: float | None, unit: str) -> str:
    return UNKNOWN if hours is None else f"{hours:,.2f} {unit}"
