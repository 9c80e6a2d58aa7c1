"""Target encoding: how long the plans ran that share a key with this one, such as its shape or one task.

PlanKeys are hashes, so a look-up costs next to the same however many plans are stored.
"""

from dataclasses import asdict, dataclass

import numpy as np

from encoders.checkpoint import StateDict
from encoders.data import ragged_rows
from encoders.features import REQUESTS, Columns, Features
from encoders.statistics import find

# What is hashed: a task's features, its instances rounded ever more finely, and three labels of these
# that also take in the labels of its parents and children.
_FEATURES = (*REQUESTS, "parents", "children", "depth", "height")
_ROUNDINGS = {"instances_1": 1, "instances_2": 2, "instances_3": 3}
_LABELS = {
    "exact": REQUESTS,
    "rough": ("instances_2", "cores", "memory"),
    "place": ("parents", "children", "depth", "height"),
}
# A plan's key is the sum of its tasks' hashes.
_PLAN_KEYS = {
    "plan": ("place", "exact"),
    "shape": ("place",),
    "requests": ("place", "cores", "memory"),
    "cores": ("place", "cores"),
    "instances": ("place", "instances", "cores"),
    "coarse_size": ("place", "instances_1", "cores"),
    "fine_size": ("place", "instances_3", "cores"),
}
_TASK_KEYS = {
    "task": ("instances", "cores", "memory", "parents", "children"),
    "exact_surroundings": ("exact",),
    "rough_surroundings": ("rough",),
    "placed_task": ("place", "instances_2", "cores", "memory"),
}
_NAMES = [
    *(f"{key}_{statistic}" for statistic in ("runs", "mean", "deviation") for key in _PLAN_KEYS),
    *(f"{key}_{statistic}" for statistic in ("mean", "trust", "known", "max") for key in _TASK_KEYS),
]
RUNS, DEVIATIONS = ([f"{key}_{statistic}" for key in _PLAN_KEYS] for statistic in ("runs", "deviation"))


def _mix(values: np.ndarray) -> np.ndarray:
    """The finalizer of SplitMix64."""
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> 31


def _combiner(fields: list[str], keys: dict[str, tuple[str, ...]]) -> np.ndarray:
    """A matrix whose columns each combine the fields of one key into a number."""
    factors = _mix(np.arange(len(fields) * len(keys), dtype=np.uint64) + len(fields)) | 1
    return factors.reshape(len(fields), -1) * np.array(
        [[at in key for key in keys.values()] for at in fields]
    )


_TO_LABELS = _combiner([*_FEATURES, *_ROUNDINGS], _LABELS)
_TO_KEYS = _combiner([*_FEATURES, *_ROUNDINGS, *_LABELS], _PLAN_KEYS | _TASK_KEYS)


@dataclass
class PlanKeys:
    plans: np.ndarray  # [plans, plan keys]
    tasks: np.ndarray  # [tasks, task keys]

    @classmethod
    def of(cls, features: Features) -> "PlanKeys":
        if len(pieces := features.graphs.pieces()) > 1:
            parts = [cls.of(features.take(piece)) for piece in pieces]
            return cls(np.vstack([part.plans for part in parts]), np.vstack([part.tasks for part in parts]))
        tasks, graphs = features.tasks, features.graphs
        # Rounded, since a logarithm's last bit varies with the processor.
        exact = np.minimum(tasks.select(_FEATURES), 40) * 2048
        rounded = tasks["instances"][:, None] * np.array(list(_ROUNDINGS.values()), np.float32)
        fields = np.rint(np.hstack([exact, rounded])).astype(np.uint64)
        labels = _mix(fields @ _TO_LABELS)
        around = labels.copy()
        np.add.at(around, graphs.children, labels[graphs.parents] * np.uint64(0x9E3779B97F4A7C15))
        np.add.at(around, graphs.parents, labels[graphs.children] * np.uint64(0xD1B54A32D192ED03))
        keys, cut = _mix(np.hstack([fields, _mix(around)]) @ _TO_KEYS), len(_PLAN_KEYS)
        return cls(np.add.reduceat(keys[:, :cut], graphs.offsets[:-1]), keys[:, cut:].copy())

    @property
    def shapes(self) -> np.ndarray:
        """Hashes that isomorphic plans share."""
        return self.plans[:, list(_PLAN_KEYS).index("shape")].astype(np.int64)


