"""The base models of a plan's log runtime, log(1 + seconds), for an engine with many distinct plans."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from encoders.checkpoint import StateDict
from encoders.features import Columns, Features
from encoders.gbdt import BoostedTrees
from encoders.graph_encoder.embedding import NearestNeighbours, embed
from encoders.inference import ExportedModule
from encoders.runtime.stacking import BasePredictions
from encoders.runtime.target_encoding import KeyIndex, TargetEncoder

_FOLDS = 5
_MOST_ROWS = 100_000
_NEIGHBOURS = 8
# With fewer dated runs the time of day is noise, and would point to single runs.
_LEAST_RUNS_FOR_TIME_OF_DAY = 2_000
_SHARE_WITHOUT_START = 0.1  # so that the trees also learn to answer plans that give none


@dataclass
class TrainingSet:
    # By plan.
    features: Features
    medians: np.ndarray  # of its log runtimes; NaN with none
    # By run.
    plans: np.ndarray
    log_runtimes: np.ndarray
    weights: np.ndarray
    starts: np.ndarray  # NaN where unknown
    lateness: np.ndarray  # from 0 to 1, among its workspace's runs

    @property
    def runs_of_plans(self) -> np.ndarray:
        return np.bincount(self.plans, self.weights, len(self.features))

    @property
    def importance(self) -> np.ndarray:
        """How much more each plan weighs: large ones are few, and their errors cost the most."""
        return np.exp(0.35 * self.features.plans["tasks"] + 0.15 * self.features.plans["total_instances"])


class Neighbours(NamedTuple):
    """The plans that have a runtime."""

    points: np.ndarray
    outlines: np.ndarray
    medians: np.ndarray
    runs: np.ndarray

    @classmethod
    def of(cls, data: TrainingSet, points: np.ndarray) -> "Neighbours":
        timed = ~np.isnan(data.medians)
        return cls(
            points[timed], data.features.outlines[timed], data.medians[timed], data.runs_of_plans[timed]
        )


class Encoded(NamedTuple):
    points: np.ndarray
    base: BasePredictions
    similar_runs: np.ndarray
    # In the units of `Features.outlines`: from the most like neighbour, and from the range of all plans.
    gap: np.ndarray
    excess: np.ndarray


@dataclass
class BaseModels:
    encoder: ExportedModule
    neighbours: Neighbours
    target_encoder: TargetEncoder
    # Two sets err differently: one leans on the target encoding, and one must learn from the plan itself.
    encoded_trees: BoostedTrees
    plain_trees: BoostedTrees

    def __post_init__(self) -> None:
        self._nearest, outlines = NearestNeighbours(self.neighbours.points), self.neighbours.outlines
        self._least, self._most = outlines.min(axis=0), outlines.max(axis=0)
        self.shortest, self._longest = self.neighbours.medians.min(), self.neighbours.medians.max()

    @classmethod
    def fit(cls, data: TrainingSet, encoder: ExportedModule, points: np.ndarray) -> "BaseModels":
        """A run is encoded from other periods than its own, as a future plan will be."""
        random, index = np.random.default_rng(0), KeyIndex(data.features)
        runs, count = (data.plans, data.log_runtimes, data.weights), len(data.plans)
        drawn = random.random(count) * np.sqrt(data.weights).sum() < _MOST_ROWS * np.sqrt(data.weights)
        hidden = random.random(count) < _SHARE_WITHOUT_START
        hidden |= np.isfinite(data.starts).sum() < _LEAST_RUNS_FOR_TIME_OF_DAY
        folds = (data.lateness * _FOLDS).astype(int)
        members, encodings = [], []
        for fold in np.unique(folds[drawn]):
            members.append(np.flatnonzero(drawn & (folds == fold)))
            others = [column[folds != fold] for column in runs]
            encodings.append(index.fit_transform(data.plans[members[-1]], *others).values)
        order = np.concatenate(members)
        plans, targets, weights = (column[order] for column in runs)
        plain = _tree_features(
            data.features.plans.values[plans], np.where(hidden, np.nan, data.starts)[order]
        )
        encoded, importance = np.hstack([plain, np.vstack(encodings)]), data.importance[plans]
        return cls(
            encoder,
            Neighbours.of(data, points),
            index.fit(*runs),
            _fit_trees(encoded, targets, weights * importance, rate=0.07, leaf=30),
            _fit_trees(plain, targets, weights * importance**0.7, rate=0.15, leaf=15),
        )

    def updated(self, data: TrainingSet, points: np.ndarray) -> "BaseModels":
        """The same network and trees, with tables of these runs."""
        target_encoder = KeyIndex(data.features).fit(data.plans, data.log_runtimes, data.weights)
        return replace(self, neighbours=Neighbours.of(data, points), target_encoder=target_encoder)

    def predict(self, features: Features, starts: np.ndarray) -> Encoded:
        points, by_network = embed(self.encoder, features)
        distances, rows = self._nearest(points, _NEIGHBOURS)
        medians, runs = self.neighbours.medians[rows], self.neighbours.runs[rows]
        weights = np.minimum(runs, np.sqrt(runs)) / (distances + 0.01) ** 2
        by_neighbours = (weights * medians).sum(axis=1) / weights.sum(axis=1)
        plain, encoding = (
            _tree_features(features.plans.values, starts),
            self.target_encoder.transform(features),
        )
        predictions = Columns.of(
            {
                "encoded_trees": self.encoded_trees.predict(np.hstack([plain, encoding.values])),
                "plain_trees": self.plain_trees.predict(plain),
                "network": by_network,
                "neighbours": by_neighbours,
            }
        )
        predictions.values.clip(self.shortest, self._longest, out=predictions.values)
        scatter = np.abs(medians - by_neighbours[:, None]).mean(axis=1)
        outlines = features.outlines
        return Encoded(
            points,
            BasePredictions(predictions, encoding, distances[:, 0], scatter, features.graphs.sizes),
            similar_runs=runs.sum(axis=1),
            gap=np.abs(self.neighbours.outlines[rows] - outlines[:, None]).max(axis=2).min(axis=1),
            excess=np.maximum(outlines - self._most, self._least - outlines).max(axis=1),
        )

    def state_dict(self) -> StateDict:
        models = ("encoder", "target_encoder", "encoded_trees", "plain_trees")
        states = {name: getattr(self, name).state_dict() for name in models}
        return StateDict.joined(neighbours=StateDict(arrays=self.neighbours._asdict()), **states)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "BaseModels":
        return cls(
            ExportedModule.from_state_dict(state.child("encoder")),
            Neighbours(**state.child("neighbours").arrays),
            TargetEncoder(**state.child("target_encoder").arrays),
            BoostedTrees.from_state_dict(state.child("encoded_trees")),
            BoostedTrees.from_state_dict(state.child("plain_trees")),
        )


def _tree_features(plans: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """With the half hour of the day: a cluster's load, and its scheduled jobs, follow the clock."""
    return np.column_stack([plans, (np.floor(starts / 1800) % 48).astype(np.float32)])


def _fit_trees(
    rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, rate: float, leaf: int
) -> BoostedTrees:
    return BoostedTrees.fit(
        rows,
        targets,
        weights / weights.mean(),
        rounds=400,
        # Nearly the absolute error, whose best guess is the median, but with a usable gradient.
        objective="huber",
        alpha=0.3,
        learning_rate=rate,
        num_leaves=int(np.clip(len(rows) // 20, 4, 63)),
        min_data_in_leaf=int(np.clip(len(rows) // 100, 3, leaf)),
        feature_fraction=0.3,
        max_bin=127,
    )
