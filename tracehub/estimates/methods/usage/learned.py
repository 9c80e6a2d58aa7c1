"""What a snapshot has learned of one engine in one memory unit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from encoders.usage.classes import ResourceClasses
from encoders.usage.columns import CPU_FLOOR
from tracehub.estimates.methods.usage.rows import Scope
from tracehub.workflow.estimate import RESOURCE_CLASSES

if TYPE_CHECKING:
    from encoders.usage.predictor import Predictor

_RULE = (
    "Take the mean and the maximum over a task's successful instances, raise each to the floor if it is below, "
    "and take natural logarithms. The class is that of the nearest centre (log_mean, log_max), by Euclidean "
    "distance. CPU is an instance's cpu_mean_cores; memory is its memory_peak or, without one, its memory_mean."
)


@dataclass
class Learned:
    classes: ResourceClasses
    predictor: "Predictor | None"
    digests: np.ndarray  # of the runs that it learned from, ascending

    def has_seen(self, digests: np.ndarray) -> np.ndarray:
        return self.digests.take(self.digests.searchsorted(digests), mode="clip") == digests

    def describe_classes(self, scope: Scope) -> dict[str, Any]:
        engine, unit = scope
        cpu, memory = self.classes.centres
        return {
            "engine": engine,
            "memory_unit": unit,
            "rule": _RULE,
            "cpu": _described(cpu, "cores", CPU_FLOOR),
            "memory": _described(memory, unit, self.classes.memory_floor),
        }


def _described(centres: np.ndarray, unit: str, floor: float) -> dict[str, Any] | None:
    if np.isnan(centres).any():
        return None
    by_class: dict[str, Any] = {
        name: {"mean": float(np.exp(mean)), "max": float(np.exp(most)), "log_mean": mean, "log_max": most}
        for name, (mean, most) in zip(RESOURCE_CLASSES, centres.tolist(), strict=True)
    }
    return {"unit": unit, "floor": floor, **by_class}
