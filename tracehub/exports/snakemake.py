"""A Snakemake profile."""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from tracehub.exports.settings import ATTEMPTS, MINUTE, RETRY_POLICY, Setting, Steps

FILENAME = "config.yaml"
_MEGABYTE = 10**6


def lines(settings: list[Setting]) -> Iterator[str]:
    yield f"# Resources recommended by TraceHub. Save this as profiles/tracehub/{FILENAME} and run:"
    yield "#   snakemake --workflow-profile profiles/tracehub"
    yield f"# {RETRY_POLICY}"
    yield f"retries: {ATTEMPTS - 1}"
    settings = [_without_mere_requests(setting) for setting in settings]
    rules = [setting for setting in settings if setting.changes and _addressable(setting.name)]
    if threads := [f"  {_key(rule)}: {rule.cores.steps(1).first}" for rule in rules if rule.cores]:
        yield from ("", "set-threads:", *threads)
    yield ""
    if any(rule.memory or rule.time for rule in rules):
        yield "set-resources:"
    for setting in settings:
        yield from (f"  # {note}" for note in setting.notes)
        if not _addressable(setting.name):
            yield "  # A profile cannot name this rule: set its resources in the Snakefile."
        elif setting.changes and (setting.memory or setting.time):
            yield f"  {_key(setting)}:"
            if setting.memory:
                megabytes = _growing(setting.memory.steps(_MEGABYTE))
                yield f'    mem_mb: "{megabytes}"'
                if setting.memory_per_core:
                    # Where a rule has both, the Slurm executor reads only this.
                    yield f'    mem_mb_per_cpu: "({megabytes}) // threads"'
            if setting.time:
                yield f'    runtime: "{_growing(setting.time.steps(MINUTE))}"'


def _without_mere_requests(setting: Setting) -> Setting:
    """A log shows only what a rule's expression came to, with its threads scaled down to `--cores`."""
    cores, memory = (
        None if amount and amount.is_only_the_request else amount
        for amount in (setting.cores, setting.memory)
    )
    # Memory that follows the threads would shrink with them.
    return replace(setting, cores=cores, memory=setting.memory if setting.memory_per_core else memory)


def _addressable(name: str) -> bool:
    # Snakemake turns each entry into a command-line word, RULE:RESOURCE=VALUE.
    return name.isprintable() and not name.startswith("-") and ":" not in name and "=" not in name


def _key(setting: Setting) -> str:
    # Always quoted, or YAML would read a rule called `on` or `null` as no text at all.
    return json.dumps(setting.name, ensure_ascii=False)


def _growing(steps: Steps) -> str:
    return steps.formula(
        growing="{first} * attempt",
        floored="max({value}, {floor}) if attempt > 1 else {first}",
        capped="min({value}, {cap})",
    )
