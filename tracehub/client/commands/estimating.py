"""`estimate`."""

import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from tracehub import exports
from tracehub.client.client import Client
from tracehub.client.commands.display import print_json, print_line, print_table, with_progress
from tracehub.client.commands.files import conclude
from tracehub.client.commands.messages import counted, say
from tracehub.client.errors import ClientError
from tracehub.client.estimates import Answer
from tracehub.client.reading import Reading
from tracehub.workflow.estimate import Estimate, Quantiles, Refusal, TaskEstimate
from tracehub.workflow.types import MemoryUnit, Workflow
from tracehub.workflow.units import (
    UNKNOWN,
    format_cores,
    format_duration,
    format_memory,
    parse_bytes,
    parse_duration,
)

_SHOWN_WITH_TASKS = 20
_ROWS_IN_A_TABLE = 1_000
_TASK_HEADERS = [
    *("Task", "Time\np50", "Time\np90", "CPU\nclass", "Memory\nclass"),
    *("Ask for\ncores", "Ask for\nmemory", "Ask for\ntime"),
]


def estimate(
    reading: Reading, key_file: Path | None, *, tool_names: bool, all_tasks: bool, as_json: bool
) -> None:
    with Client(key_file=key_file) as client:
        answers = with_progress(ask(client, reading, tool_names), "Estimating")
        results = (answer.estimate for answer in answers)
        if as_json:
            for result in results:
                print_json(result)
        else:
            _print_estimates((result for result in results if isinstance(result, Estimate)), all_tasks)
    conclude(reading)


def ask(client: Client, reading: Reading, tool_names: bool) -> Iterator[Answer]:
    """Reports and counts the hub's refusals, as the reading does its own."""
    for answer in client.answers(reading, tool_names=tool_names):
        if answer.workflow and isinstance(answer.estimate, Refusal):
            reading.valid -= 1
            say(f"Rejected by the hub: {run_title(answer.estimate.run_id)}: {answer.estimate.error}")
        yield answer


def parse_caps(cpus: int | None, memory: str | None, time: str | None) -> exports.Caps:
    try:
        return exports.Caps(
            cpu_cores=cpus,
            memory=None if memory is None else parse_bytes(memory),
            runtime_s=None if time is None else parse_duration(time),
        )
    except ValueError as error:
        raise ClientError(str(error)) from None


def export(
    reading: Reading, key_file: Path | None, engine: str, caps: exports.Caps, *, tool_names: bool
) -> None:
    if engine not in exports.ENGINES:
        raise ClientError(f"--as takes one of {', '.join(exports.ENGINES)}, not {engine!r}")
    with Client(key_file=key_file) as client:
        plans = exports.choose_plans(_fitting(reading, engine))
        answered = [(plan, client.estimate(plan, tool_names=tool_names)) for plan in plans]
    if answered:
        try:
            sys.stdout.buffer.write(exports.render_all(engine, answered, caps).text.encode())
        except exports.ExportError as error:
            raise ClientError(str(error)) from None
        if not any(task.basis for _, estimate in answered for task in estimate.tasks):
            say(
                "Warning: the hub knows none of these tasks, so none is sized. First upload a run, with --wait."
            )
    conclude(reading)


def _fitting(reading: Reading, engine: str) -> list[Workflow]:
    plans, misfits = [], set()
    for plan in reading.workflows():
        if engine in exports.engines_for(plan):
            plans.append(plan)
        else:
            misfits.add(exports.misfit(engine, plan))
    if misfits and not plans:
        raise ClientError("; ".join(sorted(misfits)))
    for cause in sorted(misfits):
        say(f"Left out: {cause}")
    return plans


def run_title(run_id: str | None) -> str:
    return f"Run {run_id}" if run_id else "A run with no id"


def print_estimate(estimate: Estimate) -> None:
    print_line(run_title(estimate.run_id))
    print_line(f"  Runtime:    {_spread(estimate.runtime_s)}")
    if estimate.remaining_s:
        print_line(f"  Remaining:  {_spread(estimate.remaining_s)}")
    if any(task.finished for task in estimate.tasks):
        print_line(f"  Next tasks: {', '.join(estimate.next_tasks) or 'none'}")
    print_line(f"  Basis:      {estimate.basis}")
    if cluster := estimate.cluster:
        print_line(
            f"  Cluster:    {'in' if cluster.member else 'nearest to'} cluster {cluster.id}, "
            f"of {counted(cluster.size, 'run')} with a median of {format_duration(cluster.median_runtime_s)}"
        )
    if estimate.novel:
        print_line("  This plan is unlike anything that the hub has seen.")
    print_line()
    print_table(
        _TASK_HEADERS,
        (_task_row(task, estimate.memory_unit) for task in estimate.tasks),
    )
    print_line()


def _print_estimates(estimates: Iterator[Estimate], all_tasks: bool) -> None:
    first = list(islice(estimates, _SHOWN_WITH_TASKS + 1))
    if all_tasks or len(first) <= _SHOWN_WITH_TASKS:
        for estimate in chain(first, estimates):
            print_estimate(estimate)
        return
    rows = map(_run_row, chain(first, estimates))
    while page := list(islice(rows, _ROWS_IN_A_TABLE)):
        print_table(["Run", "Basis", "Tasks", "p10", "p50", "p90", "Cluster median"], page, text_columns=2)
    say("Add --tasks or --json to see what each task needs.")


def _spread(quantiles: Quantiles | None) -> str:
    if quantiles is None:
        return "unknown"
    low, median, high = _durations(quantiles)
    return f"{median} (p10 {low}, p90 {high})"


def _durations(quantiles: Quantiles | None) -> list[str]:
    seconds = (quantiles.p10, quantiles.p50, quantiles.p90) if quantiles else (None, None, None)
    return list(map(format_duration, seconds))


def _task_row(task: TaskEstimate, unit: MemoryUnit) -> list[str]:
    return [
        f"{task.id} (finished)" if task.finished else task.id,
        format_duration(task.runtime_s.p50),
        format_duration(task.runtime_s.p90),
        task.cpu.resource_class or UNKNOWN,
        task.memory.resource_class or UNKNOWN,
        format_cores(task.cpu.recommended),
        format_memory(task.memory.recommended, unit),
        format_duration(task.runtime_s.recommended),
    ]


def _run_row(estimate: Estimate) -> list[str]:
    return [
        estimate.run_id or UNKNOWN,
        f"novel; {estimate.basis}" if estimate.novel else estimate.basis,
        f"{len(estimate.tasks):,}",
        *_durations(estimate.runtime_s),
        format_duration(estimate.cluster.median_runtime_s if estimate.cluster else None),
    ]
