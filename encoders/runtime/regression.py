"""One workflow's level as a function of its settings: a Gaussian process on top of a power law.

The power law carries a prediction beyond the settings that were seen. A Matérn kernel, with a length for
each setting, bends it where there are runs. The priors let it work from a single run on.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

_MOST_TUNING_POINTS = 160
_LEVEL_VARIANCE = 25.0
# Priors on the deviations of the bend, of a configuration's own quirk, and of one run from the next.
_USUAL_BEND, _USUAL_QUIRK, _USUAL_NOISE = 0.2, 0.04, 0.08
_USUAL_CATEGORY_EFFECT = 0.2
_PRIOR_WIDTH = 1.0  # of every parameter's logarithm


@dataclass
class Observations:
    """One row for each configuration."""

    numbers: np.ndarray  # [rows, numeric settings], on a logarithmic scale
    categories: np.ndarray  # [rows, other settings], as codes
    levels: np.ndarray  # its runs' median
    runs: np.ndarray  # their weight
    scatter: np.ndarray  # their summed squared deviations


class Regression:
    def __init__(self, seen: Observations, slopes: np.ndarray) -> None:
        """`slopes` is [numeric settings, 4]: the exponent's expected value, deviation, least and most."""
        self._seen = seen
        self._slopes = slopes
        self._centre = seen.numbers.mean(axis=0)
        self._numbers = seen.numbers - self._centre
        self._lowest, self._highest = self._numbers.min(axis=0), self._numbers.max(axis=0)
        trend = seen.levels - self._numbers @ slopes[:, 0]
        self._level = trend.mean()
        self._residuals = trend - self._level
        self._variances = self._tune()
        effects, _, _, _, noise = self._split(self._variances)
        kernel = self._kernel(self._variances, *self._pairs(self._numbers, seen.categories, slice(None)))[0]
        self._inverse = _invert(kernel + np.diag(noise / seen.runs))[0]
        self._influence = self._inverse @ self._residuals
        exponents = slopes[:, 0] + effects[: len(slopes)] * (self._influence @ self._numbers)
        self._exponents = exponents.clip(slopes[:, 2], slopes[:, 3])

    def predict(self, numbers: np.ndarray, categories: np.ndarray) -> tuple[float, float, float]:
        """One configuration's median level, the deviation of that figure, and that of a run around it."""
        effects, _, bend, quirk, noise = self._split(self._variances)
        wanted = numbers - self._centre
        inside = np.minimum(np.maximum(wanted, self._lowest), self._highest)
        products, gaps = self._pairs(np.array([inside, wanted]), np.array([categories] * 2), slice(None))
        at_edge, at_wanted = self._kernel(self._variances, products, gaps)[0]
        beyond = wanted - inside
        level = (
            self._level + inside @ self._slopes[:, 0] + at_edge @ self._influence + beyond @ self._exponents
        )
        own = _LEVEL_VARIANCE + effects @ np.append(wanted**2, np.ones(len(categories))) + bend + quirk
        # No power law holds for ever: doubt grows with the distance from what was seen.
        variance = max(own - at_wanted @ self._inverse @ at_wanted, 0) + 0.1**2 * (beyond @ beyond)
        return float(level), float(variance**0.5), float(noise**0.5)

    def _pairs(
        self, numbers: np.ndarray, categories: np.ndarray, rows: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Products and squared gaps between the given configurations and the seen `rows`: [m, n, settings]."""
        given, seen = numbers[:, None], self._numbers[rows]
        same = categories[:, None] == self._seen.categories[rows]
        return np.dstack([given * seen, same]), np.dstack([(given - seen) ** 2, ~same])

    @staticmethod
    def _split(variances: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float, float]:
        """Each setting's effect and inverse squared length, then the bend, the quirk and the noise."""
        settings = (len(variances) - 3) // 2
        return variances[:settings], variances[settings:-3], variances[-3], variances[-2], variances[-1]

    def _kernel(
        self, variances: np.ndarray, products: np.ndarray, gaps: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The covariance, its Matérn 3/2 part, that part's decay, and where the configurations are equal."""
        effects, relevances, bend, quirk, _ = self._split(variances)
        reach = np.sqrt(gaps @ (3 * relevances))
        decay, equal = bend * np.exp(-reach), reach < 1e-9
        matern = (1 + reach) * decay
        return _LEVEL_VARIANCE + products @ effects + matern + quirk * equal, matern, decay, equal

    def _tune(self) -> np.ndarray:
        """The most probable variances."""
        seen, categories = self._seen, self._seen.categories.shape[1]
        lengths = np.maximum(self._highest - self._lowest, 0.7)
        usual = 2 * np.log(
            [
                *(*self._slopes[:, 1], *[_USUAL_CATEGORY_EFFECT] * categories),
                *(*1 / lengths, *[0.5] * categories),
                *(_USUAL_BEND, _USUAL_QUIRK, _USUAL_NOISE),
            ]
        )
        rows = slice(None, None, len(seen.levels) // _MOST_TUNING_POINTS + 1)
        products, gaps = self._pairs(self._numbers[rows], seen.categories[rows], rows)
        residuals, runs = self._residuals[rows], seen.runs[rows]
        repeats, scatter = np.maximum(seen.runs - 1, 0).sum(), seen.scatter.sum()

        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            variances = np.exp(logs)
            effects, relevances, _, quirk, noise = self._split(variances)
            kernel, matern, decay, equal = self._kernel(variances, products, gaps)
            inverse, log_determinant = _invert(kernel + np.diag(noise / runs))
            influence = inverse @ residuals
            pull = inverse - np.outer(influence, influence)
            slope = [
                *effects * (pull.ravel() @ products.reshape(pull.size, len(effects))),
                *-1.5 * relevances * ((pull * decay).ravel() @ gaps.reshape(pull.size, len(effects))),
                *(np.vdot(pull, matern), quirk * pull[equal].sum()),
                noise * (pull.diagonal() / runs).sum() + repeats - scatter / noise,
            ]
            offsets = (logs - usual) / (2 * _PRIOR_WIDTH)
            value = influence @ residuals + log_determinant + repeats * logs[-1] + scatter / noise
            return value + offsets @ offsets, np.array(slope) + offsets / _PRIOR_WIDTH

        bounds = np.column_stack([usual - 7, usual + 7])
        options = {"maxfun": 40, "ftol": 1e-4}
        return np.exp(minimize(cost, usual, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)


def _invert(covariance: np.ndarray) -> tuple[np.ndarray, float]:
    identity = np.eye(len(covariance))
    factor = cho_factor(covariance + 1e-9 * covariance.max() * identity, check_finite=False)
    return cho_solve(factor, identity, check_finite=False), 2 * np.log(factor[0].diagonal()).sum()
