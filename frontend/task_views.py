"""A workflow's tasks as a DAG and as a table: what they used, or what they will need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.utils.safestring import SafeString

from frontend.charts.dag import Box, Drawing, draw_dag
from frontend.charts.outline import MOST_NODES
from frontend.charts.svg import tag
from frontend.charts.tasks import usage_bar
from frontend.templatetags.figures import grouped
from tracehub.exports.report import Report, Sizes, TaskReport
from tracehub.workflow.dag import build_dag
from tracehub.workflow.estimate import Estimate, ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.types import MemoryUnit, Requested, Task, Workflow
from tracehub.workflow.units import UNKNOWN, format_cores, format_duration, format_memory

Spell = Callable[[float | None], str]
_EVIDENCE = {"own": "your runs", "tool": "same tool", "structure": "same structure", "model": "model"}


@dataclass
class Table:
    """Its rows are built here, as a template would take ten times as long over hundreds of them."""

    rows: list[SafeString]
    left_out: int


def usage_dag(trace: Workflow, labels: Sequence[str], path: Sequence[int], *, linked: bool = True) -> Drawing:
    def box(position: int) -> Box:
        task = trace.tasks[position]
        facts = [
            task.runtime_s is not None and format_duration(task.runtime_s),
            task.instances > 1 and f"{task.instances:,}\N{MULTIPLICATION SIGN}",
        ]
        caption = " · ".join(fact for fact in facts if fact)
        return Box(labels[position], caption, f"{task.id}\n{caption}", f"#task-{position}" * linked)

    return draw_dag(trace, box, path)


def needs_dag(plan: Workflow, estimate: Estimate, labels: Sequence[str]) -> Drawing:
    def box(position: int) -> Box:
        task = estimate.tasks[position]
        cores, memory = task.cpu.recommended, task.memory.recommended
        needs = [cores and f"{format_cores(cores)} CPU", memory and format_memory(memory, plan.memory_unit)]
        caption = "finished" if task.finished else " · ".join(need for need in needs if need)
        classes = [task.cpu.resource_class, task.memory.resource_class]
        words = f"{task.id}\nCPU class: {classes[0] or 'unknown'}\nMemory class: {classes[1] or 'unknown'}"
        marks = [f"mark {name or 'unknown'}" for name in classes] if any(classes) else []
        return Box(labels[position], caption, words, f"#task-{position}", marks)

    seconds = [task.runtime_s.p50 or 0 for task in estimate.tasks]
    has_path = any(seconds) and plan.edges_known
    return draw_dag(plan, box, build_dag(plan.tasks).longest_path(seconds) if has_path else ())


def usage_table(report: Report, estimate: Estimate, labels: Sequence[str]) -> Table:
    weights = [(task.critical, task.wasted_gib_hours or 0, task.runtime_s.used or 0) for task in report.tasks]
    return _table(
        weights, lambda at: _usage_cells(report.tasks[at], estimate.tasks[at], labels[at], report.memory_unit)
    )


def needs_table(plan: Workflow, estimate: Estimate, labels: Sequence[str]) -> Table:
    weights = [task.runtime_s.p50 or 0 for task in estimate.tasks]
    return _table(
        weights, lambda at: _needs_cells(plan.tasks[at], estimate.tasks[at], labels[at], plan.memory_unit)
    )


def _table(weights: Sequence[Any], cells: Callable[[int], list[SafeString]]) -> Table:
    """The weightiest tasks, in the workflow's order."""
    shown = sorted(sorted(range(len(weights)), key=weights.__getitem__, reverse=True)[:MOST_NODES])
    return Table([tag("tr", "", *cells(at), id=f"task-{at}") for at in shown], len(weights) - len(shown))


def _usage_cells(task: TaskReport, answer: TaskEstimate, label: str, unit: MemoryUnit) -> list[SafeString]:
    badges = [
        tag("span", "badge warning", "critical path") if task.critical else "",
        tag("span", "badge error", f"{task.killed:,} killed") if task.killed else "",
    ]
    return [
        tag("th", "task", label, " ", *badges, scope="row", title=task.id),
        tag("td", "number", grouped(task.instances), data_label="Instances"),
        _usage_cell("Cores, mean", task.cpu, format_cores),
        _usage_cell("Memory, peak", task.memory, partial(format_memory, unit=unit)),
        _usage_cell("Time, longest", task.runtime_s, format_duration),
        tag("td", "number", grouped(task.wasted_gib_hours), data_label="Unused GiB-h"),
        tag("td", "nowrap", _evidence_badge(answer), data_label="Evidence", title=answer.basis or ""),
    ]


def _usage_cell(label: str, sizes: Sizes, spell: Spell) -> SafeString:
    asked = f" of {spell(sizes.requested)}" if sizes.requested else ""
    advice = f"ask {spell(sizes.recommended)}" if sizes.recommended not in (None, sizes.requested) else ""
    advice = "kept" if sizes.kept else advice
    figures = tag("span", "", spell(sizes.used), tag("span", "muted", asked))
    return tag(
        "td",
        "sizes",
        tag("div", "", figures, tag("span", "advice", advice)),
        usage_bar(sizes),
        data_label=label,
    )


def _needs_cells(task: Task, answer: TaskEstimate, label: str, unit: MemoryUnit) -> list[SafeString]:
    asked, time = task.requested or Requested(), answer.runtime_s
    spread = "" if time.p10 is None else f"{format_duration(time.p10)} to {format_duration(time.p90)}"
    finished = tag("span", "badge success", "finished") if answer.finished else ""
    return [
        tag("th", "task", label, " ", finished, scope="row", title=task.id),
        tag("td", "number", grouped(answer.instances or task.instances), data_label="Instances"),
        tag("td", "nowrap", format_duration(time.p50), tag("small", "", spread), data_label="Takes"),
        _need_cell("Cores", answer.cpu, asked.cpu_cores, format_cores),
        _need_cell("Memory", answer.memory, asked.memory, partial(format_memory, unit=unit)),
        _need_cell("Time limit", time, asked.runtime_s, format_duration),
        tag("td", "basis", _evidence_badge(answer), " ", answer.basis or ""),
    ]


def _need_cell(
    label: str, need: ResourceEstimate | TimeEstimate, requested: float | None, spell: Spell
) -> SafeString:
    before = f"was {spell(requested)}" if requested and spell(requested) != spell(need.recommended) else ""
    amount = tag("b", "", spell(need.recommended)) if need.recommended else UNKNOWN
    badge, notes = "", ["kept" if need.kept else before]
    if isinstance(need, ResourceEstimate):
        badge = _class_badge(need)
        notes.append(f"uses {spell(need.expected)}" if need.expected else "")
    lines = [tag("small", "", note) for note in notes if note]
    return tag("td", "nowrap", amount, " ", badge, *lines, data_label=label)


def _evidence_badge(answer: TaskEstimate) -> SafeString:
    if not answer.evidence:
        return tag("span", "badge", "no evidence")
    return tag("span", "badge accent", _EVIDENCE[answer.evidence])


def _class_badge(resource: ResourceEstimate) -> str:
    if not (name := resource.resource_class):
        return ""
    chances = ", ".join(f"{each} {chance:.0%}" for each, chance in (resource.probabilities or {}).items())
    return tag("span", f"badge level {name}", name, title=chances)
