"""Predictions as arrays, and their calibration on validation runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from encoders.dag_transformer.classes import UNKNOWN, ResourceClasses, class_points, one_hot
from encoders.dag_transformer.columns import INSTANCE_SHARES, RUNTIME_QUANTILES, stack

_TEMPERATURES = np.geomspace(0.6, 4, 40)
_STRETCHES = np.geomspace(0.5, 4, 40)
_COVERAGE = 0.8


class TaskPredictions(NamedTuple):
    """NaN for what the training runs never measured."""

    probabilities: np.ndarray  # [tasks, cpu and memory, classes]
    log_amounts: np.ndarray  # [tasks, cores and memory]
    log_runtimes: np.ndarray  # [tasks, p10 p50 p90]

    @classmethod
    def joined(cls, parts: Sequence["TaskPredictions"]) -> "TaskPredictions":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray | slice) -> "TaskPredictions":
        return TaskPredictions(*(column[rows] for column in self))

    def coverage(self, tasks: np.ndarray) -> np.ndarray:
        """The share of each task's instances between p10 and p90, or NaN where it has no runtime."""
        truth = stack(tasks, [*RUNTIME_QUANTILES])
        within = (self.log_runtimes[:, :1] <= truth) & (truth <= self.log_runtimes[:, 2:])
        return np.where(np.isnan(truth), np.nan, within) @ INSTANCE_SHARES


@dataclass
class UsageCalibration:
    temperatures: np.ndarray = field(default_factory=lambda: np.ones(2))  # for CPU and for memory
    stretch: np.ndarray = field(default_factory=lambda: np.ones(1))  # of the runtime's interval

    @classmethod
    def fit(
        cls, raw: TaskPredictions, tasks: np.ndarray, weights: np.ndarray, classes: ResourceClasses
    ) -> "UsageCalibration":
        """The temperatures of least log loss, and the stretch at which the interval holds 80% of instances."""
        labels, losses, misses = classes.nearest(class_points(tasks)), [], []
        for temperature, stretch in zip(_TEMPERATURES, _STRETCHES, strict=True):
            tried = cls(np.full(2, temperature), np.full(1, stretch)).apply(raw)
            losses.append(-weights @ (np.log(tried.probabilities) * one_hot(labels)).sum(2))
            misses.append(abs(np.nansum(weights * (tried.coverage(tasks) - _COVERAGE))))
        temperatures = np.where((labels != UNKNOWN).any(0), _TEMPERATURES[np.argmin(losses, 0)], 1)
        return cls(temperatures, _STRETCHES[[np.argmin(misses)]] if any(misses) else np.ones(1))

    def apply(self, raw: TaskPredictions) -> TaskPredictions:
        odds, runtimes = raw.probabilities ** (1 / self.temperatures[:, None]), raw.log_runtimes
        stretched = runtimes + (self.stretch - 1) * (runtimes - runtimes[:, 1:2])
        return TaskPredictions(odds / odds.sum(-1, keepdims=True), raw.log_amounts, stretched)
