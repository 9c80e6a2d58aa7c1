"""Estimates as text, for 80 columns."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, islice

from msgspec.structs import replace

from tracehub.client.commands.display import print_line, print_paragraph, print_table
from tracehub.client.commands.executor_tables import print_executors
from tracehub.client.commands.messages import say
from tracehub.exports.planning import gains, limit_in_words
from tracehub.exports.short_names import short_names, shortened
from tracehub.exports.usage import core_equivalents
from tracehub.exports.wording import counted
from tracehub.workflow.estimate import Estimate, Quantiles, ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.types import NO_REQUEST, MemoryUnit, Requested, Task, Workflow
from tracehub.workflow.units import GIB, UNKNOWN, format_cores, format_duration, format_memory, format_number

SHOWN_WITH_TASKS = 20
_FEW_TASKS = 8  # are all shown
_LARGEST_TASKS = 5
_ROWS_IN_A_TABLE = 1_000
_WARNINGS_OF_MANY = 10

Spell = Callable[[float | None], str]


def run_title(run_id: str | None) -> str:
    return f"Run {run_id}" if run_id else "A run with no id"


def print_estimates(answers: Iterator[tuple[Workflow, Estimate]], *, all_tasks: bool) -> None:
    first = list(islice(answers, SHOWN_WITH_TASKS + 1))
    if all_tasks or len(first) <= SHOWN_WITH_TASKS:
        for plan, estimate in chain(first, answers):
            print_estimate(plan, estimate, all_tasks=all_tasks)
        return
    warnings: Counter[str] = Counter()
    rest = chain(first, answers)
    while page := [estimate for _, estimate in islice(rest, _ROWS_IN_A_TABLE)]:
        _print_runs(page)
        warnings.update(warning for estimate in page for warning in estimate.warnings)
    for warning, count in warnings.most_common(_WARNINGS_OF_MANY):
        print_paragraph(f"Warning, for {counted(count, 'run')}: ", warning)
    others = ", and the other warnings" if len(warnings) > _WARNINGS_OF_MANY else ""
    say(f"Add --tasks or --json to see what each task needs{others}.")


def _print_runs(estimates: list[Estimate]) -> None:
    headers = ["Run", "Evidence", "Tasks", "p10", "p50", "p90", "Cluster\np50"]
    rows = list(map(_run_row, estimates))
    width = len(headers) - all(row[-1] == UNKNOWN for row in rows)
    print_table(headers[:width], (row[:width] for row in rows), text_columns=2, always_fit=True)


def print_estimate(
    plan: Workflow, estimate: Estimate, *, title: str | None = None, all_tasks: bool = False
) -> None:
    print_paragraph("", title or run_title(estimate.run_id))
    # It is too late for a running workflow to gain from other requests.
    totals = () if plan.status == "running" or estimate.progress else gains(estimate)
    compared = [[label, *(f"{p50} ({p10} to {p90})" for p50, p10, p90 in pair)] for label, pair in totals]
    for label, text in facts(estimate, with_totals=not (compared or estimate.progress)):
        print_paragraph(f"  {label + ':':<12}", text)
    if estimate.novel and "unlike" not in estimate.basis:
        print_line("  This plan is unlike anything that the hub has seen.")
    print_line()
    if compared:
        print_table(["", "As requested", "As recommended"], compared, text_columns=3)
        print_line()
    pairs = _with_later_tasks(plan, estimate)
    labels = short_names(task.id for task, _ in pairs)
    shown = pairs if all_tasks or len(pairs) <= _FEW_TASKS else _largest(pairs, estimate)
    if plan.shares_executors:
        print_executors(estimate.executors, shown)
    elif all_tasks or any(answer.evidence or answer.finished or task.requested for task, answer in pairs):
        _print_tasks(shown, labels, estimate.memory_unit)
    else:
        print_line(f"Nothing is known of its {counted(len(pairs), 'task')}.")
        shown = pairs
    if more := len(pairs) - len(shown):
        print_line(f"{counted(more, 'more task')}: add --tasks for all.")
    print_line()
    for warning in estimate.warnings:
        print_paragraph("Warning: ", shortened(warning, labels))
    if estimate.warnings:
        print_line()


def facts(estimate: Estimate, *, with_totals: bool = True) -> Iterator[tuple[str, str]]:
    later = estimate.progress.later_tasks if estimate.progress else []
    labels = short_names(task.id for task in [*estimate.tasks, *later])
    if estimate.remaining_s:
        yield "Remaining", _spread(estimate.remaining_s, format_duration)
    yield "Runtime", _spread(estimate.runtime_s, format_duration) if estimate.runtime_s else "unknown"
    if limit := limit_in_words(estimate, labels):
        yield "Limited by", limit
    for label, total in (("Core-hours", estimate.core_hours), ("GiB-hours", estimate.memory_gib_hours)):
        if total and with_totals:
            yield label, _spread(total, format_number)
    if any(task.finished for task in estimate.tasks):
        named = ", ".join(labels[name] for name in estimate.next_tasks[:_FEW_TASKS]) or "none"
        more = len(estimate.next_tasks) - _FEW_TASKS
        yield "Next tasks", named + (f" and {more:,} more" if more > 0 else "")
    yield "Basis", estimate.basis
    if (cluster := estimate.cluster) and cluster.member:
        median = format_duration(cluster.median_runtime_s)
        yield "Cluster", f"{cluster.id}, of {counted(cluster.size, 'similar run')} with a median of {median}"


def _spread(quantiles: Quantiles, spell: Spell) -> str:
    return f"{spell(quantiles.p50)} (p10 {spell(quantiles.p10)}, p90 {spell(quantiles.p90)})"


def _with_later_tasks(plan: Workflow, estimate: Estimate) -> list[tuple[Task, TaskEstimate]]:
    """A half-written trace lacks the tasks and instances that are still to come."""
    pairs = list(zip(plan.tasks, estimate.tasks, strict=True))
    if not (progress := estimate.progress):
        return pairs
    counts = {state.id: state.instances for state in progress.states}
    pairs += [(Task(answer.id), answer) for answer in progress.later_tasks]
    return [
        (replace(task, instances=counts.get(task.id) or task.instances), answer) for task, answer in pairs
    ]


def _largest(pairs: list[tuple[Task, TaskEstimate]], estimate: Estimate) -> list[tuple[Task, TaskEstimate]]:
    """Those that will hold the most. In a running workflow, the next ones come first and the finished last."""
    upcoming = set(estimate.next_tasks) if any(answer.finished for _, answer in pairs) else set()

    def weight(pair: tuple[Task, TaskEstimate]) -> tuple[bool, bool, float, float]:
        task, answer = pair
        asked = task.requested or NO_REQUEST
        cores = max(asked.cpu_cores or 0, answer.cpu.recommended or 0) or 1
        memory = max(asked.memory or 0, answer.memory.recommended or 0)
        size = (answer.instances or task.instances) * core_equivalents(cores, memory / GIB)
        return task.id in upcoming, not answer.finished, size * (answer.runtime_s.p50 or 0), size

    ordered = sorted(pairs, key=weight, reverse=True)
    # That a task could not be sized must not go unseen.
    unsized = [pair for pair in ordered if pair[1].evidence is None and not pair[1].finished][:1]
    return ordered[:_LARGEST_TASKS] + [pair for pair in unsized if pair not in ordered[:_LARGEST_TASKS]]


def _print_tasks(shown: list[tuple[Task, TaskEstimate]], labels: Mapping[str, str], unit: MemoryUnit) -> None:
    has_classes = any(answer.cpu.resource_class or answer.memory.resource_class for _, answer in shown)
    headers = ["Task", "", "Expected", "p90 or\nclass" if has_classes else "p90", "Requested", "Ask for"]
    rows = (row for task, answer in shown for row in _task_rows(task, answer, labels[task.id], unit))
    print_table(headers, rows, text_columns=2, always_fit=True)


def _task_rows(task: Task, answer: TaskEstimate, label: str, unit: MemoryUnit) -> list[list[str]]:
    asked, time = task.requested or Requested(), answer.runtime_s
    return [
        [
            label,
            *("time", format_duration(time.p50), format_duration(time.p90)),
            *_request(asked.runtime_s, time, format_duration),
        ],
        [
            f"  {counted(answer.instances or task.instances, 'instance')}{', finished' if answer.finished else ''}",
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