@dataclass
class TargetEncoder:
    keys: np.ndarray  # ascending
    statistics: np.ndarray  # [keys + 1, 3]: runs, mean and deviation; the last row is for unknown keys

    def transform(self, features: Features) -> Columns:
        keys = PlanKeys.of(features)
        return _summarize(self.statistics, find(self.keys, keys.plans), find(self.keys, keys.tasks), features)

    def state_dict(self) -> StateDict:
        return StateDict(arrays=asdict(self))


class KeyIndex:
    """The keys of a set of plans, sorted once, for encodings from any choice of their runs.

    A run is given by its plan's position, its log runtime and its weight.
    """

    def __init__(self, features: Features) -> None:
        self._features, keys = features, PlanKeys.of(features)
        self._distinct, slots = np.unique(np.append(keys.plans, keys.tasks), return_inverse=True)
        self._plan_slots = slots[: keys.plans.size].reshape(keys.plans.shape).astype(np.int32)
        self._task_slots = slots[keys.plans.size :].reshape(keys.tasks.shape).astype(np.int32)

    def fit(self, *runs: np.ndarray) -> TargetEncoder:
        statistics = self._statistics(*runs)
        known = statistics[:, 0] > 0
        return TargetEncoder(self._distinct[known[:-1]], np.vstack([statistics[known], statistics[-1]]))

    def fit_transform(self, chosen: np.ndarray, *runs: np.ndarray) -> Columns:
        """What the encoder of those runs would say about the `chosen` plans."""
        task_slots = self._task_slots[ragged_rows(self._features.graphs.offsets, chosen)[0]]
        features = self._features.take(chosen)
        return _summarize(self._statistics(*runs), self._plan_slots[chosen], task_slots, features)

    def _statistics(self, plans: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        count, sizes = len(self._distinct) + 1, self._features.graphs.sizes
        moments = np.zeros((3, count))
        for power, moment in enumerate(moments):
            of_plans = np.bincount(plans, weights * targets**power, len(sizes))
            moment += sum(np.bincount(slots, of_plans, count) for slots in self._plan_slots.T)
            moment += sum(np.bincount(slots, of_plans.repeat(sizes), count) for slots in self._task_slots.T)
        mean, square = moments[1:] / np.maximum(moments[0], 1e-9)
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        return np.stack([np.minimum(moments[0], 60_000), mean, deviation], axis=1, dtype=np.float16)


def _summarize(statistics: np.ndarray, plans: np.ndarray, tasks: np.ndarray, features: Features) -> Columns:
    firsts, sizes = features.graphs.offsets[:-1], features.graphs.sizes[:, None]
    of_plans = statistics.take(plans, axis=0).astype(np.float32).transpose(2, 0, 1)
    of_plans[1:, of_plans[0] == 0] = np.nan
    runs, mean, deviation = statistics.take(tasks, axis=0).astype(np.float32).transpose(2, 0, 1)
    # A task counts most where it is large, rare, and its plans ran alike.
    trust = (runs > 0) * features.tasks["instances"][:, None] * np.sqrt(runs + 1) / (deviation**2 * runs + 1)
    total, weighted, known = np.add.reduceat(np.array([trust, trust * mean, runs > 0]), firsts, axis=1)
    typical = np.where(total > 0, weighted / np.maximum(total, 1e-9), np.nan)
    of_tasks = [typical, total / sizes, known / sizes, np.maximum.reduceat(mean, firsts)]
    return Columns(_NAMES, np.concatenate([*of_plans, *of_tasks], axis=1, dtype=np.float32))
