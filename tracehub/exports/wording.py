"""A report's figures in the words that the command and its page share."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime

from tracehub.exports.report import Report
from tracehub.exports.short_names import short_names
from tracehub.exports.summary import Comparison, Summary
from tracehub.exports.usage import HOUR, Hours, Usage
from tracehub.workflow.units import UNKNOWN, format_bytes, format_duration, format_number

NO_HISTORY = "no earlier run of a like size to compare with: upload some, or give them too"
MOST_USED = "The most that an attempt used, of the largest request"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def compact(number: float | None) -> str:
    """In at most six characters."""
    if number is not None and number >= 99_999.5:
        for size, suffix in ((1e3, "k"), (1e6, "M"), (1e9, "G")):
            if number / size < 999.5:
                return f"{number / size:.3g}{suffix}"
    return "<0.01" if number and number < 0.01 else format_number(number)


def wasted(hours: Hours) -> str:
    return compact(hours.wasted if hours.assessed else None)


def day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"


def totals(usage: Usage) -> Iterator[tuple[str, str]]:
    if not usage.hours:
        yield "Time", "none was measured"
    else:
        yield "CPU", _hours(usage.cpu, "core-hours") or "no core-hours, as no request is known"
        yield "Memory", _hours(usage.memory, "GiB-hours") or "no GiB-hours, as no request in bytes is known"
        took = (
            f"{format_number(usage.hours)} hours" if usage.hours >= 1 else format_duration(usage.hours * HOUR)
        )
        share = f", {percent(usage.time_efficiency)} of the time limits" if usage.limit_hours else ""
        yield "Time", f"{took} in {counted(usage.attempts, 'attempt')}{share}"
    if usage.gpu_hours:
        yield "GPUs", f"{format_number(usage.gpu_hours)} GPU-hours held"
    if usage.killed:
        endings = {"out of memory": usage.out_of_memory, "out of time": usage.timeouts}
        kills = ", ".join(f"{count:,} {ending}" for ending, count in endings.items() if count)
        cost = f", which wasted {compact(usage.cpu.killed)} core-hours" if usage.cpu.killed else ""
        yield "Killed", kills + cost
    if usage.failed:
        yield "Failed", counted(usage.failed, "attempt")


def _hours(hours: Hours, unit: str) -> str:
    if not hours.held:
        return ""
    parts = [f"{format_number(hours.held)} {unit} held"]
    if hours.measured:
        # Efficiency is a share of what was measured, so a gap must be seen.
        is_whole = hours.measured > 0.995 * hours.held
        part = "" if is_whole else f" of the {format_number(hours.measured)} measured"
        parts.append(f"{format_number(hours.used)} used ({percent(hours.efficiency)}{part})")
    else:
        parts.append("use not recorded")
    if hours.assessed:
        parts.append(f"{format_number(hours.wasted)} wasted")
    return ", ".join(parts)


def summary_title(summary: Summary) -> str:
    days = dict.fromkeys(
        day(start) for start in (summary.first_start, summary.last_start) if start is not None
    )
    title = counted(summary.total.runs, summary.noun) + (f", started {' to '.join(days)}" if days else "")
    left_out = {"not ended": summary.unfinished, "rejected": summary.rejected}
    others = ", ".join(f"{count:,} more {why}" for why, count in left_out.items() if count)
    return f"{title} ({others})" if others else title


def summary_facts(summary: Summary, most: int | None) -> Iterator[tuple[str, str]]:
    """The totals, and then up to `most` runs that were worse than usual."""
    yield from totals(summary.total.usage)
    if comparison := summary.comparison:
        yield "History", comparison_in_words(comparison, summary.noun)
        for run in comparison.worse_runs[:most]:
            first, *others = run.regressions
            more = f" (findings: {len(others):,} more)" if others else ""
            name = first.task_id and short_names([first.task_id])[first.task_id]
            yield "Worse", f"{run.run_id or run.workflow}: {first.sentence(name)}{more}"


def group_labels(summary: Summary) -> list[str]:
    names = [group.name or "(unknown)" for group in summary.groups]
    short = short_names(names) if summary.by == "task" else {}
    return [
        short.get(name, name) + (f" ({group.user})" if group.user else "")
        for name, group in zip(names, summary.groups, strict=True)
    ]


def group_table(summary: Summary) -> tuple[list[str], list[list[str]]]:
    """Headers, which may have two lines, and rows. A column of nothing is left out."""
    total = summary.total.usage
    groups = list(zip(group_labels(summary), summary.groups, strict=True))
    groups += [(f"{summary.rest_count:,} more", summary.rest)] if summary.rest_count else []
    usages = [group.usage for _, group in groups]
    # The names of workflows and tasks need the room.
    shows_held = total.cpu.held and (summary.by in ("user", "account") or not total.cpu.assessed)
    columns = {
        summary.by.capitalize(): [label for label, _ in groups],
        f"{summary.noun.capitalize()}s": [compact(group.runs) for _, group in groups],
        "Held\ncore-h": shows_held and [compact(each.cpu.held or None) for each in usages],
        "Wasted\ncore-h": total.cpu.assessed and [wasted(each.cpu) for each in usages],
        "Wasted\nGiB-h": total.memory.assessed and [wasted(each.memory) for each in usages],
        "CPU\nused": total.cpu.measured and [percent(each.cpu.efficiency) for each in usages],
        "Mem\nused": total.memory.measured and [percent(each.memory.efficiency) for each in usages],
        "Time\nused": total.limit_hours and [percent(each.time_efficiency) for each in usages],
        "Hours": not total.cpu.held and [compact(each.hours) for each in usages],
        "Held\nGPU-h": total.gpu_hours and [compact(each.gpu_hours or None) for each in usages],
        "Killed": total.killed and [compact(each.killed) for each in usages],
    }
    shown = {header: cells for header, cells in columns.items() if isinstance(cells, list)}
    if summary.by == "task" and summary.rest_count:
        shown[f"{summary.noun.capitalize()}s"][-1] = UNKNOWN  # one run may hold several of these tasks
    return list(shown), [list(row) for row in zip(*shown.values(), strict=True)]


def extremes_table(summary: Summary, most: int | None) -> tuple[list[str], list[list[str]]]:
    """For the groups that are one kind of work: `MOST_USED`."""
    rows = [
        [
            label,
            used_of(each.used_cores or None, each.requested_cores, format_number),
            used_of(each.used_memory or None, each.requested_memory, format_bytes),
            used_of(each.used_runtime_s or None, each.requested_runtime_s, format_duration),
        ]
        for label, group in zip(group_labels(summary), summary.groups[:most], strict=False)
        if (each := group.extremes)
    ]
    return [summary.by.capitalize(), "Cores", "Memory", "Time"], rows


def used_of(used: float | None, requested: float | None, spell: Callable[[float | None], str]) -> str:
    return spell(used) + (f" of {spell(requested)}" if requested else "")


def comparison_in_words(comparison: Comparison, noun: str) -> str:
    if not comparison.compared:
        return NO_HISTORY
    lacking = f"; {comparison.without_history:,} could not be compared" if comparison.without_history else ""
    return f"{comparison.worse:,} of {counted(comparison.compared, noun)} clearly worse than usual{lacking}"


def run_heading(report: Report) -> str:
    title = f"Run {report.run_id}" if report.run_id else "A run with no id"
    took = f", {format_duration(report.runtime_s)}" if report.runtime_s is not None else ""
    status = report.status if took or report.usage.attempts else "only a plan"
    return f"{title} ({report.engine}): {status}{took}"


def run_facts(report: Report, labels: Mapping[str, str], most: int | None) -> Iterator[tuple[str, str]]:
    """The totals, and then up to `most` of each kind of finding."""
    yield from totals(report.usage)
    if report.regressions == []:
        yield "History", "no worse than usual"
    worse = [each.sentence(labels.get(each.task_id or "")) for each in report.regressions or ()]
    found = [f"{labels.get(each.task_id or '', 'The run')} {each.text}." for each in report.findings]
    for label, sentences in (("Worse", worse), ("Found", found)):
        yield from ((label, sentence) for sentence in sentences[:most])
        if most and len(sentences) > most:
            yield label, f"and {len(sentences) - most:,} more"
