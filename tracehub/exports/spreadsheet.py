"""Reports as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from tracehub.exports.report import Report
from tracehub.exports.summary import Summary, figures

_COLUMNS = (
    *("run_id", "task", "instances", "killed"),
    *(
        f"{size}_{resource}"
        for resource in ("cores", "memory", "runtime_s")
        for size in ("requested", "used", "recommended")
    ),
    *("memory_unit", "wasted_core_hours", "wasted_gib_hours", "critical_path", "unusual", "basis"),
    *("kept", "gpus", "gpu_hours"),
)


def text_cell(text: str) -> str:
    """`text` as a cell that a spreadsheet shows, and does not evaluate."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if is_formula else text


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """One line at a time, so that it can stream. `None` is an empty cell, and no text is a formula."""
    line = io.StringIO()
    # Text is always quoted, so it stays one cell where a spreadsheet also splits at semicolons.
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in chain([header], rows):
        writer.writerow(map(_cell, row))
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def to_csv(reports: Iterable[Report], *, header: bool = True) -> str:
    """One row for each task."""
    return "".join(islice(csv_lines(_COLUMNS, chain.from_iterable(map(_rows, reports))), not header, None))


def summary_to_csv(summary: Summary) -> str:
    """One row for each group."""
    rows = ([group.name, group.user, *figures(group).values()] for group in summary.groups)
    return "".join(csv_lines(["name", "user", *figures(summary.total)], rows))


def _rows(report: Report) -> Iterator[tuple]:
    unusual: dict[str, list[str]] = {}
    for found in report.unusual:
        unusual.setdefault(found.task_id, []).append(found.text)
    for task in report.tasks:
        sizes = {"cores": task.cpu, "memory": task.memory, "runtime_s": task.runtime_s}
        yield (
            *(report.run_id, task.id, task.instances, task.killed),
            *(figure for each in sizes.values() for figure in (each.requested, each.used, each.recommended)),
            *(report.memory_unit, task.wasted_core_hours, task.wasted_gib_hours),
            *("yes" if task.critical else "no", "; ".join(unusual.get(task.id, ())), task.basis),
            *(" ".join(name for name, each in sizes.items() if each.kept), task.gpus, task.gpu_hours),
        )


def _cell(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() else round(value, 6)
    return text_cell(value) if isinstance(value, str) else value
