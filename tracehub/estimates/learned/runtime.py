"""What a snapshot knows of whole workflows: their clusters and, in some engines, their runtime."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from encoders.checkpoint import StateDict
from encoders.graph_encoder.embedding import NearestNeighbours, embed
from encoders.runtime.metadata_effect import MetadataEffect
from encoders.runtime.model import BaseModels, Encoded
from encoders.runtime.stacking import Stacker
from tracehub.estimates.learned.cluster_index import ClusterIndex
from tracehub.estimates.learned.pipelines import Pipelines
from tracehub.estimates.learned.plans import Plans
from tracehub.estimates.methods.clusters import ClusterSummary
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.predictions import RuntimePrediction
from tracehub.workflow.estimate import Quantiles
from tracehub.workflow.types import Metadata

# In the units of `Features.outlines`. A plan this far from its neighbours is novel, and its interval wider.
_NOVEL_GAP, _NOVEL_WIDENING = 1.0, 1.5
_MOST_EXCESS = 1.5  # one this far outside the range of all plans gets no runtime
_HALF_A_SECOND = np.log1p(0.5)
_MAP_SPACING = 2.5


@dataclass
class Regressor:
    """The learned runtime of an engine with many distinct plans."""

    base: BaseModels
    stacker: Stacker
    effect: MetadataEffect | None
    seen: np.ndarray  # ascending hashes of the runs that it learned from
    radius: float  # DBSCAN's, in its embedding
    knows_bare_plans: bool

    def log_runtimes(self, encoded: Encoded, metadata: Sequence[Metadata]) -> np.ndarray:
        """[plans, p10 p50 p90]"""
        logs = self.stacker.predict(encoded.base, np.where(encoded.gap > _NOVEL_GAP, _NOVEL_WIDENING, 1))
        if self.effect:
            logs += self.effect.predict(metadata)[:, None]
        # A clock that records runs of no time counts whole seconds, and an interval must be able to hold its 0.
        return np.where(logs < (_HALF_A_SECOND if self.base.shortest <= 0 else 0), 0, logs)

    def state_dict(self) -> StateDict:
        own = StateDict(
            {"radius": self.radius, "knows_bare_plans": self.knows_bare_plans}, {"seen": self.seen}
        )
        effect = {"effect": self.effect.state_dict()} if self.effect else {}
        return StateDict.joined(
            base=self.base.state_dict(), stacker=self.stacker.state_dict(), own=own, **effect
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Regressor":
        return cls(
            BaseModels.from_state_dict(state.child("base")),
            Stacker(**state.child("stacker").arrays),
            MetadataEffect.from_state_dict(state.child("effect")) if "effect" in state.config else None,
            state.child("own").arrays["seen"],
            **state.config["own"],
        )


@dataclass
class EngineModel:
    """Of one engine in one memory unit. No other runs enter it."""

    regressor: Regressor | None
    # With a regressor, the plans whose tasks are merely numbered lie in its embedding. All others are pipelines.
    numbered: ClusterIndex | None
    pipelines: Pipelines | None

    @property
    def indexes(self) -> list[ClusterIndex]:
        return [index for index in (self.numbered, self.pipelines and self.pipelines.index) if index]

    def predict(self, graphs: Sequence[Graph]) -> list[RuntimePrediction]:
        plans, predictions = Plans.of(graphs), [RuntimePrediction()] * len(graphs)
        if self.regressor:
            predictions = self._regress(self.regressor, graphs, plans)
        named = np.flatnonzero(~plans.numbered) if self.numbered else np.arange(len(plans))
        if not self.pipelines or not len(named):
            return predictions
        for at, match in zip(named.tolist(), self.pipelines.match(plans.take(named)), strict=True):
            learned = predictions[at]
            if self.numbered and not match.known:
                predictions[at] = learned._replace(cluster=learned.cluster or match.cluster)
                continue
            # Sizes alone do not make a plan like another pipeline's, nor one job like another's.
            strange = not match.known if plans.distinctive[at] else not any(graphs[at].dag.parents)
            if learned.novel or strange or plans.bare[at]:
                learned = RuntimePrediction()
            predictions[at] = learned._replace(
                cluster=match.cluster,
                novel=learned.novel and not match.known,
                similar_plans=match.similar_plans,
            )
        return predictions

    def _regress(
        self, regressor: Regressor, graphs: Sequence[Graph], plans: Plans
    ) -> list[RuntimePrediction]:
        metadata = [graph.workflow.metadata for graph in graphs]
        encoded = regressor.base.predict(
            plans.features, np.array([each.workflow.start_time for each in graphs], float)
        )
        seconds = np.expm1(regressor.log_runtimes(encoded, metadata)).tolist()
        unlike = (encoded.excess > _MOST_EXCESS) | (
            plans.bare & ~(plans.numbered & regressor.knows_bare_plans)
        )
        clusters = (
            self.numbered.nearest(encoded.points, regressor.radius) if self.numbered else [None] * len(plans)
        )
        return [
            RuntimePrediction(cluster=cluster)
            if unlike[at]
            else RuntimePrediction(
                Quantiles(*seconds[at]),
                runs=max(1, round(encoded.similar_runs[at])),
                cluster=cluster,
                novel=bool(encoded.gap[at] > _NOVEL_GAP),
                metadata_used=regressor.effect.keys_used(metadata[at]) if regressor.effect else frozenset(),
            )
            for at, cluster in enumerate(clusters)
        ]

    def nearest_plans(self, graph: Graph, count: int) -> list[int]:
        [prediction] = self.predict([graph])
        if prediction.novel or prediction.similar_plans or not (self.regressor and self.numbered):
            return list(prediction.similar_plans[:count])
        points, _ = embed(self.regressor.base.encoder, Plans.of([graph]).features)
        return self.numbered.fingerprints[self._among_numbered(points, count)[1][0]].tolist()

    @cached_property
    def _among_numbered(self) -> NearestNeighbours:
        return NearestNeighbours(self.indexes[0].points)

    def state_dict(self) -> StateDict:
        parts = {name: getattr(self, name) for name in ("regressor", "numbered", "pipelines")}
        return StateDict.joined(**{name: part.state_dict() for name, part in parts.items() if part})

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "EngineModel":
        return cls(
            Regressor.from_state_dict(state.child("regressor")) if "regressor" in state.config else None,
            ClusterIndex(**state.child("numbered").arrays) if "numbered" in state.config else None,
            Pipelines.from_state_dict(state.child("pipelines")) if "pipelines" in state.config else None,
        )


def engine_of(graph: Graph) -> tuple[str, str]:
    return graph.workflow.engine.lower(), graph.workflow.memory_unit


class RuntimeModel:
    def __init__(self, engines: dict[tuple[str, str], EngineModel]) -> None:
        """By engine and memory unit."""
        self.engines, first_id = engines, 1
        for index in (index for model in engines.values() for index in model.indexes):
            index.first_id = first_id
            first_id += len(index.sizes)

    def predict(self, graphs: Sequence[Graph]) -> list[RuntimePrediction]:
        predictions, by_engine = [RuntimePrediction()] * len(graphs), defaultdict(list)
        for at, graph in enumerate(graphs):
            by_engine[engine_of(graph)].append(at)
        for engine in by_engine.keys() & self.engines.keys():
            answers = self.engines[engine].predict([graphs[at] for at in by_engine[engine]])
            for at, answer in zip(by_engine[engine], answers, strict=True):
                predictions[at] = answer
        return predictions

    def nearest_plans(self, graph: Graph, count: int) -> list[int]:
        """Fingerprints of plans that are like this one, the nearest first."""
        model = self.engines.get(engine_of(graph))
        return model.nearest_plans(graph, count) if model else []

    def clusters(self) -> list[ClusterSummary]:
        """On the map, each index has a place of its own in a row."""
        indexes = [(engine, index) for engine, model in self.engines.items() for index in model.indexes]
        return [
            summary
            for place, (engine, index) in enumerate(indexes)
            for summary in index.summaries(*engine, shift=_MAP_SPACING * place)
        ]

    def state_dict(self) -> StateDict:
        states = {str(at): model.state_dict() for at, model in enumerate(self.engines.values())}
        return StateDict.joined(engines=StateDict({"keys": list(self.engines)}), **states)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "RuntimeModel":
        keys = enumerate(state.config["engines"]["keys"])
        return cls(
            {(engine, unit): EngineModel.from_state_dict(state.child(str(at))) for at, (engine, unit) in keys}
        )
