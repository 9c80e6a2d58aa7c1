"""Training both models on the shared traces, and what a snapshot of them holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from encoders.checkpoint import StateDict
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.legacy import LegacyPredictor
from tracehub.estimates.methods.runtime.model import RuntimeModel, RuntimeTrainer
from tracehub.estimates.methods.runtime.packed_plans import PackedPlans
from tracehub.estimates.methods.usage.model import UsageModel, UsageTrainer
from tracehub.estimates.training.report import Progress, TrainingReport


@dataclass
class Models(LegacyPredictor):
    """A model is `None` where no trace could teach it."""

    runtime: RuntimeModel | None
    usage: UsageModel | None

    def state_dicts(self) -> dict[str, StateDict]:
        models = {"runtime": self.runtime, "usage": self.usage}
        return {name: model.state_dict() for name, model in models.items() if model}

    @classmethod
    def from_state_dicts(cls, parts: Mapping[str, StateDict]) -> "Models":
        return cls(
            RuntimeModel.from_state_dict(parts["runtime"]) if "runtime" in parts else None,
            UsageModel.from_state_dict(parts["usage"]) if "usage" in parts else None,
        )


def train(
    runs: Iterable[TrainingRun],
    *,
    packed: PackedPlans,
    current: Models | None,
    warm_start: bool,
    progress: Progress,
) -> tuple[Models, dict[str, TrainingReport]]:
    """`current` is scored beside the new models; only with `warm_start` does anything of it carry over."""
    runtime_trainer, usage_trainer = RuntimeTrainer(packed=packed), UsageTrainer()
    for run in runs:
        runtime_trainer.add(run)
        usage_trainer.add(run)
    runtime, runtime_report = runtime_trainer.fit(
        current=current.runtime if current else None,
        warm_start=warm_start,
        progress=lambda stage, done: progress(stage, done / 2),
    )
    del runtime_trainer
    usage, usage_report = usage_trainer.fit(
        current=current.usage if current else None,
        warm_start=warm_start,
        progress=lambda stage, done: progress(stage, (1 + done) / 2),
    )
    return Models(runtime, usage), {"runtime": runtime_report, "usage": usage_report}
