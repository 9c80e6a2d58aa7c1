"""Reports as text, for 80 columns: the totals, and then the largest waste."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from tracehub.client.commands.display import print_line, print_paragraph, print_table
from tracehub.exports import wording
from tracehub.exports.report import Report, Sizes, TaskReport
from tracehub.exports.short_names import short_names, shortened
from tracehub.exports.summary import Summary
from tracehub.exports.usage import Hours
from tracehub.exports.wording import counted
from tracehub.workflow.types import MemoryUnit
from tracehub.workflow.units import UNKNOWN, format_cores, format_duration, format_memory

TASKS_SHOWN = 5
GROUPS_SHOWN = 10
_FEW = 3


def print_report(report: Report, top: int | None) -> None:
    """With no `top`, all that there is to say."""
    labels = short_names(task.id for task in report.tasks)
    print_paragraph("", wording.run_heading(report))
    _print_facts(wording.run_facts(report, labels, top and max(top, _FEW)))
    _print_facts(_critical_path(report, labels, whole=not top))
    print_line()
    tasks = sorted(report.tasks, key=lambda task: task.usage.rank, reverse=True)[:top]
    is_advised = any(sizes.recommended for task in tasks for sizes in (task.cpu, task.memory, task.runtime_s))
    rows = [row for task in tasks for row in _rows(task, labels[task.id], report.memory_unit)]
    table = [["Task", "", "Requested", "Used", "Ask for", "Wasted"], *rows]
    headers, *rows = table if is_advised else [row[:4] + row[5:] for row in table]
    print_table(headers, rows, text_columns=2, always_fit=True)
    if more := len(report.tasks) - len(tasks):
        print_line(f"{counted(more, 'more task')}: add --tasks for all, or --by task for a line each.")
    print_line()
    if not top:
        for unusual in report.unusual:
            print_paragraph("Unusual: ", f"{labels[unusual.task_id]} {unusual.text}")
    for warning in report.warnings:
        print_paragraph("Warning: ", shortened(warning, labels))


def print_summary(summary: Summary) -> None:
    print_paragraph("", wording.summary_title(summary))
    _print_facts(wording.summary_facts(summary, _FEW))
    print_line()
    print_table(*wording.group_table(summary), always_fit=True)
    if summary.rest_count:
        print_line("Add --top N for more rows, or --top 0 for all.")
    headers, needs = wording.extremes_table(summary, _FEW)
    if needs:
        print_line()
        print_line(f"{wording.MOST_USED}:")
        print_table(headers, needs, always_fit=True)


def _print_facts(facts: Iterable[tuple[str, str]]) -> None:
    for label, text in facts:
        print_paragraph(f"  {label + ':':<9}", text)


def _critical_path(report: Report, labels: Mapping[str, str], *, whole: bool) -> Iterator[tuple[str, str]]:
    if len(report.critical_path) < 2:
        return
    longest = {task.id: task.runtime_s.used for task in report.tasks if task.critical and task.runtime_s.used}
    if whole or not longest:
        yield "Path", " -> ".join(labels[name] for name in report.critical_path)
        return
    slowest = sorted(longest, key=lambda name: -longest[name])[:_FEW]
    named = ", ".join(f"{labels[name]} {format_duration(longest[name])}" for name in slowest)
    yield "Path", f"the critical path has {len(report.critical_path):,} tasks; the slowest are {named}"


def _rows(task: TaskReport, label: str, unit: MemoryUnit) -> Iterator[list[str]]:
    memory, killed = partial(format_memory, unit=unit), f"  {task.killed:,} killed" if task.killed else ""
    count = f"  {counted(task.instances, 'instance')}"
    yield [label, "cores", *_sizes(task.cpu, format_cores), _waste(task.usage.cpu, "core-h")]
    yield [count, "memory", *_sizes(task.memory, memory), _waste(task.usage.memory, "GiB-h")]
    yield [killed, "time", *_sizes(task.runtime_s, format_duration), ""]
    if task.gpus:
        yield ["", "GPUs", *_sizes(Sizes(task.gpus, None, task.gpus, kept=True), format_cores), ""]


def _sizes(sizes: Sizes, spell: Callable[[float | None], str]) -> list[str]:
    return [spell(sizes.requested), spell(sizes.used), "kept" if sizes.kept else spell(sizes.recommended)]


def _waste(hours: Hours, unit: str) -> str:
    return f"{wording.wasted(hours)} {unit}" if hours.assessed else UNKNOWN
