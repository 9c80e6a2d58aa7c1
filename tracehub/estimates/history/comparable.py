"""Whether the runs before a run are enough to call it worse. No one asked, so a false alarm costs more here."""

from collections.abc import Sequence

from tracehub.exports.history import RunFigures
from tracehub.exports.regression import Regression

_LIKE_SIZE = 1.5
# With no earlier run of a like size, the expectation is stretched from others.
_LEAST_RUNS, _STRETCHED_FACTOR = 3, 3


def well_founded(found: list[Regression], run: RunFigures, earlier: Sequence[RunFigures]) -> list[Regression]:
    peers = [each for each in earlier if each.status == "succeeded" and each.is_test == run.is_test]
    if any(_is_like(run, each) for each in peers):
        return found
    if len(peers) < _LEAST_RUNS:
        return []
    return [each for each in found if each.observed > _STRETCHED_FACTOR * each.expected]


def _is_like(run: RunFigures, other: RunFigures) -> bool:
    """What either does not state counts as equal."""
    sizes = [(run.input_bytes, other.input_bytes), (run.machine_count, other.machine_count)]
    if run.status == "succeeded":  # a failed run has only some of its instances
        sizes += [(run.instances, other.instances), (run.task_input_bytes, other.task_input_bytes)]
    return all(1 / _LIKE_SIZE < ours / theirs < _LIKE_SIZE for ours, theirs in sizes if ours and theirs)
