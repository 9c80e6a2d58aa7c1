"""Training the runtime model, engine by engine."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from encoders.graph_encoder.embedding import embed
from encoders.inference import ExportedModule
from encoders.statistics import find
from tracehub.estimates.learned.plans import PackedPlans
from tracehub.estimates.learned.runtime import EngineModel, Regressor, RuntimeModel, engine_of
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.training.clustering import embedding_clusters
from tracehub.estimates.training.dataset import validation_split
from tracehub.estimates.training.evaluation import CURRENT, MODEL, Evaluation
from tracehub.estimates.training.history import HistoryBuilder, TrainingRuns
from tracehub.estimates.training.pipelines import find_pipelines
from tracehub.estimates.training.report import Progress, TrainingReport

# A few pipelines at many sizes, or one-task jobs, teach nothing about a plan of another kind.
_LEAST_PLANS, _LEAST_SHAPES = 100, 20
_MOST_REGRESSORS = 12  # anyone can name an engine
_LEAST_VALIDATION_RUNS, _MOST_VALIDATION_RUNS = 20, 8000
_MOST_ERROR = 0.9  # of the plain median's


class RuntimeTrainer:
    def __init__(self, packed: PackedPlans | None = None) -> None:
        plans = packed or PackedPlans()
        self._builders: defaultdict[tuple[str, str], HistoryBuilder] = defaultdict(
            lambda: HistoryBuilder(plans)
        )
        self._evaluation = Evaluation()
        self._report = TrainingReport(facts={"validation runs": 0})

    def add(self, run: TrainingRun) -> None:
        self._builders[engine_of(run)].add(run)

    def fit(
        self, current: RuntimeModel | None, warm_start: bool, progress: Progress
    ) -> tuple[RuntimeModel | None, TrainingReport]:
        histories = {engine: self._builders.pop(engine).build() for engine in sorted(self._builders)}
        sizes = {engine: _plans_to_learn_from(history) for engine, history in histories.items()}
        learning = sorted(filter(sizes.get, sizes), key=lambda engine: -sizes[engine])[:_MOST_REGRESSORS]
        models, done, total = {}, 0, sum(len(history.plans) for history in histories.values())
        for engine, history in histories.items():

            def tell(stage: str, share: float, done: int = done, size: int = len(history.plans)) -> None:
                progress(stage, (done + share * size) / total)

            published = current.engines.get(engine) if current else None
            trained = None
            if engine in learning and warm_start and published and published.regressor:
                trained = self._update(history.without_dissent(), published)
            elif engine in learning:
                trained = self._train(
                    "{} ({})".format(*engine),
                    history.without_dissent(),
                    published.regressor if published else None,
                    tell,
                )
            tell("Clustering plans", 0.9)
            kept = published.pipelines if warm_start and published else None
            models[engine] = _engine_model(history, trained, kept.search.encoder if kept else None)
            done += len(history.plans)
        report = self._report
        report.facts["warm start"] = warm_start
        report.scores, report.objection = self._evaluation.scores(), self._evaluation.objection()
        return RuntimeModel(models) if models else None, report

    def _train(
        self, name: str, history: TrainingRuns, current: Regressor | None, progress: Progress
    ) -> tuple[Regressor, np.ndarray] | None:
        """`None` unless validation shows that it beats the plain median."""
        runs, held_out = history.runs.timed, ~np.isnan(history.runs.log_runtimes)
        held_out[held_out] = validation_split(runs.workspaces, runs.starts, runs.configurations)
        if not _LEAST_VALIDATION_RUNS <= held_out.sum() <= len(runs) / 2:
            return None
        # torch takes seconds to load, which a small hub and a warm start are spared.
        from tracehub.estimates.training.regressor import RegressorTraining

        earlier, later = history.where(~held_out), _sample(history.where(held_out))
        training = RegressorTraining(earlier, later, progress)
        if not self._score(training.rehearsal, current, earlier, later):
            return None
        self._report.curves[f"encoder loss, {name}"] = training.losses
        self._report.facts[f"encoder targets, {name}"] = training.targets
        self._report.facts[f"radius, {name}"] = training.rehearsal.radius
        return training.finish(history)

    def _update(self, history: TrainingRuns, published: EngineModel) -> tuple[Regressor, np.ndarray]:
        """The network and the trees stay, and are scored on the new runs. All tables are made again."""
        regressor, index = published.regressor, published.numbered
        assert regressor
        fresh = ~np.isnan(history.runs.log_runtimes) & (find(regressor.seen, history.runs.hashes) < 0)
        if 0 < fresh.sum() < len(history.runs.timed):
            self._score(regressor, None, history.where(~fresh), _sample(history.where(fresh)))
        rows = (
            find(index.fingerprints, history.plans.fingerprints) if index else np.full(len(history.plans), -1)
        )
        points = (index or regressor.base.neighbours).points[rows]
        if len(new := np.flatnonzero(rows < 0)):
            points[new], _ = embed(regressor.base.encoder, history.plans.features.take(new))
        return replace(
            regressor, base=regressor.base.updated(history.training_set(regressor.effect), points)
        ), points

    def _score(
        self, model: Regressor, current: Regressor | None, earlier: TrainingRuns, later: TrainingRuns
    ) -> bool:
        """Whether it beats the plain median. One that does not is not served, so the median stands in for it."""
        runs, known = later.runs, earlier.runs.timed
        features, actual = later.plans.features.take(runs.plans), runs.log_runtimes

        def answers(regressor: Regressor) -> np.ndarray:
            return regressor.log_runtimes(
                regressor.base.predict(features, runs.starts), list(runs.metadata)
            ).T

        def add(metric: str, values: dict[str, np.ndarray], *, loss: bool = False) -> None:
            self._evaluation.add(
                metric, values, runs.accounts, later.plans.fingerprints[runs.plans], loss=loss
            )

        median = known.quantiles(known.log_runtimes, np.zeros(len(known), int), 1)
        shapes, groups = np.unique(earlier.plans.shapes[known.plans], return_inverse=True)
        of_shapes = np.append(known.quantiles(known.log_runtimes, groups, len(shapes)), median)
        low, middle, high = answers(model)
        said = {
            MODEL: middle,
            "median": median,
            "isomorphic median": of_shapes[find(shapes, later.plans.shapes[runs.plans])],
        }
        errors = {method: np.abs(logs - actual) for method, logs in said.items()}
        useful = bool(runs.weights @ errors[MODEL] < _MOST_ERROR * runs.weights @ errors["median"])
        if useful:
            add(
                "runtime MAE (s)",
                {method: np.abs(np.expm1(logs) - np.expm1(actual)) for method, logs in said.items()},
            )
            add("runtime log error", errors, loss=True)
            add("share within p10 to p90", {MODEL: 1.0 * ((low <= actual) & (actual <= high))})
            self._report.facts["validation runs"] += len(runs)
        if current:
            unseen = np.where(find(current.seen, runs.hashes) < 0, 1, np.nan)
            rivals = {
                MODEL: errors[MODEL if useful else "median"],
                CURRENT: np.abs(answers(current)[1] - actual),
            }
            add(
                "runtime log error on new runs",
                {method: unseen * each for method, each in rivals.items()},
                loss=True,
            )
        return useful


def _plans_to_learn_from(history: TrainingRuns) -> int:
    timed = np.unique(history.runs.timed.plans)
    enough = len(timed) >= _LEAST_PLANS and len(np.unique(history.plans.shapes[timed])) >= _LEAST_SHAPES
    return len(timed) if enough else 0


def _sample(history: TrainingRuns) -> TrainingRuns:
    weights = history.runs.weights
    return history.where(
        np.random.default_rng(0).random(len(weights)) * weights.sum() < _MOST_VALIDATION_RUNS
    )


def _engine_model(
    history: TrainingRuns, trained: tuple[Regressor, np.ndarray] | None, encoder: ExportedModule | None
) -> EngineModel:
    if not trained:
        return EngineModel(None, None, find_pipelines(history, encoder))
    (regressor, points), plans, timed = trained, history.plans, history.runs.timed
    regressor = replace(
        regressor, seen=np.unique(timed.hashes), knows_bare_plans=bool(plans.bare[timed.plans].any())
    )
    numbered = plans.numbered[history.runs.plans]
    return EngineModel(
        regressor,
        embedding_clusters(history.where(numbered), points[plans.numbered], regressor.radius)
        if numbered.any()
        else None,
        None if numbered.all() else find_pipelines(history.where(~numbered), encoder),
    )
