"""What a config says about each task, whichever engine it is for."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from tracehub.exports.amounts import Amount, Unit, amount_for
from tracehub.workflow.estimate import Estimate, ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.types import Requested, Task, Workflow
from tracehub.workflow.units import MIB, format_bytes, format_cores, format_duration

MINUTE = 60
_MINUTES = Unit(MINUTE)
RETRY_POLICY = "Attempt N gets N times the memory and time, and a retry at least what was requested before."
PERCENTAGES = "this workflow gives memory as a percentage of a machine, and a config needs bytes"
# By their field in `Requested` and `Caps`: the word for each, its spelling, and the option that caps it.
_RESOURCES = {
    "cpu_cores": ("cores", format_cores, "--max-cpus"),
    "memory": ("memory", format_bytes, "--max-memory"),
    "runtime_s": ("time", format_duration, "--max-time"),
}

Answers = Sequence[tuple[Workflow, Estimate]]
# What the pipeline was seen to do about a task's failures.
Failures = Literal["ignored", "retried"]


class ExportError(ValueError):
    """The estimate cannot be written as a config; the message says why."""


class Caps(Struct, frozen=True):
    """The largest machine and the longest time that a task may ask for."""

    cpu_cores: float | None = None
    memory: float | None = None
    runtime_s: float | None = None

    def __post_init__(self) -> None:
        for cap, least, words in (
            (self.cpu_cores, 1, "cores must be at least 1"),
            (self.memory, MIB, "memory must be at least 1 MiB"),
            (self.runtime_s, MINUTE, "time must be at least a minute"),
        ):
            if cap is not None and not least <= cap < math.inf:
                raise ExportError(f"the cap on {words}")


class Setting(Struct):
    plan: Workflow
    task: Task
    notes: list[str]
    cores: Amount | None
    memory: Amount | None
    time: Amount | None

    @property
    def name(self) -> str:
        return self.task.id

    @property
    def changes(self) -> bool:
        return any(map(is_set, (self.cores, self.memory, self.time)))

    @property
    def failures(self) -> Failures | None:
        measured = self.task.measured
        if not measured or not measured.outcome:
            return None
        attempts = list(zip(measured.instance or range(measured.attempts), measured.outcome, strict=True))
        succeeded = {instance for instance, outcome in attempts if outcome == "succeeded"}
        ended = {instance for instance, outcome in attempts if outcome}
        if ended - succeeded and self.plan.status == "succeeded":
            return "ignored"
        failed = {instance for instance, outcome in attempts if outcome == "failed"}
        return "retried" if failed & succeeded else None


class Sizing(Struct):
    """A whole config."""

    settings: list[Setting]
    warnings: list[str]
    caps: Caps
    granted: Requested  # the most that the runs show can be granted

    def bounds(self) -> Iterator[str]:
        """In words, how far retries go."""
        for field in ("memory", "runtime_s"):
            label, spell, option = _RESOURCES[field]
            if cap := getattr(self.caps, field):
                yield f"No attempt asks for more {label} than the cap, {spell(cap)}."
            elif granted := getattr(self.granted, field):
                yield (
                    f"Retries stop growing at {spell(granted)}, the most {label} that your runs show can be "
                    f"granted. {option} sets another bound."
                )


def is_set(amount: Amount | None) -> bool:
    return amount is not None and not amount.kept


def comments(mark: str, texts: Iterator[str] | Sequence[str]) -> Iterator[str]:
    # YAML also ends a line at U+0085 and U+2028, and Groovy decodes backslash-u escapes even in comments.
    for text in texts:
        yield f"{mark} " + "".join(each if each.isprintable() and each != "\\" else "?" for each in text)


def sizing_for(answers: Answers, caps: Caps, memory_unit: Unit, time_unit: Unit = _MINUTES) -> Sizing:
    if not answers:
        raise ExportError("there is no workflow to write a config for")
    if any(plan.memory_unit != "bytes" for plan, _ in answers):
        raise ExportError(PERCENTAGES)
    granted = _largest_grant(answers)
    units = {"cpu_cores": Unit(1), "memory": memory_unit, "runtime_s": time_unit}
    chosen: dict[str, tuple[Workflow, Task, TaskEstimate]] = {}
    for plan, estimate in answers:
        by_id = {answer.id: answer for answer in estimate.tasks}
        for task in plan.tasks:
            if task.id not in chosen or (_sizes(by_id[task.id]) and not _sizes(chosen[task.id][2])):
                chosen[task.id] = plan, task, by_id[task.id]
    warnings = dict.fromkeys(f"Warning: {text}" for _, estimate in answers for text in estimate.warnings)
    settings = [_setting(*each, caps, granted, units) for each in chosen.values()]
    return Sizing(settings, list(warnings), caps, granted)


def _advice(answer: TaskEstimate) -> list[ResourceEstimate | TimeEstimate]:
    return [answer.cpu, answer.memory, answer.runtime_s]


def _sizes(answer: TaskEstimate) -> bool:
    needs = _advice(answer)
    return bool(answer.basis or answer.evidence) and any(need.recommended and not need.kept for need in needs)


def _largest_grant(answers: Answers) -> Requested:
    grants = [estimate.largest_grant for _, estimate in answers]
    # A test profile's caps say nothing of what can be granted.
    for task in (task for plan, _ in answers if not plan.test_profile for task in plan.tasks):
        grants.append(task.requested)
        if task.measured and task.measured.memory_granted:
            grants.append(Requested(memory=max(filter(None, task.measured.memory_granted), default=None)))
    known = list(filter(None, grants))
    return Requested(
        **{
            field: max(filter(None, (getattr(grant, field) for grant in known)), default=None)
            for field in _RESOURCES
        }
    )


def _setting(
    plan: Workflow, task: Task, answer: TaskEstimate, caps: Caps, most: Requested, units: dict[str, Unit]
) -> Setting:
    request, sized = task.requested or Requested(), _sizes(answer)
    amounts: list[Amount | None] = []
    before: list[str] = []
    kept: list[str] = []
    limits: list[str] = []
    for field, advice in zip(_RESOURCES, _advice(answer), strict=True):
        label, spell, option = _RESOURCES[field]
        requested, cap, granted = (getattr(each, field) for each in (request, caps, most))
        recommended = (advice.unbounded or advice.recommended) if sized and not advice.kept else None
        if not (need := recommended or requested):
            amounts.append(None)
            continue
        unit = units[field]
        # The hub says which margins give way. A scheduler that checks the limit can also be told the need.
        enough = advice.recommended if advice.unbounded else unit.is_checked and advice.highest
        has_fitted = granted and not cap and (enough or math.inf) <= granted < need
        if has_fitted and not unit.is_checked:
            verb = "run on" if field == "cpu_cores" else "fitted in"
            limits.append(
                f"It has always {verb} {spell(granted)}, the most {label} that your runs were granted, "
                f"so it is not raised to {spell(need)}. If more can be had, give {option}."
            )
            need = granted
        amount = amount_for(
            need,
            unit,
            kept=not recommended,
            requested=requested,
            retry=advice.retry,
            cap=cap,
            granted=granted,
        )
        if has_fitted and unit.is_checked:
            amount.enough = unit.covering(granted)
            limits.append(
                f"It has always fitted in {spell(granted)}, so it also runs where no more can be had."
            )
        amounts.append(amount)
        if requested:
            (kept if amount.kept else before).append(f"{label} {spell(requested)}")
        if cap and amount.first < unit.covering(need):
            wanted = "needed" if recommended else "requested"
            limits.append(f"The cap on {label}, {spell(cap)}, is below the {spell(need)} {wanted}.")
        elif not (cap or has_fitted) and granted and amount.first > unit.covering(granted):
            retries = (
                ""
                if field == "cpu_cores" or units["runtime_s"].is_checked
                else " A retry gets only a quarter more."
            )
            limits.append(
                f"It needs more {label} than your runs were ever granted ({spell(granted)}): check that "
                f"it can be had, and give {option}.{retries}"
            )
    if request.gpus:
        kept.append(f"GPUs {format_cores(request.gpus)}")
    notes = [f"{task.id}: {(answer.basis or _unexplained(answer)).rstrip('.')}."]
    notes += [
        f"{words}: {', '.join(each)}."
        for words, each in (("Requested before", before), ("Kept", kept))
        if each
    ]
    return Setting(plan, task, notes + limits, *amounts)


def _unexplained(answer: TaskEstimate) -> str:
    return (
        f"evidence of the kind '{answer.evidence}'"
        if answer.evidence
        else "no evidence, so it keeps its request"
    )
