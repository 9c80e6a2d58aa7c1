"""The shared runs of one memory unit as arrays, in an order that depends only on their content."""

from array import array
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import nan

import msgspec
import numpy as np

from encoders.statistics import grouped_quantile, ranks_within
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.pooling import account_weights
from tracehub.estimates.methods.runtime.packed_plans import PackedPlans
from tracehub.estimates.methods.runtime.plans import Plans
from tracehub.estimates.methods.runtime.settings import Settings, freeze, plan_sizes, task_inputs
from tracehub.workflow.fingerprints import hash_to_int
from tracehub.workflow.types import Metadata

_VALIDATION_SHARE = 0.2
_STIR = np.int64(0x2545F4914F6CDD1D)


@dataclass
class Runs:
    plans: np.ndarray  # positions in the pool
    extras: np.ndarray  # positions in `Pool.extras`
    levels: np.ndarray  # NaN with no runtime
    starts: np.ndarray  # NaN where unknown
    accounts: np.ndarray
    workspaces: np.ndarray
    configurations: np.ndarray  # a hash of the plan and its metadata

    def __len__(self) -> int:
        return len(self.plans)

    def __getitem__(self, chosen: np.ndarray) -> "Runs":
        return Runs(*[getattr(self, column.name)[chosen] for column in fields(self)])

    @cached_property
    def timed(self) -> "Runs":
        return self[~np.isnan(self.levels)]

    @cached_property
    def weights(self) -> np.ndarray:
        return account_weights(self.accounts, self.plans)

    @property
    def hashes(self) -> np.ndarray:
        """The same in any pool."""
        return (self.configurations * _STIR + self.starts.view(np.int64)) * _STIR + self.levels.view(np.int64)

    def lateness(self, groups: np.ndarray) -> np.ndarray:
        """From 0 to 1 within each group by start, or with no start by a lot that repeats draw together."""
        dated = ~np.isnan(self.starts)
        lateness = (self.configurations.view(np.uint64) >> 11) / 2**53
        lateness[dated] = ranks_within(groups[dated], self.starts[dated])
        return lateness

    def medians(self, groups: np.ndarray, count: int) -> np.ndarray:
        """Of timed runs, by group: the median of its accounts' medians, or NaN."""
        accounts = np.unique(self.accounts, return_inverse=True)[1]
        _, firsts, pairs = np.unique(groups * len(self) + accounts, return_index=True, return_inverse=True)
        of_accounts = grouped_quantile(self.levels, pairs, len(firsts), np.ones(len(self)))
        weights = np.bincount(pairs, account_weights(accounts, groups)).round(6)
        return grouped_quantile(of_accounts, groups[firsts], count, weights)


@dataclass
class Pool:
    fingerprints: np.ndarray
    engines: list[str]
    plan_engines: np.ndarray  # positions in `engines`
    plans: Plans
    sizes: list[Metadata]
    extras: list[Metadata]  # metadata, and what the tasks read
    runs: Runs

    def settings(self, runs: Runs) -> list[Settings]:
        pairs = zip(runs.plans.tolist(), runs.extras.tolist(), strict=True)
        return [freeze(self.sizes[plan], self.extras[extra]) for plan, extra in pairs]

    def validation(self) -> np.ndarray:
        """Which runs are the newest of their engine and workspace."""
        workspaces = np.unique(self.runs.workspaces, return_inverse=True)[1]
        sources = (self.plan_engines[self.runs.plans] * len(self.runs) + workspaces) * 2
        timed = ~np.isnan(self.runs.levels)
        return timed & (self.runs.lateness(sources + timed) > 1 - _VALIDATION_SHARE)

    def of_engine(self, engine: int, chosen: np.ndarray | bool = True) -> "Pool":
        return self.of_runs(chosen & (self.plan_engines[self.runs.plans] == engine))

    def of_runs(self, chosen: np.ndarray) -> "Pool":
        """With only the plans that these runs have."""
        runs = self.runs[chosen]
        plans, runs.plans = np.unique(runs.plans, return_inverse=True)
        return replace(
            self,
            fingerprints=self.fingerprints[plans],
            plan_engines=self.plan_engines[plans],
            plans=self.plans.take(plans),
            sizes=[self.sizes[plan] for plan in plans.tolist()],
            runs=runs,
        )


class PoolBuilder:
    def __init__(self, packed: PackedPlans | None = None) -> None:
        self._packed = packed or PackedPlans()
        self._plans: dict[int, int] = {}
        self._engines: list[str] = []
        self._sizes: list[Metadata] = []
        self._extras: dict[bytes, int] = {b"{}": 0}
        self._numbers = array("q")
        self._times = array("d")

    def add(self, run: TrainingRun) -> None:
        workflow = run.workflow
        plan = self._plans.setdefault(run.plan, len(self._plans))
        if plan == len(self._engines):
            self._packed.add(run)
            self._engines.append(workflow.engine.lower())
            self._sizes.append(plan_sizes(workflow))
        extra = msgspec.json.encode(
            workflow.metadata | task_inputs(workflow, workflow.metadata), order="sorted"
        )
        self._numbers.extend(
            (plan, self._extras.setdefault(extra, len(self._extras)), run.account, run.workspace)
        )
        self._times.extend(
            [nan if time is None else time for time in (workflow.full_runtime_s, workflow.start_time)]
        )

    def build(self) -> Pool:
        fingerprints = np.array(list(self._plans))
        order = fingerprints.argsort()
        engines, plan_engines = np.unique(self._engines, return_inverse=True)
        plans, extras, accounts, workspaces = np.array(self._numbers).reshape(-1, 4).T
        runtimes, starts = np.array(self._times).reshape(-1, 2).T
        extra_hashes = np.array([hash_to_int([extra]) for extra in self._extras])
        configurations = (fingerprints[plans] ^ extra_hashes[extras]) * _STIR
        runs = Runs(
            order.argsort()[plans], extras, np.log1p(runtimes), starts, accounts, workspaces, configurations
        )
        return Pool(
            fingerprints[order],
            engines.tolist(),
            plan_engines[order],
            Plans.of_many(self._packed.graphs(fingerprints[order])),
            [self._sizes[plan] for plan in order.tolist()],
            [msgspec.json.decode(extra) for extra in self._extras],
            runs[np.lexsort((workspaces, accounts, runs.levels, starts, configurations))],
        )
