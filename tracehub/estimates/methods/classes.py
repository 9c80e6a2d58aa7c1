"""Each task's low, medium or high, read from its distributions and the network's probabilities."""

from collections.abc import Sequence

import numpy as np

from tracehub.estimates.methods.distribution import Distribution
from tracehub.estimates.methods.observations import TaskUsage
from tracehub.estimates.methods.predictions import Classes
from tracehub.workflow.estimate import RESOURCE_CLASSES, TaskEstimate

# Equally likely runs, in half-widths from the median.
_RUNS = np.array([-1.32, -0.86, -0.58, -0.37, -0.18, 0, 0.18, 0.37, 0.58, 0.86, 1.32])
_UNKNOWN = (np.nan,) * 4
_DIGITS = 4


def probabilities_of(
    classes: Classes, pairs: Sequence[tuple[Distribution | None, Distribution | None] | TaskUsage]
) -> np.ndarray:
    """[tasks, cpu and memory, classes], all 0 where unknown. A finished task gives its usage."""
    rows = np.array([[_row(each) for each in pair[:2]] for pair in pairs])
    factors = np.exp(_RUNS[:, None, None] * np.where(_RUNS[:, None, None] < 0, rows[..., 2], rows[..., 3]))
    labels = classes.labels(rows[..., :2] * factors[..., None])
    return (labels[..., None] == np.arange(len(RESOURCE_CLASSES))).mean(axis=0)


def _row(known: Distribution | list[float] | None) -> tuple[float, ...]:
    """The instances' mean and maximum, and the half-widths."""
    if not known:
        return _UNKNOWN
    if isinstance(known, Distribution):
        return known.expected, max(known.maximum, known.expected), min(known.below, 20), min(known.above, 20)
    return sum(known) / len(known), known[-1], 0, 0


def classify(tasks: Sequence[TaskEstimate], probabilities: np.ndarray) -> None:
    totals = probabilities.sum(axis=-1, keepdims=True)
    likeliest, steps = (
        probabilities.argmax(-1),
        np.rint(probabilities / np.maximum(totals, 1e-9) * 10**_DIGITS),
    )
    # The likeliest class takes up what rounding lost, so the three still add up to 1.
    steps += (likeliest[..., None] == np.arange(len(RESOURCE_CLASSES))) * (
        10**_DIGITS - steps.sum(-1, keepdims=True)
    )
    resources = [resource for task in tasks for resource in (task.cpu, task.memory)]
    shares = (steps / 10**_DIGITS).reshape(len(resources), -1).tolist()
    for resource, label, total, (low, medium, high) in zip(
        resources, likeliest.ravel().tolist(), totals.ravel().tolist(), shares, strict=True
    ):
        if total > 0:
            resource.resource_class = RESOURCE_CLASSES[label]
            resource.probabilities = {"low": low, "medium": medium, "high": high}
