"""What may differ between runs of one workflow, and how a quantity is expected to follow it."""

from collections.abc import Mapping, Sequence
from math import fsum
from typing import NamedTuple

from tracehub.estimates.methods.inputs import PastRun
from tracehub.estimates.methods.sizes import is_number
from tracehub.workflow.types import Metadata, Workflow

# No metadata key can hold a tab.
SIZE, INSTANCES, CORES = "\tsize", "\tinstances", "\tcores"
ALL_INPUTS, LARGEST_INPUTS = "\tall inputs", "\tlargest inputs"
SIZE_KEYS = ("input_bytes", "samples")
CAPACITY_KEYS = ("machine_count", "cluster_cores", "cluster_memory", "machine_cores", "machine_memory")
# Runs with another value of these did other work.
REFERENCE_KEYS = ("genome", "organism", "species", "reference")
# They name the workflow, or tell a config how to be written.
DESCRIPTIVE_KEYS = (
    "workflow",
    "memory_per_core",
    "cpus_per_task",
    "snakemake_version",
    "process_count",
    "memory_in_mib",
    "partial_peaks",
)
_MOST_KEYS = 16


class Exponent(NamedTuple):
    """A quantity goes as a covariate to this power: a prior, and bounds. A bound of 0 makes it monotone."""

    mean: float
    deviation: float
    least: float
    most: float

    @property
    def direction(self) -> int:
        return (self.least >= 0) - (self.most <= 0)


Exponents = Mapping[str, Exponent]

TIME_BY_SIZE = Exponent(0.9, 0.3, 0, 3)
MEMORY_BY_SIZE = Exponent(0.2, 0.3, 0, 3)
UNMOVED_BY_SIZE = Exponent(0, 0.3, 0, 3)
TIME_BY_MACHINES = Exponent(-0.6, 0.3, -1.1, 0)
UNMOVED_BY_MACHINES = Exponent(0, 0.2, -1.1, 0)
WHOLE_RUN: Exponents = {
    "input_bytes": Exponent(0.6, 0.3, 0.05, 1.5),
    ALL_INPUTS: Exponent(0.5, 0.3, 0.05, 1.5),
    LARGEST_INPUTS: Exponent(0.25, 0.3, 0, 1.5),
    "samples": Exponent(0.15, 0.3, 0, 1.2),
    INSTANCES: Exponent(0.25, 0.3, 0, 1.2),
    CORES: Exponent(-0.3, 0.3, -1, 0),
    "machine_count": Exponent(-0.4, 0.3, -1.1, 0),
    "cluster_cores": Exponent(-0.5, 0.3, -1.1, 0),
    "cluster_memory": Exponent(-0.1, 0.2, -1.1, 0),
    "machine_cores": Exponent(-0.4, 0.3, -1.1, 0),
    "machine_memory": Exponent(-0.1, 0.2, -1.1, 0),
}


def plan_covariates(workflow: Workflow) -> Metadata:
    """The same for all workflows with one fingerprint."""
    tasks = workflow.tasks
    instances = sum([task.instances for task in tasks])
    cores = [task.requested.cpu_cores for task in tasks if task.requested and task.requested.cpu_cores]
    if cores:
        return {INSTANCES: instances, CORES: fsum(cores) / len(cores)}
    # A bare DAG says nothing of how much will run.
    return {INSTANCES: instances} if instances > len(tasks) else {}


def input_covariates(workflow: Workflow) -> Metadata:
    """What the tasks read: the largest instances of those that fan out, which the rest wait for, and all."""
    columns = [[size or 0 for size in task.input_bytes] for task in workflow.tasks if task.input_bytes]
    amounts = {
        LARGEST_INPUTS: fsum(max(sizes) for sizes in columns if len(sizes) > 1),
        ALL_INPUTS: 0 if "input_bytes" in workflow.metadata else fsum(map(fsum, columns)),
    }
    return {key: amount for key, amount in amounts.items() if amount}


def with_the_same_settings(runs: list[PastRun], plan: Metadata) -> list[PastRun]:
    """Those that share the plan's free metadata, as far as two or more do."""
    for key in sorted(plan.keys() - {*SIZE_KEYS, *CAPACITY_KEYS}):
        same = [run for run in runs if run.metadata.get(key) == plan[key]]
        runs = same if len(same) > 1 else runs
    return runs


class CovariateMatch(NamedTuple):
    """A plan's covariates beside some runs'."""

    telling: tuple[tuple[str, bool], ...]  # those to scale by, and whether each is a number
    untried: tuple[str, ...]  # the runs had other values, and cannot show what this one does
    used: frozenset[str]  # those that were scaled by, or that the runs share with the plan


class RunCovariates:
    def __init__(self, runs: Sequence[Metadata]) -> None:
        self.runs = runs
        distinct = {id(run): run for run in runs}.values()
        self._values = {key: {run.get(key) for run in distinct} for key in set[str]().union(*distinct)}

    def is_far_below(self, plan: Metadata, factor: float) -> bool:
        """In a free number, which may be the user's own measure of size."""
        return any(
            value > factor * max(filter(is_number, self._values[key]), default=value) > 0
            for key, value in plan.items()
            if key in self._values
            and is_number(value)
            and key not in (*SIZE_KEYS, *CAPACITY_KEYS, *DESCRIPTIVE_KEYS)
        )

    def compare(self, plan: Metadata, exponents: Exponents) -> CovariateMatch:
        telling, untried, shared = list[str](), list[str](), list[str]()
        numeric = set()
        for key, value in plan.items():
            if key in DESCRIPTIVE_KEYS or (values := self._values.get(key)) is None:
                continue
            if is_number(value) and any(map(is_number, values)):
                numeric.add(key)
                has_slope = (key in exponents and exponents[key].mean) or len(values - {None}) > 1
                is_telling, is_label = has_slope and values != {value}, False
            else:
                # A new label on every run says nothing about the work.
                is_telling, is_label = value in values and len(values) > 1, 1 < len(values) == len(self.runs)
            if is_telling:
                telling.append(key)
            elif value in values:
                shared.append(key)
            elif not is_label:
                untried.append(key)
        # The best filled first, so that stray keys cannot crowd out the others.
        telling.sort(key=lambda key: (key not in exponents, None in self._values[key], key))
        kinds = tuple((key, key in numeric) for key in telling[:_MOST_KEYS])
        return CovariateMatch(kinds, tuple(untried), frozenset(telling[:_MOST_KEYS] + shared))
