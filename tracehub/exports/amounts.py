"""How much of one resource each attempt asks for, in an engine's own unit."""

import math

from msgspec import Struct

ATTEMPTS = 4
# Above all that was ever granted, a larger request may wait for ever and an equal one is pointless.
STEP_ABOVE_GRANTS = 1.25


class Unit(Struct, frozen=True):
    """One of an engine's units in cores, bytes or seconds. A need rounds up to it, and a limit down."""

    size: float
    largest: float | None = None  # where some executors take it for more than `size`
    overhead: float = 0  # what the engine's own processes take of a task's request
    is_checked: bool = False  # the config asks the scheduler for its limit, so too much never waits for ever

    def covering(self, need: float) -> int:
        return math.ceil(round(need / self.size, 6))

    def within(self, cap: float) -> int:
        return math.floor(cap / (self.largest or self.size))


class Amount(Struct):
    """`first` times the attempt's number, up to `ceiling`. A retry gets at least `floor`."""

    unit: Unit
    first: int
    floor: int
    ceiling: int | None
    requested: int | None
    kept: bool  # `first` is merely the request, which a config leaves to the pipeline
    enough: int | None = (
        None  # where `first` is above all that was granted: the grant that it always fitted in
    )

    def at(self, attempt: int) -> int:
        value = max(self.first * attempt, self.floor) if attempt > 1 else self.first
        return min(value, self.ceiling or value)


def amount_for(
    need: float,
    unit: Unit,
    *,
    kept: bool,
    requested: float | None,
    retry: float | None,
    cap: float | None,
    granted: float | None,
) -> Amount:
    """A cap bounds every attempt. Without one, what is known to be `granted` bounds the retries."""
    with_overhead = need + unit.overhead
    # A request or a grant that covers the need has held the engine's processes too.
    enough = [each for each in (requested, None if cap else granted) if each and need <= each]
    first = unit.covering(min([with_overhead, *enough]))
    floor = unit.covering(max(requested or 0, retry or 0))
    if cap:
        ceiling = unit.within(cap)
    elif granted:
        ceiling = max(unit.covering(granted), floor)
        if first > ceiling:
            ceiling = math.ceil(first * STEP_ABOVE_GRANTS)
    else:
        ceiling = None
    return Amount(
        unit,
        first=min(first, ceiling or first),
        floor=min(floor, ceiling or floor),
        ceiling=ceiling,
        requested=unit.covering(requested) if requested else None,
        kept=kept and first <= (ceiling or first),
    )
