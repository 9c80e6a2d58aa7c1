"""The learned model of an engine that has many distinct plans."""

from dataclasses import dataclass, replace

import numpy as np

from encoders.checkpoint import StateDict
from encoders.runtime.blend import Blend
from encoders.runtime.kin import KinIndex, KinTable
from encoders.runtime.trees import Trees
from tracehub.estimates.methods.runtime.metadata_columns import MetadataColumns
from tracehub.estimates.methods.runtime.plans import Plans
from tracehub.estimates.methods.runtime.pool import Pool
from tracehub.workflow.types import Metadata

_FOLDS = 5
_MOST_ROWS = 100_000
# With fewer dated runs the time of day is noise, and would point to single runs.
_LEAST_RUNS_FOR_TIME_OF_DAY = 2_000
_SHARE_WITHOUT_START = 0.1  # so that the trees also learn to answer plans that give none


def half_hours(starts: np.ndarray) -> np.ndarray:
    """Of the day: a cluster's load, and its scheduled jobs, follow the clock. NaN where a start is."""
    return np.floor(starts / 1800) % 48


@dataclass
class Learned:
    head: int  # the encoder's, for this engine
    kin: KinTable
    columns: MetadataColumns
    # Two sets err differently: one leans on kin, and the other must learn from the plan itself.
    kin_trees: Trees
    plain_trees: Trees
    blend: Blend

    @classmethod
    def fit(cls, pool: Pool, head: int, blend: Blend) -> "Learned":
        """A run's kin are taken from other periods than its own, as a future plan's will be."""
        runs, index = pool.runs.timed, KinIndex(pool.plans.keys)
        folds = (runs.lateness(runs.workspaces) * _FOLDS).astype(int)
        drawn = np.random.default_rng(0).random(len(runs)) * runs.weights.sum() < _MOST_ROWS * np.sqrt(
            runs.weights
        )
        columns = MetadataColumns.of([pool.extras[extra] for extra in runs.extras[drawn]], runs.levels[drawn])
        hidden = np.random.default_rng(1).random(len(runs)) < _SHARE_WITHOUT_START
        hidden |= np.isfinite(runs.starts).sum() < _LEAST_RUNS_FOR_TIME_OF_DAY
        times = half_hours(np.where(hidden, np.nan, runs.starts))[:, None]
        rows, members = [], []
        for fold in np.unique(folds[drawn]):
            inside, outside = np.flatnonzero(drawn & (folds == fold)), folds != fold
            plans = runs.plans[inside]
            kin = index.describe(plans, runs.plans[outside], runs.levels[outside], runs.weights[outside])
            metadata = columns.encode([pool.extras[extra] for extra in runs.extras[inside]])
            rows.append(np.hstack([pool.plans.features.plans[plans], metadata, times[inside], kin]))
            members.append(inside)
        order = np.concatenate(members)
        table, levels, weights = np.vstack(rows), runs.levels[order], runs.weights[order]
        stakes = weights * pool.plans.features.stakes[runs.plans[order]]
        kin_trees = Trees.fit(table, levels, stakes / stakes.mean(), rate=0.1)
        plain_trees = Trees.fit(table[:, : -kin.shape[1]], levels, weights, rate=0.2)
        return cls(
            head, index.table(runs.plans, runs.levels, runs.weights), columns, kin_trees, plain_trees, blend
        )

    def updated(self, pool: Pool) -> "Learned":
        """The same trees, which now read the kin in `pool`."""
        runs = pool.runs.timed
        return replace(self, kin=KinIndex(pool.plans.keys).table(runs.plans, runs.levels, runs.weights))

    def consult(
        self, plans: Plans, metadata: list[Metadata], starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The levels that the trees with and without kin expect, and the plans' kin."""
        plain = np.hstack([plans.features.plans, self.columns.encode(metadata), half_hours(starts)[:, None]])
        kin = self.kin.describe(plans.keys)
        return self.kin_trees.predict(np.hstack([plain, kin])), self.plain_trees.predict(plain), kin

    def state_dict(self) -> StateDict:
        parts = {
            name: getattr(self, name).state_dict() for name in ("kin", "kin_trees", "plain_trees", "blend")
        }
        return StateDict.joined(own=StateDict({"head": self.head, "columns": self.columns.keys}), **parts)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Learned":
        own = state.config["own"]
        return cls(
            own["head"],
            KinTable.from_state_dict(state.child("kin")),
            MetadataColumns(own["columns"]),
            Trees.from_state_dict(state.child("kin_trees")),
            Trees.from_state_dict(state.child("plain_trees")),
            Blend.from_state_dict(state.child("blend")),
        )
