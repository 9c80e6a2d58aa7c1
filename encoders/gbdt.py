"""Gradient-boosted decision trees: the one place that calls LightGBM."""

from typing import Any

import lightgbm
import numpy as np

from encoders.checkpoint import StateDict

_REPEATABLE = {"deterministic": True, "force_col_wise": True, "seed": 0, "verbose": -1}


class BoostedTrees:
    def __init__(self, text: str) -> None:
        self._booster = lightgbm.Booster(model_str=text)

    @classmethod
    def fit(
        cls, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, rounds: int, **parameters: Any
    ) -> "BoostedTrees":
        """`rows` is [examples, features], NaN where unknown. `parameters` are LightGBM's."""
        data = lightgbm.Dataset(rows, targets, weight=weights)
        return cls(lightgbm.train(_REPEATABLE | parameters, data, rounds).model_to_string())

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """[examples], or [examples, classes]."""
        return np.asarray(self._booster.predict(rows, num_threads=1))

    def splits(self) -> np.ndarray:
        """How often each feature is split on."""
        return self._booster.feature_importance()

    def state_dict(self) -> StateDict:
        return StateDict(arrays={"text": np.frombuffer(self._booster.model_to_string().encode(), np.uint8)})

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "BoostedTrees":
        return cls(state.arrays["text"].tobytes().decode())
