"""A Nextflow config, in the subset of Groovy that its strict syntax allows."""

import re
from collections.abc import Iterator

from tracehub.exports.amounts import ATTEMPTS, Amount, Unit
from tracehub.exports.by_tool import ANY_SCOPE, ToolPlan
from tracehub.exports.settings import (
    MINUTE,
    RETRY_POLICY,
    Answers,
    Caps,
    Setting,
    Sizing,
    comments,
    is_set,
    sizing_for,
)
from tracehub.workflow.units import MIB

FILENAME = "tracehub.config"

_MEGABYTE = Unit(MIB)  # Nextflow's MB is 1,024 KB
_DIRECTIVES = {"cores": "cpus", "memory": "memory", "time": "time"}
# Whether the strategy is 'retry', or the closure from this file. `task.errorStrategy` would evaluate a closure
# before the task has an exit status, and cache the result. `task.target` holds the directives as written.
_RETRIED = (
    "(task.target?.errorStrategy instanceof Closure"
    " ? task.target.errorStrategy.thisObject == task.target.{directive}.thisObject"
    " : (task.target?.errorStrategy ?: 'retry') ==~ '(?i)retry')"
)
_IGNORES_ALL = (
    "Warning: Several processes failed, and the run ignored them all. That may be the pipeline's "
    "default, so it keeps its errorStrategy and nothing is cut. A run without failures can be sized."
)
_BY_TOOL = (
    "A block selects its process in any named workflow. One that your version lacks only draws a warning."
)
_TITLE = "Resources recommended by TraceHub."
# Nextflow parses each config file alone and merges them, so a default replaces the pipeline's unseen. This has
# its own parser read the other files again. Our first attempt was an extra one, so it does not count.
_PIPELINES_DEFAULT = f"""\
        try {{
            def files = workflow.configFiles.findAll {{ path -> !path.text.startsWith('// {_TITLE}') }}
            def builder = workflow.getClass().getClassLoader().loadClass('nextflow.config.ConfigBuilder')
            def theirs = builder.newInstance().setBaseDir(workflow.projectDir).setProfile(workflow.profile)
                .buildGivenFiles(files).process
            def retries = (theirs.maxRetries ?: 1) as Integer
            def failed = [
                process: task.process, attempt: task.attempt - 1, exitStatus: task.exitStatus, maxRetries: retries
            ]
            def strategy = theirs.errorStrategy instanceof Closure
                ? [task: failed, params: params, maxRetries: retries].with(theirs.errorStrategy)
                : theirs.errorStrategy
            if (strategy ==~ '(?i)ignore') {{
                return 'ignore'
            }}
            if (strategy ==~ '(?i)retry' && failed.attempt <= retries) {{
                task.put('maxRetries', task.attempt)
                return 'retry'
            }}
        }}
        catch (Exception cause) {{
            System.err.println('{FILENAME}: the errorStrategy of the pipeline could not be read: ' + cause)
        }}"""
_OUT_OF_TIME = 140  # SIGUSR2, which Nextflow has the scheduler send before the time limit


def size(answers: Answers, caps: Caps) -> Sizing:
    sizing = sizing_for(answers, caps, _MEGABYTE)
    ignores_all = _may_ignore_all(sizing)
    if ignores_all:
        sizing.warnings.append(_IGNORES_ALL)
    for setting in sizing.settings:
        if setting.failures == "ignored":
            setting.notes.append("The pipeline ignores its failures, so nothing is cut.")
        if setting.failures == "ignored" or ignores_all:
            _uncut(setting)
    _protect_aliases(sizing.settings)
    return sizing


def lines(sizing: Sizing) -> Iterator[str]:
    usage = f"{_TITLE} Use them with: nextflow run PIPELINE -c {FILENAME}"
    undoing = "To give a process its own requests back, delete its block."
    yield from comments("//", [usage, *sizing.warnings, RETRY_POLICY, *sizing.bounds(), undoing])
    if any(map(_selects_by_tool, sizing.settings)):
        yield from comments("//", [_BY_TOOL])
    yield "process {"
    if any(setting.changes for setting in sizing.settings) and not _may_ignore_all(sizing):
        yield from _default_strategy(sizing)
    for setting in sizing.settings:
        yield ""
        yield from comments("    //", setting.notes)
        if setting.changes:
            yield from _block(setting)
    yield "}"


def _may_ignore_all(sizing: Sizing) -> bool:
    """The run hints that the pipeline's default is 'ignore', which is then not put at risk."""
    return sum(setting.failures == "ignored" for setting in sizing.settings) > 1


def _uncut(setting: Setting) -> None:
    """Where a pipeline ignores failures, it would drop a killed task without a word."""
    for field in _DIRECTIVES:
        amount = getattr(setting, field)
        if amount and not amount.requested:
            setattr(setting, field, None)
        elif amount and amount.first <= amount.requested:
            amount.first = min(amount.requested, amount.ceiling or amount.requested)
            amount.kept = amount.first == amount.requested


