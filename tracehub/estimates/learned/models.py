"""A snapshot's models, as the methods ask them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from encoders.checkpoint import StateDict
from tracehub.estimates.learned.runtime import RuntimeModel
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.legacy import LegacyPredictor
from tracehub.estimates.methods.predictions import RuntimePrediction
from tracehub.estimates.methods.usage.model import UsageModel


@dataclass
class Models(LegacyPredictor):
    """The `Predictor`. A model is `None` where no trace could teach it."""

    runtime: RuntimeModel | None
    usage: UsageModel | None

    def predict_runtime(self, plans: Sequence[Graph]) -> list[RuntimePrediction]:
        return self.runtime.predict(plans) if self.runtime else [RuntimePrediction()] * len(plans)

    def state_dicts(self) -> dict[str, StateDict]:
        models = {"runtime": self.runtime, "usage": self.usage}
        return {name: model.state_dict() for name, model in models.items() if model}

    @classmethod
    def from_state_dicts(cls, states: Mapping[str, StateDict]) -> "Models":
        return cls(
            RuntimeModel.from_state_dict(states["runtime"]) if "runtime" in states else None,
            UsageModel.from_state_dict(states["usage"]) if "usage" in states else None,
        )
