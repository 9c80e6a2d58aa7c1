"""Estimates as text, for 80 columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, takewhile

from tracehub.client.commands.display import print_line, print_paragraph, print_table
from tracehub.client.commands.messages import counted, say
from tracehub.exports.planning import gains, limit_in_words
from tracehub.workflow.estimate import Estimate, Quantiles, ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.types import MemoryUnit, Requested, Task, Workflow
from tracehub.workflow.units import UNKNOWN, format_cores, format_duration, format_memory, format_number

SHOWN_WITH_TASKS = 20
_ROWS_IN_A_TABLE = 1_000
_WARNINGS_OF_MANY = 10
_TASK_HEADERS = ["Task", "", "Expected", "p90 or\nclass", "Requested", "Ask for"]

Spell = Callable[[float | None], str]


def run_title(run_id: str | None) -> str:
    return f"Run {run_id}" if run_id else "A run with no id"


def print_estimates(answers: Iterator[tuple[Workflow, Estimate]], *, all_tasks: bool) -> None:
    first = list(islice(answers, SHOWN_WITH_TASKS + 1))
    if all_tasks or len(first) <= SHOWN_WITH_TASKS:
        for plan, estimate in chain(first, answers):
            print_estimate(plan, estimate)
        return
    warnings: Counter[str] = Counter()
    rest = chain(first, answers)
    while page := [estimate for _, estimate in islice(rest, _ROWS_IN_A_TABLE)]:
        headers = ["Run", "Evidence", "Tasks", "p10", "p50", "p90", "Cluster median"]
        print_table(headers, map(_run_row, page), text_columns=2)
        warnings.update(warning for estimate in page for warning in estimate.warnings)
    for warning, count in warnings.most_common(_WARNINGS_OF_MANY):
        print_paragraph(f"Warning, for {counted(count, 'run')}: ", warning)
    others = ", and the other warnings" if len(warnings) > _WARNINGS_OF_MANY else ""
    say(f"Add --tasks or --json to see what each task needs{others}.")


def print_estimate(plan: Workflow, estimate: Estimate, *, title: str | None = None) -> None:
    print_line(title or run_title(estimate.run_id))
    prefix = _common_prefix([task.id for task in plan.tasks])
    compared = [
        [label, *(f"{p50} ({p10} to {p90})" for p50, p10, p90 in pair)] for label, pair in gains(estimate)
    ]
    for label, text in facts(estimate, prefix, with_totals=not compared):
        print_paragraph(f"  {label + ':':<12}", text)
    if estimate.novel:
        print_line("  This plan is unlike anything that the hub has seen.")
    print_line()
    if compared:
        print_table(["", "As requested", "As recommended"], compared, text_columns=3)
        print_line()
    if prefix:
        print_paragraph("", f"Every task's name starts with {prefix}")
    pairs = zip(plan.tasks, estimate.tasks, strict=True)
    rows = (row for task, answer in pairs for row in _task_rows(task, answer, prefix, estimate.memory_unit))
    print_table(_TASK_HEADERS, rows, text_columns=2, always_fit=True)
    print_line()
    for warning in estimate.warnings:
        print_paragraph("Warning: ", warning)
    if estimate.warnings:
        print_line()


def facts(estimate: Estimate, prefix: str = "", *, with_totals: bool = True) -> Iterator[tuple[str, str]]:
    yield "Runtime", _spread(estimate.runtime_s, format_duration) if estimate.runtime_s else "unknown"
    if estimate.remaining_s:
        yield "Remaining", _spread(estimate.remaining_s, format_duration)
    if limit := limit_in_words(estimate, {task.id: task.id.removeprefix(prefix) for task in estimate.tasks}):
        yield "Limited by", limit
    for label, total in (("Core-hours", estimate.core_hours), ("GiB-hours", estimate.memory_gib_hours)):
        if total and with_totals:
            yield label, _spread(total, format_number)
    if any(task.finished for task in estimate.tasks):
        yield "Next tasks", ", ".join(estimate.next_tasks) or "none"
    yield "Basis", estimate.basis
    if (cluster := estimate.cluster) and cluster.member:
        median = format_duration(cluster.median_runtime_s)
        yield "Cluster", f"{cluster.id}, of {counted(cluster.size, 'similar run')} with a median of {median}"


def _spread(quantiles: Quantiles, spell: Spell) -> str:
    return f"{spell(quantiles.p50)} (p10 {spell(quantiles.p10)}, p90 {spell(quantiles.p90)})"


def _common_prefix(names: Sequence[str]) -> str:
    """Whole parts of `PIPELINE:STEP:TOOL`, and never all of a name."""
    scopes = [re.findall(r"[^:/.]*[:/.]+(?=[^:/.])", name) for name in names] if len(names) > 1 else []
    shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*scopes, strict=False))
    return "".join(parts[0] for parts in shared)


def _task_rows(task: Task, answer: TaskEstimate, prefix: str, unit: MemoryUnit) -> list[list[str]]:
    asked, time = task.requested or Requested(), answer.runtime_s
    return [
        [
            task.id.removeprefix(prefix),
            *("time", format_duration(time.p50), format_duration(time.p90)),
            *_request(asked.runtime_s, time, format_duration),
        ],
        [
            f"  {counted(task.instances, 'instance')}{', finished' if answer.finished else ''}",
            *_resource("cores", asked.cpu_cores, answer.cpu, format_cores),
        ],
        [
            f"  evidence: {answer.evidence or 'none'}",
            *_resource("memory", asked.memory, answer.memory, partial(format_memory, unit=unit)),
        ],
    ]


def _resource(label: str, requested: float | None, need: ResourceEstimate, spell: Spell) -> list[str]:
    return [label, spell(need.expected), need.resource_class or UNKNOWN, *_request(requested, need, spell)]


def _request(requested: float | None, need: ResourceEstimate | TimeEstimate, spell: Spell) -> list[str]:
    return [spell(requested), "kept" if need.kept else spell(need.recommended)]


def _run_row(estimate: Estimate) -> list[str]:
    runtime, cluster = estimate.runtime_s, estimate.cluster
    kinds = ", ".join(dict.fromkeys(task.evidence for task in estimate.tasks if task.evidence))
    return [
        estimate.run_id or UNKNOWN,
        (kinds or ("whole runs" if runtime else "none")) + ("; novel" if estimate.novel else ""),
        f"{len(estimate.tasks):,}",
        *map(format_duration, (runtime.p10, runtime.p50, runtime.p90) if runtime else [None] * 3),
        format_duration(cluster.median_runtime_s if cluster and cluster.member else None),
    ]
