"""All that a snapshot knows about one engine in one memory unit. No other engine's runs enter it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from encoders.checkpoint import StateDict
from encoders.runtime.blend import Opinions
from encoders.runtime.features import STRUCTURE
from tracehub.estimates.methods.runtime.beliefs import Z90, Belief, combine
from tracehub.estimates.methods.runtime.families import Families, name_key
from tracehub.estimates.methods.runtime.learned import Learned
from tracehub.estimates.methods.runtime.plan_map import Neighbours, PlanMap
from tracehub.estimates.methods.runtime.plans import Plans
from tracehub.estimates.methods.runtime.settings import Settings

# In the units of `Features.outlines`. With no learned model, only a close plan is a guide.
_UNLIKE, _CLOSE = 1.0, 0.35
_NOVEL_WIDENING = 1.5
_REACH_OF_NEIGHBOURS = 1.0


@dataclass
class Question:
    """Plans of one engine, encoded."""

    plans: Plans
    settings: Sequence[Settings]
    starts: np.ndarray  # NaN where unknown
    points: np.ndarray
    heads: np.ndarray


@dataclass
class Region:
    map: PlanMap
    families: Families
    learned: Learned | None

    def expect(
        self, asked: Question, nearest: tuple[np.ndarray, np.ndarray]
    ) -> list[tuple[Belief | None, bool]]:
        """For each plan, a belief and whether it is novel. `nearest` is as `PlanMap.nearest_clusters` gives it."""
        near = self.map.neighbours(asked.points)
        gaps = np.abs(self.map.outlines[near.rows] - asked.plans.features.outlines[:, None])
        unlikeness = gaps.max(axis=2).min(axis=1)
        # Unrelated workflows may share a name.
        names = np.array([name_key(dict(settings)) for settings in asked.settings])
        names *= gaps[:, :, STRUCTURE].max(axis=2).min(axis=1) <= _UNLIKE
        by_name, by_shape = self.families.find(names), self.families.find(asked.plans.shapes)
        families = np.where(by_name >= 0, by_name, by_shape)

        if self.learned:
            levels = self.learned.blend(self.opinions(self.learned, asked, near, nearest))
        else:
            reach = np.hypot(_REACH_OF_NEIGHBOURS, near.scatter)
            levels = np.column_stack([near.levels, reach, reach])
        answers = []
        rows = zip(levels.tolist(), near.runs.tolist(), unlikeness.tolist(), families.tolist(), strict=True)
        for ((level, below, above), runs, unlike, family), settings in zip(rows, asked.settings, strict=True):
            novel = unlike > (_UNLIKE if self.learned or family >= 0 else _CLOSE)
            general: Belief | None = Belief(
                level, below, above, (below + above) / (2 * Z90), max(1, round(runs))
            )
            if general and self.learned:
                general = general.widened(_NOVEL_WIDENING) if novel else general
            elif novel or family >= 0:
                general = None
            of_family = self.families.scaling(family).expect(settings) if family >= 0 else None
            answers.append((combine(of_family, general), novel))
        return answers

    def opinions(
        self, learned: Learned, asked: Question, near: Neighbours, nearest: tuple[np.ndarray, np.ndarray]
    ) -> Opinions:
        trees, plain, kin = learned.consult(
            asked.plans, [dict(settings) for settings in asked.settings], asked.starts
        )
        clusters, distances = nearest
        of_cluster = np.where(distances <= self.map.radius, self.map.quantiles[clusters, 1], trees)
        levels = np.column_stack([trees, plain, asked.heads[:, learned.head], near.levels, of_cluster])
        levels = np.minimum(np.maximum(levels, 0), self.map.highest_level)
        return Opinions(levels, kin, near.distances, near.scatter, asked.plans.features.tasks.sizes)

    def state_dict(self) -> StateDict:
        learned = {"learned": self.learned.state_dict()} if self.learned else {}
        return StateDict.joined(map=self.map.state_dict(), families=self.families.state_dict(), **learned)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Region":
        learned = Learned.from_state_dict(state.child("learned")) if "learned" in state.config else None
        return cls(
            PlanMap.from_state_dict(state.child("map")),
            Families.from_state_dict(state.child("families")),
            learned,
        )