def _protect_aliases(settings: list[Setting]) -> None:
    """A bare name also selects that process in every subworkflow and under every alias.

    A run does not say what is an alias, so a process that has the name within its own is taken for one. It gets
    a block with its own request, which overrules the bare one. Where that is unknown, the bare block gives way.
    """
    by_word: dict[str, list[Setting]] = {}
    for setting in settings:
        for word in set(_words(setting)):
            by_word.setdefault(word, []).append(setting)
    for bare in sorted(settings, key=lambda setting: len(setting.name)):
        if ":" in bare.name or not bare.changes:
            continue
        aliases = [
            other
            for other in min((by_word[word] for word in _words(bare)), key=len)
            if other is not bare and f"_{bare.name}_" in f"_{'_'.join(_words(other))}_"
        ]
        for field, directive in _DIRECTIVES.items():
            theirs = [getattr(alias, field) for alias in aliases]
            if is_set(getattr(bare, field)) and all(theirs):
                for amount in theirs:
                    amount.kept = False
            elif is_set(getattr(bare, field)):
                setattr(bare, field, None)
                bare.notes.append(f"No {directive}: it would also apply to an alias or a namesake.")


def _words(setting: Setting) -> list[str]:
    return setting.name.rpartition(":")[2].split("_")


def _default_strategy(sizing: Sizing) -> Iterator[str]:
    """Outside the blocks, as Nextflow gives a default only to a process that has no strategy of its own."""
    ignored = "|".join(_selector(setting) for setting in sizing.settings if setting.failures == "ignored")
    last = f"(task.process ==~ '{ignored}' ? 'ignore' : 'finish')" if ignored else "'finish'"
    yield "    // A process with an errorStrategy of its own keeps it, and is cut only if that is 'retry'."
    yield "    errorStrategy = {"
    yield f"        if (task.attempt == 1 || (task.attempt < {ATTEMPTS}{_worth_retrying(sizing)})) {{"
    yield from ("            return 'retry'", "        }")
    yield "        // After these retries, a failure that the pipeline's own default ignores or retries still is."
    yield _PIPELINES_DEFAULT
    yield f"        return {last}"
    yield "    }"
    yield f"    maxRetries = {ATTEMPTS - 1}"


def _worth_retrying(sizing: Sizing) -> str:
    """Every failure has one retry, as a tool that sizes itself from task.memory dies with a status of its own.

    More follow for a kill, until what ran out has reached its bound.
    """
    caps, granted = sizing.caps, sizing.granted
    memory, time = caps.memory or granted.memory, caps.runtime_s or granted.runtime_s
    more_memory = f"task.memory < {int(memory // MIB)}.MB" if memory else "true"
    more_time = f"task.time < {int(time // MINUTE)}.m" if time else "true"
    can_grow = f"(task.exitStatus == {_OUT_OF_TIME} ? {more_time} : {more_memory})" if memory or time else ""
    if any(
        setting.failures == "retried" or (setting.memory and not setting.memory.floor)
        for setting in sizing.settings
    ):
        return can_grow and f" && (task.exitStatus in (0..127) || {can_grow})"
    return " && !(task.exitStatus in (0..127))" + (can_grow and f" && {can_grow}")


def _block(setting: Setting) -> Iterator[str]:
    name = _selector(setting)
    # An alias that the run does not show has the same directives as the process, so it gets the old request.
    itself = [] if ":" in setting.name else [f"task.process ==~ '{name}'"]
    yield f"    withName: '{name}' {{"
    if (cores := setting.cores) and not cores.kept:
        if itself and cores.floor > cores.first:
            yield f"        cpus = {{ {itself[0]} ? {cores.first} : {cores.floor} }}"
        else:
            yield f"        cpus = {cores.first}"
    for directive, amount, unit in (("memory", setting.memory, "MB"), ("time", setting.time, "m")):
        if amount and not amount.kept:
            may_cut = [*itself, _RETRIED.format(directive=directive)]
            yield f"        {directive} = {{ {_growing(amount, unit, may_cut)} }}"
    yield "    }"


def _growing(amount: Amount, unit: str, may_cut: list[str]) -> str:
    """Where it may not cut, a task starts with its old request or, if that is unknown, the last attempt's."""
    condition = " && ".join(may_cut)
    factor = "task.attempt" if amount.floor else f"({condition} ? task.attempt : {ATTEMPTS})"
    value = f"{amount.first}.{unit} * {factor}"
    if amount.floor > amount.first:
        value = f"[{value}, {amount.floor}.{unit}].max()"
    if amount.ceiling:
        value = f"[{value}, {amount.ceiling}.{unit}].min()"
    if amount.floor > amount.first:
        value = f"task.attempt == 1 && {condition} ? {amount.first}.{unit} : {value}"
    return value


def _selects_by_tool(setting: Setting) -> bool:
    return isinstance(setting.plan, ToolPlan) and setting.name.startswith(ANY_SCOPE)


def _selector(setting: Setting) -> str:
    """Only a qualified name has a colon, and it ends in the alias. So no alias is selected by its module's name."""
    if _selects_by_tool(setting):
        return ".*:" + _pattern(setting.name.removeprefix(ANY_SCOPE))
    return _pattern(setting.name)


def _pattern(name: str) -> str:
    """A Java regular expression for exactly `name`, spelled for a Groovy string.

    Hex escapes, because Nextflow trims a selector and reads a leading `!` as negation.
    """

    def escape(letter: re.Match[str]) -> str:
        code = ord(letter[0])
        return rf"\\x{code:02x}" if code < 0x100 else rf"\\x{{{code:x}}}"

    return re.sub(r"[^A-Za-z0-9_:-]", escape, name)
