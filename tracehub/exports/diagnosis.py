"""What a run's own records show to have gone wrong, with no history."""

from collections.abc import Callable, Iterable, Iterator

from tracehub.exports import executors
from tracehub.exports.finding import ReportFinding
from tracehub.workflow.types import Outcome, Workflow

_ENDINGS: dict[Outcome, str] = {
    "out_of_memory": "ran out of memory",
    "timeout": "ran out of time",
    "failed": "failed",
}


def _unsuccessful_attempts(trace: Workflow) -> Iterator[ReportFinding]:
    for task in trace.tasks:
        if not (task.measured and (outcomes := task.measured.outcome)):
            continue
        for kind, ending in _ENDINGS.items():
            if count := outcomes.count(kind):
                timed = zip(task.measured.runtime_s or (), outcomes, strict=False)
                lost = sum(seconds or 0 for seconds, outcome in timed if outcome == kind)
                share = f" in {count:,} of {len(outcomes):,} attempts" if len(outcomes) > 1 else ""
                yield ReportFinding(kind, task.id, ending + share, lost)


# An engine adds its function here. Each is given every run, and yields nothing where its measurements are lacking.
_FINDERS: tuple[Callable[[Workflow], Iterable[ReportFinding]], ...] = (
    _unsuccessful_attempts,
    executors.findings,
)


def find(trace: Workflow) -> list[ReportFinding]:
    return sorted((each for finder in _FINDERS for each in finder(trace)), key=lambda each: -each.seconds)
