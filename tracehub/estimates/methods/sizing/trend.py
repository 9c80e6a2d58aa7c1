"""How a need follows input size: it is a level, which the size predicts, times a ratio, which it does not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# One sample is trusted to about this share of its value, n samples to an nth of it.
DOUBT = 0.1
_SIZES_FOR_A_LINE = 4
_SIGNIFICANT = 3  # standard errors
_STEEPEST_POWER = 3
_SAMPLES_PER_BAND = 200
_MOST_BANDS = 8
_TINY = 1e-3  # stands in for a sample of zero
_MOST_GROWTH = 1e6


class Inputs(NamedTuple):
    """The input sizes that a plan gives for one task."""

    sizes: Sequence[float | None] = ()
    share: float | None = None


@dataclass
class Band:
    """Planned instances of similar input size, and the past ratios that apply to them."""

    instances: NDArray[np.intp]
    ratios: Floats  # ascending


@dataclass
class Projection:
    """One level for each planned instance, or one for them all where their own sizes play no part."""

    levels: Floats
    bands: list[Band]
    values: Floats  # the past samples, ascending
    worst: float  # what an instance would need at most, if it went as badly as the worst past one
    # The share of the highest level that rests on measured growth; the rest is caution about a larger input.
    supported: float = 1
    uses_size: bool = False
    beyond: float = 1  # the largest planned input, over the largest seen


class Trend:
    """Past samples of one need. `sizes` and `shares` are their inputs, as in `Inputs`."""

    def __init__(
        self, values: Sequence[float | None], sizes: Sequence[float | None], shares: Sequence[float | None]
    ) -> None:
        self._values = np.maximum(np.array(values, dtype=float), _TINY)
        self._sizes, self._shares = sizes, shares
        self.mean = float(np.add.reduce(self._values)) / len(values)
        self._ascending = self._values.copy()
        self._ascending.sort()
        ratios = self._ascending / self.mean
        self._flat = Projection(
            np.array([self.mean]), [Band(np.arange(1), ratios)], self._ascending, self.mean * ratios.item(-1)
        )

    def project(self, inputs: Inputs) -> Projection:
        if any(inputs.sizes) and self._by_size:
            return self._along(self._by_size, np.array(inputs.sizes, dtype=float))
        if inputs.share and self._by_share:
            return self._along(self._by_share, np.array([inputs.share]))
        return self._flat

    @cached_property
    def _by_size(self) -> "_Line | None":
        return self._fit(self._sizes)

    @cached_property
    def _by_share(self) -> "_Line | None":
        return self._fit(self._shares)

    def _fit(self, sizes: Sequence[float | None]) -> "_Line | None":
        if not any(sizes):
            return None
        seen = np.array(sizes, dtype=float)
        if (unknown := np.isnan(seen)).any():
            seen[unknown] = np.median(seen[~unknown])
        return _Line(np.maximum(seen, _TINY), self._values)

    def _along(self, line: "_Line", planned: Floats) -> Projection:
        planned[np.isnan(planned)] = line.largest
        # Nothing was learned about smaller inputs than the smallest, so they get no less.
        inside = np.minimum(np.maximum(planned, line.smallest), line.largest)
        levels = line.level(inside)
        excess = np.minimum(np.maximum(planned / line.largest, 1), _MOST_GROWTH)
        supported, cautious = line.growth(excess)
        edges, ratios = line.banded_ratios
        numbers = edges.searchsorted(inside)
        bands = [
            Band((numbers == number).nonzero()[0], ratios[number]) for number in sorted(set(numbers.tolist()))
        ]
        levels, supported = levels * cautious, levels * supported
        worst = max(levels[band.instances].max() * band.ratios[-1] for band in bands)
        uses_size = line.holds or len(ratios) > 1
        return Projection(
            levels,
            bands,
            self._ascending,
            float(worst),
            supported.max() / levels.max(),
            uses_size,
            excess.max(),
        )


class _Line:
    """A least-squares line, used within the sizes seen only if its rise is beyond doubt."""

    def __init__(self, sizes: Floats, values: Floats) -> None:
        self.sizes, self.values = sizes, values
        self.smallest, self.largest = sizes.min(), sizes.max()
        self.mean_size, self.mean = sizes.sum() / len(sizes), values.sum() / len(values)
        self.offsets = sizes - self.mean_size
        self.spread = float(self.offsets @ self.offsets)
        self.distinct = len(set(sizes.tolist()))
        self.slope, self.error = 0.0, np.inf
        if self.distinct > 1:
            self.slope = max(float(self.offsets @ values) / self.spread, 0)
            residuals = values - self.mean - self.slope * self.offsets
            variance = residuals @ residuals / max(len(values) - 2, 1)
            variance += (DOUBT * self.mean / self.distinct) ** 2
            # Instances of one size repeat each other, and say no more about the slope.
            self.error = np.sqrt(variance / self.spread * len(values) / self.distinct)
        self.rises = bool(self.slope > _SIGNIFICANT * self.error)
        self.holds = self.rises and self.distinct >= _SIZES_FOR_A_LINE
        # Where the need curves, the line would otherwise dive towards zero at the small end.
        self.lowest = max(values.min(), self.mean / 4) if self.holds else self.mean

    def level(self, sizes: Floats) -> Floats:
        return np.maximum(self.mean + self.holds * self.slope * (sizes - self.mean_size), self.lowest)

    @cached_property
    def banded_ratios(self) -> tuple[Floats, list[Floats]]:
        """The sizes that part the bands, and each band's ratios. With many samples each has its own spread."""
        ratios = self._ratios()
        count = min(len(ratios) // _SAMPLES_PER_BAND, _MOST_BANDS)
        if count < 2:
            return np.empty(0), [np.sort(ratios)]
        edges = np.unique(np.quantile(self.sizes, np.arange(1, count) / count, method="lower"))
        numbers = edges.searchsorted(self.sizes)
        bands = [ratios[numbers == number] for number in range(len(edges) + 1)]
        return edges, [np.sort(band if len(band) >= _SAMPLES_PER_BAND / 2 else ratios) for band in bands]

    def _ratios(self) -> Floats:
        ratios = self.values / self.level(self.sizes)
        if not self.holds:
            return ratios
        # A line lies closer to its own samples than it will to new ones.
        leverage = 1 / len(ratios) + self.offsets**2 / self.spread
        return 1 + (ratios - 1) / np.sqrt(np.maximum(1 - leverage, 0.25))

    def growth(self, excess: Floats) -> tuple[Floats, Floats]:
        """Factors for inputs `excess` times the largest seen: by the samples, and by their worst reading."""
        if excess.max() == 1:
            return excess, excess
        per_slope = self.largest / self.level(self.largest)
        fitted = self.slope * per_slope
        # Where the samples cannot tell, the need is taken to grow in proportion.
        worst = min(fitted + 2 * self.error * per_slope, max(fitted, 1))
        if not self.rises:
            return np.ones_like(excess), 1 + min(worst, 1) * (excess - 1)
        curved = excess ** self._power()
        return np.maximum(1 + fitted * (excess - 1), curved), np.maximum(1 + worst * (excess - 1), curved)

    def _power(self) -> float:
        """The exponent of a need that grows faster than its input, or 0."""
        upper = self.sizes > self.largest / 10  # the smallest inputs show only a fixed overhead
        sizes = self.sizes[upper]
        if sizes.size < 2 or sizes.max() < 1.4 * sizes.min():
            return 0
        offsets = np.log(sizes) - np.log(sizes).mean()
        power = offsets @ np.log(self.values[upper]) / (offsets @ offsets)
        return min(power, _STEEPEST_POWER) if power > 1 else 0
