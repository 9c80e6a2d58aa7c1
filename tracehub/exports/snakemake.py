"""A Snakemake profile."""

import json
import math
from collections.abc import Iterator

from tracehub.exports.amounts import ATTEMPTS, Amount, Unit
from tracehub.exports.settings import (
    RETRY_POLICY,
    Answers,
    Caps,
    Setting,
    Sizing,
    comments,
    is_set,
    sizing_for,
)
from tracehub.workflow.types import Measured
from tracehub.workflow.units import MIB

FILENAME = "config.yaml"
# `mem_mb` is decimal, but the Slurm executor passes the number on as MiB.
# On a cluster, a job also holds two Snakemake processes, which no benchmark counts.
_MEGABYTE = Unit(10**6, largest=MIB, overhead=250 * 10**6)
# Requests that Slurm reported are what it made of `mem_mb`, and would grow by 4.9% if counted in megabytes.
_MEBIBYTE = Unit(MIB, overhead=_MEGABYTE.overhead)
_FIRST_WITH_RESOURCES = 7  # 6.4 lacks `set-resources`, and only the major version is known
_FIRST_WITH_EXPRESSIONS = 8


def size(answers: Answers, caps: Caps) -> Sizing:
    in_mib = all(plan.metadata.get("memory_in_mib") for plan, _ in answers)
    sizing = sizing_for(answers, caps, _MEBIBYTE if in_mib else _MEGABYTE)
    version = _version(sizing)
    for rule in sizing.settings:
        _keep_mere_requests(rule)
        if not _addressable(rule.name):
            rule.cores = rule.memory = rule.time = None
            rule.notes.append("A profile cannot name this rule: set its resources in the Snakefile.")
        elif version < _FIRST_WITH_RESOURCES:
            rule.memory = rule.time = None
            # Only a resource could lower these, or keep the memory from shrinking with the threads.
            if _uses(rule, "cpus_per_task") or _uses(rule, "memory_per_core"):
                rule.cores = None
        if version < _FIRST_WITH_EXPRESSIONS and rule.cores and rule.cores.requested == 1:
            # There `set-threads` passes over a rule that declares none.
            rule.cores.first, rule.cores.kept = 1, True
        if _uses(rule, "memory_per_core"):
            _pin_cores_with_memory(rule)
        if version < _FIRST_WITH_EXPRESSIONS:
            for amount in filter(None, (rule.memory, rule.time)):
                twice = min(2 * amount.first, amount.at(2))
                amount.first = min(twice, max(amount.first, amount.requested or twice))
    return sizing


def lines(sizing: Sizing) -> Iterator[str]:
    usage = f"Resources recommended by TraceHub. Save this as profiles/tracehub/{FILENAME} and run:"
    yield from comments("#", [usage, "  snakemake --workflow-profile profiles/tracehub", *sizing.warnings])
    yield from (_with_expressions if _version(sizing) >= _FIRST_WITH_EXPRESSIONS else _with_numbers)(sizing)


def _with_expressions(sizing: Sizing) -> Iterator[str]:
    overhead = f"Memory includes {_MEGABYTE.overhead / 10**6:.0f} MB for Snakemake's own processes."
    yield from comments("#", [RETRY_POLICY, *sizing.bounds(), overhead])
    yield f"retries: {ATTEMPTS - 1}"
    if threads := [f"  {_quoted(name)}: {count}" for name, count in _threads(sizing)]:
        yield from ("", "set-threads:", *threads)
    yield ""
    resources = [dict(_expressions(rule)) for rule in sizing.settings]
    if any(resources):
        yield "set-resources:"
    for rule, values in zip(sizing.settings, resources, strict=True):
        yield from comments("  #", rule.notes)
        if values:
            yield f"  {_quoted(rule.name)}:"
            yield from (f"    {key}: {json.dumps(value)}" for key, value in values.items())


