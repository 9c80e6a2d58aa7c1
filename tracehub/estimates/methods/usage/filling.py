"""Writing arrays of answers into the estimates' tasks."""

from collections.abc import Sequence

import numpy as np

from encoders.usage.answers import Answers
from encoders.usage.classes import UNKNOWN, ResourceClasses, one_hot
from encoders.usage.columns import QUANTITIES
from tracehub.workflow.estimate import RESOURCE_CLASSES, ResourceEstimate, TaskEstimate

_DIGITS = 4


def fill(
    tasks: Sequence[TaskEstimate], answers: Answers, usage: np.ndarray, classes: ResourceClasses | None
) -> None:
    """A finished task reports its row of `usage`, and the others their answers."""
    quantities, probabilities = _rounded(answers.logs), answers.probabilities
    probabilities[:, np.isnan(classes.centres[:, 0, 0]) if classes else ...] = np.nan
    if any(finished := [task.finished for task in tasks]):
        quantities[finished] = usage[finished][:, QUANTITIES]
        if classes:
            labels = classes.labels(usage[finished])
            probabilities[finished] = np.where(labels[..., None] == UNKNOWN, np.nan, one_hot(labels))
    likeliest = probabilities.argmax(-1)
    probabilities = probabilities.round(_DIGITS)
    # The likeliest class takes up what rounding lost, so the three still add up to 1.
    probabilities = (probabilities + one_hot(likeliest) * (1 - probabilities.sum(-1, keepdims=True))).round(
        _DIGITS
    )
    likeliest[np.isnan(probabilities[..., 0] + quantities[:, :2])] = UNKNOWN
    known = np.where(np.isnan(quantities), None, quantities)  # type: ignore[call-overload]
    for task, row, labels_of_task, shares in zip(
        tasks, known.tolist(), likeliest.tolist(), probabilities.tolist(), strict=True
    ):
        time = task.runtime_s
        task.cpu.expected, task.memory.expected, time.p10, time.p50, time.p90 = row
        _classify(task.cpu, labels_of_task[0], shares[0])
        _classify(task.memory, labels_of_task[1], shares[1])


def _classify(resource: ResourceEstimate, label: int, shares: list[float]) -> None:
    if label != UNKNOWN:
        resource.resource_class = RESOURCE_CLASSES[label]
        resource.probabilities = {"low": shares[0], "medium": shares[1], "high": shares[2]}


def _rounded(logs: np.ndarray) -> np.ndarray:
    """To `_DIGITS` significant digits. The nudge keeps a measured 1.0005 from rounding either way by chance."""
    values = np.exp(logs + 1e-11)
    places = np.minimum(_DIGITS - 1 - np.floor(np.log10(values)), 6)
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    return (values * up / down).round() * down / up
