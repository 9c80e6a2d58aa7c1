"""How a quantity follows input size, samples, machines and any other metadata.

Among the values seen, a Gaussian process is read off on a grid, which is made monotone along each covariate that has
a direction. Beyond them a power law goes on, within its bounds. So more input is never less, whatever the runs were.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from encoders.statistics import grouped_quantile
from tracehub.estimates.methods.covariates import SIZE, UNMOVED_BY_SIZE, Exponent, Exponents
from tracehub.estimates.methods.distribution import Z90, Floats
from tracehub.estimates.methods.gaussian_process import Configurations, GaussianProcess
from tracehub.estimates.methods.sizes import is_number
from tracehub.workflow.types import Metadata, MetadataValue

_MOST_CONFIGURATIONS = 300
_SIZE_BINS = 12
_GRID_POINTS, _POINTS_ON_AN_AXIS = 1000, 16
_LEAST_TUNED = 4  # configurations
_EDGE = 0.3  # how far inside the seen values the slope at their edge is taken
_DRIFT = 0.15  # of an exponent: no power law holds for ever
_FURTHEST = log(10_000)  # that a covariate is followed beyond the values seen
_STEEP_REACH = 2  # times the range of log sizes seen
_UNKNOWN_SLOPE = 0.2  # a standard error from which the runs are taken to show no slope
_SHOWN_RISE = 0.02  # with more machines, which the workspace's own runs may show


class Curve(NamedTuple):
    """Levels over the logarithm of size, with every other covariate at the plan's value."""

    sizes: Floats
    levels: Floats  # [p10, p50 and p90 of the level itself, sizes]
    exponents: tuple[float, float, float]  # the same, of the power law beyond the sizes

    def at(self, sizes: Floats) -> Floats:
        beyond = sizes - np.minimum(np.maximum(sizes, self.sizes[0]), self.sizes[-1])
        beyond = np.minimum(np.maximum(beyond, -_FURTHEST), _FURTHEST)
        return np.interp(sizes, self.sizes, self.levels[1]) + self.growth(beyond, self.exponents[1])

    def growth(self, beyond: Floats, exponent: float) -> Floats:
        """Growth that is faster than in proportion is believed only near the range of sizes that showed it.

        Sizes that hardly differ often show a steep slope, as they include something fixed, such as an index.
        """
        if exponent <= 1:
            return beyond * exponent
        reach = _STEEP_REACH * (self.sizes.item(-1) - self.sizes.item(0))
        return beyond + (exponent - 1) * np.minimum(beyond, reach)

    def half_widths(self, size: float) -> tuple[float, float]:
        beyond = size - min(max(size, self.sizes.item(0)), self.sizes.item(-1))
        beyond = min(max(beyond, -_FURTHEST), _FURTHEST)
        low, middle, high = (np.interp(size, self.sizes, row).item() for row in self.levels)
        flat, usual, steep = self.exponents if beyond > 0 else self.exponents[::-1]
        return middle - low + (usual - flat) * beyond, high - middle + (steep - usual) * beyond


class _Number:
    """A numeric covariate on a scale where a power law is a straight line, or near that if it can be 0."""

    def __init__(self, values: list[float], exponent: Exponent | None) -> None:
        self._least, self._unit = min(values), max(max(map(abs, values)), 1e-9) / 2
        scaled = [self._scale(value) for value in values]
        self._usual, span = sum(scaled) / len(scaled), max(scaled) - min(scaled)
        self.exponent = exponent or Exponent(0, 0.5 / min(max(span, 0.25), 1), -2, 2)

    def _scale(self, value: float) -> float:
        return (
            log(max(value, self._least / 1000, 1e-300))
            if self._least > 0
            else float(np.arcsinh(value / self._unit))
        )

    def encode(self, value: MetadataValue | None) -> float:
        return self._scale(value) if is_number(value) else self._usual


