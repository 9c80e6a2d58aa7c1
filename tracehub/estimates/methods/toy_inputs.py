"""How far runs on a pipeline's toy input speak for a plan.

Near their own size they are its best evidence, and beyond it real runs are. The two meet at a bound that neither
crosses, so that a plan which outgrows its tests never gets faster.
"""

from collections.abc import Sequence
from math import inf, log

import numpy as np

from tracehub.estimates.methods.distribution import PRIOR_HALF_WIDTH, Floats, logarithm
from tracehub.estimates.methods.inputs import Graph, PastRun
from tracehub.estimates.methods.sizes import is_outline

# Multiples of their size: up to which they come before real runs, and beyond which a stranger's say nothing.
NEAR, _FURTHEST = 4, 30


def is_near_tests(plan: Graph, tests: Sequence[PastRun]) -> bool:
    return _times_larger(plan, tests) <= NEAR


def is_beyond_tests(plan: Graph, tests: Sequence[PastRun]) -> bool:
    return not plan.is_test and _times_larger(plan, tests) > _FURTHEST


def runtime_bounds(of_a_test: Floats, real: Sequence[PastRun]) -> tuple[Floats, Floats]:
    """The most that a plan near the tests takes, and the least beyond: logarithms of p10, p50 and p90.

    They differ only where a real run was faster than the test, as on better machines.
    """
    shortest = min([logarithm(run.runtime_s or 0) for run in real], default=inf)
    least = np.minimum(of_a_test + log(NEAR), shortest - np.array([PRIOR_HALF_WIDTH, 0, 0]))
    return np.maximum(least, of_a_test), least


def _times_larger(plan: Graph, tests: Sequence[PastRun]) -> float:
    """A plan that gives no size is taken to be real, unless it is a test's own."""
    sizes, planned = [run.graph.size for run in tests], plan.size
    more = max(planned.samples / max(size.samples for size in sizes), 1)
    if planned.sample_bytes and (sample := max(size.sample_bytes or 0 for size in sizes)):
        return more * max(planned.sample_bytes / sample, 1)
    is_theirs = not (planned.input_bytes or is_outline(plan.workflow)) and any(
        run.fingerprint == plan.fingerprint.plan for run in tests
    )
    return more if plan.is_test or is_theirs else inf
