"""A Gaussian process on top of a linear trend, which in logarithms is a power law.

The trend carries a prediction beyond what was seen. A Matérn 3/2 kernel, with a length for each covariate, bends it
where there are runs. The priors let it work from two configurations on.
"""

from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.distribution import Floats

_MOST_TUNING_POINTS = 160
_LEVEL_VARIANCE = 25.0
# Priors on the deviations of the bend, of a configuration's own quirk, and of one observation from the next.
_USUAL_BEND, _USUAL_QUIRK, _USUAL_NOISE = 0.2, 0.04, 0.08
_BEND_PER_NOISE, _QUIRK_PER_NOISE = 0.7, 0.2  # where they are not tuned
_USUAL_CATEGORY_EFFECT = 0.2
_SHORTEST_LENGTH, _MANY = 0.7, 20
_PRIOR_WIDTH = 0.6  # of every parameter's logarithm
_FREEDOM = 3  # of the Student's t that the configurations' errors follow
_REWEIGHINGS = 4


class Configurations(NamedTuple):
    """One row for each set of observations that share their covariates."""

    numbers: Floats  # [rows, numeric covariates], on a logarithmic scale
    categories: np.ndarray  # [rows, other covariates], as codes
    levels: Floats
    counts: Floats
    scatter: Floats  # summed squared deviations from the level


