"""Boosted trees from a row of numbers about a plan to its level."""

import lightgbm
import numpy as np

from encoders.checkpoint import StateDict


class Trees:
    def __init__(self, text: str) -> None:
        self._booster = lightgbm.Booster(model_str=text)

    @classmethod
    def fit(cls, rows: np.ndarray, levels: np.ndarray, weights: np.ndarray, rate: float) -> "Trees":
        parameters = {
            # Nearly the absolute error, whose best guess is the median, but with a usable gradient.
            "objective": "huber",
            "alpha": 0.3,
            "learning_rate": rate,
            "num_leaves": int(np.clip(len(rows) // 20, 4, 63)),
            "min_data_in_leaf": int(np.clip(len(rows) // 30, 3, 10)),
            "feature_fraction": 0.3,
            "max_bin": 127,
            "deterministic": True,
            "force_col_wise": True,
            "seed": 0,
            "verbose": -1,
        }
        data = lightgbm.Dataset(rows, levels, weight=weights)
        return cls(lightgbm.train(parameters, data, 400).model_to_string())

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._booster.predict(rows, num_threads=1))

    def state_dict(self) -> StateDict:
        return StateDict(arrays={"text": np.frombuffer(self._booster.model_to_string().encode(), np.uint8)})

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Trees":
        return cls(state.arrays["text"].tobytes().decode())
