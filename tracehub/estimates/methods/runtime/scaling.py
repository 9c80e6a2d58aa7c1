"""How one workflow's runtime follows its settings."""

from collections.abc import Sequence
from functools import lru_cache
from math import hypot, log
from typing import NamedTuple

import numpy as np

from encoders.runtime.regression import Observations, Regression
from encoders.statistics import grouped_quantile
from tracehub.estimates.methods.runtime.beliefs import Z90, Belief
from tracehub.estimates.methods.runtime.settings import (
    ALL_INPUTS,
    CORES,
    INSTANCES,
    LARGEST_INPUTS,
    NAME,
    TASKS,
    Settings,
    is_number,
)
from tracehub.workflow.types import Metadata, MetadataValue

MOST_CONFIGURATIONS = 300
_MOST_KEYS = 16
_FURTHEST = log(1000)  # beyond the levels that were seen

# Runtime goes as the setting to this power: its expected value and deviation, and the bounds that hold
# beyond the values seen.
_EXPONENTS = {
    "input_bytes": (0.7, 0.3, 0.05, 1.5),
    ALL_INPUTS: (0.5, 0.3, 0.05, 1.5),
    LARGEST_INPUTS: (0.25, 0.3, 0.0, 1.5),
    "machine_count": (-0.6, 0.3, -1.1, 0.0),
    INSTANCES: (0.25, 0.3, 0.0, 1.2),
    TASKS: (0.2, 0.3, 0.0, 1.0),
    CORES: (-0.3, 0.3, -1.0, 0.0),
}


class Configuration(NamedTuple):
    """The runs that share their settings."""

    settings: Settings
    level: float
    runs: float
    scatter: float  # their summed squared deviations


def configurations(
    settings: Sequence[Settings], groups: np.ndarray, levels: np.ndarray, weights: np.ndarray
) -> list[Configuration]:
    """`groups` gives each run's position in `settings`."""
    medians = grouped_quantile(levels, groups, len(settings), weights)
    deviations = np.abs(levels - medians[groups])
    if (nonzero := deviations[deviations > 0]).size:
        deviations = np.minimum(deviations, 4 * np.median(nonzero))  # one stuck run is not the noise
    columns = medians, np.bincount(groups, weights), np.bincount(groups, weights * deviations**2)
    return list(map(Configuration, settings, *[column.tolist() for column in columns]))


class Scaling:
    """Fitted when first asked, for the keys that the plan has: a missing key only widens the interval."""

    def __init__(self, seen: Sequence[Configuration]) -> None:
        self._seen = tuple(seen[:MOST_CONFIGURATIONS])
        self._hash = hash(self._seen)
        self._runs = max(1, round(sum(each.runs for each in self._seen)))
        self.settings = [dict(each.settings) for each in self._seen]
        self._keys = set[str]().union(*self.settings)
        self._values: dict[str, set[MetadataValue | None]] = {}

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scaling) and self._seen == other._seen

    def telling(self, settings: Settings) -> Settings:
        """Those of a plan's settings that may set it apart from some of the runs."""
        chosen = []
        for key, value in settings:
            if key == NAME or key not in self._keys:
                continue
            if key not in self._values:
                self._values[key] = {each.get(key) for each in self.settings}
            values = self._values[key]
            is_label = not is_number(value) and value not in values and len(values) == self._runs > 1
            if values != {value} and not is_label:
                chosen.append((key, value))
        # The best filled first, so that stray keys cannot crowd out the others.
        chosen.sort(key=lambda item: (item[0] not in _EXPONENTS, None in self._values[item[0]]))
        return tuple(chosen[:_MOST_KEYS])

    def expect(self, settings: Settings) -> Belief:
        telling = self.telling(settings)
        columns, regression = _fitted(self, tuple((key, is_number(value)) for key, value in telling))
        level, doubt, noise = regression.predict(*columns.encode(dict(telling)))
        level = min(max(level, columns.lowest - _FURTHEST), columns.highest + _FURTHEST)
        reach = Z90 * min(hypot(doubt, noise), _FURTHEST / 2) * (1 + 1.5 / self._runs)
        return Belief(level, reach, reach, doubt, self._runs)

    def fit(self, keys: Sequence[tuple[str, bool]]) -> "tuple[_Columns, Regression]":
        _, levels, runs, scatter = map(np.array, zip(*[(0, *each[1:]) for each in self._seen], strict=True))
        columns = _Columns(keys, self.settings, levels)
        numbers, categories = map(np.array, zip(*map(columns.encode, self.settings), strict=True))
        # Configurations that differ only in other keys become one.
        _, firsts, groups = np.unique(
            np.column_stack([numbers, categories, np.zeros(len(runs))]), True, True, axis=0
        )
        weights = np.bincount(groups, runs)
        means = np.bincount(groups, runs * levels) / weights
        scatter = np.bincount(groups, scatter + runs * (levels - means[groups]) ** 2)
        seen = Observations(numbers[firsts], categories[firsts], means, weights, scatter)
        return columns, Regression(
            seen, np.array([number.exponent for number in columns.numbers]).reshape(-1, 4)
        )


_fitted = lru_cache(maxsize=64)(Scaling.fit)


class _Number:
    """A numeric setting on a scale where a power law is a straight line, or near that if it can be 0."""

    def __init__(self, key: str, values: list[float]) -> None:
        self.key = key
        self._least = min(values)
        self._unit = max(max(map(abs, values)), 1e-9) / 2
        scaled = [self._scale(value) for value in values]
        self._usual = sum(scaled) / len(scaled)
        span = max(scaled) - min(scaled)
        self.exponent = _EXPONENTS.get(key, (0, 0.5 / min(max(span, 0.25), 1) if span else 0.25, -2, 2))

    def _scale(self, value: float) -> float:
        return (
            log(max(value, self._least / 1000, 1e-300))
            if self._least > 0
            else float(np.arcsinh(value / self._unit))
        )

    def encode(self, value: MetadataValue | None) -> float:
        return self._scale(value) if is_number(value) else self._usual


class _Columns:
    def __init__(self, keys: Sequence[tuple[str, bool]], seen: list[Metadata], levels: np.ndarray) -> None:
        self.lowest, self.highest = float(levels.min()), float(levels.max())
        self.numbers: list[_Number] = []
        self._codes: dict[str, dict[MetadataValue | None, int]] = {}
        self._sometimes_missing: list[str] = []
        for key, numeric in keys:
            values = [each.get(key) for each in seen]
            if numeric and (amounts := [value for value in values if is_number(value)]):
                self.numbers.append(_Number(key, amounts))
                if len(amounts) < len(values):
                    self._sometimes_missing.append(key)
            else:
                self._codes[key] = {value: code for code, value in enumerate(dict.fromkeys(values))}

    def encode(self, settings: Metadata) -> tuple[np.ndarray, np.ndarray]:
        categories = [codes.get(settings.get(key), -1) for key, codes in self._codes.items()]
        categories += [is_number(settings.get(key)) for key in self._sometimes_missing]
        return np.array([number.encode(settings.get(number.key)) for number in self.numbers]), np.array(
            categories
        )
