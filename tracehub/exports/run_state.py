"""A running workflow in words, for the terminal and the page."""

from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

from tracehub.exports.short_names import short_names
from tracehub.workflow.estimate import Estimate, ResourceEstimate, RunProgress, TaskEstimate, TaskState
from tracehub.workflow.pseudonyms import PSEUDONYM, is_pseudonym
from tracehub.workflow.types import Column, Measured, Progress, Task
from tracehub.workflow.units import UNKNOWN, format_cores, format_duration, format_memory


class TaskRow(NamedTuple):
    label: str
    state: str
    cells: tuple[str, str, str, str]  # how many are done, and the time, cores and memory of one


def task_labels(progress: RunProgress) -> dict[str, str]:
    labels = short_names(state.id for state in progress.states)
    return {name: f"(unnamed {name[:6]})" if is_pseudonym(name) else label for name, label in labels.items()}


def task_rows(
    progress: RunProgress, estimate: Estimate | None, tasks: Mapping[str, Task], labels: Mapping[str, str]
) -> list[TaskRow]:
    """Those with the most work left come first or, where that is unknown, those that were busy last."""
    answers = {task.id: task for task in [*estimate.tasks, *progress.later_tasks]} if estimate else {}
    unit = estimate.memory_unit if estimate else "bytes"
    rows = []
    for state in progress.states:
        answer, task = answers.get(state.id) or TaskEstimate(state.id), tasks.get(state.id)
        seen, measured = (task and task.progress) or Progress(), (task and task.measured) or Measured()
        fresh = seen.done - seen.cached
        seconds = seen.busy_s / fresh if fresh else answer.runtime_s.p50
        cores = answer.cpu.expected or _median(measured.cpu_mean_cores)
        memory = answer.memory.expected or _median(measured.memory_peak)
        cells = (
            _count(state) + (f" +{seen.running:,}" if seen.running else ""),
            format_duration(seconds),
            _with_class(format_cores(cores and round(cores, 1)), answer.cpu),
            _with_class(format_memory(memory, unit), answer.memory),
        )
        left = (state.instances - state.done) * (seconds or 0) if state.instances else seen.last_end_s or 0
        rows.append((left, TaskRow(labels.get(state.id, state.id), state.state, cells)))
    return [row for _, row in sorted(rows, key=lambda pair: -pair[0])]


def instances_done(progress: RunProgress) -> str:
    done, counts = (
        sum(state.done for state in progress.states),
        [state.instances for state in progress.states],
    )
    total = sum(filter(None, counts))
    if None in counts or total == done:
        return f"{done:,} instance{'s' * (done != 1)} done"
    return f"{done:,} of {total:,} instances done"


def with_labels(alert: str, labels: Mapping[str, str]) -> str:
    name, mark, rest = alert.partition(": ")
    return PSEUDONYM.sub(lambda found: labels.get(found[0], found[0]), labels.get(name, name) + mark + rest)


def _median(column: Column | None) -> float | None:
    return median(known) if (known := list(filter(None, column or ()))) else None


def _count(state: TaskState) -> str:
    return f"{state.done:,}" if state.instances is None else f"{state.done:,}/{state.instances:,}"


def _with_class(amount: str, resource: ResourceEstimate) -> str:
    label = resource.resource_class
    return amount if not label else label if amount == UNKNOWN else f"{amount} {label}"
