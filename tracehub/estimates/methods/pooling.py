"""How accounts, and kinds of evidence, are weighed. No account outvotes the others, however many runs it sends."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import hypot, inf, log
from statistics import median, median_low

import numpy as np

from tracehub.estimates.methods.distribution import PRIOR_HALF_WIDTH, Distribution, even_shares
from tracehub.estimates.methods.inputs import PastRun

QUORUM, _MOST_ACCOUNTS = 3, 12
_DISSENT, _LEAST_DISSENT = 5, 0.3  # in typical gaps between accounts, and in logarithms
_DEVIATION_PER_MEDIAN_GAP = 1.5
_WIDEST_DISAGREEMENT = log(2)  # that one account adds to either end of an interval
_AGREEMENT, _MOST_RAISE, _FAR_BELOW = 2, 1.8, 10  # factors


def account_weights(accounts: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """A weight in (0, 1] for each run. `groups`, such as fingerprints, are weighed apart from one another.

    An account's runs together weigh at most as much as those of its group's median account (the lower of
    two). So a sole contributor loses nothing, and the largest one never outweighs the next.
    """
    if groups is None:
        groups = np.zeros(len(accounts), np.int64)
    group_of_run = np.unique(groups, return_inverse=True)[1]
    account_of_run = np.unique(accounts, return_inverse=True)[1]
    pairs, pair_of_run, counts = np.unique(
        group_of_run * len(accounts) + account_of_run, return_inverse=True, return_counts=True
    )
    group_of_pair = pairs // max(len(accounts), 1)
    members = np.bincount(group_of_pair)
    ascending = counts[np.lexsort((counts, group_of_pair))]
    caps = ascending[members.cumsum() - members + (members - 1) // 2]
    return np.minimum(1, caps[group_of_pair] / counts)[pair_of_run]


def by_account(runs: Iterable[PastRun]) -> dict[int, list[PastRun]]:
    """Of the accounts whose runs come first."""
    accounts: dict[int, list[PastRun]] = {}
    for run in runs:
        if run.account in accounts or len(accounts) < _MOST_ACCOUNTS:
            accounts.setdefault(run.account, []).append(run)
    return accounts


def of_usual_size(runs: Sequence[PastRun], most: int = 10) -> Sequence[PastRun]:
    """Runs to take as examples. Of three accounts or more, not the one with the most instances, or the fewest."""
    newest = [
        next((run for run in its[:most] if not run.graph.is_test), None) for its in by_account(runs).values()
    ]
    real = sorted(
        filter(None, newest), key=lambda run: sum(task.instances for task in run.graph.workflow.tasks)
    )
    return real[1:-1] if len(real) >= QUORUM else runs[:most]


def pooled(accounts: Sequence[Distribution]) -> Distribution:
    """One distribution from each account: their median, with an interval that takes in the others'.

    Each figure is an order statistic of the accounts' own, so it rises whenever theirs do.
    """
    if len(accounts) == 1:
        return accounts[0]
    centre, gaps = _centre(accounts)
    if len(accounts) > QUORUM:
        limit = max(_LEAST_DISSENT, _DISSENT * median_low(gaps))
        accounts = [each for each, gap in zip(accounts, gaps, strict=True) if gap <= limit]
        centre, gaps = _centre(accounts)
    error = hypot(median(each.standard_error for each in accounts), _DEVIATION_PER_MEDIAN_GAP * median(gaps))
    lows, _, highs = zip(*[each.log_quantiles for each in accounts], strict=True)
    shares = even_shares(accounts)
    return Distribution(
        centre,
        0,
        0,
        error / len(accounts) ** 0.5,
        sum(each.runs for each in accounts),
        sum(each.prior_share for each in accounts) / len(accounts) ** 2,
        np.median([each.median + each.offsets(shares) for each in accounts], 0) - centre,
        median(each.median + each.mean for each in accounts) - centre,
    ).spanning(
        max(min(lows), median(lows) - _WIDEST_DISAGREEMENT),
        min(max(highs), median(highs) + _WIDEST_DISAGREEMENT),
    )


def _centre(accounts: Sequence[Distribution]) -> tuple[float, list[float]]:
    centre = median(each.median for each in accounts)
    return centre, [abs(each.median - centre) for each in accounts]


def pooled_bound(needs: Sequence[float]) -> float:
    """The highest of the accounts' needs. Beside three others, one account cannot double it."""
    ranked = sorted(needs, reverse=True)
    # An account far below the rest must not make a fourth, and so discredit an honest highest.
    if len(ranked) > QUORUM and ranked[QUORUM] * _FAR_BELOW >= ranked[QUORUM - 1]:
        return min(ranked[0], _MOST_RAISE * ranked[1])
    return ranked[0]


def agree(needs: Sequence[float]) -> bool:
    """Whether some three accounts do."""
    ranked = sorted(needs)
    return any(high <= _AGREEMENT * low for low, high in zip(ranked, ranked[QUORUM - 1 :], strict=False))


def combined(near: Distribution | None, far: Distribution | None, leeway: float = inf) -> Distribution | None:
    """`far` moves the median of `near` by at most `leeway`.

    The two often rest on the same runs, so the surer one takes most of the weight and gains no certainty.
    """
    if near is None or far is None:
        return near or far
    below, above = (
        side + near.prior_share * (max(other, PRIOR_HALF_WIDTH / 2) - PRIOR_HALF_WIDTH)
        for side, other in ((near.below, far.below), (near.above, far.above))
    )
    error = near.standard_error * (below + above) / (near.below + near.above)
    share = error**4 / (error**4 + far.standard_error**4 + 1e-30)
    pull = share * (far.median - near.median)
    shift = min(max(pull, -leeway), leeway)
    taken = share * shift / pull if pull != shift else share
    # The pull that was refused shows in the interval instead.
    below += taken * (far.below - below) + max(shift - pull, 0)
    above += taken * (far.above - above) + max(pull - shift, 0)
    return replace(
        near,
        median=near.median + shift,
        below=below,
        above=above,
        standard_error=error + taken * (far.standard_error - error),
        runs=max(near.runs, far.runs),
        prior_share=near.prior_share * (1 - taken),
    )
