"""A run's executors, in the words that the command and the pages share."""

from collections.abc import Iterator

from tracehub.exports.finding import ReportFinding
from tracehub.workflow import pressure
from tracehub.workflow.estimate import SETTING_LABELS, ExecutorsEstimate, TaskEstimate
from tracehub.workflow.executors import Executors
from tracehub.workflow.types import Task, Workflow
from tracehub.workflow.units import UNKNOWN, format_bytes, format_cores, format_duration, format_number

SETTING_HEADERS = "Setting", "Was", "Ask for", "Evidence"
CHOICE_HEADERS = "Executors", "Runtime", "p10 to p90", "Core-hours", "GiB-hours"
STAGE_HEADERS = "Stage", "Evidence", "Tasks", "Each takes", "p90", "Busy cores"
KEPT = "kept"

_LEAST_INSTANCES = 3  # to tell what is usual
# What is worth a word: seconds, or a share of the run where that is less.
_NOTABLE_S, _NOTABLE_SHARE, _LEAST_S = 60, 0.02, 1
_IDLE_SHARE = 0.5


def setting_rows(answer: ExecutorsEstimate) -> Iterator[tuple[str, str, str, str]]:
    for name, setting in answer.settings.items():
        spell = format_bytes if name.startswith("memory") else format_number
        advice = spell(setting.recommended) if setting.recommended else KEPT
        yield SETTING_LABELS[name].capitalize(), spell(setting.requested), advice, setting.basis


def choice_rows(answer: ExecutorsEstimate) -> Iterator[tuple[str, ...]]:
    for choice in answer.choices:
        runtime = choice.runtime_s
        yield (
            f"{choice.count:,}",
            format_duration(runtime.p50),
            f"{format_duration(runtime.p10)} to {format_duration(runtime.p90)}",
            *(
                format_number(each.p50) if each else UNKNOWN
                for each in (choice.core_hours, choice.memory_gib_hours)
            ),
        )


def stage_row(task: Task, answer: TaskEstimate, label: str) -> tuple[str, ...]:
    return (
        label + ", finished" * answer.finished,
        answer.evidence or "none",
        f"{task.instances:,}",
        format_duration(answer.runtime_s.p50),
        format_duration(answer.runtime_s.p90),
        format_cores(answer.cpu.expected),
    )


def findings(trace: Workflow) -> Iterator[ReportFinding]:
    if not trace.shares_executors:
        return
    notable = max(min(_NOTABLE_S, _NOTABLE_SHARE * (trace.runtime_s or 0)), _LEAST_S)
    for task in trace.tasks:
        yield from _of_memory(task, notable)
        yield from _of_skew(task, notable)
    if trace.executors:
        yield from _of_executors(trace, trace.executors)


def _of_memory(task: Task, notable: float) -> Iterator[ReportFinding]:
    if spilled := pressure.spilled_bytes(task):
        if pressure.has_skewed_data(task):
            remedy = "its largest partitions do not fit in memory"
        elif task.metrics and task.metrics.shuffle_read_bytes:
            remedy = "give it more partitions, or more memory a core"
        else:
            remedy = "give it more memory a core, or smaller splits of its input"
        yield ReportFinding("spill", task.id, f"spilled {format_bytes(spilled)} to disk: {remedy}")
    share, seconds = pressure.gc_share([task]) or 0, (task.metrics and task.metrics.gc_s) or 0
    if share >= pressure.GC_BOUND and seconds >= notable:
        yield ReportFinding(
            "gc", task.id, f"spent {share:.0%} of its tasks' time collecting garbage", seconds
        )


def _of_skew(task: Task, notable: float) -> Iterator[ReportFinding]:
    seconds = pressure.successful_seconds(task)
    if len(seconds) < _LEAST_INSTANCES:
        return
    longest, usual, metrics = seconds[-1], pressure.usual_seconds(task), task.metrics
    text = (
        f"is skewed: its longest task took {format_duration(longest)} and the median {format_duration(usual)}"
    )
    if metrics and pressure.has_skewed_data(task):
        largest, median = format_bytes(metrics.largest_read_bytes), format_bytes(metrics.median_read_bytes)
        text += f"; the largest read {largest} and the median {median}"
    else:
        text += ", though they read alike" if metrics and metrics.median_read_bytes else ""
        # The first tasks on an executor are slow together, as its code is not yet compiled.
        usual = seconds[(len(seconds) - 1) * 3 // 4]
    if longest >= pressure.SKEW * usual and longest - usual >= notable:
        yield ReportFinding("skew", task.id, text, longest - usual)


def _of_executors(trace: Workflow, executors: Executors) -> Iterator[ReportFinding]:
    if executors.killed:
        text = f"lost {executors.killed:,} of its executors for outgrowing their container's memory"
        yield ReportFinding("executors_killed", None, text)
    if not (executors.held_s and executors.cores) or executors.manager == "local":
        return
    busy = pressure.core_seconds(trace)
    idle = 1 - busy / (executors.held_s * executors.cores)
    if busy and idle >= _IDLE_SHARE and trace.full_runtime_s:
        yield ReportFinding(
            "idle_executors", None, f"ran no task on its executors' cores for {idle:.0%} of their time"
        )
