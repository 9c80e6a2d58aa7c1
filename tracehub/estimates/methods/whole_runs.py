"""A workflow's runtime from those of its past runs alone, for when no task was timed."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods.covariates import (
    INSTANCES,
    SIZE,
    UNMOVED_BY_SIZE,
    WHOLE_RUN,
    RunCovariates,
    input_covariates,
    plan_covariates,
)
from tracehub.estimates.methods.distribution import Distribution, logarithms
from tracehub.estimates.methods.inputs import Graph, PastRun
from tracehub.estimates.methods.observations import recency_weights
from tracehub.estimates.methods.scaling import Scaling

_MOST_PLANS = 60  # each but the asked one must be unpacked
_EXPONENTS = {**WHOLE_RUN, SIZE: UNMOVED_BY_SIZE}
_NO_SIZE = np.zeros(1)


class RuntimeForecast(NamedTuple):
    distribution: Distribution
    used: frozenset[str] = frozenset()  # the plan's metadata that it follows
    is_repeat: bool = False  # the runs had the plan's covariates
    error: float | None = None  # how far it typically missed one of the runs, from the others


class WholeRuns:
    """One account's, newest first."""

    def __init__(self, plan: Graph, runs: Sequence[PastRun], *, own: bool) -> None:
        by_plan = {plan.fingerprint.plan: plan_covariates(plan.workflow)}
        for run in runs:
            if run.fingerprint not in by_plan and len(by_plan) <= _MOST_PLANS:
                by_plan[run.fingerprint] = plan_covariates(run.graph.workflow)
        runs = [run for run in runs if run.fingerprint in by_plan]
        covariates = [
            run.metadata | by_plan[run.fingerprint] if run.metadata else by_plan[run.fingerprint]
            for run in runs
        ]
        if any(task.input_bytes for task in plan.workflow.tasks):
            runs = runs[:_MOST_PLANS]
            covariates = [
                each | input_covariates(run.graph.workflow)
                for each, run in zip(covariates, runs, strict=False)
            ]
        self._covariates = RunCovariates(covariates)
        self._logs = logarithms(np.array([run.runtime_s for run in runs], dtype=float))
        self._weights = recency_weights(len(runs), runs[0].started_at is not None)
        self._own, self._fit = own, lru_cache(maxsize=8)(self._fitted)

    def forecast(self, plan: Graph) -> RuntimeForecast:
        covariates = plan.workflow.metadata | plan_covariates(plan.workflow) | input_covariates(plan.workflow)
        if "samples" in covariates:  # then it is no bare DAG, even if each task runs once
            covariates.setdefault(INSTANCES, len(plan.workflow.tasks))
        keys, untried, used = self._covariates.compare(covariates, _EXPONENTS)
        scaling, distribution = self._fit(keys)
        if scaling is None:
            return RuntimeForecast(distribution.doubted(untried), used, not untried)
        curve = scaling.curve(covariates)
        distribution = distribution.shifted(curve.at(_NO_SIZE).item()).widened(*curve.half_widths(0))
        errors = scaling.held_out_errors
        return RuntimeForecast(distribution.doubted(untried), used, False, typical_error(errors))

    def _fitted(self, keys: Sequence[tuple[str, bool]]) -> tuple[Scaling | None, Distribution]:
        if not keys:
            return None, Distribution.of_runs(self._logs, self._weights)
        count, runs = len(self._logs), self._covariates.runs
        scaling = Scaling(
            self._logs,
            np.zeros(count),
            np.arange(count),
            runs,
            keys,
            _EXPONENTS,
            tune=True,
            trusted=self._own,
        )
        # The regression weighed every run alike, and so must its residuals.
        return scaling, Distribution.of_runs(scaling.residuals, np.ones(count))


def typical_error(errors: Sequence[float] | np.ndarray) -> float | None:
    return float(np.abs(errors).mean()) if len(errors) > 2 else None
