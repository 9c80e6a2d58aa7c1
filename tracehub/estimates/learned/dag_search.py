"""Which stored DAGs are versions of a given one. The encoder proposes a few, and aligning them decides."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from encoders.checkpoint import StateDict
from encoders.data import Graphs
from encoders.features import describe_bare
from encoders.graph_encoder.alignment import MOST_NODES, Parents, Structure, assign
from encoders.graph_encoder.embedding import embed
from encoders.inference import ExportedModule
from tracehub.estimates.learned.plans import Plans

SHORTLIST = 10
_OF_ONE_ACCOUNT = 6  # so that an account's look-alikes cannot fill it
# Smaller DAGs must be equal to be one pipeline. Jobs whose tasks are merely numbered are many and much alike.
_LEAST_TASKS, _LEAST_NUMBERED_TASKS = 8, 20


class NearbyDag(NamedTuple):
    shape: int
    agreement: float
    significance: float

    @property
    def same_pipeline(self) -> bool:
        return self.significance > 0


def searchable(plans: Plans) -> np.ndarray:
    sizes, least = plans.features.graphs.sizes, np.where(plans.numbered, _LEAST_NUMBERED_TASKS, _LEAST_TASKS)
    return plans.distinctive & (least <= sizes) & (sizes <= MOST_NODES)


@dataclass
class DagSearch:
    dags: Graphs
    shapes: np.ndarray
    accounts: np.ndarray  # the same number for DAGs that one account shared first
    # None where the DAGs are so few that all are aligned.
    encoder: ExportedModule | None
    points: np.ndarray

    def candidates(self, dag: Parents, shape: int) -> list[NearbyDag]:
        """Other shapes than its own, those that agree the most first."""
        ours = Structure(dag)
        found = [
            (int(self.shapes[row]), assign(ours, Structure(self.dags.parents_of(row))))
            for row in self.shortlist(dag, shape)
        ]
        found.sort(key=lambda each: -each[1].significance)
        return [NearbyDag(other, match.agreement, match.significance) for other, match in found]

    def shortlist(self, dag: Parents, shape: int) -> list[int]:
        rows = np.flatnonzero(self.shapes != shape)
        if self.encoder:
            [point], _ = embed(self.encoder, describe_bare([dag]))
            rows = rows[(-self.points[rows] @ point).round(4).argsort(kind="stable")]
        seen: Counter[int] = Counter()

        def is_surplus(row: int) -> bool:
            seen[account := self.accounts[row]] += 1
            return seen[account] > _OF_ONE_ACCOUNT

        return sorted(rows.tolist(), key=is_surplus)[:SHORTLIST]

    def state_dict(self) -> StateDict:
        own = StateDict(arrays={"shapes": self.shapes, "accounts": self.accounts, "points": self.points})
        encoder = {"encoder": self.encoder.state_dict()} if self.encoder else {}
        return StateDict.joined(dags=StateDict(arrays=asdict(self.dags)), own=own, **encoder)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "DagSearch":
        encoder = (
            ExportedModule.from_state_dict(state.child("encoder")) if "encoder" in state.config else None
        )
        return cls(Graphs(**state.child("dags").arrays), encoder=encoder, **state.child("own").arrays)
