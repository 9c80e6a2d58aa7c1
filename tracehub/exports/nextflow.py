"""A Nextflow config, in the subset of Groovy that its strict syntax allows."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from tracehub.exports.settings import ATTEMPTS, MINUTE, RETRY_POLICY, Setting, Steps
from tracehub.workflow.units import MIB

FILENAME = "tracehub.config"

# A config cannot ask for the errorStrategy that it replaces, but nf-core's pipelines show theirs in a label.
_GIVING_UP = "('error_ignore' in task.label ? 'ignore' : 'finish')"


def lines(settings: list[Setting]) -> Iterator[str]:
    yield f"// Resources recommended by TraceHub. Use them with: nextflow run PIPELINE -c {FILENAME}"
    yield f"// {RETRY_POLICY}"
    yield "// To give a process its own requests and errorStrategy back, delete its block."
    yield "process {"
    settings = [_uncut(setting) if setting.failures == "ignored" else setting for setting in settings]
    # A bare name also selects that process inside every subworkflow, unless a qualified name overrules it.
    namesakes: dict[str, list[Setting]] = {}
    for setting in settings:
        if ":" in setting.name:
            namesakes.setdefault(setting.name.rpartition(":")[2], []).append(setting)
    overruling = {
        other.name for setting in settings if setting.changes for other in namesakes.get(setting.name, ())
    }
    for position, setting in enumerate(settings):
        if position:
            yield ""
        yield from (f"    // {note}" for note in setting.notes)
        if setting.changes or setting.name in overruling:
            yield from _block(setting, namesakes.get(setting.name, []))
    yield "}"


def _block(setting: Setting, namesakes: list[Setting]) -> Iterator[str]:
    yield f"    withName: '{_selector(setting.name)}' {{"
    for name, value in _directives(setting).items():
        if all(name in _directives(other) for other in namesakes):
            yield f"        {name} = {value}"
        else:
            yield f"        // No {name}: it would also apply to a subworkflow's process of this name."
    # Even where nothing seems cut: the request may come from an earlier config that this one replaces.
    if all(each.failures != "ignored" for each in [setting, *namesakes]):
        yield f"        errorStrategy = {{ task.attempt < {_attempts(setting)} ? 'retry' : {_GIVING_UP} }}"
        yield f"        maxRetries = {ATTEMPTS - 1}"
    yield "    }"


def _attempts(setting: Setting) -> str:
    """A kill has every attempt. A task's own error has one retry, which shows whether the cut caused it.

    It can: a tool that sizes itself from task.memory dies with an exit status of its own.
    """
    if setting.failures == "retried" or (setting.memory and not setting.memory.requested):
        return str(ATTEMPTS)
    return f"(task.exitStatus in (0..127) ? 2 : {ATTEMPTS})"


def _uncut(setting: Setting) -> Setting:
    """Where a pipeline ignores failures, it would drop a killed task without a word."""
    cores, memory, time = (
        replace(amount, recommended=max(amount.recommended, amount.requested))
        if amount and amount.requested
        else None
        for amount in (setting.cores, setting.memory, setting.time)
    )
    note = "The pipeline ignores its failures, so nothing is cut and it keeps its own errorStrategy."
    return replace(setting, cores=cores, memory=memory, time=time, notes=[*setting.notes, note])


def _directives(setting: Setting) -> dict[str, str]:
    directives = {}
    if setting.cores:
        directives["cpus"] = str(setting.cores.steps(1).first)
    if setting.memory:
        directives["memory"] = _growing(setting.memory.steps(MIB), "MB")  # Nextflow's MB is 1,024 KB
    if setting.time:
        directives["time"] = _growing(setting.time.steps(MINUTE), "m")
    return directives


def _growing(steps: Steps, unit: str) -> str:
    value = steps.formula(
        growing="{first}." + unit + " * task.attempt",
        floored="task.attempt == 1 ? {first}." + unit + " : [{value}, {floor}." + unit + "].max()",
        capped="[{value}, {cap}." + unit + "].min()",
    )
    return f"{{ {value} }}"


def _selector(name: str) -> str:
    """A Java regular expression for exactly `name`, spelled for a Groovy string.

    Hex escapes, because Nextflow trims a selector and reads a leading `!` as negation.
    """

    def escape(letter: re.Match[str]) -> str:
        code = ord(letter[0])
        return rf"\\x{code:02x}" if code < 0x100 else rf"\\x{{{code:x}}}"

    return re.sub(r"[^A-Za-z0-9_:-]", escape, name)
