"""Validation runs, each put to a network as if it were still running."""

import numpy as np

from encoders.dag_transformer.calibration import TaskPredictions, UsageCalibration
from encoders.dag_transformer.classes import UNKNOWN, ResourceClasses, class_points, one_hot
from encoders.dag_transformer.columns import RUNTIME_QUANTILES
from encoders.dag_transformer.masking import mask_before, sample_tasks
from encoders.dag_transformer.predictor import UsagePredictor
from encoders.dag_transformer.retrieval import shape_hashes
from encoders.statistics import find
from tracehub.estimates.learned.usage_model import EngineUsage
from tracehub.estimates.learned.usage_pool import UsageDataset
from tracehub.estimates.methods.pooling import account_weights
from tracehub.estimates.training.evaluation import CURRENT, MODEL, Evaluation, clearly_positive

BASELINE = "commonest class and median"
_COVERAGE = "instances between p10 and p90"
_LEAST_NEW_SHAPES = 10


class UsageValidation:
    """Each example asks: given the tasks before this one, what will it use? For `budget`, see `sample_tasks`."""

    def __init__(
        self, training: UsageDataset, held_out: UsageDataset, classes: ResourceClasses, budget: float
    ) -> None:
        tasks = np.concatenate(sample_tasks(held_out.graphs, held_out.weights > 0, budget))
        self._masked, self._rows = mask_before(held_out.graphs, tasks)
        self._truth, self._owners = held_out.graphs.nodes[tasks], held_out.graphs.owners[tasks]
        self._training, self._held_out, self._classes = training, held_out, classes
        self._runs = held_out.runs[self._owners]
        self._baseline = self._metrics(_baseline(training, classes), classes)

    def calibrate(self, predictor: UsagePredictor) -> None:
        """Of the network alone, since the trees are averaged in afterwards."""
        raw = UsagePredictor(predictor.encoder, predictor.support, predictor.network, {})
        weights = account_weights(self._runs["account"], self._runs["plan"])
        predictor.calibration = UsageCalibration.fit(self._ask(raw), self._truth, weights, self._classes)

    def metrics(self, predictor: UsagePredictor) -> dict[str, np.ndarray]:
        return self._metrics(self._ask(predictor), self._classes)

    def generalizes(self, metrics: dict[str, np.ndarray]) -> bool:
        """Whether these clearly beat the baseline on DAGs that the training runs did not have."""
        gaps = np.array([metrics[name] - self._baseline[name] for name in metrics if name != _COVERAGE])
        shapes = shape_hashes(self._held_out.graphs)[self._owners]
        new = ~np.isin(shapes, shape_hashes(self._training.graphs))
        # Each DAG counts once, whoever ran it.
        return clearly_positive(
            np.nansum(gaps, 0)[new], np.zeros(new.sum(), int), shapes[new], _LEAST_NEW_SHAPES
        )

    def report(
        self,
        evaluation: Evaluation,
        metrics: dict[str, np.ndarray],
        current: EngineUsage | None,
        *,
        served: bool,
    ) -> None:
        """A network that will not be `served` matters to the gate only if the published one would be lost."""
        methods = {BASELINE: self._baseline} if served else {}
        if current and current.predictor:
            unseen = np.where(find(current.digests, self._runs["digest"]) < 0, 1, np.nan)
            theirs = self._metrics(self._ask(current.predictor), current.classes)
            methods[CURRENT] = {name: values * unseen for name, values in theirs.items()}
        for name in metrics if methods else ():
            values = {MODEL: metrics[name]} | {
                method: of_method[name] for method, of_method in methods.items()
            }
            evaluation.add(
                name, values, self._runs["account"], self._runs["plan"], accuracy=name != _COVERAGE
            )

    def _ask(self, predictor: UsagePredictor) -> TaskPredictions:
        return predictor.predict(self._masked).take(self._rows)

    def _metrics(self, predictions: TaskPredictions, classes: ResourceClasses) -> dict[str, np.ndarray]:
        """For each example, or NaN where it has no truth."""
        labels = classes.nearest(class_points(self._truth))
        right = np.where(labels == UNKNOWN, np.nan, predictions.probabilities.argmax(-1) == labels)
        error = np.abs(predictions.log_runtimes[:, 1] - self._truth["runtime p50"])
        return {
            "cpu class accuracy": right[:, 0],
            "memory class accuracy": right[:, 1],
            "instance runtime within a factor of two": np.where(np.isnan(error), np.nan, error < np.log(2)),
            _COVERAGE: predictions.coverage(self._truth),
        }


def _baseline(training: UsageDataset, classes: ResourceClasses) -> TaskPredictions:
    """One row that knows nothing of the task."""
    tasks = training.graphs.nodes[training.weights > 0]
    counts = one_hot(classes.nearest(class_points(tasks))).sum(0) + 1.0
    times = tasks["runtime p50"][~np.isnan(tasks["runtime p50"])]
    quantiles = np.quantile(times, [*RUNTIME_QUANTILES.values()]) if len(times) else np.full(3, np.nan)
    return TaskPredictions(
        (counts / counts.sum(1, keepdims=True))[None], np.full((1, 2), np.nan), quantiles[None]
    )
