"""Predictions as plain arrays, and their calibration on held-out runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from encoders.usage.arrays import clip
from encoders.usage.classes import UNKNOWN, ResourceClasses, one_hot
from encoders.usage.columns import (
    CPU_MEAN,
    INSTANCE_SHARES,
    MEMORY_MEAN,
    QUANTILE_LEVELS,
    RUNTIME_P50,
    RUNTIME_QUANTILES,
    log_usage,
)

_TEMPERATURES = np.geomspace(0.6, 4, 40)
_STRETCHES = np.geomspace(0.5, 4, 40)
_COVERAGE = QUANTILE_LEVELS[-1] - QUANTILE_LEVELS[0]


@dataclass
class Answers:
    """NaN where nothing is known."""

    probabilities: np.ndarray  # [tasks, cpu and memory, classes]
    logs: np.ndarray  # [tasks, quantities]: of cores, memory, and the runtime's p10, p50 and p90

    @classmethod
    def usual(cls, usage: np.ndarray, classes: ResourceClasses) -> "Answers":
        """One row that knows nothing of the task: the classes' shares, and quantiles over all tasks."""
        counts = one_hot(classes.labels(usage)).sum(0) + 1.0
        logs = log_usage(usage, classes.memory_floor)
        wanted = [(CPU_MEAN, 0.5), (MEMORY_MEAN, 0.5), *((RUNTIME_P50, level) for level in QUANTILE_LEVELS)]
        known = [(logs[~np.isnan(logs[:, column]), column], level) for column, level in wanted]
        quantiles = [np.quantile(values, level) if len(values) else np.nan for values, level in known]
        return cls((counts / counts.sum(1, keepdims=True))[None], np.array([quantiles]))

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        if len(parts) == 1:
            return parts[0]
        probabilities = np.concatenate([part.probabilities for part in parts])
        return cls(probabilities, np.concatenate([part.logs for part in parts]))

    def __getitem__(self, rows: slice | np.ndarray) -> "Answers":
        return Answers(self.probabilities[rows], self.logs[rows])

    def mixed(self, other: "Answers", shares: np.ndarray) -> "Answers":
        """Each task moved by its share of the way to `other`."""
        return Answers(
            self.probabilities + shares[:, None, None] * (other.probabilities - self.probabilities),
            self.logs + shares[:, None] * (other.logs - self.logs),
        )

    def covers(self, log_runtimes: np.ndarray) -> np.ndarray:
        """[tasks, the instances' own quantiles] -> [tasks]: the share of instances between p10 and p90."""
        return ((self.logs[:, 2:3] <= log_runtimes) & (log_runtimes <= self.logs[:, 4:])) @ np.array(
            INSTANCE_SHARES
        )


@dataclass
class Calibration:
    temperatures: np.ndarray = field(default_factory=lambda: np.ones(2))  # for CPU and for memory
    stretch: np.ndarray = field(default_factory=lambda: np.ones(1))  # of the runtime's interval

    @classmethod
    def fit(cls, uncalibrated: Answers, usage: np.ndarray, classes: ResourceClasses) -> "Calibration":
        """The temperatures of least log loss, and the stretch at which the interval holds 80% of instances."""
        labels, logits, logs = classes.labels(usage), np.log(uncalibrated.probabilities), uncalibrated.logs
        runtimes = log_usage(usage, classes.memory_floor)[:, RUNTIME_QUANTILES]
        timed = ~np.isnan(runtimes[:, 0])
        losses, misses = [], []
        for temperature, stretch in zip(_TEMPERATURES, _STRETCHES, strict=True):
            answers = cls(np.full(2, temperature), np.full(1, stretch)).apply(logits, logs)
            losses.append(-(np.log(answers.probabilities) * one_hot(labels)).sum((0, 2)))
            misses.append(abs((answers.covers(runtimes) - _COVERAGE)[timed].sum()))
        temperatures = np.where((labels != UNKNOWN).any(0), _TEMPERATURES[np.argmin(losses, 0)], 1)
        return cls(temperatures, _STRETCHES[[np.argmin(misses)]] if timed.any() else np.ones(1))

    def apply(self, logits: np.ndarray, logs: np.ndarray) -> Answers:
        odds = np.exp(clip(logits / self.temperatures[:, None], -30, 30))
        runtimes = np.sort(logs[:, 2:])
        runtimes += (self.stretch - 1) * (runtimes - runtimes[:, 1:2])
        return Answers(odds / odds.sum(-1, keepdims=True), np.concatenate([logs[:, :2], runtimes], 1))
