"""Stacking: weights for several predictions of a plan's log runtime, and an interval around the result.

Both are fitted on validation runs, which are later than those behind the predictions.
"""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.optimize import minimize

from encoders.checkpoint import StateDict
from encoders.features import Columns
from encoders.runtime.target_encoding import DEVIATIONS, RUNS
from encoders.statistics import quantile

# For a new plan, for one whose shape and requests have run before, and for one that has itself.
PRIOR_WEIGHTS = {
    "encoded_trees": (0.33, 0.38, 0.5),
    "plain_trees": (0.3, 0.25, 0.15),
    "network": (0.24, 0.17, 0.1),
    "neighbours": (0.13, 0.2, 0.25),
}
_PRIOR_HALF_WIDTH = 1.3  # from the median to p10 and p90
_PRIOR_RUNS = 30  # how many validation runs the priors are worth
_RUNTIME_BANDS = np.log1p([10, 60, 300])
_BANDS = 2 * (len(_RUNTIME_BANDS) + 1)  # each for small and for large plans


@dataclass
class BasePredictions:
    log_runtimes: Columns
    encoding: Columns  # the target encoder's
    distances: np.ndarray  # to the nearest plan
    scatter: np.ndarray  # of the neighbours' log runtimes
    tasks: np.ndarray

    @property
    def familiarity(self) -> np.ndarray:
        return (self.encoding["plan_runs"] > 0).astype(np.int64) + (self.encoding["requests_runs"] > 0)

    def error_features(self, median: np.ndarray) -> np.ndarray:
        spread = self.log_runtimes.values.std(axis=1)
        columns = [np.ones(len(median)), median, np.log(self.tasks), spread, self.distances, self.scatter]
        thinness, deviations = 1 / (1 + self.encoding.select(RUNS)), self.encoding.select(DEVIATIONS)
        return np.column_stack([*columns, thinness, np.fmax(deviations, 0)])

    def bands(self, median: np.ndarray) -> np.ndarray:
        return 2 * _RUNTIME_BANDS.searchsorted(median) + (self.tasks >= 10)


@dataclass
class Stacker:
    weights: np.ndarray  # [familiarity, base predictions]
    error_model: np.ndarray  # from the error features to the logarithm of the expected error
    half_widths: np.ndarray  # [bands, below and above], in expected errors

    @classmethod
    def fit(cls, base: BasePredictions, actual: np.ndarray, weights: np.ndarray) -> "Stacker":
        mixes = np.array([PRIOR_WEIGHTS[name] for name in base.log_runtimes.names]).T
        mixes /= mixes.sum(axis=1, keepdims=True)
        predictions, familiarity = base.log_runtimes.values, base.familiarity
        for level in np.unique(familiarity):
            chosen = familiarity == level
            mixes[level] = _best_mix(predictions[chosen], actual[chosen], weights[chosen], mixes[level])
        median = (mixes[familiarity] * predictions).sum(axis=1)
        features = base.error_features(median)
        error_model = _fit_laplace_scale(features, np.abs(actual - median), weights)
        errors, bands = (actual - median) / _expected_error(features, error_model), base.bands(median)
        overall = _half_widths(errors, weights, np.full(2, _PRIOR_HALF_WIDTH), prior_runs=5)
        in_bands = [bands == band for band in range(_BANDS)]
        by_band = [_half_widths(errors[chosen], weights[chosen], overall, _PRIOR_RUNS) for chosen in in_bands]
        return cls(mixes, error_model, np.array(by_band))

    def predict(self, base: BasePredictions, widening: np.ndarray | float = 1) -> np.ndarray:
        """[plans, p10 p50 p90]"""
        median = (self.weights[base.familiarity] * base.log_runtimes.values).sum(axis=1)
        expected = widening * _expected_error(base.error_features(median), self.error_model)
        below, above = self.half_widths[base.bands(median)].T * expected
        return np.column_stack([median - below, median, median + above])

    def state_dict(self) -> StateDict:
        return StateDict(arrays=asdict(self))


def _best_mix(
    predictions: np.ndarray, actual: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    pull = 20 * _PRIOR_RUNS / weights.sum()
    # Between the error in logarithms and that in seconds: a long run's error costs more.
    weights = weights * np.exp(predictions.mean(axis=1) / 2)
    weights /= weights.sum()

    def cost(mix: np.ndarray) -> tuple[float, np.ndarray]:
        errors = predictions @ mix - actual
        sizes = np.hypot(errors, 0.05)
        slope = (weights * errors / sizes) @ predictions + 2 * pull * (mix - prior)
        return weights @ sizes + pull * ((mix - prior) ** 2).sum(), slope

    whole = {"type": "eq", "fun": lambda mix: mix.sum() - 1}
    return minimize(cost, prior, jac=True, method="SLSQP", bounds=[(0, 1)] * len(prior), constraints=whole).x


def _fit_laplace_scale(features: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By penalized maximum likelihood."""
    penalty = np.append(1.0, np.full(features.shape[1] - 1, 10.0))

    def cost(model: np.ndarray) -> tuple[float, np.ndarray]:
        logs = np.clip(features @ model, -20, 20)
        ratios = (errors + 0.01) * np.exp(-logs)
        slope = (weights * (1 - ratios)) @ features + 2 * penalty * model
        return weights @ (logs + ratios) + penalty @ model**2, slope

    return minimize(cost, np.zeros(len(penalty)), jac=True, method="L-BFGS-B").x


def _expected_error(features: np.ndarray, model: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(np.maximum(features @ model, -4), 1))


def _half_widths(errors: np.ndarray, weights: np.ndarray, prior: np.ndarray, prior_runs: float) -> np.ndarray:
    if not len(errors):
        return prior
    seen = np.maximum([-quantile(errors, weights, 0.1), quantile(errors, weights, 0.9)], 0.05)
    return (weights.sum() * seen + prior_runs * prior) / (weights.sum() + prior_runs)
