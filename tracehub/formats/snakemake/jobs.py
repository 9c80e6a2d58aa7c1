"""Jobs as Snakemake's records describe them, and the edges between their rules."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from tracehub.formats import tables
from tracehub.workflow import limits
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import Outcome, Requested
from tracehub.workflow.units import MIB

MAX_JOBS = 500_000
_MOST_FOLDER_LEVELS = 20


class Measurement(Struct, gc=False):
    """One row of a benchmark file."""

    runtime_s: float
    cpu_time_s: float | None
    load_cores: float | None
    memory_peak: float | None


class Job(Struct, kw_only=True, gc=False):
    """One attempt at one job."""

    id: int = 0
    rule: str | None = None  # a log may lack it where the rule has a `message`
    inputs: list[str] = []
    outputs: list[str] = []
    wildcards: frozenset[str] = frozenset()
    benchmark: str | None = None
    requested: Requested | None = None  # `None` where no record gave the job's details
    start: float | None = None
    end: float | None = None
    queued: bool = False  # it went to a cluster, so `start` is only its submission
    outcome: Outcome | None = None
    input_bytes: float | None = None
    measurements: list[Measurement] = []


def amount(text: object) -> float | None:
    """`None` for `-`, `NA`, `<TBD>` and whatever else is no amount."""
    try:
        value = tables.number(str(text))
    except ValueError:
        return None
    return value if 0 <= value <= limits.MAX_NUMBER else None


def requested(threads: object, resources: Mapping[str, object]) -> Requested:
    """`mem_mb` is decimal, and `runtime` is in minutes. The Slurm executor lets `mem_mb_per_cpu` overrule."""
    cores = amount(threads) or 1.0
    units = {"mem_mb_per_cpu": 1e6 * cores, "mem_mb": 1e6, "mem_mib": MIB}
    memory = next(
        (size * unit for name, unit in units.items() if (size := amount(resources.get(name)))), None
    )
    minutes = amount(resources.get("runtime"))
    return Requested(cores, memory, minutes * 60 if minutes else None)


def listed(files: Iterable[str]) -> list[str]:
    """Files as the log lists them: between commas, and without a remark such as `(pipe)`."""
    parts = (part.strip() for file in files for part in file.split(", "))
    return [(part.endswith(")") and part.rpartition(" (")[0]) or part for part in parts if part != "<TBD>"]


def producer_of(file: str, producers: Mapping[str, str]) -> str | None:
    """The rule that wrote a file, or a folder that holds it."""
    for _ in range(_MOST_FOLDER_LEVELS):
        if not file or file in producers:
            break
        file = file.rpartition("/")[0]
    return producers.get(file) if file else None


def rule_edges(jobs: Sequence[Job]) -> Iterator[tuple[str, str]]:
    producers = {file: job.rule for job in reversed(jobs) for file in job.outputs if job.rule}
    for job in jobs:
        if job.rule:
            parents = (producer_of(file, producers) for file in job.inputs)
            yield from ((parent, job.rule) for parent in parents if parent)
            producers.update(dict.fromkeys(job.outputs, job.rule))


def rule_parents(rules: Sequence[str], edges: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Jobs form no cycle, but their rules can. It is cut in front of the rule that comes first in `rules`."""
    if len(rules) > limits.MAX_TASKS:
        raise InvalidWorkflow(f"more than the limit of {limits.MAX_TASKS:,} tasks")
    children: dict[str, list[str]] = {rule: [] for rule in rules}
    waiting = dict.fromkeys(rules, 0)
    for parent, child in dict.fromkeys(edges):
        if parent != child:
            children[parent].append(child)
            waiting[child] += 1
    parents: dict[str, list[str]] = {rule: [] for rule in rules}
    # Only once nothing is ready does a rule that still waits get its turn.
    ready = deque([*(rule for rule in rules if not waiting[rule]), *rules])
    while ready:
        rule = ready.popleft()
        if waiting.pop(rule, None) is None:
            continue
        for child in children[rule]:
            if child in waiting:
                parents[child].append(rule)
                waiting[child] -= 1
                if not waiting[child]:
                    ready.appendleft(child)
    return {rule: sorted(names) for rule, names in parents.items()}
