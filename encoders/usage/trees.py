"""Boosted trees that give a second opinion on the classes of a running workflow's next tasks."""

import lightgbm
import numpy as np

from encoders.checkpoint import StateDict
from encoders.usage.classes import CLASSES, UNKNOWN

# With fewer examples, trees would only learn them by heart.
LEAST_EXAMPLES = 3000
_ROUNDS = 150
_PARAMETERS = {
    "objective": "multiclass",
    "num_class": CLASSES,
    "learning_rate": 0.08,
    "min_data_in_leaf": 30,
    "lambda_l2": 10,
    "feature_fraction": 0.15,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}
_SHARE_OF_THE_ANSWER = 0.5


class ClassTrees:
    def __init__(self, texts: dict[int, str]) -> None:
        """By resource: 0 is CPU and 1 is memory. One that was seldom measured has no trees."""
        self._texts = texts
        self._boosters = {resource: lightgbm.Booster(model_str=text) for resource, text in texts.items()}

    def __bool__(self) -> bool:
        return bool(self._texts)

    @classmethod
    def fit(cls, clues: np.ndarray, labels: np.ndarray) -> "ClassTrees":
        """clues: [tasks, clues]. labels: [tasks, cpu and memory]."""
        texts = {}
        for resource, column in enumerate(labels.T):
            known = column[column != UNKNOWN]
            if len(known) >= LEAST_EXAMPLES:
                # The mix of classes drifts, so the trees lean only halfway on the one that they saw.
                weights = (CLASSES * np.bincount(known)[known] / len(known)) ** -0.5
                examples = lightgbm.Dataset(clues[column != UNKNOWN], known, weight=weights)
                texts[resource] = lightgbm.train(_PARAMETERS, examples, _ROUNDS).model_to_string()
        return cls(texts)

    def blend(self, probabilities: np.ndarray, clues: np.ndarray) -> np.ndarray:
        """[tasks, cpu and memory, classes], in and out."""
        ours = probabilities.copy()
        for resource, booster in self._boosters.items():
            ours[:, resource] = booster.predict(clues, num_threads=1)
        return probabilities + _SHARE_OF_THE_ANSWER * (ours - probabilities)

    def state_dict(self) -> StateDict:
        return StateDict(
            arrays={str(key): np.frombuffer(text.encode(), np.uint8) for key, text in self._texts.items()}
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "ClassTrees":
        return cls({int(key): array.tobytes().decode() for key, array in state.arrays.items()})
