"""Writing arrays of answers into the estimates' tasks."""

from collections.abc import Sequence

import numpy as np

from encoders.usage.answers import Answers
from encoders.usage.classes import CLASSES, UNKNOWN, ResourceClasses, one_hot
from encoders.usage.columns import QUANTITIES
from tracehub.workflow.estimate import RESOURCE_CLASSES, TaskEstimate

_DIGITS = 4


def fill(
    tasks: Sequence[TaskEstimate], answers: Answers, usage: np.ndarray, classes: ResourceClasses | None
) -> None:
    """A finished task reports its row of `usage`, and the others their answers."""
    quantities = _rounded(answers.logs)
    if any(finished := [task.finished for task in tasks]):
        quantities[finished] = usage[finished].take(QUANTITIES, 1)
    unknown = np.isnan(quantities)
    shown = np.where(unknown, None, quantities) if unknown.any() else quantities  # type: ignore[call-overload]
    for task, row in zip(tasks, shown.tolist(), strict=True):
        time = task.runtime_s
        task.cpu.expected, task.memory.expected, time.p10, time.p50, time.p90 = row
    if classes:
        probabilities, unclassed = answers.probabilities, unknown[:, :2] | np.isnan(classes.centres[:, 0, 0])
        if any(finished):
            labels = classes.labels(usage[finished])
            probabilities[finished], unclassed[finished] = one_hot(labels), labels == UNKNOWN
        _classify(tasks, probabilities, unclassed)


def _classify(tasks: Sequence[TaskEstimate], probabilities: np.ndarray, unclassed: np.ndarray) -> None:
    likeliest, steps = probabilities.argmax(-1), np.rint(probabilities * 10**_DIGITS)
    # The likeliest class takes up what rounding lost, so the three still add up to 1.
    steps += one_hot(likeliest) * (10**_DIGITS - steps.sum(-1, keepdims=True))
    likeliest[unclassed] = UNKNOWN
    resources = [resource for task in tasks for resource in (task.cpu, task.memory)]
    columns = (steps / 10**_DIGITS).reshape(-1, CLASSES).T.tolist()
    for resource, label, low, medium, high in zip(
        resources, likeliest.ravel().tolist(), *columns, strict=True
    ):
        if label != UNKNOWN:
            resource.resource_class = RESOURCE_CLASSES[label]
            resource.probabilities = {"low": low, "medium": medium, "high": high}


def _rounded(logs: np.ndarray) -> np.ndarray:
    """To `_DIGITS` significant digits. The nudge keeps a measured 1.0005 from rounding either way by chance."""
    values = np.exp(logs + 1e-11)
    places = np.minimum(_DIGITS - 1 - np.floor(np.log10(values)), 6)
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    return np.rint(values * up / down) * down / up
