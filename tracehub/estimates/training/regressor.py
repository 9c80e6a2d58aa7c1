"""Training an engine's regressor: first without the validation runs, to calibrate and score, and then with them."""

from dataclasses import replace

import numpy as np

from encoders.graph_encoder.embedding import embed
from encoders.graph_encoder.targets import quantile_labels, vote
from encoders.graph_encoder.train import Examples, export_encoder, new_encoder, random_batches, train
from encoders.runtime.metadata_effect import MetadataEffect
from encoders.runtime.model import BaseModels, TrainingSet
from encoders.runtime.stacking import Stacker
from tracehub.estimates.learned.runtime import Regressor
from tracehub.estimates.methods.covariates import CAPACITY_KEYS, SIZE_KEYS
from tracehub.estimates.training.clustering import best_radius
from tracehub.estimates.training.history import TrainingRuns
from tracehub.estimates.training.report import Progress

EPOCHS, LEARNING_RATE = 18, 5e-3
# Once the validation runs have joined: a share of the epochs, and a learning rate.
_FURTHER_TRAINING, _FURTHER_RATE = 0.3, 2e-3
_DIRECTIONS = dict.fromkeys(SIZE_KEYS, 1) | dict.fromkeys(CAPACITY_KEYS, -1)


class RegressorTraining:
    def __init__(self, earlier: TrainingRuns, later: TrainingRuns, progress: Progress) -> None:
        """Afterwards `rehearsal` has learned from the `earlier` runs, and is calibrated on the `later` ones."""
        self._progress = progress
        effect, data = _without_metadata(earlier)
        self.targets = vote(data.features.plans, data.medians)
        examples = examples_of(data, self.targets)
        self._network = new_encoder(examples)
        self.losses = train(
            self._network,
            random_batches(examples, EPOCHS),
            rate=LEARNING_RATE,
            progress=lambda done: progress("Training the graph encoder", done / 2),
        )
        progress("Choosing the radius and calibrating", 0.5)
        base, points = self._base_models(data)
        runs = later.runs
        encoded = base.predict(later.plans.features.take(runs.plans), runs.starts)
        actual = runs.log_runtimes - (effect.predict(list(runs.metadata)) if effect else 0)
        stacker = Stacker.fit(encoded.base, actual, runs.weights)
        radius = best_radius(earlier, points, later, encoded.points)
        self.rehearsal = Regressor(base, stacker, effect, np.empty(0, np.int64), radius, False)

    def finish(self, history: TrainingRuns) -> tuple[Regressor, np.ndarray]:
        """The regressor of all runs, and their plans' points."""
        effect, data = _without_metadata(history)
        train(
            self._network,
            random_batches(examples_of(data, self.targets), EPOCHS * _FURTHER_TRAINING),
            rate=_FURTHER_RATE,
            progress=lambda done: self._progress("Training on the newest runs", 0.65 + 0.15 * done),
        )
        self._progress("Growing trees", 0.8)
        base, points = self._base_models(data)
        return replace(self.rehearsal, base=base, effect=effect), points

    def _base_models(self, data: TrainingSet) -> tuple[BaseModels, np.ndarray]:
        encoder = export_encoder(self._network)
        points, _ = embed(encoder, data.features)
        return BaseModels.fit(data, encoder, points), points


def examples_of(data: TrainingSet, targets: list[str]) -> Examples:
    # With the runtime among the targets, plans that lie close together also run alike.
    labels = quantile_labels(np.column_stack([data.features.plans.select(targets), data.medians]))
    # A plan that recurs is drawn a little more often, and one with no runtime seldom.
    runs = data.runs_of_plans
    weights = np.where(runs > 0, np.minimum(runs, runs**0.2), 0.1 * np.median(data.weights))
    return Examples(data.features, labels, data.medians, weights * data.importance)


def _without_metadata(history: TrainingRuns) -> tuple[MetadataEffect | None, TrainingSet]:
    runs = history.runs.timed
    plans = history.plans.features.plans.values[runs.plans]
    effect = MetadataEffect.fit(list(runs.metadata), plans, runs.log_runtimes, runs.weights, _DIRECTIONS)
    return effect, history.training_set(effect)
