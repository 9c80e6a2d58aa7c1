"""Training both models on the shared traces."""

from collections.abc import Iterable

from tracehub.estimates.learned.models import Models
from tracehub.estimates.learned.plans import PackedPlans
from tracehub.estimates.learned.usage_training import UsageTrainer
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.training.report import Progress, TrainingReport
from tracehub.estimates.training.runtime import RuntimeTrainer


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
