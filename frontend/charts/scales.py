"""From durations to shares of an axis, with ticks at round times."""

import math
from collections.abc import Collection

from tracehub.workflow.units import format_duration

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_STEPS = (
    *(0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 15, 30),
    *(count * _MINUTE for count in (1, 2, 5, 10, 15, 30)),
    *(count * _HOUR for count in (1, 2, 3, 6, 12)),
    *(count * _DAY for count in (1, 2, 5, 10, 30, 100, 365)),
)
_MOST_TICKS = 5
_SHORTEST = 0.01
# Beyond this ratio of longest to shortest, a linear axis would crowd most runs at one end.
_LOGARITHMIC_FROM = 12

Tick = tuple[float, str]  # a share of the axis, and its label


class TimeScale:
    def __init__(self, low: float, high: float, *, logarithmic: bool = False) -> None:
        self.logarithmic = logarithmic
        self.low, self.high = low, max(high, low + _SHORTEST)

    @classmethod
    def around(cls, seconds: Collection[float]) -> "TimeScale":
        """Holds all of `seconds`, with a margin."""
        low, high = min(seconds), max(seconds)
        shortest = max(min(filter(None, seconds), default=_SHORTEST), _SHORTEST)
        if high > _LOGARITHMIC_FROM * shortest:
            return cls(shortest / 1.2, high * 1.2, logarithmic=True)
        margin = max(0.08 * (high - low), 0.05 * high) or 1
        return cls(max(low - margin, 0), high + margin)

    def share(self, seconds: float) -> float:
        seconds = min(max(seconds, self.low), self.high)
        if self.logarithmic:
            return math.log(seconds / self.low) / math.log(self.high / self.low)
        return (seconds - self.low) / (self.high - self.low)

    def seconds(self, share: float) -> float:
        if self.logarithmic:
            return self.low * (self.high / self.low) ** share
        return self.low + (self.high - self.low) * share

    def ticks(self) -> list[Tick]:
        times = self._spread_steps() if self.logarithmic else self._even_steps()
        return [(self.share(time), format_duration(time)) for time in times]

    def _even_steps(self) -> list[float]:
        least = (self.high - self.low) / _MOST_TICKS
        step = next((step for step in _STEPS if step >= least), least)
        return [count * step for count in range(math.ceil(self.low / step), int(self.high / step) + 1)]

    def _spread_steps(self) -> list[float]:
        times: list[float] = []
        for step in _STEPS:
            far_enough = not times or self.share(step) - self.share(times[-1]) >= 0.8 / _MOST_TICKS
            if self.low <= step <= self.high and far_enough:
                times.append(step)
        return times
