"""How a need follows input size: it is a level, which the size predicts, times a ratio, which it does not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tracehub.estimates.methods.sizing.history import Sample

Floats = NDArray[np.float64]

# One sample is trusted to about this share of its value, n samples to an nth of it.
DOUBT = 0.1
_SIZES_FOR_A_LINE = 4
_SIGNIFICANT = 3  # standard errors
_STEEPEST_POWER = 3
_SAMPLES_PER_BAND = 200
_MOST_BANDS = 8


@dataclass
class Inputs:
    """The input sizes that a plan gives for one task."""

    sizes: list[float | None] | None
    share: float | None


@dataclass
class Band:
    """Planned instances of similar input size, and the past ratios that apply to them."""

    instances: NDArray[np.intp]
    ratios: Floats  # ascending


@dataclass
class Projection:
    """One entry for each planned instance, or one for them all where the plan gives no sizes."""

    levels: Floats
    # The part of each level that rests on measured growth; the rest is caution about a larger input.
    supported: Floats
    bands: list[Band]
    values: Floats  # the past samples, ascending
    uses_size: bool = False
    beyond: float = 1  # the largest planned input, over the largest seen

    @cached_property
    def ceilings(self) -> Floats:
        """What each instance would need if it went as badly as the worst past one."""
        ceilings = self.levels.copy()
        for band in self.bands:
            ceilings[band.instances] *= band.ratios[-1]
        return ceilings


def project(samples: list[Sample], inputs: Inputs) -> Projection:
    table = np.array(samples, dtype=float)
    values = np.maximum(table[:, 0], 1e-3)
    if inputs.sizes and not np.isnan(table[:, 1]).all():
        seen, planned = table[:, 1], np.array(inputs.sizes, dtype=float)
    else:
        seen, planned = table[:, 2], np.array([inputs.share] * len(inputs.sizes or [0]), dtype=float)
    known = ~np.isnan(seen)
    if np.isnan(planned).all() or not seen[known].any():
        levels = np.full(len(planned), values.mean())
        return Projection(
            levels, levels, [Band(np.arange(len(planned)), np.sort(values / levels[0]))], np.sort(values)
        )
    smallest, largest = seen[known].min(), seen[known].max()
    seen = np.where(known, seen, np.median(seen[known]))
    planned = np.where(np.isnan(planned), largest, planned)
    line = _Line(seen, values)
    # Nothing was learned about smaller inputs than the smallest, so they get no less.
    inside = planned.clip(smallest, largest)
    levels = line.level(inside)
    excess = np.maximum(planned / largest, 1)
    supported, cautious = line.growth(excess)
    beyond = float(excess.max())
    bands = _bands(seen, line.ratios(), inside)
    return Projection(
        levels * cautious, levels * supported, bands, np.sort(values), line.holds or len(bands) > 1, beyond
    )


class _Line:
    """A least-squares line, used within the sizes seen only if its rise is beyond doubt."""

    def __init__(self, sizes: Floats, values: Floats) -> None:
        self.sizes, self.values = sizes, values
        self.mean_size, self.mean = sizes.mean(), values.mean()
        self.offsets = sizes - self.mean_size
        self.spread = float(self.offsets @ self.offsets)
        self.distinct = len(np.unique(sizes))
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

    def ratios(self) -> Floats:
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
        largest = self.sizes.max()
        per_slope = largest / self.level(np.array([largest]))[0]
        fitted = self.slope * per_slope
        # Where the samples cannot tell, the need is taken to grow in proportion.
        worst = min(fitted + 2 * self.error * per_slope, max(fitted, 1))
        if not self.rises:
            return np.ones_like(excess), 1 + min(worst, 1) * (excess - 1)
        curved = excess ** self._power()
        return np.maximum(1 + fitted * (excess - 1), curved), np.maximum(1 + worst * (excess - 1), curved)

    def _power(self) -> float:
        """The exponent of a need that grows faster than its input, or 0."""
        upper = self.sizes >= max(np.median(self.sizes), 1)
        sizes = self.sizes[upper]
        if sizes.size < 2 or sizes.max() < 1.4 * sizes.min():
            return 0
        power = np.polyfit(np.log(sizes), np.log(self.values[upper]), 1)[0]
        return min(power, _STEEPEST_POWER) if power > 1 else 0


def _bands(seen: Floats, ratios: Floats, planned: Floats) -> list[Band]:
    """With many samples, small and large inputs each get their own spread."""
    count = min(len(seen) // _SAMPLES_PER_BAND, _MOST_BANDS)
    edges = np.unique(np.quantile(seen, np.arange(1, count) / count, method="lower")) if count > 1 else []
    seen_in, planned_in = np.searchsorted(edges, seen), np.searchsorted(edges, planned)
    bands = []
    for number in np.unique(planned_in):
        its_ratios = ratios[seen_in == number]
        enough = len(its_ratios) >= _SAMPLES_PER_BAND / 2
        bands.append(Band(np.flatnonzero(planned_in == number), np.sort(its_ratios if enough else ratios)))
    return bands
