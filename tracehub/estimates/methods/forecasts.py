"""From one account's history of a task to its distributions for a plan."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from math import exp, inf, log
from statistics import median
from typing import NamedTuple

import numpy as np

from tracehub.estimates.methods import covariates as priors
from tracehub.estimates.methods.covariates import SIZE, Exponents, RunCovariates
from tracehub.estimates.methods.distribution import (
    Distribution,
    Floats,
    Obstacle,
    Tail,
    amount_of,
    logarithms,
    ratio,
)
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.observations import Series, TaskHistory
from tracehub.estimates.methods.residuals import Residuals
from tracehub.estimates.methods.scaling import FLAT, UNSCALED, Curve, Scaling
from tracehub.estimates.methods.sizes import Role, RunSize
from tracehub.estimates.methods.tails import Needs, of_large_runs
from tracehub.estimates.methods.toy_inputs import NEAR
from tracehub.workflow.types import NO_REQUEST, Task

# A plan is of a like size up to this factor beyond the largest run, or the second where runs show the slope.
LIKE_SIZE, _LIKE_SIZE_ON_A_KNOWN_SLOPE = 4.5, 16
# From the median to p10 and p90 of the next run, until runs show it.
_TIME_PRIOR, _MEMORY_PRIOR, _CORES_PRIOR = 0.33, 0.15, 0.15
_BUSY_SHARE, _SATURATED = 0.95, 0.8
_SPEEDUP = 0.5  # the power of further cores by which a task that kept its own busy gets faster
_STEEP = 0.5  # an exponent of size
_MOST_TUNED_TASKS = 3
_MOST_FITS = 16  # kept for plans with other covariates
_KEYS_OF_THE_RUN = frozenset([*priors.SIZE_KEYS, "cluster_cores", "cluster_memory"])
_NO_SIZE = np.zeros(1)


class Forecast(NamedTuple):
    """One quantity of one task. There is no distribution where no attempt succeeded."""

    distribution: Distribution | None
    tail: Tail
    used: frozenset[str] = frozenset()  # the plan's metadata that it follows
    beyond: float = 1  # the plan's size over the largest seen
    extrapolation: tuple[float, float] = (0, 0)  # the part of the half-widths that comes from scaling
    is_capped: bool = False  # too few accounts say that it is more


class _Sizes(NamedTuple):
    """What a planned task's size is measured by, and its logarithm for each instance, or one for them all."""

    measure: tuple[str, Role] | None
    planned: Floats
    used: tuple[str, ...] = ()


class _Fit(NamedTuple):
    scaling: Scaling
    residuals: Residuals