class Scaling:
    def __init__(
        self,
        logs: Floats,
        sizes: Floats,
        runs: np.ndarray,
        covariates: Sequence[Metadata],
        keys: Sequence[tuple[str, bool]],
        exponents: Exponents,
        *,
        tune: bool = False,
        trusted: bool = False,
    ) -> None:
        """One observation has an entry in `logs`, `sizes` (logarithms) and `runs` (positions in `covariates`).

        Only `trusted` runs can show that more machines take longer.
        """
        self._trusted = trusted
        self._numbers = {
            key: _Number(
                [value for run in covariates if is_number(value := run.get(key))], exponents.get(key)
            )
            for key, numeric in keys
            if numeric
        }
        self._codes = {
            key: {value: code for code, value in enumerate(dict.fromkeys(run.get(key) for run in covariates))}
            for key, numeric in keys
            if not numeric
        }
        self._partly_given = [
            key for key in self._numbers if not all(is_number(run.get(key)) for run in covariates)
        ]
        self._priors = np.array([exponents[SIZE], *(number.exponent for number in self._numbers.values())])
        self._process: GaussianProcess | None = None
        self.held_out_errors: Floats = np.empty(0)
        self._slopes, self._errors = self._priors[:, [0, 0]].T, self._priors[:, 1]
        self._rows = rows = [self._encode(run) for run in covariates] if keys else [((), ())]
        distinct = {row: position for position, row in enumerate(dict.fromkeys(rows))}
        self._low = np.array([sizes.min(), *map(min, zip(*[row[0] for row in distinct], strict=True))])
        self._high = np.array([sizes.max(), *map(max, zip(*[row[0] for row in distinct], strict=True))])
        self.residuals = logs
        if len(distinct) > 1 or self._high[0] > self._low[0]:
            row_of = np.array([distinct[row] for row in rows])[runs] if keys else np.zeros(len(logs), int)
            self._fit(logs, sizes, row_of, list(distinct), tune)
        self._surface = lru_cache(maxsize=32)(self._read_surface)
        if self._process and not keys:
            self.residuals = logs - self.curve({}).at(sizes)

    def _encode(self, covariates: Metadata) -> tuple[tuple[float, ...], tuple[int, ...]]:
        categories = [codes.get(covariates.get(key), -1) for key, codes in self._codes.items()]
        categories += [is_number(covariates.get(key)) for key in self._partly_given]
        return tuple(number.encode(covariates.get(key)) for key, number in self._numbers.items()), tuple(
            categories
        )

    def _fit(self, logs: Floats, sizes: Floats, row_of: np.ndarray, rows: list[tuple], tune: bool) -> None:
        bins = ((sizes - self._low[0]) / (self._high[0] - self._low[0] + 1e-9) * _SIZE_BINS).astype(int)
        cells, groups, counts = np.unique(row_of * _SIZE_BINS + bins, return_inverse=True, return_counts=True)
        numbers, categories = (np.array(part)[cells // _SIZE_BINS] for part in zip(*rows, strict=True))
        numbers = np.column_stack([np.bincount(groups, sizes) / counts, numbers])
        levels = grouped_quantile(logs, groups, len(cells), np.ones(len(logs)))
        deviations = np.abs(logs - levels[groups])
        if (nonzero := deviations[deviations > 0]).size:
            deviations = np.minimum(deviations, 4 * np.median(nonzero))  # one stuck run is not the noise
        seen = Configurations(
            numbers,
            categories,
            levels,
            counts.astype(float),
            np.bincount(groups, deviations**2).astype(float),
        )
        newest = Configurations(*[column[:_MOST_CONFIGURATIONS] for column in seen])
        self._process = process = GaussianProcess(
            newest, self._priors[:, 0], self._priors[:, 1], tune=tune and len(cells) >= _LEAST_TUNED
        )
        self.held_out_errors, self._errors, self._seen = (
            process.held_out_errors,
            process.slope_errors,
            newest.numbers,
        )
        self._slopes = ((process.slopes + self._edge_slopes(process, newest)) / 2).clip(
            *self._priors[:, 2:].T
        )
        if len(rows) > 1 or self._numbers or self._codes:
            fitted = process.predict(numbers, categories)[0]
            self.residuals = logs - fitted[groups] - self._slopes[1, 0] * (sizes - numbers[groups, 0])

    def _edge_slopes(self, process: GaussianProcess, seen: Configurations) -> Floats:
        """[lower and upper edge, covariates]. More machines, say, help less and less."""
        steps, count = np.minimum(_EDGE, self._high - self._low), len(self._low)
        if steps.max() < _EDGE:
            return np.array([process.slopes, process.slopes])
        points = np.tile(seen.numbers.mean(axis=0), (4, count, 1))
        points[:, range(count), range(count)] = self._low, self._low + steps, self._high - steps, self._high
        levels = process.predict(points.reshape(-1, count), seen.categories[:1].repeat(4 * count, 0))[
            0
        ].reshape(4, -1)
        return np.where(
            steps >= _EDGE, (levels[1::2] - levels[::2]) / np.maximum(steps, 1e-12), process.slopes
        )

    def curve(self, covariates: Metadata) -> Curve:
        """Add `residuals` to it to get the observations as they would have been under these covariates."""
        numbers, categories = self._encode(covariates)
        wanted = np.array([self._low[0], *numbers])
        inside = np.minimum(np.maximum(wanted, self._low), self._high)
        undirected = tuple(
            value
            for value, number in zip(inside[1:].tolist(), self._numbers.values(), strict=True)
            if not number.exponent.direction
        )
        axes, surface = self._surface(undirected, categories)
        for column in range(len(axes) - 1, 0, -1):
            surface = _slice(surface, axes[column], inside[column])
        beyond = (wanted - inside).clip(-_FURTHEST, _FURTHEST)
        if beyond.any():
            steps = self._bounded(np.where(beyond > 0, self._slopes[1], self._slopes[0])) * beyond
            middle = steps[1].sum()
            below, above = (np.linalg.norm(side - steps[1]) for side in (steps.min(0), steps.max(0)))
            surface = surface + np.array([[middle - below], [middle], [middle + above]])
        flat, usual, steep = self._bounded(self._slopes[1])[:, 0].tolist()
        return Curve(axes[0], surface, (flat, usual, steep))

    def shifts(self, curve: Curve, sizes: Floats, runs: np.ndarray) -> Floats | float:
        """What carries observations of these sizes and runs from their own covariates to the curve's."""
        if not (self._numbers or self._codes):
            return 0
        if self._process is None:
            return curve.at(sizes)
        numbers, categories = (np.array(part)[runs] for part in zip(*self._rows, strict=True))
        return curve.at(sizes) - self._process.predict(np.column_stack([sizes, numbers]), categories)[0]

    def _bounded(self, slopes: Floats) -> Floats:
        """[p10, p50 and p90, covariates]."""
        spread = Z90 * np.hypot(self._errors, _DRIFT)
        return (slopes + spread * np.array([[-1], [0], [1]])).clip(self._priors[:, 2], self._priors[:, 3])

    def _read_surface(
        self, undirected: tuple[float, ...], categories: tuple[int, ...]
    ) -> tuple[list[Floats], Floats]:
        """Each covariate's grid, and the levels on it: [p10, p50 and p90, *grids]."""
        if self._process is None:
            return [np.array([value]) for value in self._low], np.zeros((3, *[1] * len(self._low)))
        directions = [Exponent(*prior).direction for prior in self._priors.tolist()]
        varying = int(np.count_nonzero((self._high > self._low) * directions))
        points, fixed = min(int(_GRID_POINTS ** (1 / max(varying, 1))), _POINTS_ON_AN_AXIS), iter(undirected)
        axes = [
            self._axis(column, max(points, 2)) if direction else np.array([next(fixed)])
            for column, direction in enumerate(directions)
        ]
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
        flat = grid.reshape(-1, len(axes))
        levels, errors = self._process.predict(flat, np.tile(categories, (len(flat), 1)))
        surface = (levels + Z90 * errors * np.array([[-1], [0], [1]])).reshape(3, *grid.shape[:-1])
        for axis, direction in enumerate(directions):
            if direction < 0 and self._trusted and _is_shown_to_rise(surface, axis):
                directions[axis] = 0
        return axes, _monotone(surface, errors.reshape(grid.shape[:-1]), directions)

    def _axis(self, column: int, points: int) -> Floats:
        seen = np.unique([self._low[column], *self._seen[:, column], self._high[column]])
        if len(seen) > points:
            return np.linspace(seen[0], seen[-1], points)
        return seen if 2 * len(seen) > points else np.unique([*seen, *(seen[1:] + seen[:-1]) / 2])

    @property
    def shows_size(self) -> bool:
        return bool(self._errors[0] < _UNKNOWN_SLOPE)

    def upper_levels(self, curve: Curve, sizes: Floats, seen: Floats) -> Floats:
        """A cautious reading of `curve` at `sizes`. `seen` are the sizes observed, ascending.

        Below them the need is that of the smallest. From each on it may grow in proportion, or as steeply as the
        runs allow, until it reaches that of the next.
        """
        sizes = np.maximum(sizes, seen[0])
        before = seen.searchsorted(sizes + 1e-9) - 1
        excess = np.minimum(sizes - seen[before], 2 * _FURTHEST)
        levels = curve.at(seen)
        fitted = curve.exponents[1]
        steepest = (
            min(fitted + 2 * self._errors.item(0), max(fitted, 1)) if self.shows_size else max(fitted, 1)
        )
        growth = curve.growth(excess, steepest) if steepest > 1 else np.log1p(steepest * np.expm1(excess))
        in_a_gap = np.minimum(levels[before] + excess, levels[np.minimum(before + 1, len(seen) - 1)])
        return np.maximum(curve.at(sizes), np.where(sizes > seen[-1], levels[-1] + growth, in_a_gap))


def _is_shown_to_rise(surface: Floats, axis: int) -> bool:
    """Somewhere p10 lies above an earlier p90."""
    return bool((surface[0] - np.minimum.accumulate(surface[2], axis) > _SHOWN_RISE).any())


def _monotone(surface: Floats, errors: Floats, directions: list[int]) -> Floats:
    """The surest points stay as they are, and each further one gives way to those before it."""
    if all((np.diff(surface, axis=axis) * way >= 0).all() for axis, way in enumerate(directions, 1)):
        return surface
    floors, ceilings = np.full(surface.shape, -np.inf), np.full(surface.shape, np.inf)
    sides = {1: (_after, _before), -1: (_before, _after), 0: (_at, _at)}
    for point in zip(*np.unravel_index(errors.argsort(axis=None), errors.shape), strict=True):
        higher, lower = (
            (slice(None), *[sides[way][side](at) for way, at in zip(directions, point, strict=True)])
            for side in (0, 1)
        )
        here = slice(None), *map(_at, point)
        levels = np.minimum(np.maximum(surface[here], floors[here]), ceilings[here])
        np.maximum(floors[higher], levels, out=floors[higher])
        np.minimum(ceilings[lower], levels, out=ceilings[lower])
    return np.sort(floors, axis=0)


def _before(position: int) -> slice:
    return slice(position + 1)


def _at(position: int) -> slice:
    return slice(position, position + 1)


def _after(position: int) -> slice:
    return slice(position, None)


def _slice(surface: Floats, axis: Floats, value: float) -> Floats:
    """Interpolates along the last axis."""
    position = np.interp(value, axis, np.arange(len(axis))).item()
    first = int(position)
    return surface[..., first] + (position - first) * (
        surface[..., min(first + 1, len(axis) - 1)] - surface[..., first]
    )


# For a quantity that follows nothing.
UNSCALED = Scaling(np.zeros(1), np.zeros(1), np.zeros(1, int), [{}], (), {SIZE: UNMOVED_BY_SIZE})
FLAT = UNSCALED.curve({})
