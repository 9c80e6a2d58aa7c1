"""A new model's metrics on validation runs beside its rivals', and the promotion gate."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from tracehub.estimates.methods.pooling import account_weights

MODEL, CURRENT = "model", "current"  # any other method is a baseline
# Clearly worse is by this factor and this margin, and then by three standard errors.
_TOLERANCE, _MARGIN, _STANDARD_ERRORS = 1.2, 0.02, 3
# Without a snapshot there are no clusters and no classes, so a baseline needs more evidence to hold one back.
_LEAST_PLANS_FOR_CURRENT, _LEAST_PLANS_FOR_BASELINE = 5, 100


class Evaluation:
    """Gathers the examples of every engine."""

    def __init__(self) -> None:
        # (metric, method) -> for each call of `add`: its values, the new model's, accounts and plans
        self._examples: defaultdict[tuple[str, str], list[list[np.ndarray]]] = defaultdict(list)
        self._losses: set[str] = set()
        self._accuracies: set[str] = set()

    def add(
        self,
        metric: str,
        values: Mapping[str, np.ndarray],
        accounts: np.ndarray,
        plans: np.ndarray,
        *,
        loss: bool = False,
        accuracy: bool = False,
    ) -> None:
        """One value an example for each method, `MODEL` among them, or NaN where it has none.

        Give `CURRENT` NaN for the runs that it learned from, or no successor could match it. The gate looks at
        a `loss` (about 1 for a bad answer) and an `accuracy` (0 to 1); any other metric is only reported.
        """
        if loss or accuracy:
            (self._losses if loss else self._accuracies).add(metric)
        for method, theirs in values.items():
            if (known := ~np.isnan(theirs + values[MODEL])).any():
                columns = theirs, values[MODEL], accounts, plans
                self._examples[metric, method].append([column[known] for column in columns])

    def scores(self) -> dict[str, dict[str, float]]:
        """Metric -> method -> mean."""
        table: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for metric, method in self._examples:
            values, _, accounts, plans = self._columns(metric, method)
            mean = np.average(values, weights=account_weights(accounts, plans))
            table[metric][method] = round(float(mean), 4)
        return dict(table)

    def objection(self) -> str | None:
        """The promotion gate: why the new model should not be published, if it should not."""
        for metric, method in self._examples:
            if metric not in self._losses | self._accuracies:
                continue
            theirs, ours, accounts, plans = self._columns(metric, method)
            losses = (ours, theirs) if metric in self._losses else (1 - ours, 1 - theirs)
            least = _LEAST_PLANS_FOR_CURRENT if method == CURRENT else _LEAST_PLANS_FOR_BASELINE
            if clearly_positive(losses[0] - _TOLERANCE * losses[1] - _MARGIN, accounts, plans, least):
                rival = "the published snapshot" if method == CURRENT else f"the {method}"
                return f"Its {metric} is {ours.mean():.2f}, against {theirs.mean():.2f} for {rival}."
        return None

    def _columns(self, metric: str, method: str) -> list[np.ndarray]:
        return [np.concatenate(parts) for parts in zip(*self._examples[metric, method], strict=True)]


def clearly_positive(gaps: np.ndarray, accounts: np.ndarray, plans: np.ndarray, least_plans: int) -> bool:
    """An account's runs of one plan count as one observation, and no account outweighs the others."""
    pairs, pair_of_gap = np.unique(np.stack([accounts, plans], axis=1), axis=0, return_inverse=True)
    if len(pairs) < least_plans:
        return False
    gaps = np.bincount(pair_of_gap, gaps) / np.bincount(pair_of_gap)
    weights = account_weights(pairs[:, 0])
    weights /= weights.sum()
    mean = weights @ gaps
    return bool(mean > _STANDARD_ERRORS * np.linalg.norm(weights * (gaps - mean)))
