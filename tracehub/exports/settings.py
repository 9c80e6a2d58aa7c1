"""What a config says about each task, whichever engine it is for."""

import math
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.types import Column, Measured, Requested, Task, Workflow
from tracehub.workflow.units import MIB, format_bytes, format_cores, format_duration

ATTEMPTS = 4
MINUTE = 60
_PARALLEL_KEYS = ("machine_count", "process_count")
RETRY_POLICY = "Attempt N gets N times the memory and time, and a retry at least what was requested before."

# What the pipeline was seen to do about a task's own errors.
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


class Steps(Struct):
    """Whole units of a resource: `first` times the attempt's number, up to `cap`. A retry gets at least `floor`."""

    first: int
    floor: int | None  # only where it raises an attempt
    cap: int | None  # only where it lowers one

    def formula(self, *, growing: str, floored: str, capped: str) -> str:
        """In an engine's own language, from templates over `first`, `floor`, `cap` and the `value` so far."""
        value = ""
        for template, applies in ((growing, True), (floored, self.floor), (capped, self.cap)):
            if applies:
                value = template.format(value=value, **asdict(self))
        return value

    def at(self, attempt: int) -> int:
        value = max(self.first * attempt, self.floor or 0) if attempt > 1 else self.first
        return min(value, self.cap or value)


class Amount(Struct):
    recommended: float
    requested: float | None
    cap: float | None
    measured: bool  # whether the plan itself shows how much was used

    @property
    def is_only_the_request(self) -> bool:
        return not self.measured and self.requested == self.recommended <= (self.cap or math.inf)

    def steps(self, unit: float) -> Steps:
        """A need rounds up to the engine's unit, and a cap rounds down."""
        cap = math.floor(self.cap / unit) if self.cap else None
        first, floor = (
            min(whole, cap or whole)
            for whole in (math.ceil(self.recommended / unit), math.ceil((self.requested or 0) / unit))
        )
        return Steps(
            first, floor if floor > 2 * first else None, cap if cap and first * ATTEMPTS > cap else None
        )


class Setting(Struct):
    name: str
    notes: list[str]  # each safe to put in a one-line comment
    cores: Amount | None
    memory: Amount | None
    time: Amount | None
    has_evidence: bool
    capped: bool
    failures: Failures | None
    parallel: bool  # a Slurm job of several machines or processes
    memory_per_core: bool  # a Snakemake workflow that uses `mem_mb_per_cpu`

    @property
    def changes(self) -> bool:
        return self.has_evidence or self.capped


def settings_for(answers: Iterable[tuple[Workflow, Estimate]], caps: Caps) -> list[Setting]:
    settings: dict[str, Setting] = {}
    for plan, estimate in answers:
        if plan.memory_unit != "bytes":
            raise ExportError(
                "this workflow gives memory as a percentage of a machine, and a config needs bytes"
            )
        by_id = {answer.id: answer for answer in estimate.tasks}
        for task in plan.tasks:
            answer = by_id[task.id]
            if task.id not in settings or (answer.basis and not settings[task.id].has_evidence):
                settings[task.id] = _setting(plan, task, answer, caps)
    if not settings:
        raise ExportError("there is no workflow to write a config for")
    return list(settings.values())


def _setting(plan: Workflow, task: Task, answer: TaskEstimate, caps: Caps) -> Setting:
    requested = task.requested or Requested()
    measured = task.measured or Measured()
    cores = _amount(answer.cpu.recommended, requested.cpu_cores, caps.cpu_cores, measured.cpu_mean_cores)
    memory = _amount(answer.memory.recommended, requested.memory, caps.memory, measured.memory_peak)
    time = _amount(answer.runtime_s.recommended, requested.runtime_s, caps.runtime_s, measured.runtime_s)
    described = [
        (label, amount, spell)
        for label, amount, spell in (
            ("cores", cores, format_cores),
            ("memory", memory, format_bytes),
            ("time", time, format_duration),
        )
        if amount
    ]
    before = [f"{label} {spell(amount.requested)}" for label, amount, spell in described if amount.requested]
    capped = [
        f"The cap on {label}, {spell(amount.cap)}, is below the {spell(amount.recommended)} needed."
        for label, amount, spell in described
        if amount.cap and amount.cap < amount.recommended
    ]
    notes = [f"{task.id}: {answer.basis or 'no evidence, so it keeps its request'}."]
    if before and answer.basis:
        notes.append(f"Requested before: {', '.join(before)}.")
    return Setting(
        name=task.id,
        notes=[_one_line(note) for note in notes + capped],
        cores=cores,
        memory=memory,
        time=time,
        has_evidence=answer.basis is not None,
        capped=bool(capped),
        failures=_failures(plan, task),
        memory_per_core=bool(plan.metadata.get("memory_per_core")),
        parallel=plan.engine.lower() == "slurm"
        and any(plan.metadata.get(key, 1) != 1 for key in _PARALLEL_KEYS),
    )


def _amount(
    recommended: float | None, requested: float | None, cap: float | None, used: Column | None
) -> Amount | None:
    need = recommended or requested
    return Amount(need, requested, cap, bool(used)) if need else None


def _failures(plan: Workflow, task: Task) -> Failures | None:
    if not task.measured or not task.measured.outcome:
        return None
    instances = task.measured.instance or range(task.measured.attempts)
    attempts = list(zip(instances, task.measured.outcome, strict=True))
    succeeded = {instance for instance, outcome in attempts if outcome == "succeeded"}
    failed = {instance for instance, outcome in attempts if outcome == "failed"}
    if failed - succeeded and plan.status == "succeeded":
        return "ignored"
    return "retried" if failed & succeeded else None


def _one_line(text: str) -> str:
    # YAML also ends a line at U+0085 and U+2028, and Groovy decodes backslash-u escapes even in comments.
    return "".join(letter if letter.isprintable() and letter != "\\" else "?" for letter in text)
