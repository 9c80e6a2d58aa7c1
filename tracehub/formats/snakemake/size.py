"""A run's size, from the files that its jobs read and none wrote."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tracehub.formats.snakemake.jobs import Job, producer_of
from tracehub.workflow.types import Metadata

# A file's bytes by its path from the working directory, where it is at hand.
SizeOf = Callable[[str], float | None]


def add_input_sizes(jobs: Sequence[Job], size_of: SizeOf, *, planned: bool) -> None:
    """For jobs that no extended benchmark describes. What a plan is yet to write has no size."""
    stale = {file: "job" for job in jobs for file in job.outputs if planned}
    for job in jobs:
        if job.input_bytes is None:
            sizes = {file: size_of(file) for file in job.inputs if producer_of(file, stale) is None}
            job.input_sizes = {file: size for file, size in sizes.items() if size is not None}
            if job.outputs and job.inputs and len(job.input_sizes) == len(set(job.inputs)):
                job.input_bytes = sum(job.input_sizes.values())


def run_size(jobs: Sequence[Job], is_generated: Callable[[str], bool]) -> Metadata:
    """`is_generated` tells whether some earlier run wrote a file. A run that builds on such has no size."""
    written = {file: "job" for job in jobs for file in job.outputs}
    by_rule: dict[str | None, set[frozenset[str]]] = defaultdict(set)
    for job in jobs:
        by_rule[job.rule].add(frozenset(file for file in job.inputs if producer_of(file, written) is None))
    read = _union(_union(inputs) for inputs in by_rule.values())
    # What each of a rule's jobs reads is a reference, and does not grow with the samples.
    common = {rule: frozenset.intersection(*inputs) for rule, inputs in by_rule.items()}
    samples = [{own for each in inputs if (own := each - common[rule])} for rule, inputs in by_rule.items()]
    references = _union(common[rule] for rule, inputs in by_rule.items() if len(inputs) > 1)
    if any(map(is_generated, read - references)):
        return {}
    facts: Metadata = {}
    files = _union(map(_union, samples))
    if files:
        # One rule may take a sample's files one by one, and another all of them together.
        facts["samples"] = len(max(samples, key=lambda groups: (len(_union(groups)), -len(groups))))
    sizes = {file: size for job in jobs for file, size in job.input_sizes.items()}
    if (
        (counted := files or read)
        and counted <= sizes.keys()
        and (total := sum(map(sizes.__getitem__, counted)))
    ):
        facts["input_bytes"] = round(total)
    return facts


def _union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*sets)
