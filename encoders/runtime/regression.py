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
_PRIOR_WIDTH = 0.6  # of every parameter's logarithm
_FREEDOM = 3  # of the Student's t that the configurations' errors follow
_EDGE = 0.3  # how far inside the seen values the slope at their edge is taken
_REWEIGHINGS = 4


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
        pairs = self._pairs(self._numbers, seen.categories)
        self._variances = self._tune(*pairs)
        self._condition(self._kernel(self._variances, *pairs)[0])
        effects = self._split(self._variances)[0]
        self._exponents = slopes[:, 0] + effects[: len(slopes)] * (self._influence @ self._numbers)

    def predict(self, numbers: np.ndarray, categories: np.ndarray) -> tuple[float, float, float]:
        """One configuration's median level, the deviation of that figure, and that of a run around it."""
        effects, _, bend, quirk, noise = self._split(self._variances)
        wanted = numbers - self._centre
        inside = np.minimum(np.maximum(wanted, self._lowest), self._highest)
        beyond = wanted - inside
        steps = np.sign(beyond) * np.minimum(_EDGE, self._highest - self._lowest)
        points = np.vstack([wanted, inside, inside - np.diag(steps)[steps != 0]])
        covariances = self._kernel(
            self._variances, *self._pairs(points, categories[None].repeat(len(points), 0))
        )[0]
        at_wanted, levels = covariances[0], points @ self._slopes[:, 0] + covariances @ self._influence
        # Going on from the edge, the slope there counts too: more machines, say, help less and less.
        exponents = self._exponents.copy()
        exponents[steps != 0] += ((levels[1] - levels[2:]) / steps[steps != 0] - exponents[steps != 0]) / 2
        level = self._level + levels[1] + beyond @ exponents.clip(self._slopes[:, 2], self._slopes[:, 3])
        own = _LEVEL_VARIANCE + effects @ np.append(wanted**2, np.ones(len(categories))) + bend + quirk
        # No power law holds for ever: doubt grows with the distance from what was seen.
        variance = max(own - at_wanted @ self._inverse @ at_wanted, 0) + 0.15**2 * (beyond @ beyond)
        return float(level), float(variance**0.5), float(noise**0.5)

    def _pairs(self, numbers: np.ndarray, categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Products and squared gaps between the given configurations and the seen ones: [m, n, settings]."""
        given, same = numbers[:, None], categories[:, None] == self._seen.categories
        return np.dstack([given * self._numbers, same]), np.dstack([(given - self._numbers) ** 2, ~same])

    @staticmethod
    def _split(variances: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float, float]:
        """Each setting's effect and inverse squared length, then the bend, the quirk and the noise."""
        settings = (len(variances) - 3) // 2
        return variances[:settings], variances[settings:-3], variances[-3], variances[-2], variances[-1]

    def _kernel(
        self, variances: np.ndarray, products: np.ndarray, gaps: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The covariance, its Matérn 3/2 part, and that part's decay."""
        effects, relevances, bend, _, _ = self._split(variances)
        reach = np.sqrt(gaps @ (3 * relevances))
        decay = bend * np.exp(-reach)
        matern = (1 + reach) * decay
        return _LEVEL_VARIANCE + products @ effects + matern, matern, decay

    def _condition(self, kernel: np.ndarray) -> None:
        """Fits the configurations and reweighs them by their errors, in turn, so that a freak counts less."""
        _, _, _, quirk, noise = self._split(self._variances)
        variances = usual = quirk + noise / self._seen.runs
        for _ in range(_REWEIGHINGS):
            self._inverse = _invert(kernel + np.diag(variances))[0]
            self._influence = self._inverse @ self._residuals
            squared_errors = variances + variances**2 * (self._influence**2 - self._inverse.diagonal())
            variances = usual * np.maximum(1, (_FREEDOM + squared_errors / usual) / (_FREEDOM + 1))

    def _usual_variances(self) -> np.ndarray:
        categories = self._seen.categories.shape[1]
        effects = [*self._slopes[:, 1], *[_USUAL_CATEGORY_EFFECT] * categories]
        relevances = [*1 / np.maximum(self._highest - self._lowest, 0.7), *[0.5] * categories]
        return np.square([*effects, *relevances, _USUAL_BEND, _USUAL_QUIRK, _USUAL_NOISE])

    def _tune(self, products: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The most probable variances."""
        seen, expected = self._seen, np.log(self._usual_variances())
        rows = slice(None, None, len(seen.levels) // _MOST_TUNING_POINTS + 1)
        products, gaps = np.ascontiguousarray(products[rows, rows]), np.ascontiguousarray(gaps[rows, rows])
        residuals, runs = self._residuals[rows], seen.runs[rows]
        repeats, scatter = np.maximum(seen.runs - 1, 0).sum(), seen.scatter.sum()

        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            variances = np.exp(logs)
            effects, relevances, _, quirk, noise = self._split(variances)
            kernel, matern, decay = self._kernel(variances, products, gaps)
            inverse, log_determinant = _invert(kernel + np.diag(quirk + noise / runs))
            influence = inverse @ residuals
            pull = inverse - np.outer(influence, influence)
            slope = [
                *effects * (pull.ravel() @ products.reshape(pull.size, len(effects))),
                *-1.5 * relevances * ((pull * decay).ravel() @ gaps.reshape(pull.size, len(effects))),
                *(np.vdot(pull, matern), quirk * pull.trace()),
                noise * pull.diagonal() @ (1 / runs) + repeats - scatter / noise,
            ]
            offsets = (logs - expected) / (2 * _PRIOR_WIDTH)
            value = influence @ residuals + log_determinant + repeats * logs[-1] + scatter / noise
            return value + offsets @ offsets, np.array(slope) + offsets / _PRIOR_WIDTH

        bounds = np.column_stack([expected - 7, expected + 7])
        options = {"maxfun": 30, "ftol": 1e-4}
        return np.exp(minimize(cost, expected, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)


def _invert(covariance: np.ndarray) -> tuple[np.ndarray, float]:
    identity = np.eye(len(covariance))
    factor = cho_factor(covariance + 1e-10 * covariance.max() * identity, check_finite=False)
    return cho_solve(factor, identity, check_finite=False), 2 * np.log(factor[0].diagonal()).sum()
