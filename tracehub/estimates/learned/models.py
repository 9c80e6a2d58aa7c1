"""A snapshot's models, as the methods ask them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from encoders.checkpoint import StateDict
from tracehub.estimates.learned.runtime import RuntimeModel
from tracehub.estimates.learned.usage_model import UsageModel
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.predictions import Classes, RuntimePrediction, UsagePrediction


@dataclass
class Models:
    """The `Predictor`. A model is `None` where no trace could teach it."""

    runtime: RuntimeModel | None
    usage: UsageModel | None

    def predict_runtime(self, plans: Sequence[Graph]) -> list[RuntimePrediction]:
        return self.runtime.predict(plans) if self.runtime else [RuntimePrediction()] * len(plans)

    def predict_usage(self, plans: Sequence[Graph]) -> list[UsagePrediction | None]:
        return self.usage.predict(plans) if self.usage else [None] * len(plans)

    def classes(self, plan: Graph) -> Classes | None:
        return self.usage.classes(plan) if self.usage else None

    def state_dicts(self) -> dict[str, StateDict]:
        models = {"runtime": self.runtime, "usage": self.usage}
        return {name: model.state_dict() for name, model in models.items() if model}

    @classmethod
    def from_state_dicts(cls, states: Mapping[str, StateDict]) -> "Models":
        return cls(
            RuntimeModel.from_state_dict(states["runtime"]) if "runtime" in states else None,
            UsageModel.from_state_dict(states["usage"]) if "usage" in states else None,
        )
