"""Training a snapshot's usage model."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from encoders.dag_transformer.classes import ResourceClasses
from encoders.dag_transformer.predictor import UsagePredictor
from encoders.dag_transformer.retrieval import shape_hashes
from encoders.dag_transformer.support import is_informative
from encoders.statistics import find
from tracehub.estimates.learned.usage_classes import describe_classes, fit_classes, without_outlier
from tracehub.estimates.learned.usage_columns import Scope, scope_of
from tracehub.estimates.learned.usage_model import EngineUsage, UsageModel, is_too_dense
from tracehub.estimates.learned.usage_pool import UsageDataset, UsagePool, highest_share
from tracehub.estimates.learned.usage_validation import UsageValidation
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.training.evaluation import Evaluation
from tracehub.estimates.training.report import Progress, TrainingReport

# From fewer different DAGs, a network learns only what their own runs would say better.
_LEAST_SHAPES = 100
# Anyone can name an engine. Those with the most contributors get a network.
_MAX_NETWORKS = 16
_MAX_TASKS_TO_SEE = 3_000_000  # in one refresh
_EPOCHS, _LEAST_EPOCHS, _TASKS_FOR_ALL_EPOCHS = 40, 25, 25_000
# The tasks and edges that are shown to the trees, and in validation. More than three networks share them.
_TREE_BUDGET, _VALIDATION_BUDGET, _NETWORKS_AT_FULL_BUDGET = 800_000, 100_000, 3
_WARM_START_SHARE = 0.04
# The share of training that comes after validation, and includes the validation runs.
_FINISHING_SHARE = 0.2
_STAGE = "Learning task usage"


class UsageTrainer:
    def __init__(self) -> None:
        self._pools: dict[Scope, UsagePool] = defaultdict(UsagePool)
        self._evaluation = Evaluation()
        self._report = TrainingReport(facts={"validation_runs": 0})
        self._budget_share = 1.0

    def add(self, run: TrainingRun) -> None:
        if any(task.measured for task in run.workflow.tasks) and not is_too_dense(run):
            self._pools[scope_of(run.workflow)].add(run)

    def fit(
        self, current: UsageModel | None, warm_start: bool, progress: Progress
    ) -> tuple[UsageModel | None, TrainingReport]:
        scopes, datasets, published = {}, {}, current.scopes if current else {}
        for scope in sorted(self._pools):
            data = without_outlier(self._pools.pop(scope).dataset())
            if data.weights.any():
                scopes[scope] = EngineUsage(fit_classes(data, scope), None, np.empty(0, np.int64))
                # A warm start follows a small change, which earns no engine a network.
                eligible = not warm_start or (scope in published and published[scope].predictor)
                if eligible and (chosen := _for_a_network(data)):
                    datasets[scope] = chosen
        budgets = _budgets(datasets)
        self._budget_share = _NETWORKS_AT_FULL_BUDGET / max(len(budgets), _NETWORKS_AT_FULL_BUDGET)
        done, total = 0, sum(budgets.values())
        for scope, budget in budgets.items():

            def advance(share: float, done: int = done, budget: int = budget) -> None:
                progress(_STAGE, (done + share * budget) / total)

            data, engine = datasets[scope], scopes[scope]
            engine.predictor = self._train(
                scope, data, engine.classes, budget, published.get(scope), warm_start, advance
            )
            engine.digests = np.unique(data.runs["digest"])
            done += budget
        report = self._report
        report.facts["class_centres"] = [
            describe_classes(engine.classes, scope) for scope, engine in scopes.items()
        ]
        report.scores, report.objection = self._evaluation.scores(), self._evaluation.objection()
        return UsageModel(scopes) if scopes else None, report

    def _train(
        self,
        scope: Scope,
        data: UsageDataset,
        classes: ResourceClasses,
        budget: int,
        current: EngineUsage | None,
        warm_start: bool,
        advance: Callable[[float], None],
    ) -> UsagePredictor | None:
        """Trains without the validation runs, calibrates and scores on them, and then finishes on all runs."""
        # torch takes seconds and 200 MB, which a process that only answers plans must not pay.
        from encoders.dag_transformer.train import NetworkTrainer

        warm, held_out = current.predictor if current and warm_start else None, data.validation_runs()
        if current and warm:
            budget = int(budget * _WARM_START_SHARE)
            held_out &= find(current.digests, data.runs["digest"]) < 0
        curve = self._report.curves.setdefault("training loss, {} ({})".format(*scope), [])

        def train(
            runs: UsageDataset, start: UsagePredictor | None, since: float, until: float
        ) -> UsagePredictor:
            trainer = NetworkTrainer(runs.graphs, runs.weights, classes, start)
            tasks = int(budget * (until - since)) + 1
            curve.extend(trainer.fit_network(tasks, lambda share: advance(since + share * (until - since))))
            predictor = trainer.predictor(
                warm.trees if warm else trainer.fit_trees(self._budget_share * _TREE_BUDGET)
            )
            if start:
                predictor.calibration = start.calibration
            return predictor

        training, validation_runs = data.where(~held_out), data.where(held_out)
        if not (validation_runs.weights.any() and training.weights.any()):
            return warm and train(data, warm, 0, 1)
        predictor = train(training, warm, 0, 1 - _FINISHING_SHARE)
        validation = UsageValidation(
            training, validation_runs, classes, self._budget_share * _VALIDATION_BUDGET
        )
        if not warm:
            validation.calibrate(predictor)
        metrics = validation.metrics(predictor)
        useful = bool(warm) or validation.generalizes(metrics)
        validation.report(self._evaluation, metrics, current, served=useful)
        if not useful:
            return None
        self._report.facts["validation_runs"] += len(validation_runs.runs)
        return train(data, predictor, 1 - _FINISHING_SHARE, 1)


def _for_a_network(data: UsageDataset) -> UsageDataset | None:
    """The runs that a network would learn from, if they are enough."""
    useful = is_informative(data.graphs) & (np.bincount(data.graphs.owners, data.weights) > 0)
    useful &= data.runs["is_test"] == 0
    if useful.sum() < _LEAST_SHAPES:
        return None
    data = data.where(useful).fair_share()
    return data if len(np.unique(shape_hashes(data.graphs))) >= _LEAST_SHAPES else None


def _budgets(datasets: dict[Scope, UsageDataset]) -> dict[Scope, int]:
    """How many tasks each network is shown, repeats included. A small pool is soon learned."""

    def reach(scope: Scope) -> tuple[int, int]:
        return len(np.unique(datasets[scope].runs["account"])), len(datasets[scope].weights)

    wanted = {}
    for scope in sorted(datasets, key=reach, reverse=True)[:_MAX_NETWORKS]:
        tasks = len(datasets[scope].weights)
        wanted[scope] = round(
            tasks * max(_LEAST_EPOCHS, _EPOCHS * min(1, tasks / _TASKS_FOR_ALL_EPOCHS) ** 0.5)
        )
    most = highest_share([*wanted.values()], _MAX_TASKS_TO_SEE)
    return {scope: min(tasks, most) for scope, tasks in wanted.items()}
