"""What the methods ask of a snapshot's models."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.estimate import NearestCluster, Quantiles


class RuntimePrediction(NamedTuple):
    runtime_s: Quantiles | None = None  # only for a plan like those that the model learned from
    runs: int = 0  # the similar runs behind it
    cluster: NearestCluster | None = None
    novel: bool = True
    # Fingerprints of other plans of the same pipeline, nearest first. Their runs are read live.
    similar_plans: Sequence[int] = ()
    metadata_used: frozenset[str] = frozenset()


class UsagePrediction(NamedTuple):
    """For one instance of each task of a plan. NaN where the model has nothing to say."""

    cores: np.ndarray  # [tasks]
    memory: np.ndarray  # [tasks]
    runtime_s: np.ndarray  # [tasks, p10 p50 p90]
    probabilities: np.ndarray  # [tasks, cpu and memory, low to high]


class Classes(Protocol):
    def labels(self, usage: np.ndarray) -> np.ndarray:
        """[..., cpu and memory, mean and maximum] in real units -> [..., cpu and memory]; -1 where unknown."""


class Predictor(Protocol):
    def predict_runtime(self, plans: Sequence[Graph]) -> list[RuntimePrediction]: ...

    def predict_usage(self, plans: Sequence[Graph]) -> list[UsagePrediction | None]:
        """`None` for a plan unlike those that the network learned from."""

    def classes(self, plan: Graph) -> Classes | None:
        """Those of the plan's engine and memory unit."""
