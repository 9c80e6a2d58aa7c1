"""The usage model of a snapshot: classes and a DAG-Transformer for each engine and memory unit."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from encoders.checkpoint import StateDict
from encoders.data import Graphs, ragged_rows
from encoders.usage.answers import Calibration
from encoders.usage.classes import ResourceClasses
from encoders.usage.columns import USAGE
from encoders.usage.predictor import Predictor
from encoders.usage.second_opinion import grow_trees
from encoders.usage.settings import Settings
from encoders.usage.trees import LEAST_EXAMPLES
from encoders.usage.validation import Exam
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.usage.learned import Learned
from tracehub.estimates.methods.usage.pool import Pool, Selection, highest_share
from tracehub.estimates.methods.usage.rows import MEMORY_FLOORS, Scope, scope_of
from tracehub.estimates.methods.usage.scoring import BASELINE, Scores
from tracehub.estimates.training.report import Progress, TrainingReport

# Anyone can name an engine. Those with the most contributors get a network, and the rest classes alone.
_MAX_NETWORKS = 16
_MAX_TASKS_TO_SEE = 3_000_000  # in one refresh
# More engines than this share the time that it takes to validate, and to grow trees.
_ENGINES_AT_FULL_EFFORT = 3
_TASKS_FOR_ALL_EPOCHS = 25_000
_LEAST_EPOCHS = 25
_WARM_START_SHARE = 0.04
_WARM_START_QUESTIONS = 0.3  # of those that validate a fresh start
# The share of training that comes after validation, and includes the validation runs.
_FINISHING_SHARE = 0.2
_LEAST_VALIDATION_RUNS = 5
_LEAST_RUNS_TO_CALIBRATE = 20
_STAGE = "Learning task usage"


@dataclass
class UsageModel:
    scopes: dict[Scope, Learned]

    def state_dict(self) -> StateDict:
        parts = {}
        for number, (scope, learned) in enumerate(self.scopes.items()):
            arrays = {"centres": learned.classes.centres, "digests": learned.digests}
            network = {"predictor": learned.predictor.state_dict()} if learned.predictor else {}
            parts[str(number)] = StateDict.joined(
                classes=StateDict({"scope": list(scope)}, arrays), **network
            )
        return StateDict.joined(**parts)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "UsageModel":
        scopes = {}
        for child in map(state.child, state.config):
            stored = child.child("classes")
            engine, unit = stored.config["scope"]
            classes = ResourceClasses(stored.arrays["centres"], MEMORY_FLOORS[unit])
            predictor = (
                Predictor.from_state_dict(child.child("predictor"), classes)
                if "predictor" in child.config
                else None
            )
            scopes[engine, unit] = Learned(classes, predictor, stored.arrays["digests"])
        return cls(scopes)


class UsageTrainer:
    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._pools: dict[Scope, Pool] = defaultdict(Pool)
        self._scores = Scores()
        self._effort = 1.0
        self._report = TrainingReport(facts={"validation_runs": 0})

    def add(self, run: TrainingRun) -> None:
        if any(task.measured for task in run.workflow.tasks):
            self._pools[scope_of(run.workflow)].add(run)

    def fit(
        self, current: UsageModel | None, warm_start: bool, progress: Progress
    ) -> tuple[UsageModel | None, TrainingReport]:
        selections = {
            scope: self._pools.pop(scope).select() for scope in sorted(self._pools) if self._pools[scope]
        }
        selections = {scope: runs for scope, runs in selections.items() if runs.weights.any()}
        budgets = self._budgets(selections)
        large = sum(len(selections[scope].weights) >= LEAST_EXAMPLES for scope in budgets)
        self._effort = _ENGINES_AT_FULL_EFFORT / max(large, _ENGINES_AT_FULL_EFFORT)
        scopes, total, done = {}, sum(budgets.values()), 0
        for scope, runs in selections.items():
            classes = ResourceClasses.fit(runs.graphs.nodes[runs.weights > 0, USAGE], MEMORY_FLOORS[scope[1]])
            learned = scopes[scope] = Learned(classes, None, np.unique(runs.digests))
            if budget := budgets.get(scope):

                def advance(share: float, done: int = done, budget: int = budget) -> None:
                    progress(_STAGE, (done + share * budget) / total)

                published = current.scopes.get(scope) if current else None
                learned.predictor = self._train(scope, runs, classes, budget, published, warm_start, advance)
                done += budget
        report = self._report
        report.facts["class_centres"] = [learned.describe_classes(scope) for scope, learned in scopes.items()]
        report.scores, report.objection = self._scores.table(), self._scores.objection(current is None)
        return UsageModel(scopes) if scopes else None, report

    def _budgets(self, selections: dict[Scope, Selection]) -> dict[Scope, int]:
        """How many tasks each network is shown, repeats included. A small pool is soon learned."""

        def reach(scope: Scope) -> tuple[int, int]:
            return len(set(selections[scope].accounts)), len(selections[scope].weights)

        wanted = {}
        for scope in sorted(selections, key=reach, reverse=True)[:_MAX_NETWORKS]:
            tasks = len(selections[scope].weights)
            epochs = self._settings.epochs * min(1, tasks / _TASKS_FOR_ALL_EPOCHS) ** 0.5
            wanted[scope] = round(tasks * max(epochs, min(_LEAST_EPOCHS, self._settings.epochs)))
        most = highest_share(list(wanted.values()), _MAX_TASKS_TO_SEE)
        return {scope: min(tasks, most) for scope, tasks in wanted.items()}

    def _train(
        self,
        scope: Scope,
        runs: Selection,
        classes: ResourceClasses,
        budget: int,
        published: Learned | None,
        warm_start: bool,
        advance: Callable[[float], None],
    ) -> Predictor:
        """Trains without the validation runs, scores and calibrates on them, then finishes on all runs."""
        # torch takes seconds and 200 MB, which a process that only answers plans must not pay.
        from encoders.usage.training import Training

        start = published.predictor if published and warm_start else None
        calibration, held_out = start.calibration if start else Calibration(), runs.held_out
        questions = self._effort * (_WARM_START_QUESTIONS if start else 1)
        # A warm start follows a small change in the pool, so the trees stay as they are.
        kept_trees = start.trees if start else None
        if published and start:
            budget = int(budget * _WARM_START_SHARE) + 1
            held_out = held_out & ~published.has_seen(runs.digests)
        losses = self._report.curves.setdefault("training loss, {} ({})".format(*scope), [])

        def subset(chosen: np.ndarray) -> tuple[Graphs, np.ndarray]:
            return runs.graphs.take(chosen), runs.weights[ragged_rows(runs.graphs.offsets, chosen)[0]]

        def train(chosen: np.ndarray, since: float, until: float) -> Predictor:
            training = Training(*subset(chosen), classes, self._settings, start)
            tasks = int(budget * (until - since)) + 1
            predictor = training.run(tasks, lambda share: advance(since + share * (until - since)))
            losses.extend(training.losses)
            return predictor

        def complete(predictor: Predictor, chosen: np.ndarray) -> Predictor:
            predictor.calibration = calibration
            if self._settings.trees:
                predictor.trees = kept_trees or grow_trees(predictor, *subset(chosen), self._effort)
            return predictor

        since, validated = 0.0, np.flatnonzero(held_out)
        if _LEAST_VALIDATION_RUNS <= len(validated) <= len(held_out) / 2:
            since, cold = 1 - _FINISHING_SHARE, start is None
            start = train(np.flatnonzero(~held_out), 0, since)
            exam = Exam.of(runs.graphs.take(validated), questions)
            if cold and len(validated) >= _LEAST_RUNS_TO_CALIBRATE:
                calibration = Calibration.fit(exam.put_to(start), exam.usage, classes)
            complete(start, np.flatnonzero(~held_out))
            about = np.stack([runs.digests, runs.accounts, runs.plans])[:, validated]
            self._scores.add(
                exam, classes, {"model": exam.put_to(start), BASELINE: start.usual}, published, about
            )
            self._report.facts["validation_runs"] += len(validated)
        every_run = np.arange(len(held_out))
        return complete(train(every_run, since, 1), every_run)
