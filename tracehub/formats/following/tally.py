"""A task's attempts, counted as they end. A few stand for all, so an update costs the same however long the run."""

from typing import Generic, TypeVar

from msgspec.structs import replace

from tracehub.formats.attempts import Attempt, elapsed
from tracehub.workflow.progress import KILLS
from tracehub.workflow.types import Progress

_Record = TypeVar("_Record")

_FIRST_KEPT = 24


class Tally(Generic[_Record]):
    """A record is what the engine's reader makes a task from."""

    def __init__(self) -> None:
        self._progress = Progress()  # its `last_end_s` is in Unix seconds
        self.attempts = 0
        self._first: list[_Record] = []
        self._extremes: dict[str, tuple[float, int, _Record]] = {}

    def add(self, attempt: Attempt, record: _Record) -> None:
        progress, seconds = self._progress, attempt.runtime_s or 0
        if attempt.outcome != "succeeded":
            progress.failures += 1
            if attempt.outcome in KILLS:
                progress.kills += 1
                self._keep_highest(attempt.outcome, attempt.memory_granted or seconds, record)
        elif attempt.cached:
            progress.done += 1
            progress.cached += 1
        else:
            progress.done += 1
            progress.busy_s += seconds
            progress.longest_s = self._keep_highest("time", seconds, record)
        if attempt.outcome == "succeeded" and attempt.memory_peak:
            self._keep_highest("memory", attempt.memory_peak, record)
            if (granted := attempt.memory_granted or 0) >= 1:
                progress.memory_share = max(progress.memory_share or 0, attempt.memory_peak / granted)
        if attempt.end and not attempt.cached:
            progress.last_end_s = self._keep_highest("end", attempt.end, record)
        if self.attempts < _FIRST_KEPT:
            self._first.append(record)
        self.attempts += 1

    @property
    def takes_more(self) -> bool:
        return self.attempts < _FIRST_KEPT

    @property
    def sample(self) -> list[_Record]:
        """The first attempts, and the longest, the largest, the last and the largest that was killed."""
        later = {place: record for _, place, record in self._extremes.values() if place >= _FIRST_KEPT}
        return self._first + [later[place] for place in sorted(later)]

    def progress(self, origin: float | None) -> Progress:
        busy, end = round(self._progress.busy_s, 3), elapsed(origin, self._progress.last_end_s)
        return replace(self._progress, busy_s=busy, last_end_s=end)

    def _keep_highest(self, kind: str, value: float, record: _Record) -> float:
        highest = self._extremes.get(kind)
        if highest is None or value > highest[0]:
            self._extremes[kind] = value, self.attempts, record
            return value
        return highest[0]