class GaussianProcess:
    def __init__(self, seen: Configurations, slopes: Floats, deviations: Floats, *, tune: bool) -> None:
        """`slopes` and `deviations` are the trend's prior. Tuning fits the kernel too, at a hundred times the cost."""
        self._seen, self._prior = seen, slopes
        self._centre = seen.numbers.mean(axis=0)
        self._numbers = seen.numbers - self._centre
        trend = seen.levels - self._numbers @ slopes
        self._level = trend.mean()
        self._residuals = trend - self._level
        usual = self._usual_variances(deviations)
        self._variances = self._tune(usual) if tune else self._scaled_to_the_scatter(usual)
        self._condition()
        effects = self._split(self._variances)[0][: len(slopes)]
        self.slopes = slopes + effects * (self._influence @ self._numbers)
        explained = effects**2 * ((self._inverse @ self._numbers) * self._numbers).sum(axis=0)
        self.slope_errors = np.sqrt(np.maximum(effects - explained, 0))
        self.held_out_errors = (
            self._influence / self._inverse.diagonal()
        )  # of each configuration, from the others

    def predict(self, numbers: Floats, categories: np.ndarray) -> tuple[Floats, Floats]:
        """For each row, the level and its standard error."""
        effects, _, bend, _, _ = self._split(self._variances)
        points = numbers - self._centre
        covariances = self._covariances(points, categories)
        own = (
            _LEVEL_VARIANCE + bend + points**2 @ effects[: points.shape[1]] + effects[points.shape[1] :].sum()
        )
        variances = own - ((covariances @ self._inverse) * covariances).sum(axis=1)
        return self._level + points @ self._prior + covariances @ self._influence, np.sqrt(
            np.maximum(variances, 0)
        )

    @staticmethod
    def _split(variances: Floats) -> tuple[Floats, Floats, float, float, float]:
        """Each covariate's effect and inverse squared length, then the bend, the quirk and the noise."""
        count = (len(variances) - 3) // 2
        return variances[:count], variances[count:-3], variances[-3], variances[-2], variances[-1]

    def _covariances(self, points: Floats, categories: np.ndarray) -> Floats:
        effects, relevances, bend, _, _ = self._split(self._variances)
        seen, numeric = self._numbers, points.shape[1]
        scales = relevances[:numeric]
        linear = _LEVEL_VARIANCE + (points * effects[:numeric]) @ seen.T
        squares = (points**2 @ scales)[:, None] + seen**2 @ scales - 2 * (points * scales) @ seen.T
        for column in range(categories.shape[1]):
            same = categories[:, column, None] == self._seen.categories[:, column]
            linear += effects[numeric + column] * same
            squares += relevances[numeric + column] * ~same
        distances = np.sqrt(3 * np.maximum(squares, 0))
        return linear + bend * (1 + distances) * np.exp(-distances)

    def _condition(self) -> None:
        """Fits the configurations and reweighs them by their errors, in turn, so that a freak counts less."""
        *_, quirk, noise = self._split(self._variances)
        kernel = self._covariances(self._numbers, self._seen.categories)
        variances = usual = quirk + noise / self._seen.counts
        for _ in range(_REWEIGHINGS):
            self._inverse = np.linalg.inv(kernel + np.diag(variances + 1e-8))
            self._influence = self._inverse @ self._residuals
            squared_errors = variances + variances**2 * (self._influence**2 - self._inverse.diagonal())
            reweighed = usual * np.maximum(1, (_FREEDOM + squared_errors / usual) / (_FREEDOM + 1))
            if (reweighed == variances).all():
                break
            variances = reweighed

    def _usual_variances(self, deviations: Floats) -> Floats:
        seen, categories = self._seen, self._seen.categories.shape[1]
        effects = [*deviations, *[_USUAL_CATEGORY_EFFECT] * categories]
        # Many observations can show a bend even within a narrow range, as where every input includes a large index.
        shortest = _SHORTEST_LENGTH if seen.counts.mean() < _MANY else 1e-9
        spans = np.ptp(self._numbers, axis=0)
        relevances = [
            *1 / np.where(spans > 0, np.maximum(spans, shortest), _SHORTEST_LENGTH),
            *[0.5] * categories,
        ]
        return np.square([*effects, *relevances, _USUAL_BEND, _USUAL_QUIRK, _USUAL_NOISE])

    def _scaled_to_the_scatter(self, usual: Floats) -> Floats:
        """The bend, the quirk and the noise in proportion to how far the observations lie from a straight line."""
        seen = self._seen
        spare = seen.counts.sum() - 1 - self._numbers.shape[1] - seen.categories.shape[1]
        if spare < 2 or seen.categories.shape[1]:
            return usual
        roots = np.sqrt(seen.counts)
        design = np.column_stack([roots, self._numbers * roots[:, None]])
        misses = self._residuals * roots - design @ np.linalg.lstsq(design, self._residuals * roots)[0]
        variance = (misses @ misses + seen.scatter.sum() + _USUAL_NOISE**2 / spare) / spare
        return np.append(usual[:-3], variance * np.array([_BEND_PER_NOISE**2, _QUIRK_PER_NOISE**2, 1]))

    def _tune(self, usual: Floats) -> Floats:
        """The most probable variances."""
        from scipy.linalg import cho_factor, cho_solve  # half a second, which most answers never need
        from scipy.optimize import minimize

        seen, expected = self._seen, np.log(usual)
        rows = slice(None, None, len(seen.levels) // _MOST_TUNING_POINTS + 1)
        numbers, same = self._numbers[rows], seen.categories[rows, None] == seen.categories[rows]
        products = np.dstack([numbers[:, None] * numbers, same])
        gaps = np.dstack([(numbers[:, None] - numbers) ** 2, ~same])
        residuals, counts = self._residuals[rows], seen.counts[rows]
        repeats, scatter = (seen.counts - 1).sum(), seen.scatter.sum()

        def cost(logs: Floats) -> tuple[float, Floats]:
            effects, relevances, bend, quirk, noise = self._split(np.exp(logs))
            distances = np.sqrt(gaps @ (3 * relevances))
            decay = bend * np.exp(-distances)
            matern = (1 + distances) * decay
            kernel = _LEVEL_VARIANCE + products @ effects + matern + np.diag(quirk + noise / counts)
            factor = cho_factor(kernel + 1e-10 * kernel.max() * np.eye(len(counts)), check_finite=False)
            inverse = cho_solve(factor, np.eye(len(counts)), check_finite=False)
            influence = inverse @ residuals
            pull = inverse - np.outer(influence, influence)
            slope = [
                *effects * (pull.ravel() @ products.reshape(pull.size, len(effects))),
                *-1.5 * relevances * ((pull * decay).ravel() @ gaps.reshape(pull.size, len(effects))),
                *(np.vdot(pull, matern), quirk * pull.trace()),
                noise * pull.diagonal() @ (1 / counts) + repeats - scatter / noise,
            ]
            offsets = (logs - expected) / (2 * _PRIOR_WIDTH)
            value = (
                influence @ residuals
                + 2 * np.log(factor[0].diagonal()).sum()
                + repeats * logs[-1]
                + scatter / noise
            )
            return value + offsets @ offsets, np.array(slope) + offsets / _PRIOR_WIDTH

        bounds = np.column_stack([expected - 7, expected + 7])
        options = {"maxfun": 30, "ftol": 1e-4}
        return np.exp(minimize(cost, expected, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
