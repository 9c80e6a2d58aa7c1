"""What metadata adds to a log runtime, across different plans.

The effect is a term of its own, and all other parts of the model learn the runtime without it. So it moves
p10, p50 and p90 alike, and constraints on its trees make the whole model monotone.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low
from typing import Any

import numpy as np

from encoders.checkpoint import StateDict
from encoders.gbdt import BoostedTrees

_MOST_KEYS, _LEAST_RUNS, _MOST_RUNS = 24, 5, 30_000


@dataclass
class MetadataEffect:
    # By key: the number that stands in where it is absent, and the number of each common text.
    columns: dict[str, tuple[float, dict[str, float]]]
    plan_features: int
    trees: BoostedTrees

    def __post_init__(self) -> None:
        splits = self.trees.splits()[self.plan_features :]
        self._used = [key for key, count in zip(self.columns, splits, strict=True) if count]
        self._usual = self._predict([{}])[0]

    @classmethod
    def fit(
        cls,
        metadata: Sequence[Mapping[str, Any]],
        plans: np.ndarray,
        log_runtimes: np.ndarray,
        weights: np.ndarray,
        directions: Mapping[str, int],
    ) -> "MetadataEffect | None":
        """One row a run. `directions` has 1 for a key that never shortens a run, and -1 for the reverse."""
        some = slice(None, None, len(plans) // _MOST_RUNS + 1)
        metadata, plans, log_runtimes = metadata[some], plans[some], log_runtimes[some]
        if not (columns := _columns(metadata, log_runtimes, directions)):
            return None
        width = plans.shape[1]
        trees = BoostedTrees.fit(
            np.hstack([plans, _encode(columns, metadata)]),
            log_runtimes,
            weights[some],
            rounds=300,
            objective="huber",
            learning_rate=0.15,
            num_leaves=8,
            min_gain_to_split=1,
            # No tree has both kinds. The plan's features are there so that a key is not credited with theirs.
            interaction_constraints=[list(range(width)), list(range(width, width + len(columns)))],
            monotone_constraints=[0] * width + [directions.get(key, 0) for key in columns],
        )
        effect = cls(columns, width, trees)
        return effect if effect._used else None

    def predict(self, metadata: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """0 for a run with the usual values."""
        return self._predict(metadata) - self._usual

    def keys_used(self, metadata: Mapping[str, Any]) -> frozenset[str]:
        return frozenset(
            key for key in self._used if _number(metadata.get(key), self.columns[key][1]) is not None
        )

    def _predict(self, metadata: Sequence[Mapping[str, Any]]) -> np.ndarray:
        any_plan = np.zeros((len(metadata), self.plan_features))
        return self.trees.predict(np.hstack([any_plan, _encode(self.columns, metadata)]))

    def state_dict(self) -> StateDict:
        config = {"columns": self.columns, "plan_features": self.plan_features}
        return StateDict(config, self.trees.state_dict().arrays)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "MetadataEffect":
        return cls(**state.config, trees=BoostedTrees.from_state_dict(state))


def _columns(
    runs: Sequence[Mapping[str, Any]], log_runtimes: np.ndarray, directions: Mapping[str, int]
) -> dict[str, tuple[float, dict[str, float]]]:
    """The commonest keys that vary. A text stands for the mean log runtime of its runs."""
    counts, columns = Counter(key for metadata in runs for key in metadata), {}
    for key in sorted(counts, key=lambda key: (key not in directions, -counts[key], key))[:_MOST_KEYS]:
        by_text = defaultdict(list)
        for metadata, log_runtime in zip(runs, log_runtimes.tolist(), strict=True):
            if isinstance(value := metadata.get(key), str):
                by_text[value].append(log_runtime)
        texts = {text: fmean(seen) for text, seen in sorted(by_text.items()) if len(seen) >= _LEAST_RUNS}
        numbers = [number for run in runs if (number := _number(run.get(key), texts)) is not None]
        if len(set(numbers)) > 1:
            columns[key] = median_low(numbers), texts
    return columns


def _number(value: Any, texts: Mapping[str, float]) -> float | None:
    return texts.get(value) if isinstance(value, str) else None if value is None else float(value)


def _encode(columns: Mapping[str, Any], runs: Sequence[Mapping[str, Any]]) -> np.ndarray:
    return np.array(
        [
            [
                usual if (number := _number(run.get(key), texts)) is None else number
                for key, (usual, texts) in columns.items()
            ]
            for run in runs
        ]
    )
