"""What the three runtime protocols measure alike."""

from collections.abc import Iterable, Sequence

import numpy as np

from tracehub.estimates.learned.models import Models
from tracehub.estimates.learned.runtime import RuntimeModel
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.inputs import Query, TrainingRun
from tracehub.estimates.training.runtime import RuntimeTrainer
from tracehub.workflow.estimate import Estimate, Quantiles

SHARES = np.array([0.1, 0.5, 0.9])


def trained(runs: Iterable[TrainingRun]) -> RuntimeModel | None:
    trainer = RuntimeTrainer()
    for run in runs:
        trainer.add(run)
    return trainer.fit(None, False, lambda stage, done: None)[0]


def answered_by(model: RuntimeModel | None, queries: Sequence[Query]) -> list[Estimate]:
    return estimate(queries, Models(runtime=model, usage=None))


def as_array(answers: Iterable[Quantiles]) -> np.ndarray:
    """[plans, 3]. Every plan must have an answer."""
    return np.array([(each.p10, each.p50, each.p90) for each in answers])


def quantiles(estimates: Iterable[Estimate]) -> np.ndarray:
    return as_array(each.runtime_s for each in estimates)


def coverage(predicted: np.ndarray, actual: np.ndarray) -> float:
    return 100 * np.mean((predicted[:, 0] <= actual) & (actual <= predicted[:, 2]))


def pinball_loss(predicted: np.ndarray, actual: np.ndarray) -> float:
    """The mean over p10, p50 and p90."""
    errors = actual[:, None] - predicted
    return np.maximum(SHARES * errors, (SHARES - 1) * errors).mean()


def interval_metrics(predicted: np.ndarray, actual: np.ndarray) -> dict[str, float]:
    return {
        "p10-p90 holds (%)": coverage(predicted, actual),
        "Pinball loss (s)": pinball_loss(predicted, actual),
    }
