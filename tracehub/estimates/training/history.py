"""One engine's shared runs as arrays, in an order that depends only on their content."""

from array import array
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import nan

import msgspec
import numpy as np

from encoders.gbdt import BoostedTrees
from encoders.runtime.metadata_effect import MetadataEffect
from encoders.runtime.model import TrainingSet
from encoders.statistics import grouped_quantile, ranks_within
from tracehub.estimates.learned.plans import PackedPlans, Plans, traits
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.pooling import account_weights
from tracehub.workflow.fingerprints import hash_to_int
from tracehub.workflow.types import Metadata

_STIR = np.int64(0x2545F4914F6CDD1D)
# Accounts with fewer runs set no limit for the others, and it takes three to tell which one is wrong.
_LEAST_RUNS_OF_A_PEER, _LEAST_PEERS = 20, 3
_MOST_RUNS_TO_COMPARE = 20_000
_DISSENT, _LEAST_DISSENT = 3, np.log(3)  # in the median account's errors, and in logarithms


@dataclass
class Runs:
    plans: np.ndarray  # positions in `TrainingRuns.plans`
    metadata: np.ndarray  # of dicts
    log_runtimes: np.ndarray  # NaN with no runtime
    starts: np.ndarray  # NaN where unknown
    accounts: np.ndarray
    workspaces: np.ndarray
    configurations: np.ndarray  # a hash of the plan and its metadata
    hashes: np.ndarray  # of the run, the same in any refresh

    def __len__(self) -> int:
        return len(self.plans)

    def __getitem__(self, chosen: np.ndarray) -> "Runs":
        return Runs(*[getattr(self, column.name)[chosen] for column in fields(self)])

    @cached_property
    def timed(self) -> "Runs":
        return self[~np.isnan(self.log_runtimes)]

    @cached_property
    def weights(self) -> np.ndarray:
        """No account outweighs the others, by repeating one plan or by sending many."""
        weights = account_weights(self.accounts, self.plans)
        return (
            np.minimum(weights, account_weights(self.accounts, self.of_peers))
            if self.of_peers.any()
            else weights
        )

    @cached_property
    def of_peers(self) -> np.ndarray:
        _, accounts, counts = np.unique(self.accounts, return_inverse=True, return_counts=True)
        peers = counts >= _LEAST_RUNS_OF_A_PEER
        return peers[accounts] & (peers.sum() >= _LEAST_PEERS)

    def quantiles(self, values: np.ndarray, groups: np.ndarray, count: int, share: float = 0.5) -> np.ndarray:
        """By group, or NaN."""
        return grouped_quantile(values, groups, count, account_weights(self.accounts, groups), share)


@dataclass
class TrainingRuns:
    plans: Plans  # by ascending fingerprint
    runs: Runs

    def where(self, chosen: np.ndarray) -> "TrainingRuns":
        """These runs, with only the plans that they have."""
        runs = self.runs[chosen]
        plans, runs.plans = np.unique(runs.plans, return_inverse=True)
        return TrainingRuns(self.plans.take(plans), runs)

    def without_dissent(self) -> "TrainingRuns":
        """Without the runtimes of an account whose runs are far from what the others' would suggest."""
        runs = self.runs.timed
        if not runs.of_peers.any():
            return self
        runs = runs[runs.of_peers]
        runs = runs[
            np.random.default_rng(0).random(len(runs))
            < runs.weights * _MOST_RUNS_TO_COMPARE / runs.weights.sum()
        ]
        rows = self.plans.features.plans.values[runs.plans]
        trees = BoostedTrees.fit(
            rows, runs.log_runtimes, runs.weights, rounds=40, objective="l1", num_leaves=8
        )
        accounts, groups = np.unique(runs.accounts, return_inverse=True)
        errors = runs.quantiles(np.abs(trees.predict(rows) - runs.log_runtimes), groups, len(accounts))
        dissenting = accounts[errors > max(_LEAST_DISSENT, _DISSENT * np.median(errors))]
        log_runtimes = np.where(np.isin(self.runs.accounts, dissenting), np.nan, self.runs.log_runtimes)
        return TrainingRuns(self.plans, replace(self.runs, log_runtimes=log_runtimes))

    def training_set(self, effect: MetadataEffect | None = None) -> TrainingSet:
        """With the `effect` of metadata taken out of the runtimes."""
        runs = self.runs.timed
        targets = runs.log_runtimes - (effect.predict(list(runs.metadata)) if effect else 0)
        lateness = ranks_within(runs.workspaces, np.nan_to_num(runs.starts))
        medians = runs.quantiles(targets, runs.plans, len(self.plans))
        by_run = runs.plans, targets, runs.weights, runs.starts, lateness
        return TrainingSet(self.plans.features, medians, *by_run)


class HistoryBuilder:
    def __init__(self, packed: PackedPlans) -> None:
        self._packed = packed
        self._plans: dict[int, int] = {}
        self._traits: list[tuple] = []
        self._metadata: dict[bytes, int] = {}
        self._numbers = array("q")
        self._times = array("d")

    def add(self, run: TrainingRun) -> None:
        workflow = run.workflow
        plan = self._plans.setdefault(run.plan, len(self._plans))
        if plan == len(self._traits):
            self._packed.add(run)
            self._traits.append(traits(workflow))
        else:
            self._traits[plan] = min(self._traits[plan], traits(workflow))
        text = msgspec.json.encode(workflow.metadata, order="sorted")
        self._numbers.extend(
            (plan, self._metadata.setdefault(text, len(self._metadata)), run.account, run.workspace)
        )
        self._times.extend(
            [nan if time is None else time for time in (workflow.full_runtime_s, workflow.start_time)]
        )

    def build(self) -> TrainingRuns:
        fingerprints = np.array(list(self._plans))
        order = fingerprints.argsort()
        plans, texts, accounts, workspaces = np.array(self._numbers).reshape(-1, 4).T
        runtimes, starts = np.array(self._times).reshape(-1, 2).T
        metadata = np.array([msgspec.json.decode(text, type=Metadata) for text in self._metadata])[texts]
        configurations = (
            fingerprints[plans] ^ np.array([hash_to_int([text]) for text in self._metadata])[texts]
        ) * _STIR
        hashes = (configurations * _STIR + starts.view(np.int64)) * _STIR + runtimes.view(np.int64)
        runs = Runs(
            order.argsort()[plans],
            metadata,
            np.log1p(runtimes),
            starts,
            accounts,
            workspaces,
            configurations,
            hashes,
        )
        return TrainingRuns(
            Plans.packed(
                fingerprints[order],
                self._packed.graphs(fingerprints[order]),
                [self._traits[at] for at in order],
            ),
            runs[np.lexsort((workspaces, accounts, runtimes, starts, configurations))],
        )
