"""A report as one page that loads nothing and runs no script, so it can be mailed or kept by CI."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from html import escape
from importlib.resources import files

from tracehub.exports import report_charts as charts
from tracehub.exports import wording
from tracehub.exports.report import Report, Sizes
from tracehub.exports.short_names import short_names
from tracehub.exports.summary import Summary
from tracehub.exports.usage import Usage
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import format_cores, format_duration, format_memory

START = '<!doctype html>\n<meta name="generator" content="tracehub report">\n'
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_BARS = 12
_MEANING = (
    "Wasted is what was held and not used, and all that a killed attempt held. "
    "Memory counts an attempt's peak for all of its time."
)


def of_run(report: Report, trace: Workflow, top: int | None) -> str:
    labels = short_names(task.id for task in report.tasks)
    tasks = sorted(report.tasks, key=lambda task: task.usage.rank, reverse=True)[:top]
    memory = partial(format_memory, unit=report.memory_unit)
    rows = [
        [
            *(labels[task.id], f"{task.instances:,}"),
            *(
                _sizes(task.cpu, format_cores),
                _sizes(task.memory, memory),
                _sizes(task.runtime_s, format_duration),
            ),
            *(wording.wasted(task.usage.cpu), wording.wasted(task.usage.memory)),
        ]
        for task in tasks
    ]
    facts = [*wording.run_facts(report, labels, None), *(("Warning", text) for text in report.warnings)]
    which = f"{len(tasks)} of {len(report.tasks):,} tasks" if top and len(report.tasks) > top else "Tasks"
    return _page(
        wording.run_heading(report),
        _tiles(report.usage),
        _facts(facts),
        f"<h2>{which}, the largest waste first</h2>",
        _bars([(labels[task.id], task.usage) for task in tasks]),
        _table(["Task", "Instances", "Cores", "Memory", "Time", "Wasted core-h", "Wasted GiB-h"], rows),
        '<p class="legend">For one instance: used of requested, and after → what to ask for.</p>',
        charts.timeline(trace, labels, report.critical_path),
    )


def of_runs(summary: Summary) -> str:
    labelled = list(zip(wording.group_labels(summary), summary.groups, strict=True))
    headers, needs = wording.extremes_table(summary, None)
    return _page(
        wording.summary_title(summary),
        _tiles(summary.total.usage),
        _facts(wording.summary_facts(summary, None)),
        f"<h2>By {summary.by}, the largest waste first</h2>",
        _bars([(label, group.usage) for label, group in labelled]),
        _table(*wording.group_table(summary)),
        f"<h2>{wording.MOST_USED}</h2>{_table(headers, needs)}" if needs else "",
        _over_time(summary) if len(summary.days) > 1 else "",
    )


def _over_time(summary: Summary) -> str:
    period, steps = charts.periods(summary.days)
    cores = charts.columns("Core-hours held", [(start, usage.cpu) for start, usage in steps])
    memory = charts.columns("GiB-hours held", [(start, usage.memory) for start, usage in steps])
    heading = f"<h2>By the {period} in which a {summary.noun} started</h2>"
    return heading + _side_by_side(cores, memory) if cores or memory else ""


def _bars(rows: list[tuple[str, Usage]]) -> str:
    return _side_by_side(
        charts.bars("Core-hours held", [(label, usage.cpu) for label, usage in rows[:_MOST_BARS]]),
        charts.bars("GiB-hours held", [(label, usage.memory) for label, usage in rows[:_MOST_BARS]]),
    )


def _side_by_side(*figures: str) -> str:
    return f'<div class="charts">{"".join(figures)}</div>{charts.LEGEND}' if any(figures) else ""


def _sizes(sizes: Sizes, spell: Callable[[float | None], str]) -> str:
    advice = f" → {spell(sizes.recommended)}" if sizes.recommended and not sizes.kept else ""
    return wording.used_of(sizes.used, sizes.requested, spell) + advice


def _tiles(usage: Usage) -> str:
    shares = {"CPU": usage.cpu.efficiency, "memory": usage.memory.efficiency, "time": usage.time_efficiency}
    hours = {"core-hours": usage.cpu, "GiB-hours": usage.memory}
    tiles = [
        *((wording.wasted(each), f"{unit} wasted") for unit, each in hours.items() if each.assessed),
        *(
            (wording.percent(share), f"{name} efficiency")
            for name, share in shares.items()
            if share is not None
        ),
    ]
    return f'<div class="tiles">{"".join(f"<p><b>{escape(figure)}</b>{what}</p>" for figure, what in tiles)}</div>'


def _facts(facts: Iterable[tuple[str, str]]) -> str:
    return f"<dl>{''.join(f'<dt>{escape(label)}</dt><dd>{escape(text)}</dd>' for label, text in facts)}</dl>"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>\n"

    return f'<div class="table"><table>{line("th", headers)}{"".join(line("td", row) for row in rows)}</table></div>'


def _page(title: str, *parts: str) -> str:
    style = (files(__package__) / "report_page.css").read_text()
    return "\n".join(
        [
            f'{START}<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f'<title>{escape(title)}</title><style>{style}</style><body lang="en"><h1>{escape(title)}</h1>',
            *parts,
            f"<footer>{_MEANING} Written by <code>tracehub report</code>.</footer>\n",
        ]
    )
