"""What a plan runs on: the capacity that its metadata states and, for the rest, a cluster like a past run's."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from tracehub.estimates.methods.capacity import held_by
from tracehub.estimates.methods.schedule import UNLIMITED, Provision, Resources, Schedule, packed
from tracehub.estimates.methods.workload import Workload
from tracehub.workflow.metadata_values import amount
from tracehub.workflow.types import Metadata, Requested

CLUSTER_KEYS, MACHINE_KEYS = ("cluster_cores", "cluster_memory"), ("machine_cores", "machine_memory")
P10, P50, P90 = range(3)
# Times what a run held, where it never waited: for p10, p50 and p90 of the runtime.
_UNSEEN_ROOM = 8, 2, 1


def stated(metadata: Metadata, keys: Sequence[str]) -> Resources:
    return Resources(*[amount(metadata, key) or inf for key in keys])


def stated_capacity(metadata: Metadata, usual_machines: float | None = None) -> Resources:
    """The cluster's, or that of its machines where that is less."""
    count = amount(metadata, "machine_count") or usual_machines or inf
    pairs = zip(stated(metadata, CLUSTER_KEYS), stated(metadata, MACHINE_KEYS), strict=True)
    return Resources(*[min(whole, count * each) for whole, each in pairs])


class ComputeCluster(NamedTuple):
    """What one past run ran on."""

    demands: Sequence[Resources]  # what an instance of each planned task held there
    capacity: Resources = UNLIMITED
    is_seen: bool = False  # otherwise the run never waited, and there may be more
    metadata: Metadata = {}
    latency: float = 0
    factor: float = 1  # what the schedule still misses
    idle_s: float = 0  # while no task runs, on any cluster

    def runtime(self, work: Workload, schedule: Schedule, plan: Metadata, quantile: int = P50) -> float:
        return self.idle_s + self.factor * schedule.runtime(self.setting(work, plan, quantile))

    def setting(
        self, work: Workload, plan: Metadata, quantile: int = P50, requests: Sequence[Requested | None] = ()
    ) -> Provision:
        """Under the plan's metadata, and with other `requests` than the plan's own."""
        demands, paces = self.held(work, requests), work.paces[quantile]
        if min(machine := stated(self.metadata | plan, MACHINE_KEYS)) < inf:
            demands = tuple(packed(each, machine) for each in demands)
        # An instance on fewer cores than it keeps busy takes longer.
        if (most := min(machine.cores, stated(plan, CLUSTER_KEYS).cores)) < max(work.busy_cores):
            paces = tuple(
                pace * max(busy / most, 1) for pace, busy in zip(paces, work.busy_cores, strict=True)
            )
        return Provision(self._capacity_for(plan, quantile), demands, self.latency, paces)

    def held(self, work: Workload, requests: Sequence[Requested | None] = ()) -> tuple[Resources, ...]:
        """By an instance of each task."""
        requests = requests or [task.requested for task in work.plan.workflow.tasks]
        demands = tuple(map(held_by, requests, self.demands))
        if self.capacity.memory < inf:
            return demands
        # With no request, what an instance uses must still fit.
        pairs = zip(demands, work.used_memory, strict=True)
        return tuple(each if each.memory else Resources(each.cores, used) for each, used in pairs)

    def keys_used(self, plan: Metadata) -> set[str]:
        follows_machines = "machine_count" in self.metadata and min(self.capacity) < inf
        has_machines = follows_machines or any(key in plan for key in MACHINE_KEYS)
        return {*CLUSTER_KEYS, *MACHINE_KEYS, *["machine_count"] * has_machines}

    def _capacity_for(self, plan: Metadata, quantile: int) -> Resources:
        machines, its_machines = (amount(each, "machine_count") for each in (plan, self.metadata))
        wanted, its = stated_capacity(plan, its_machines), stated_capacity(self.metadata)
        growth = machines / its_machines if machines and its_machines else 1
        growth *= 1 if self.is_seen else _UNSEEN_ROOM[quantile]
        cores, memory = self.capacity
        # A run that queued below its stated capacity had only a part of it, and so will the next.
        is_comparable = self.is_seen and all(
            new == inf or old < inf for new, old in zip(wanted, its, strict=True)
        )
        if wanted.cores == inf:
            cores *= growth
        elif is_comparable:
            growth = wanted.cores / its.cores
            cores = cores * growth if cores < inf else wanted.cores
        else:
            # Memory that nobody stated limits nothing or, at worst, goes with the cores.
            growth = wanted.cores / cores if quantile == P90 and self.is_seen and cores < inf else inf
            cores = wanted.cores
        if wanted.memory == inf:
            return Resources(cores, memory * growth)
        share = memory / its.memory if is_comparable and memory < inf else 1
        return Resources(cores, wanted.memory * share)
