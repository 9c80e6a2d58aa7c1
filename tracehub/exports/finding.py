"""One thing that a run's own records show to have gone wrong."""

from msgspec import Struct


class ReportFinding(Struct, frozen=True):
    kind: str  # one word for scripts, such as `out_of_memory` or `spill`
    task_id: str | None  # `None` for the whole run
    text: str  # what follows the task's name: "ran out of memory in 2 of 9 attempts"
    seconds: float = 0  # the time of attempts that it cost, where known. The costliest is shown first.
