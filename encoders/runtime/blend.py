"""Weighing several opinions of a plan's level, and an interval around the result.

Both are fitted on validation runs, which are later than those that formed the opinions.
"""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.optimize import minimize

from encoders.checkpoint import StateDict
from encoders.runtime.kin import PLAN_KINDS, SAME_PLAN, SAME_REQUESTS
from encoders.statistics import quantile

OPINIONS = ("kin trees", "plain trees", "encoder", "neighbours", "cluster")
_USUAL_WEIGHTS = np.array(
    [[0.3, 0.3, 0.22, 0.13, 0.05], [0.35, 0.25, 0.15, 0.2, 0.05], [0.45, 0.15, 0.05, 0.15, 0.2]]
)
_USUAL_REACH = 1.3  # levels from the median to p10 and p90, before any validation
_HABIT = 30  # how many validation runs the usual values are worth
_LEVEL_BANDS = np.log1p([10, 60, 300])
_BANDS = 2 * (len(_LEVEL_BANDS) + 1)  # each for small and for large plans
_SIGNS = 6 + 2 * PLAN_KINDS


@dataclass
class Opinions:
    levels: np.ndarray  # [plans, OPINIONS]
    kin: np.ndarray  # as `KinTable.describe` gives it
    distances: np.ndarray  # to the nearest plan
    scatter: np.ndarray  # of the neighbours' levels
    tasks: np.ndarray

    @property
    def familiarity(self) -> np.ndarray:
        """2 where the plan has run before, 1 where one with its shape and requests has, and otherwise 0."""
        return (self.kin[:, SAME_PLAN] > 0).astype(np.int64) + (self.kin[:, SAME_REQUESTS] > 0)

    def signs_of_doubt(self, middle: np.ndarray) -> np.ndarray:
        deviations = self.kin[:, 2 * PLAN_KINDS : 3 * PLAN_KINDS]
        signs = [np.ones(len(middle)), middle, np.log(self.tasks), self.levels.std(axis=1), self.distances]
        thinness = 1 / (1 + self.kin[:, :PLAN_KINDS])
        return np.column_stack([*signs, self.scatter, thinness, np.fmax(deviations, 0)])

    def bands(self, middle: np.ndarray) -> np.ndarray:
        return 2 * _LEVEL_BANDS.searchsorted(middle) + (self.tasks >= 10)


@dataclass
class Blend:
    weights: np.ndarray  # [familiarity, OPINIONS]
    doubt: np.ndarray  # from the signs of doubt to the logarithm of the expected error
    reaches: np.ndarray  # [bands, 2]: how many expected errors p10 lies below the median, and p90 above

    @classmethod
    def usual(cls, heard: tuple[str, ...]) -> "Blend":
        """Before any validation. Only the opinions that are `heard` get a weight, now or when fitted."""
        weights = _USUAL_WEIGHTS * [opinion in heard for opinion in OPINIONS]
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        return cls(weights, np.zeros(_SIGNS), np.full((_BANDS, 2), _USUAL_REACH))

    def fitted(self, opinions: Opinions, levels: np.ndarray, weights: np.ndarray) -> "Blend":
        mixes = self.weights.copy()
        for familiarity in np.unique(opinions.familiarity):
            chosen = opinions.familiarity == familiarity
            mixes[familiarity] = _best_mix(
                opinions.levels[chosen], levels[chosen], weights[chosen], mixes[familiarity]
            )
        middle = (mixes[opinions.familiarity] * opinions.levels).sum(axis=1)
        signs = opinions.signs_of_doubt(middle)
        doubt = _fit_doubt(signs, np.abs(levels - middle), weights)
        errors, bands = (levels - middle) / _expected_error(signs, doubt), opinions.bands(middle)
        overall = _reach(errors, weights, np.full(2, _USUAL_REACH), habit=5)
        in_bands = [bands == band for band in range(_BANDS)]
        reaches = [_reach(errors[chosen], weights[chosen], overall, _HABIT) for chosen in in_bands]
        return Blend(mixes, doubt, np.array(reaches))

    def __call__(self, opinions: Opinions) -> np.ndarray:
        """[plans, 3]: the median level, and how far p10 lies below it and p90 above."""
        middle = (self.weights[opinions.familiarity] * opinions.levels).sum(axis=1)
        expected = _expected_error(opinions.signs_of_doubt(middle), self.doubt)
        return np.column_stack([middle, self.reaches[opinions.bands(middle)] * expected[:, None]])

    def state_dict(self) -> StateDict:
        return StateDict(arrays=asdict(self))

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Blend":
        return cls(**state.arrays)


def _best_mix(opinions: np.ndarray, levels: np.ndarray, weights: np.ndarray, usual: np.ndarray) -> np.ndarray:
    # Between the error in levels and that in seconds: a long run's error costs more.
    stakes = weights * np.exp(opinions.mean(axis=1) / 2)
    stakes /= stakes.sum()
    pull = 20 * _HABIT / weights.sum()

    def cost(mix: np.ndarray) -> tuple[float, np.ndarray]:
        errors = opinions @ mix - levels
        sizes = np.hypot(errors, 0.05)
        slope = (stakes * errors / sizes) @ opinions + 2 * pull * (mix - usual)
        return stakes @ sizes + pull * ((mix - usual) ** 2).sum(), slope

    bounds = [(0, float(weight > 0)) for weight in usual]
    whole = {"type": "eq", "fun": lambda mix: mix.sum() - 1}
    return minimize(cost, usual, jac=True, method="SLSQP", bounds=bounds, constraints=whole).x


def _fit_doubt(signs: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The scale of a Laplace distribution, by maximum likelihood."""
    pull = np.append(1.0, np.full(signs.shape[1] - 1, 10.0))

    def cost(doubt: np.ndarray) -> tuple[float, np.ndarray]:
        logs = np.clip(signs @ doubt, -20, 20)
        ratios = (errors + 0.01) * np.exp(-logs)
        return weights @ (logs + ratios) + pull @ doubt**2, (
            weights * (1 - ratios)
        ) @ signs + 2 * pull * doubt

    return minimize(cost, np.zeros(len(pull)), jac=True, method="L-BFGS-B").x


def _expected_error(signs: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(np.maximum(signs @ doubt, -4), 1))


def _reach(errors: np.ndarray, weights: np.ndarray, usual: np.ndarray, habit: float) -> np.ndarray:
    if not len(errors):
        return usual
    seen = np.maximum([-quantile(errors, weights, 0.1), quantile(errors, weights, 0.9)], 0.05)
    return (weights.sum() * seen + habit * usual) / (weights.sum() + habit)
