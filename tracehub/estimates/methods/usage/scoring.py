"""Comparing a new network with the simple baseline and the published one, on validation runs."""

from collections import defaultdict

import numpy as np

from encoders.usage.answers import Answers
from encoders.usage.classes import ResourceClasses
from encoders.usage.validation import COVERAGE, Exam
from tracehub.estimates.methods.pooling import account_weights
from tracehub.estimates.methods.usage.learned import Learned

BASELINE = "commonest class and median"
# "Clearly worse": by this much of the share of right answers, and by this many standard errors.
_LEAST_GAP = 0.1
_STANDARD_ERRORS = 3
# A first snapshot is the only source of classes, so it takes more evidence to hold one back.
_LEAST_PLANS, _LEAST_PLANS_OF_A_FIRST_SNAPSHOT = 5, 100


class Scores:
    """Gathers every engine's marks."""

    def __init__(self) -> None:
        # (metric, method) -> for each engine, [4, questions]: its marks, the new model's, accounts and plans
        self._marks: dict[tuple[str, str], list[tuple[np.ndarray, ...]]] = defaultdict(list)

    def add(
        self,
        exam: Exam,
        classes: ResourceClasses,
        answers: dict[str, Answers],
        current: Learned | None,
        runs: np.ndarray,
    ) -> None:
        """`runs` holds the digests, accounts and plans of the exam's runs."""
        digests, accounts, plans = runs[:, exam.runs]
        marks = {method: exam.marks(its_answers, classes) for method, its_answers in answers.items()}
        if current and current.predictor:
            # It would shine on the runs that it learned from, and then no successor could be published.
            unseen = np.where(current.has_seen(digests), np.nan, 1)
            its_marks = exam.marks(exam.put_to(current.predictor), current.classes)
            marks["current"] = {metric: values * unseen for metric, values in its_marks.items()}
        for method, by_metric in marks.items():
            for metric, values in by_metric.items():
                ours = marks["model"][metric]
                marked = ~np.isnan(values + ours)
                if marked.any():
                    self._marks[metric, method].append(
                        tuple(x[marked] for x in (values, ours, accounts, plans))
                    )

    def table(self) -> dict[str, dict[str, float]]:
        table: dict[str, dict[str, float]] = defaultdict(dict)
        for (metric, method), parts in self._marks.items():
            table[metric][method] = round(float(np.concatenate([part[0] for part in parts]).mean()), 4)
        return dict(table)

    def objection(self, first_snapshot: bool) -> str | None:
        least_plans = _LEAST_PLANS_OF_A_FIRST_SNAPSHOT if first_snapshot else _LEAST_PLANS
        for (metric, method), parts in self._marks.items():
            theirs, ours, accounts, plans = map(np.concatenate, zip(*parts, strict=True))
            if metric != COVERAGE and _is_clearly_behind(theirs - ours, accounts, plans, least_plans):
                rival = "the current snapshot" if method == "current" else f"the {method}"
                return f"Task usage: {metric} is {ours.mean():.0%}, against {theirs.mean():.0%} for {rival}."
        return None


def _is_clearly_behind(gaps: np.ndarray, accounts: np.ndarray, plans: np.ndarray, least_plans: int) -> bool:
    """A plan's runs count as one observation, and no account can hold back the others' snapshot."""
    pairs, pair_of_gap = np.unique(np.stack([accounts, plans], 1), axis=0, return_inverse=True)
    if len(pairs) < least_plans:
        return False
    gaps = np.bincount(pair_of_gap, gaps) / np.bincount(pair_of_gap)
    weights = account_weights(pairs[:, 0])
    mean = np.average(gaps, weights=weights)
    error = np.sqrt(np.square(weights * (gaps - mean)).sum()) / weights.sum()
    return bool(mean > max(_LEAST_GAP, _STANDARD_ERRORS * error))
