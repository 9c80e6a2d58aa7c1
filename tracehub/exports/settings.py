"""What a config says about each task, whichever engine it is for."""

import math
from collections.abc import Iterable

from msgspec import Struct

from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.types import Column, Measured, Requested, Task, Workflow
from tracehub.workflow.units import MIB, format_bytes, format_cores, format_duration

ATTEMPTS = 4
MINUTE = 60
_PARALLEL_KEYS = ("machine_count", "process_count")
RETRY_POLICY = (
    "Attempt N gets N times the memory and time, and the last never less than was requested before."
)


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
    """Whole units of a resource: `first` times the attempt's number up to `cap`, and `last` at the end."""

    first: int
    last: int
    cap: int | None  # only where an attempt before the last would pass it

    def formula(self, *, growing: str, capped: str, ending: str) -> str:
        """In an engine's own language, from templates over `first`, `cap`, `last`, `attempts` and `growing`."""
        template = capped if self.cap else ending if self.last > self.first * ATTEMPTS else "{growing}"
        value = growing.format(first=self.first)
        return template.format(growing=value, cap=self.cap, last=self.last, attempts=ATTEMPTS)

    def at(self, attempt: int) -> int:
        return self.last if attempt >= ATTEMPTS else min(self.first * attempt, self.cap or self.last)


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
        first = max(1, math.ceil(self.recommended / unit))
        last = max(first * ATTEMPTS, math.ceil((self.requested or 0) / unit))
        if self.cap is None:
            return Steps(first, last, None)
        cap = math.floor(self.cap / unit)
        return Steps(min(first, cap), min(last, cap), cap if first * ATTEMPTS > cap else None)


class Setting(Struct):
    name: str
    notes: list[str]  # each safe to put in a one-line comment
    cores: Amount | None
    memory: Amount | None
    time: Amount | None
    has_evidence: bool
    capped: bool
    # The run succeeded although an instance of this task failed for good.
    failure_tolerated: bool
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
        failure_tolerated=plan.status == "succeeded" and _failed_for_good(task),
        memory_per_core=bool(plan.metadata.get("memory_per_core")),
        parallel=plan.engine.lower() == "slurm"
        and any(plan.metadata.get(key, 1) != 1 for key in _PARALLEL_KEYS),
    )


def _amount(
    recommended: float | None, requested: float | None, cap: float | None, used: Column | None
) -> Amount | None:
    need = recommended or requested
    return Amount(need, requested, cap, bool(used)) if need else None


def _failed_for_good(task: Task) -> bool:
    if not task.measured or not task.measured.outcome:
        return False
    instances = task.measured.instance or range(task.measured.attempts)
    attempts = list(zip(instances, task.measured.outcome, strict=True))
    succeeded = {instance for instance, outcome in attempts if outcome == "succeeded"}
    return any(outcome == "failed" and instance not in succeeded for instance, outcome in attempts)


def _one_line(text: str) -> str:
    # YAML also ends a line at U+0085 and U+2028, and Groovy decodes backslash-u escapes even in comments.
    return "".join(letter if letter.isprintable() and letter != "\\" else "?" for letter in text)
