"""How long kindred plans ran: those with the same shape or sizes, or with a task in common.

Kinship is a table of hashes, so a look-up costs next to the same however many plans are stored.
"""

from dataclasses import dataclass

import numpy as np

from encoders.checkpoint import StateDict
from encoders.data import Graphs, ragged_rows
from encoders.statistics import find

# Columns of `Keys.plans`, and of the counts with which `KinTable.describe` begins.
SAME_PLAN, SAME_SHAPE, SAME_REQUESTS = 0, 1, 2
PLAN_KINDS = 7


def _mix(values: np.ndarray) -> np.ndarray:
    """The finalizer of SplitMix64."""
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> 31


def _selector(*kinds: list[int], fields: int) -> np.ndarray:
    """A matrix whose columns each combine some of a task's fields into one number."""
    factors = _mix(np.arange(fields * len(kinds), dtype=np.uint64) + fields).reshape(fields, -1) | 1
    return factors * np.array([[field in kind for kind in kinds] for field in range(fields)])


# Fields: 0 instances, 1 cores, 2 memory, 3 time limit, 4 to 7 degrees, depth and height, and
# 8 to 10 instances, rounded ever more finely.
_LABELS = _selector([0, 1, 2, 3], [9, 1, 2], [4, 5, 6, 7], fields=11)
# Then the three labels again, with those of the task's parents and children: 11 exact, 12 rough, 13 place.
_KINDS = _selector(
    *([13, 11], [13], [13, 1, 2], [13, 1], [13, 0, 1], [13, 8, 1], [13, 10, 1]),
    *([0, 1, 2, 4, 5], [11], [12], [13, 9, 1, 2]),
    fields=14,
)
_ROUNDINGS = np.array([1, 2, 3], np.float32)


@dataclass
class Keys:
    plans: np.ndarray  # [plans, kinds]
    tasks: np.ndarray  # [tasks, kinds]
    sizes: np.ndarray  # [tasks]: the more instances a task has, the more it says about its plan
    offsets: np.ndarray

    def take(self, chosen: np.ndarray) -> "Keys":
        rows, offsets = ragged_rows(self.offsets, chosen)
        return Keys(self.plans[chosen], self.tasks[rows], self.sizes[rows], offsets)


def kin_keys(tasks: Graphs) -> Keys:
    """`tasks` has the columns of `features.TASK_FEATURES`."""
    fields = np.empty((len(tasks.nodes), 14), np.uint64)
    # Rounded, since a logarithm's last bit varies with the processor.
    fields[:, :8] = np.rint(np.minimum(tasks.nodes[:, :8], 40) * 2048)
    fields[:, 8:11] = np.rint(tasks.nodes[:, :1] * _ROUNDINGS)
    labels = _mix(fields[:, :11] @ _LABELS)
    around = labels.copy()
    np.add.at(around, tasks.children, labels[tasks.parents] * np.uint64(0x9E3779B97F4A7C15))
    np.add.at(around, tasks.parents, labels[tasks.children] * np.uint64(0xD1B54A32D192ED03))
    fields[:, 11:] = _mix(around)
    keys = _mix(fields @ _KINDS)
    plans = np.add.reduceat(keys[:, :PLAN_KINDS], tasks.offsets[:-1])
    return Keys(plans, keys[:, PLAN_KINDS:].copy(), tasks.nodes[:, 0].copy(), tasks.offsets)


@dataclass
class KinTable:
    keys: np.ndarray  # ascending
    statistics: np.ndarray  # [keys + 1, 3]: weight, mean level, deviation; the last row is for unknown keys

    def describe(self, keys: Keys) -> np.ndarray:
        """[plans, features]: weights, means and deviations by kind of plan key, then summaries of tasks."""
        return _summarize(self.statistics, find(self.keys, keys.plans), find(self.keys, keys.tasks), keys)

    def state_dict(self) -> StateDict:
        return StateDict(arrays={"keys": self.keys, "statistics": self.statistics})

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "KinTable":
        return cls(**state.arrays)


class KinIndex:
    """The keys of a set of plans, sorted once, from which tables of any choice of their runs are made."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._distinct, slots = np.unique(np.append(keys.plans, keys.tasks), return_inverse=True)
        self._plan_slots = slots[: keys.plans.size].reshape(keys.plans.shape).astype(np.int32)
        self._task_slots = slots[keys.plans.size :].reshape(keys.tasks.shape).astype(np.int32)

    def table(self, plans: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> KinTable:
        """From runs, each given by its plan's position, its level and its weight."""
        statistics = self._statistics(plans, levels, weights)
        known = statistics[:, 0] > 0
        return KinTable(self._distinct[known[:-1]], np.vstack([statistics[known], statistics[-1]]))

    def describe(
        self, chosen: np.ndarray, plans: np.ndarray, levels: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """What the table of those runs would say about the `chosen` plans."""
        task_slots = self._task_slots[ragged_rows(self._keys.offsets, chosen)[0]]
        statistics = self._statistics(plans, levels, weights)
        return _summarize(statistics, self._plan_slots[chosen], task_slots, self._keys.take(chosen))

    def _statistics(self, plans: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        count, sizes = len(self._distinct) + 1, np.diff(self._keys.offsets)
        moments = []
        for power in range(3):
            of_plans = np.bincount(plans, weights * levels**power, len(sizes))
            moments.append(
                sum(np.bincount(slots, of_plans, count) for slots in self._plan_slots.T)
                + sum(np.bincount(slots, of_plans.repeat(sizes), count) for slots in self._task_slots.T)
            )
        weight = np.asarray(moments[0])
        mean, square = (moment / np.maximum(weight, 1e-9) for moment in moments[1:])
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        return np.stack([np.minimum(weight, 60_000), mean, deviation], axis=1, dtype=np.float16)


def _summarize(statistics: np.ndarray, plans: np.ndarray, tasks: np.ndarray, keys: Keys) -> np.ndarray:
    firsts, sizes = keys.offsets[:-1], (keys.offsets[1:] - keys.offsets[:-1])[:, None]
    of_plans = statistics.take(plans, axis=0).astype(np.float32).transpose(2, 0, 1)
    of_plans[1:, of_plans[0] == 0] = np.nan
    weight, mean, deviation = statistics.take(tasks, axis=0).astype(np.float32).transpose(2, 0, 1)
    known = weight > 0
    # A task counts most where it is large, rare, and its plans ran alike.
    trust = known * keys.sizes[:, None] * np.sqrt(weight + 1) / (deviation**2 * weight + 1)
    total, weighted, found = np.add.reduceat(np.array([trust, trust * mean, known]), firsts, axis=1)
    typical = np.where(total > 0, weighted / np.maximum(total, 1e-9), np.nan)
    summaries = [typical, total / sizes, found / sizes, np.maximum.reduceat(mean, firsts)]
    return np.concatenate([*of_plans, *summaries], axis=1, dtype=np.float32)
