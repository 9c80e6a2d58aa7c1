"""A new model's errors on runs that it has not seen, beside the baselines' and the published model's."""

from collections import defaultdict

import numpy as np

from encoders.statistics import find
from tracehub.estimates.methods.pooling import account_weights
from tracehub.estimates.methods.runtime.atlas import Atlas
from tracehub.estimates.methods.runtime.families import family_keys
from tracehub.estimates.methods.runtime.pool import Pool
from tracehub.estimates.training.report import TrainingReport

_MOST_FAMILIES = 60  # each takes a fit
_LEAST_RUNS_TO_OBJECT = 100
_MOST_VALIDATION_RUNS = 8000
# Clearly worse is by this factor, and by three standard errors. The published model may have seen later runs.
_TOLERANCES = {"median": 1.15, "isomorphic median": 1.15, "current": 1.25}


def validation_sample(pool: Pool) -> Pool:
    weights = pool.runs.weights
    return pool.of_runs(np.random.default_rng(0).random(len(weights)) * weights.sum() < _MOST_VALIDATION_RUNS)


class Scores:
    def __init__(self) -> None:
        self._columns: defaultdict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, engine: str, earlier: Pool, later: Pool, model: Atlas, current: Atlas | None) -> None:
        known = earlier.runs.timed
        if not len(known) or not len(later.runs):
            return
        keys = family_keys(later, later.runs)
        in_families = np.unique(keys[model.regions[engine].families.find(keys) >= 0])
        runs = later.runs[~np.isin(keys, in_families[_MOST_FAMILIES:])]
        plans, settings = later.plans.take(runs.plans), later.settings(runs)
        median = known.medians(np.zeros(len(known), int), 1)[0]

        def answers(atlas: Atlas) -> np.ndarray:
            beliefs = [recall.belief for recall in atlas.recall(engine, plans, settings, runs.starts)]
            return np.array([belief[:3] if belief else (median, np.nan, np.nan) for belief in beliefs])

        shapes, groups = np.unique(earlier.plans.shapes[known.plans], return_inverse=True)
        isomorphic = np.append(known.medians(groups, len(shapes)), median)[find(shapes, plans.shapes)]
        level, below, above = answers(model).T
        published = np.full(len(runs), np.nan)
        if current:
            # Runs that the published model learned from would flatter it.
            published = np.where(find(current.seen, runs.hashes) < 0, answers(current)[:, 0], np.nan)
        columns = {"model": level, "median": np.full(len(runs), median), "isomorphic median": isomorphic}
        columns |= {
            "current": published,
            "actual": runs.levels,
            "weights": runs.weights,
            "accounts": runs.accounts,
        }
        columns["inside"] = (level - below <= runs.levels) & (runs.levels <= level + above)
        for name, column in columns.items():
            self._columns[name].append(column)

    def write(self, report: TrainingReport) -> None:
        columns = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        report.facts["validation runs"] = len(columns.get("actual", ()))
        if not columns:
            return
        actual, weights = columns["actual"], columns["weights"]

        def score(metric: str, method: str, values: np.ndarray, chosen: np.ndarray) -> None:
            mean = np.average(values[chosen], weights=weights[chosen])
            report.scores.setdefault(metric, {})[method] = round(float(mean), 4)

        everywhere, comparable = np.ones(len(actual), bool), ~np.isnan(columns["current"])
        errors = {method: np.abs(columns[method] - actual) for method in ("model", *_TOLERANCES)}
        for method in ("model", "median", "isomorphic median"):
            score("runtime MAE (s)", method, np.abs(np.expm1(columns[method]) - np.expm1(actual)), everywhere)
            score("runtime log error", method, errors[method], everywhere)
        score("share within p10 to p90", "model", columns["inside"], everywhere)
        if comparable.any():
            for method in ("model", "current"):
                score("runtime log error on new runs", method, errors[method], comparable)
        for rival, tolerance in _TOLERANCES.items():
            chosen = comparable if rival == "current" else everywhere
            if _clearly_worse(
                errors["model"][chosen], errors[rival][chosen], columns["accounts"][chosen], tolerance
            ):
                name = "the published snapshot's" if rival == "current" else f"the {rival}'s"
                report.objection = f"Its runtimes for validation runs are clearly worse than {name}."


def _clearly_worse(errors: np.ndarray, rivals: np.ndarray, accounts: np.ndarray, tolerance: float) -> bool:
    """No one account's runs can hold back a snapshot, unless it is the only one."""
    if len(errors) < _LEAST_RUNS_TO_OBJECT:
        return False
    weights = account_weights(accounts)
    weights /= weights.sum()
    excess = errors - tolerance * rivals - 0.02
    mean = weights @ excess
    return bool(mean > 3 * np.sqrt(weights**2 @ (excess - mean) ** 2))
