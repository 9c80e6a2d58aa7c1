"""What a plan's past runs show about machines, and what a choice of them must take on trust."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from math import isclose
from typing import NamedTuple

from tracehub.estimates.methods.cluster import CLUSTER_KEYS, MACHINE_KEYS
from tracehub.estimates.methods.covariates import DESCRIPTIVE_KEYS, SIZE_KEYS
from tracehub.estimates.methods.machine_runtimes import MachineRuntime
from tracehub.estimates.methods.sizes import amount, is_number
from tracehub.workflow.cost import Machine
from tracehub.workflow.types import Metadata, MetadataValue

# Those that each choice sets anew.
CHOSEN_KEYS = ("machine_type", "machine_count", *MACHINE_KEYS, *CLUSTER_KEYS)


class MachineSupport(IntEnum):
    SHOWN = 0
    ASSUMED = 1  # it is recommended only where no choice that is shown will do
    NONE = 2  # its runtime does not follow the choice, so it is never recommended


class Caveat(NamedTuple):
    support: MachineSupport
    text: str


class MachineEvidence:
    def __init__(self, runs: Sequence[Metadata]) -> None:
        self._types = {
            str(run["machine_type"]).casefold(): run["machine_type"] for run in runs if "machine_type" in run
        }
        self.counts = sorted({int(count) for run in runs if (count := amount(run, "machine_count"))})
        self._clusters: dict[tuple, list[Metadata]] = defaultdict(list)
        for run in runs:
            if "machine_type" in run or "machine_count" in run:
                self._clusters[run.get("machine_type"), amount(run, "machine_count")].append(run)

    def spelled(self, machine_type: str) -> str:
        """As the runs have it, whatever the table's letter case."""
        return str(self._types.get(machine_type.casefold(), machine_type))

    def follows_from_machines(self, key: str) -> bool:
        """Whether the runs had one value for each type and count, and not by chance. Total slots are such a key."""
        if key in (*CHOSEN_KEYS, *SIZE_KEYS, *DESCRIPTIVE_KEYS):
            return False
        runs = {
            cluster: having
            for cluster, all_runs in self._clusters.items()
            if (having := [run for run in all_runs if key in run])
        }
        values = {cluster: its[0][key] for cluster, its in runs.items()}
        if len(set(values.values())) < 2 or any(
            run[key] != values[each] for each in runs for run in runs[each]
        ):
            return False
        held_while_others_varied = sum(any(run != its[0] for run in its) for its in runs.values())
        return 2 * held_while_others_varied > len(runs) or _is_proportional(values)

    def caveats(
        self, machine: Machine, count: int, answer: MachineRuntime, *, one_job: bool
    ) -> Iterator[Caveat]:
        by_cores = answer.is_scheduled and machine.cores
        if machine.machine_type.casefold() not in self._types:
            if by_cores:
                text = "No run is known to have used this type, so its cores are taken to be as fast as the runs' were."
                yield Caveat(MachineSupport.SHOWN, text)
            else:
                text = "No run is known to have used this type, so it is taken to be like the runs' machines."
                yield Caveat(MachineSupport.ASSUMED, text)
        if by_cores or (self.counts and self.counts[0] <= count <= self.counts[-1]):
            return
        if self.counts and "machine_count" in answer.used:
            if not answer.is_scheduled:
                had = " to ".join(f"{each:,}" for each in sorted({self.counts[0], self.counts[-1]}))
                yield Caveat(
                    MachineSupport.ASSUMED,
                    f"The runs had a machine_count of {had}, so this one is extrapolated.",
                )
        elif one_job and count == 1:
            yield Caveat(
                MachineSupport.ASSUMED,
                "No run gives its machine_count, so the job is taken to use one machine.",
            )
        else:
            remedy = "add cores and memory to the table, or " if answer.is_scheduled else ""
            text = f"Nothing shows what the number of machines changes: {remedy}upload runs with their machine_count."
            yield Caveat(MachineSupport.NONE, text)


def _is_proportional(values: dict[tuple, MetadataValue]) -> bool:
    """To the count, within each type."""
    shares = defaultdict(list)
    for (machine_type, count), value in values.items():
        if not (count and is_number(value)):
            return False
        shares[machine_type].append(value / count)
    return any(len(each) > 1 for each in shares.values()) and all(
        isclose(min(each), max(each), rel_tol=0.02) for each in shares.values()
    )
