"""Jobs as Snakemake's records describe them, and the edges between their rules."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from tracehub.formats import tables
from tracehub.formats.gres import gpus_in_gres, gpus_in_options
from tracehub.workflow import limits
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import Metadata, Outcome, Requested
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
    has_details_hidden: bool = False  # its request is a benchmark's, and its files are unknown
    start: float | None = None
    end: float | None = None
    queued: bool = False  # it went to a cluster, so `start` is only its submission
    slurm_id: str | None = None
    outcome: Outcome | None = None
    input_bytes: float | None = None
    input_sizes: dict[str, float] = {}  # of those inputs whose bytes are known
    facts: Metadata = {}  # what an extended benchmark shows of the whole run
    measurements: list[Measurement] = []

    @property
    def has_known_files(self) -> bool:
        return bool(self.rule and (self.outputs or self.requested) and not self.has_details_hidden)


def amount(text: object) -> float | None:
    """`None` for `-`, `NA`, `<TBD>` and whatever else is no amount."""
    try:
        value = tables.number(str(text))
    except ValueError:
        return None
    return value if 0 <= value <= limits.MAX_NUMBER else None


def requested(threads: object, resources: Mapping[str, object], *, is_local: bool = False) -> Requested:
    """`mem_mb` is decimal, and `runtime` is in minutes.

    The Slurm executor lets `cpus_per_task` overrule the threads, and `mem_mb_per_cpu` the memory.
    """
    cores = (None if is_local else amount(resources.get("cpus_per_task"))) or amount(threads) or 1.0
    units = {"mem_mb_per_cpu": 1e6 * cores, "mem_mb": 1e6, "mem_mib": MIB}
    memory = next(
        (size * unit for name, unit in units.items() if (size := amount(resources.get(name)))), None
    )
    minutes = amount(resources.get("runtime"))
    return Requested(cores, memory, minutes * 60 if minutes else None, _gpus(resources))


def _gpus(resources: Mapping[str, object]) -> float | None:
    counts = (amount(resources[name]) for name in ("gpu", "gpus", "nvidia_gpu") if name in resources)
    gres, options = (str(resources.get(name, "")) for name in ("gres", "slurm_extra"))
    return next(filter(None, counts), None) or gpus_in_gres(gres) or gpus_in_options(options)


def settings_used(resources: Mapping[str, object]) -> Metadata:
    """Which of the Slurm executor's resources a profile has to set, as they overrule the usual ones."""
    names = {"mem_mb_per_cpu": "memory_per_core", "cpus_per_task": "cpus_per_task"}
    return {key: True for name, key in names.items() if name in resources and amount(resources[name])}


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
