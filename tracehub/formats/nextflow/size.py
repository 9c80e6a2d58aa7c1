"""A run's size: how many samples it had, and what the first tasks of each read."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from operator import itemgetter

from msgspec import Struct

from tracehub.formats.nextflow.executions import Execution
from tracehub.workflow.types import Metadata

# A trimmer reads its input up to 40 times over, through pipes. What reads far less than that did not read it.
_MOST_PASSES = 60
_MOST_TAG_SETS = 20


class _Process(Struct, gc=False):
    tags: frozenset[str]
    instances: int
    first_number: float
    last_number: float
    submitted: float
    first_end: float
    is_cached: bool
    read_bytes: float | None  # where each instance succeeded, and says what it read


def run_size(processes: Mapping[str, Sequence[Execution]], *, is_whole: bool) -> Metadata:
    """`processes` have their instances numbered. Of a run that is not whole, the first tasks may be."""
    summaries = sorted(map(_summary, processes.values()), key=lambda p: (p.first_number, p.submitted))
    per_sample = _per_sample(summaries)
    first = _first_side_by_side(per_sample)
    if not first or not (is_whole or (len(first) < len(per_sample) and _lacks_none_of(first, processes))):
        return {}
    samples = max(process.instances for process in first)
    reads = [process.read_bytes for process in first if process.instances == samples]
    known = [read for read in reads if read]
    if not known or (len(known) < len(reads) and not is_whole):
        return {"samples": samples}
    once = min(read for read in known if read * _MOST_PASSES >= max(known))
    return {"input_bytes": round(once), "samples": samples}


def _summary(executions: Sequence[Execution]) -> _Process:
    instances = len({execution.instance for execution in executions})
    reads = {e.instance: e.read_bytes for e in executions if e.outcome == "succeeded" and e.read_bytes}
    return _Process(
        tags=frozenset(filter(None, (execution.tag for execution in executions))),
        instances=instances,
        first_number=min(execution.number or 0 for execution in executions),
        last_number=max(execution.number or 0 for execution in executions if not execution.is_retry),
        submitted=min(execution.submitted or execution.start or math.inf for execution in executions),
        first_end=min(execution.end or math.inf for execution in executions),
        is_cached=any(execution.cached for execution in executions),
        read_bytes=sum(reads.values()) if len(reads) == instances else None,
    )


def _per_sample(processes: list[_Process]) -> list[_Process]:
    """A sample's tag recurs from process to process. The tags of a reference's files seldom do."""
    reach = Counter(tag for process in processes for tag in process.tags)
    # Several instances under one tag are the pieces of a sample.
    several = [p for p in processes if p.instances > 1 and len(p.tags) != 1]
    if alone := _of_the_only_sample(processes, several, reach):
        return alone
    counts = {p.instances for p in several if all(reach[tag] > 1 for tag in p.tags)}
    recurring = [process for process in several if process.instances in counts]
    # Only some samples pass through a step such as joining their files.
    shared = Counter(process.tags for process in recurring if _are_names(process.tags))
    usual = shared.most_common(_MOST_TAG_SETS)
    of_all = [
        p
        for p in recurring
        if not any(p.tags and p.tags < tags and shared[p.tags] <= uses for tags, uses in usual)
    ]
    return of_all or (several if len(several) == 1 else [])


def _of_the_only_sample(
    processes: list[_Process], several: list[_Process], reach: Counter[str]
) -> list[_Process]:
    """Where most processes bear one tag, which no other sample's stands beside, and it lasts to the end."""
    tag, count = max(reach.items(), key=itemgetter(1), default=("", 0))
    if 2 * count <= len(processes) or not _are_names({tag}) or any(tag in p.tags for p in several):
        return []
    alone = [p for p in processes if p.tags == {tag}]
    lasts = not several or alone[-1].first_number > several[0].first_number
    return [process for process in alone if process.instances == 1 and lasts]


def _are_names(tags: Set[str]) -> bool:
    """Nextflow numbers the tasks that have no tag, so `1` may be anything."""
    return not all(map(str.isdecimal, tags))


def _first_side_by_side(processes: list[_Process]) -> list[_Process]:
    """The earliest, and those that did not wait for it."""
    if not processes:
        return []
    # Numbers are given out as inputs arrive, and submissions wait for a free slot. A resumed run numbers anew.
    by_number = not any(process.is_cached for process in processes)
    lead = processes[0] if by_number else min(processes, key=lambda process: process.submitted)
    return [
        p
        for p in processes
        if p is lead
        or p.submitted < lead.first_end < math.inf
        or (by_number and p.first_number < lead.last_number)
    ]


def _lacks_none_of(first: list[_Process], processes: Mapping[str, Sequence[Execution]]) -> bool:
    """Whether the numbers run without a gap through the first tasks, and on to one that came after them."""
    numbers = {execution.number for executions in processes.values() for execution in executions}
    last = int(max(process.last_number for process in first))
    return 0 < last < len(numbers) and numbers >= set(range(1, last + 2))