def _with_numbers(sizing: Sizing) -> Iterator[str]:
    version = _version(sizing)
    yield "# Before Snakemake 7.29, the option is --profile."
    if version < _FIRST_WITH_RESOURCES:
        yield f"# For Snakemake {version:.0f} it holds only threads: set memory and time in the Snakefile."
    else:
        yield f"# Snakemake {version:.0f} takes no expressions, so a retry cannot get more. Each rule"
        yield "# gets twice its need of memory and time at once, within what it requested before."
    yield f"restart-times: {ATTEMPTS - 1}"
    if threads := [f"  - {_quoted(f'{name}={count}')}" for name, count in _threads(sizing)]:
        yield from ("", "set-threads:", *threads)
    yield ""
    resources = [dict(_numbers(rule)) for rule in sizing.settings]
    if any(resources):
        yield "set-resources:"
    for rule, values in zip(sizing.settings, resources, strict=True):
        yield from comments("  #", rule.notes)
        yield from (f"  - {_quoted(f'{rule.name}:{key}={value}')}" for key, value in values.items())


def _threads(sizing: Sizing) -> list[tuple[str, int]]:
    return [(rule.name, rule.cores.first) for rule in sizing.settings if rule.cores and not rule.cores.kept]


def _expressions(rule: Setting) -> Iterator[tuple[str, int | str]]:
    """Where a rule has them, the Slurm executor prefers `cpus_per_task` to threads, and `mem_mb_per_cpu`."""
    cores = rule.cores.first if rule.cores and not rule.cores.kept and _uses(rule, "cpus_per_task") else None
    if cores:
        yield "cpus_per_task", cores
    if rule.memory and not rule.memory.kept:
        yield "mem_mb", _growing(rule.memory)
        if _uses(rule, "memory_per_core"):
            yield "mem_mb_per_cpu", f"({_growing(rule.memory)}) // {cores or 'threads'}"
    if rule.time and not rule.time.kept:
        yield "runtime", _growing(rule.time)


def _numbers(rule: Setting) -> Iterator[tuple[str, int | str]]:
    memory, time, cores = (amount.first if amount else 1 for amount in (rule.memory, rule.time, rule.cores))
    numbers = {"cpus_per_task": cores, "mem_mb": memory, "mem_mb_per_cpu": memory // cores, "runtime": time}
    return ((key, numbers[key]) for key, _ in _expressions(rule))


def _keep_mere_requests(rule: Setting) -> None:
    """A log shows only what a rule's expression came to, with its threads scaled down to `--cores`."""
    measured = rule.task.measured or Measured()
    for amount, used in ((rule.cores, measured.cpu_mean_cores), (rule.memory, measured.memory_peak)):
        if amount and not used and amount.first == amount.requested:
            amount.kept = True


def _pin_cores_with_memory(rule: Setting) -> None:
    """Memory that follows the cores would shrink with them, and can be divided only among known cores."""
    if is_set(rule.cores) and rule.memory:
        rule.memory.kept = False
    elif is_set(rule.memory) and rule.cores and _uses(rule, "cpus_per_task"):
        rule.cores.kept = False


def _uses(rule: Setting, resource: str) -> bool:
    return bool(rule.plan.metadata.get(resource))


def _version(sizing: Sizing) -> float:
    """The major version that ran the first plan. One that does not say is taken to be recent."""
    version = str(sizing.settings[0].plan.metadata.get("snakemake_version")).partition(".")[0]
    return int(version) if version.isdecimal() else math.inf


def _addressable(name: str) -> bool:
    # Snakemake turns each entry into a command-line word, RULE:RESOURCE=VALUE.
    return name.isprintable() and not name.startswith("-") and ":" not in name and "=" not in name


def _quoted(text: str) -> str:
    # Always quoted, or YAML would read a rule called `on` or `null` as no text at all.
    return json.dumps(text, ensure_ascii=False)


def _growing(amount: Amount) -> str:
    value = f"{amount.first} * attempt"
    if amount.floor > 2 * amount.first:
        value = f"max({value}, {amount.floor}) if attempt > 1 else {amount.first}"
    return f"min({value}, {amount.ceiling})" if amount.ceiling else value
