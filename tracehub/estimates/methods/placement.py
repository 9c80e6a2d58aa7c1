"""A plan's schedule on its cluster: what limits it, what other requests gain, and how it goes over time."""

from collections.abc import Sequence
from functools import cached_property
from math import inf
from typing import Literal

import numpy as np

from tracehub.estimates.methods.cluster import P50, ComputeCluster
from tracehub.estimates.methods.distribution import Floats, rounded
from tracehub.estimates.methods.schedule import Provision, Schedule
from tracehub.estimates.methods.workload import Workload
from tracehub.workflow.estimate import Span, Timeline
from tracehub.workflow.types import Metadata, Requested

# Multiples of the runtime on an unlimited cluster.
_CHAIN_BOUND, _ROOM_TO_SPARE = 1.1, 1.02
_NAMED_SHARE, _MOST_NAMED = 0.8, 5
_STEPS = 120


class Placement:
    def __init__(
        self, work: Workload, schedule: Schedule, cluster: ComputeCluster, metadata: Metadata
    ) -> None:
        self.work, self.cluster, self._schedule, self._metadata = work, cluster, schedule, metadata
        self._gain: tuple[Sequence[Requested], float] = (), 1

    @cached_property
    def _setting(self) -> Provision:
        return self.cluster.setting(self.work, self._metadata)

    @cached_property
    def _runtime(self) -> float:
        return self._schedule.runtime(self._setting)

    @cached_property
    def _unlimited(self) -> float:
        return self._schedule.runtime(Provision(latency=self._setting.latency, paces=self._setting.paces))

    @property
    def has_room_to_spare(self) -> bool:
        return self._runtime <= _ROOM_TO_SPARE * self._unlimited

    @cached_property
    def bottleneck(self) -> tuple[Literal["cores", "memory", "chain"], list[int]]:
        """And the tasks that take most of it, the largest first."""
        setting, loads = self._setting, self._schedule.loads
        if self._runtime <= _CHAIN_BOUND * self._unlimited:
            longest = [load.seconds.item(0) + setting.latency if load.instances else 0 for load in loads]
            path, shares = self._schedule.dag.longest_path(longest), np.zeros(len(loads))
            shares[path] = np.array(longest)[path]
            return "chain", _largest(shares)
        seconds = [
            load.instances
            and load.instances * (pace * load.seconds.sum() / len(load.seconds) + setting.latency)
            for load, pace in zip(loads, setting.paces, strict=True)
        ]
        cores, memory = np.minimum(np.array(setting.demands) / setting.capacity, 1).T * seconds
        return ("cores", _largest(cores)) if cores.sum() >= memory.sum() else ("memory", _largest(memory))

    def gain(self, requests: Sequence[Requested]) -> float:
        """The runtime with these requests, as a multiple of that with the plan's. Unknown ones are not replaced."""
        known, gain = self._gain
        if known != requests:
            pairs = zip(requests, self.work.knows_requests, strict=True)
            changed = [request if is_known else None for request, is_known in pairs]
            setting = self.cluster.setting(self.work, self._metadata, P50, changed)
            gain = self._schedule.runtime(setting) / self._runtime if self._runtime else 1
            self._gain = requests, gain
        return gain

    def timeline(self, ids: Sequence[str], runtime_s: float) -> Timeline | None:
        """Stretched to end at `runtime_s`."""
        if not (self._runtime and runtime_s):
            return None
        tasks, starts, ends, widths = np.array(self._schedule.batches(self._setting)).T
        tasks, capacity = tasks.astype(int), self._setting.capacity
        starts, ends = (each * runtime_s / self._runtime for each in (starts, ends))
        first, last = np.full(len(ids), inf), np.zeros(len(ids))
        np.minimum.at(first, tasks, starts)
        np.maximum.at(last, tasks, ends)
        spans = [
            Span(ids[at], rounded(first[at]), rounded(last[at]))
            for at in first.argsort(kind="stable")
            if last[at]
        ]
        bounds, step = np.linspace(0, runtime_s, _STEPS + 1, retstep=True)
        shares = np.diff(bounds[:, None].clip(starts, ends), axis=0) / step
        held = np.minimum(self.cluster.held(self.work), capacity)[tasks] * widths[:, None]
        cores, memory = (list(map(rounded, each)) for each in (shares @ held).T.tolist())
        return Timeline(
            spans, float(step), cores, memory, *[None if each == inf else each for each in capacity]
        )


def _largest(shares: Floats) -> list[int]:
    order = (-shares).argsort(kind="stable")
    count = shares[order].cumsum().searchsorted(_NAMED_SHARE * shares.sum()) + 1
    return order[: min(count, _MOST_NAMED)].tolist()
