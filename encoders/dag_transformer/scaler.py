from dataclasses import dataclass

import numpy as np

from encoders.checkpoint import StateDict
from encoders.dag_transformer.columns import ColumnMap, stack

_LIMIT = 6.0  # deviations
_LEAST_DEVIATION = 0.1


@dataclass
class Scaler:
    """Standardizes named columns. It keeps their names, so a new feature leaves a stored model as it was."""

    names: list[str]
    mean: np.ndarray  # NaN for a column that was never known
    deviation: np.ndarray

    @classmethod
    def fit(cls, columns: ColumnMap) -> "Scaler":
        known = np.ma.masked_invalid(stack(columns, [*columns]))
        return cls([*columns], known.mean(0).filled(np.nan), known.std(0).filled(0).clip(_LEAST_DEVIATION))

    def transform(self, columns: ColumnMap) -> np.ndarray:
        """[tasks, names], NaN where unknown. Bounded, so that a far value is read as the nearest seen."""
        unknown = np.full(len(next(iter(columns.values()))), np.nan)
        if columns.keys().isdisjoint(self.names):
            return unknown[:, None].repeat(len(self.names), 1)
        values = np.array([columns.get(name, unknown) for name in self.names], np.float64).T
        return ((values - self.mean) / self.deviation).clip(-_LIMIT, _LIMIT)

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        return scaled.clip(-_LIMIT, _LIMIT) * self.deviation + self.mean

    def state_dict(self) -> StateDict:
        return StateDict({"names": self.names}, {"mean": self.mean, "deviation": self.deviation})

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Scaler":
        return cls(state.config["names"], **state.arrays)