class Forecaster:
    def __init__(
        self, history: TaskHistory, *, own: bool, tails_only: bool = False, reach: float = inf
    ) -> None:
        """A size counts as at most `reach` times the largest seen."""
        self.history, self.own, self._tails_only, self._reach = history, own, tails_only, reach
        self._fits: dict[Hashable, _Fit] = {}
        self._real = [not run.graph.is_test for run, _ in history.runs]
        self.is_real, self._is_mixed = any(self._real), len(set(self._real)) > 1

    @cached_property
    def near_its_tests(self) -> "Forecaster":
        return Forecaster(self.history, own=self.own, reach=NEAR)

    def time(self, plan: Graph, index: int) -> Forecast | None:
        machines = priors.TIME_BY_MACHINES if plan.is_one_job else priors.UNMOVED_BY_MACHINES
        exponents = {SIZE: priors.TIME_BY_SIZE, "machine_count": machines}
        forecast = self._forecast(self.history.time, plan, index, exponents, _TIME_PRIOR)
        if forecast and forecast.distribution and (shift := self._on_other_cores(plan.workflow.tasks[index])):
            tail = forecast.tail._replace(growth=forecast.tail.growth * exp(max(shift, 0)))
            return forecast._replace(distribution=forecast.distribution.shifted(shift), tail=tail)
        return forecast

    def memory(self, plan: Graph, index: int) -> Forecast | None:
        forecast = self._forecast(
            self.history.memory, plan, index, {SIZE: priors.MEMORY_BY_SIZE}, _MEMORY_PRIOR
        )
        if forecast and self.history.killed_unmeasured:
            return forecast._replace(tail=forecast.tail._replace(obstacle="killed"))
        return forecast

    def cores(self, plan: Graph, index: int) -> Forecast | None:
        """Input does not change them."""
        if not self.history.cores.values:
            return None
        asked, before = plan.workflow.tasks[index].requested or NO_REQUEST, self.history.requested.cpu_cores
        growth = (
            max(ratio(asked.cpu_cores, before), 1) if asked.cpu_cores and before and self._is_saturated else 1
        )
        tail = Tail(np.array([self._busy_cores]), self._busy_cores, growth, self._busy_cores)
        if self._tails_only:
            return Forecast(None, tail)
        return Forecast(
            self._fit(self.history.cores, None, (), {}, _CORES_PRIOR).residuals.around(_NO_SIZE), tail
        )

    @cached_property
    def _busy_cores(self) -> float:
        """The mean use that nearly all of the task's running time stayed within."""
        series = self.history.cores
        counted = self._counted(series)
        cores, seconds = np.array(series.values)[counted], np.array(self.history.core_seconds)[counted]
        order = cores.argsort()
        elapsed = seconds[order].cumsum()
        return cores[order[elapsed.searchsorted(_BUSY_SHARE * elapsed[-1])]].item()

    @property
    def _is_saturated(self) -> bool:
        return self._busy_cores >= _SATURATED * (self.history.requested.cpu_cores or 1)

    def _on_other_cores(self, task: Task) -> float:
        cores, before = task.requested and task.requested.cpu_cores, self.history.requested.cpu_cores
        if not (cores and before and self.history.cores.values) or cores == before:
            return 0
        if cores < before:
            return log(max(ratio(min(median(self.history.cores.values), before), cores), 1))
        return -_SPEEDUP * log(ratio(cores, before)) if before > 1 and self._is_saturated else 0

    def _counted(self, series: Series) -> np.ndarray | slice:
        """Beside real runs, test-sized ones only show the slope."""
        if not self._is_mixed:
            return slice(None)
        real = np.array(self._real)[series.runs]
        return real if real.any() else ~real

    @cached_property
    def role(self) -> Role | None:
        """`None` where every run had a single sample."""
        found = [run.graph.roles[index] for run, index in self.history.runs[:5] if run.graph.size.samples > 1]
        return max(found, key=found.count) if found else None

    @cached_property
    def _is_sized(self) -> bool:
        return any(run.graph.size.input_bytes for run, _ in self.history.runs)

    @cached_property
    def _covariates(self) -> RunCovariates:
        return RunCovariates([run.metadata for run, _ in self.history.runs])

    def _sizes(self, series: Series, plan: Graph, index: int) -> _Sizes:
        task = plan.workflow.tasks[index]
        if self._tails_only and not (task.input_bytes or plan.size.input_bytes):
            return _Sizes(None, _NO_SIZE)  # its runs have the plan's very counts
        role = self.role or plan.roles[index]
        if task.input_bytes and any(task.input_bytes) and any(series.sizes):
            largest = max(filter(None, [*series.sizes, *task.input_bytes]))
            planned = np.array([largest if size is None else size for size in task.input_bytes], dtype=float)
            return _Sizes(
                ("instance", "sample"), logarithms(planned), priors.SIZE_KEYS if self._is_sized else ()
            )
        if role == "reference" and not self.own:
            return _Sizes(None, _NO_SIZE)
        if plan.size.input_bytes and self._is_sized:
            return _Sizes(
                ("bytes", role), logarithms(np.array([_size_for("bytes", role, plan.size)])), priors.SIZE_KEYS
            )
        if role == "gather" and (plan.size.samples > 1 or "samples" in plan.workflow.metadata) and self.role:
            return _Sizes(("samples", role), np.log([plan.size.samples]), ("samples",))
        return _Sizes(None, _NO_SIZE)

    def _past_sizes(self, series: Series, measure: tuple[str, Role] | None) -> Floats:
        if measure is None:
            return np.zeros(len(series.values))
        if measure[0] == "instance":
            sizes = np.array(series.sizes, dtype=float)
        else:
            by_run = [_size_for(*measure, run.graph.size) for run, _ in self.history.runs]
            sizes = np.array(by_run, dtype=float)[series.runs]
        if (unknown := np.isnan(sizes)).any():
            sizes[unknown] = 1 if unknown.all() else np.median(sizes[~unknown])
        return logarithms(sizes)

    def _forecast(
        self, series: Series, plan: Graph, index: int, exponents: Exponents, prior: float
    ) -> Forecast | None:
        if not series.values:
            return None
        measure, planned, used = self._sizes(series, plan, index)
        if self._reach < inf:
            planned = np.minimum(planned, self._past_sizes(series, measure).max() + log(self._reach))
        if is_reference := measure is not None and measure[1] == "reference":
            exponents = {**exponents, SIZE: priors.UNMOVED_BY_SIZE}
        metadata = {
            key: value for key, value in plan.workflow.metadata.items() if key not in _KEYS_OF_THE_RUN
        }
        if not (plan.is_one_job or "machine_count" in exponents):
            # An instance runs on one machine. Larger inputs tend to get more of them, which is no cause.
            metadata.pop("machine_count", None)
        keys, untried, followed = self._covariates.compare(metadata, exponents)
        tune = len(plan.workflow.tasks) <= _MOST_TUNED_TASKS
        # Free metadata may raise a request. Only what is known to make a run small may lower it.
        known = tuple(key for key in keys if key[0] in exponents)
        is_unscaled = measure is None and not known and not self._is_mixed
        if is_unscaled:
            tail, beyond = self._tail_as_recorded(series), 1.0
        else:
            fit = self._fit(series, measure, known, exponents, prior, tune)
            curve = fit.scaling.curve(metadata)
            tail, beyond = self._tail(series, fit, curve, measure, planned, plan.is_test)
        tail = self._minding_the_plan(tail, plan, index, measure)
        if not series.highest and not any(series.succeeded):
            return Forecast(None, tail._replace(obstacle="unfinished"))
        if self._tails_only:
            return Forecast(None, tail, followed.union(used), beyond)
        if is_unscaled:
            fit = self._fit(series, None, known, exponents, prior)
            curve = FLAT
        if keys != known:
            before = fit.residuals.runs.median + curve.at(planned).max()
            fit = self._fit(series, measure, keys, exponents, prior, tune)
            curve = fit.scaling.curve(metadata)
            usual = fit.residuals.runs.median + curve.at(planned).max()
            raised = (
                max(amount_of(usual + fit.residuals.offsets[-1]) / tail.highest, 1) if usual > before else 1
            )
            tail = tail._replace(growth=tail.growth * raised, recorded=tail.recorded * raised)
        extrapolation = (
            (0.0, 0.0) if is_reference or curve is FLAT else curve.half_widths(float(planned.mean()))
        )
        distribution = fit.residuals.around(curve.at(planned)).widened(*extrapolation)
        untried = tuple(key for key in untried if key not in priors.CAPACITY_KEYS)
        return Forecast(distribution.doubted(untried), tail, followed.union(used), beyond, extrapolation)

    def _fit(
        self,
        series: Series,
        measure: tuple[str, Role] | None,
        keys: Sequence[tuple[str, bool]],
        exponents: Exponents,
        prior: float,
        tune: bool = False,
    ) -> _Fit:
        key = id(series), measure, keys, exponents.get("machine_count")
        if (fit := self._fits.get(key)) is None:
            logs, runs = logarithms(np.array(series.values, dtype=float)), np.array(series.runs)
            good = np.array(series.succeeded) if any(series.succeeded) else np.ones(len(logs), bool)
            logs, runs, scaling = logs[good], runs[good], None
            if measure or keys:
                sizes, covariates = self._past_sizes(series, measure)[good], self._covariates.runs
                scaling = Scaling(logs, sizes, runs, covariates, keys, exponents, tune=tune, trusted=self.own)
            residuals = scaling.residuals if scaling else logs
            if self._is_mixed and (real := np.array(self._real)[runs]).any():
                logs, residuals, runs = logs[real], residuals[real], runs[real]
            dated = self.history.runs[0].run.started_at is not None
            fit = _Fit(scaling or UNSCALED, Residuals.of(logs, residuals, runs, prior, dated=dated))
            if len(self._fits) > _MOST_FITS:
                self._fits.clear()
            self._fits[key] = fit
        return fit

    def _tail_as_recorded(self, series: Series) -> Tail:
        bounds = [
            need for need, succeeded in zip(series.needs, series.succeeded, strict=True) if not succeeded
        ]
        past, least = of_large_runs(series.needs, series.runs, not series.open_kills)
        return Tail(
            past, least, recorded=max([series.highest, *bounds]), obstacle=None if self.is_real else "test"
        )

    def _tail(
        self,
        series: Series,
        fit: _Fit,
        curve: Curve,
        measure: tuple[str, Role] | None,
        planned: Floats,
        is_test: bool,
    ) -> tuple[Tail, float]:
        """Also the plan's size over the largest seen."""
        counted = self._counted(series)
        sizes, runs = self._past_sizes(series, measure)[counted], np.array(series.runs)[counted]
        needs = logarithms(np.array(series.needs, dtype=float))[counted]
        values = logarithms(np.where(series.succeeded, series.values, series.needs).astype(float))[counted]
        order = sizes.argsort()
        sizes, runs, needs, values = sizes[order], runs[order], needs[order], values[order]
        shifts = fit.scaling.shifts(curve, sizes, runs)
        past = Needs(sizes, runs, needs + shifts, values + shifts, curve.at(sizes))
        is_reference = measure and measure[1] == "reference"
        upper = (
            curve.at(np.maximum(planned, sizes[0]))
            if is_reference
            else fit.scaling.upper_levels(curve, planned, sizes)
        )
        expected = curve.at(planned)
        if self.own and fit.scaling.shows_size and curve.exponents[1] > _STEEP:
            # Such a need is usually a base plus a share of the input, which outgrows the fitted power law.
            expected = np.where(planned > sizes[-1], upper, expected)
        # Another lab's larger run may owe its need to its genome, and a test's config may serve a real run.
        may_shrink = self.own and not is_test
        tail = past.tail(expected, upper, may_skip=not series.open_kills, may_shrink=may_shrink)
        beyond = amount_of(planned.max() - sizes[-1])
        like = _LIKE_SIZE_ON_A_KNOWN_SLOPE if fit.scaling.shows_size else LIKE_SIZE
        obstacle: Obstacle | None = (
            "test" if not self._real[runs[0]] else "larger" if beyond > like and not is_reference else None
        )
        if measure and measure[0] == "instance":
            tail = tail._replace(each=past.shares(tail, planned, upper), scatter=past.scatter)
        return tail._replace(obstacle=obstacle), beyond

    def _minding_the_plan(
        self, tail: Tail, plan: Graph, index: int, measure: tuple[str, Role] | None
    ) -> Tail:
        """Where the plan asks for more than the runs did, the need grew too."""
        asked, before = plan.workflow.tasks[index].requested or NO_REQUEST, self.history.requested
        pairs = (asked.memory, before.memory), (asked.runtime_s, before.runtime_s)
        grown = max([ratio(now, then) for now, then in pairs if now and then], default=1)
        obstacle = tail.obstacle or ("asks more" if grown > LIKE_SIZE else None)
        # A size that a reader worked out is no sign that the plan differs from runs which were stored without one.
        is_stated = plan.size.input_bytes and not (self.own and "input_bytes" in plan.workflow.derived_keys)
        if self._covariates.is_far_below(plan.workflow.metadata, LIKE_SIZE):
            obstacle = obstacle or "larger"
        if is_stated and not self._is_sized and not (measure and measure[0] == "instance"):
            obstacle = obstacle or "unsized"
        # One job takes all the samples, and no run says how many it had.
        if measure is None and self.role is None and plan.counted_samples == 1 < plan.size.samples:
            obstacle = obstacle or "unsized"
        if self.own and measure and measure[1] == "reference":
            samples = [run.graph.size.sample_bytes or 0 for run, _ in self.history.runs]
            obstacle = obstacle or (
                "larger" if (plan.size.sample_bytes or 0) > LIKE_SIZE * max(samples) else None
            )
        return tail._replace(growth=max(tail.growth, grown) if grown > 1 else tail.growth, obstacle=obstacle)


def _size_for(unit: str, role: Role, size: RunSize) -> float | None:
    return size.samples if unit == "samples" else size.sample_bytes if role == "sample" else size.input_bytes
