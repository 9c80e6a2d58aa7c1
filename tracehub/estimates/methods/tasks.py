"""A distribution for each task, from its closest evidence."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf, log
from statistics import fmean, median_high
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from tracehub.estimates.methods import counterparts
from tracehub.estimates.methods.counterparts import Counterparts
from tracehub.estimates.methods.covariates import REFERENCE_KEYS
from tracehub.estimates.methods.distribution import Obstacle, Tail
from tracehub.estimates.methods.forecasts import Forecast, Forecaster
from tracehub.estimates.methods.inputs import Evidence, Graph, PastRun
from tracehub.estimates.methods.observations import (
    Occurrence,
    TaskHistory,
    largest,
    newest,
    newest_and_largest,
    teaches_tasks,
)
from tracehub.estimates.methods.pooling import QUORUM, agree, by_account, pooled, pooled_bound
from tracehub.estimates.methods.toy_inputs import is_beyond_tests, is_near_tests
from tracehub.workflow.estimate import EvidenceKind
from tracehub.workflow.types import NO_REQUEST, Metadata, Requested

Quantity = str  # the name of a method of `Forecaster`
QUANTITIES = ("time", "cores", "memory")

# From the median to p10 and p90: how much another lab's machines, versions and data differ from the asker's.
_BETWEEN_LABS = {"time": 0.9, "cores": 0.3, "memory": 0.5}
_ACCOUNTS_TO_LOWER_BY_TOOL = 2
# One other account alone can put a task's need at most this far above its request.
_LONE_REACH = 4
_CAUTIOUS_ACCOUNTS, _MOST_CAUTION = 2, 2  # the second is a factor over the expected memory
_UNLIKE: tuple[Obstacle, ...] = ("larger", "other work", "other users", "unknown user")
_WINDOW_BY_PLAN = 0.25  # of the usual one: such runs may be different jobs, and are often thousands


class AccountEvidence(NamedTuple):
    """One account's evidence about a task."""

    kind: EvidenceKind
    forecaster: Forecaster


@dataclass(frozen=True)
class TaskForecast:
    time: Forecast | None = None
    cores: Forecast | None = None
    memory: Forecast | None = None
    own: TaskHistory | None = None
    others: Sequence[AccountEvidence] = ()  # those that were used
    borrowed: frozenset[Quantity] = frozenset()  # the quantities that come from them

    @cached_property
    def granted(self) -> Requested:
        """The most that any of the runs was."""
        histories = [source.forecaster.history for source in self.others]
        return largest([NO_REQUEST, *(history.granted for history in [self.own, *histories] if history)])

    @property
    def work(self) -> tuple[int, float]:
        """In the workspace's runs: the newest one's instances, and an instance's mean seconds."""
        assert self.own is not None
        seconds = self.own.time.values
        return self.own.runs[0].task.instances, max(fmean(seconds), 1) if seconds else 1

    @cached_property
    def evidence(self) -> EvidenceKind | None:
        if any(getattr(self, quantity) and quantity not in self.borrowed for quantity in QUANTITIES):
            return "own"
        if not self.others:
            return None
        return "tool" if any(source.kind == "tool" for source in self.others) else "structure"

    @cached_property
    def is_of_look_alikes(self) -> bool:
        """Whether each account's newest run has several tasks that this one may be."""
        histories = [source.forecaster.history.runs for source in self.others]
        return self.evidence == "structure" and all(
            len(runs) > 1 and runs[0].run is runs[1].run for runs in histories
        )

    def is_comparable(self, plan: Graph) -> bool:
        """Whether the runs did the plan's work, at a like size."""
        obstacles = {each.tail.obstacle for each in (self.time, self.memory) if each}
        return obstacles.isdisjoint(_UNLIKE) and (plan.is_test or "test" not in obstacles)


NO_FORECAST = TaskForecast()


class TaskEvidence:
    """The histories of a plan's tasks. They serve every plan that lists the same tasks, at any size."""

    def __init__(self, plan: Graph, evidence: Evidence, *, tails_only: bool = False) -> None:
        self._plan, self._evidence, self._tails_only = plan, evidence, tails_only
        self._counterparts: dict[PastRun, Counterparts] = {}
        self._forecasters: dict[Hashable, Forecaster | None] = {}

    def _timed(self, runs: Iterable[PastRun]) -> list[PastRun]:
        return [run for run in runs if teaches_tasks(run, self._plan.workflow)]

    def counterparts(self, run: PastRun, *, own: bool) -> Counterparts:
        if run not in self._counterparts:
            match = counterparts.by_name if own and self._evidence.by_name else counterparts.by_structure
            self._counterparts[run] = match(self._plan, run)
        return self._counterparts[run]

    @cached_property
    def own_runs(self) -> list[PastRun]:
        evidence = self._evidence
        window = newest_and_largest if evidence.by_name else partial(newest, share=_WINDOW_BY_PLAN)
        runs = window(self._timed(evidence.own)) + window(self._timed(evidence.own_partial))
        return sorted(runs, key=lambda run: run.recency, reverse=True)

    @cached_property
    def _own(self) -> list[tuple[PastRun, Counterparts]]:
        return [(run, self.counterparts(run, own=True)) for run in self.own_runs]

    @cached_property
    def _by_tool(self) -> dict[int, list[tuple[PastRun, Counterparts]]]:
        accounts = by_account(self._timed(self._evidence.with_tools))
        return {
            key: [(run, counterparts.by_tool(self._plan, run)) for run in runs]
            for key, runs in accounts.items()
        }

    @cached_property
    def _shared_accounts(self) -> dict[int, list[PastRun]]:
        return by_account(self._timed(self._evidence.shared))

    @cached_property
    def _by_structure(self) -> dict[int, list[tuple[PastRun, Counterparts]]]:
        accounts = self._shared_accounts
        return {
            key: [(run, self.counterparts(run, own=False)) for run in newest(runs, 1 / len(accounts))]
            for key, runs in accounts.items()
        }

    def forecasts(self, plan: Graph, quantities: Sequence[Quantity] = QUANTITIES) -> list[TaskForecast]:
        """`plan` lists the same tasks as the one that this was made for."""
        if not (self.own_runs or self._by_tool or self._shared_accounts):
            return [NO_FORECAST] * len(plan.workflow.tasks)
        return [self._forecast(plan, index, quantities) for index in range(len(plan.workflow.tasks))]

    def _forecast(self, plan: Graph, index: int, quantities: Sequence[Quantity]) -> TaskForecast:
        found: dict[Quantity, Forecast | None] = dict.fromkeys(QUANTITIES)
        if own := self._forecaster(self._own, index, plan.workflow.metadata, own=True):
            obstacle = self._own_obstacle(own.history, plan)
            for quantity in quantities:
                found[quantity] = hindered(getattr(own, quantity)(plan, index), obstacle)
        # Of a real-sized plan, a stranger's real run says more than a test run of one's own.
        is_toy = own and not own.is_real and not is_near_tests(plan, [run for run, _ in own.history.runs])
        wanted = [quantity for quantity in quantities if is_toy or not found[quantity]]
        used: dict[int, AccountEvidence] = {}
        borrowed = set()
        is_moot = self._tails_only and len(self._shared_accounts) < QUORUM
        if wanted and not is_moot and (sources := self._sources(plan, index)):
            for quantity in wanted:
                said = _heard(
                    [(each, getattr(each.forecaster, quantity)(plan, index)) for each in sources], plan
                )
                if said and (not found[quantity] or said[0][0].forecaster.is_real):
                    least = (
                        getattr(own.near_its_tests, quantity)(plan, index)
                        if own and found[quantity]
                        else None
                    )
                    found[quantity] = _at_least(_of_accounts(said, quantity, plan, index), least)
                    used |= {id(source.forecaster): source for source, _ in said}
                    borrowed.add(quantity)
        if not any(found.values()):
            return NO_FORECAST
        time, cores, memory = found.values()
        return TaskForecast(
            time, cores, memory, own.history if own else None, list(used.values()), frozenset(borrowed)
        )

    def _own_obstacle(self, history: TaskHistory, plan: Graph) -> Obstacle | None:
        is_job = not plan.workflow.traits.keyed_workflows
        if len({run.graph.workflow.job_key for run, _ in history.runs} - {None}) > 1:
            return "other users" if is_job else "unknown workflow"
        if _may_be_another_users(history, plan):
            return "unknown user" if is_job else "unknown workflow"
        if _all_did_other_work(history, plan):
            return "other work"
        # Jobs that are known only by their requests may have nothing else in common.
        return "other work" if plan.workflow.traits.lone_jobs and not self._evidence.by_name else None

    def _sources(self, plan: Graph, index: int) -> list[AccountEvidence]:
        """One for each account. Structure is heard while fewer than three accounts name the tool."""
        sources: dict[int, AccountEvidence] = {}
        kinds: tuple[tuple[EvidenceKind, Callable[[], dict]], ...] = (
            ("tool", lambda: self._by_tool),
            ("structure", lambda: self._by_structure),
        )
        for kind, accounts in kinds:
            if sum(source.forecaster.is_real for source in sources.values()) < QUORUM:
                for account, runs in accounts().items():
                    if account not in sources and (
                        found := self._forecaster(runs, index, plan.workflow.metadata)
                    ):
                        sources[account] = AccountEvidence(kind, found)
        chosen = [source for source in sources.values() if source.forecaster.is_real] or list(
            sources.values()
        )
        alike = [source for source in chosen if not _all_did_other_work(source.forecaster.history, plan)]
        return [_as_far_as_it_holds(source) for source in alike or chosen]

    def _forecaster(
        self, runs: list[tuple[PastRun, Counterparts]], index: int, metadata: Metadata, *, own: bool = False
    ) -> Forecaster | None:
        """Tasks with the same counterparts share one."""
        found = [(run, places[index]) for run, places in runs if places[index]]
        if any(key in metadata for key in REFERENCE_KEYS):
            found = [
                (run, places) for run, places in found if not _did_other_work(run.metadata, metadata)
            ] or found
        key = tuple([id(places) for _, places in found])
        if key not in self._forecasters:
            history = TaskHistory(Occurrence(run, place) for run, places in found for place in places)
            self._forecasters[key] = (
                Forecaster(history, own=own, tails_only=own and self._tails_only) if history.runs else None
            )
        return self._forecasters[key]


def _did_other_work(run: Metadata, plan: Metadata) -> bool:
    return any(
        str(run[key]).casefold() != str(plan[key]).casefold()
        for key in REFERENCE_KEYS
        if key in run and key in plan
    )


def _may_be_another_users(history: TaskHistory, plan: Graph) -> bool:
    """A plan with no user is taken for one user's job only if one of those asked for all that it does."""
    if plan.workflow.job_key or not any(run.graph.workflow.job_key for run, _ in history.runs):
        return False
    asked = astuple(plan.workflow.tasks[0].requested or NO_REQUEST)
    return not any(asked) or not any(
        all(
            ours in (None, theirs)
            for ours, theirs in zip(asked, astuple(each.task.requested or NO_REQUEST), strict=True)
        )
        for each in history.runs
    )


def _all_did_other_work(history: TaskHistory, plan: Graph) -> bool:
    return all(_did_other_work(run.metadata, plan.workflow.metadata) for run, _ in history.runs)


def hindered(forecast: Forecast | None, obstacle: Obstacle | None) -> Forecast | None:
    if forecast is None or obstacle is None or forecast.tail.obstacle:
        return forecast
    return forecast._replace(tail=forecast.tail._replace(obstacle=obstacle))


def _is_stretched(source: AccountEvidence) -> bool:
    """A toy reference says nothing of a real one, but a tool's work on a sample can be stretched."""
    return source.kind == "tool" and source.forecaster.role == "sample"


def _as_far_as_it_holds(source: AccountEvidence) -> AccountEvidence:
    if source.forecaster.is_real or source.kind != "tool" or _is_stretched(source):
        return source
    return source._replace(forecaster=source.forecaster.near_its_tests)


def _heard(
    said: list[tuple[AccountEvidence, Forecast | None]], plan: Graph
) -> list[tuple[AccountEvidence, Forecast]]:
    """The same accounts at every size, or none."""
    found = [(source, forecast) for source, forecast in said if forecast and forecast.distribution]
    if not found or found[0][0].forecaster.is_real:
        return found
    stretched = [pair for pair in found if _is_stretched(pair[0])]
    if stretched and plan.size.input_bytes:
        return stretched
    tests = [run for source, _ in found for run, _ in source.forecaster.history.runs]
    return [] if is_beyond_tests(plan, tests) else found


def _at_least(forecast: Forecast, least: Forecast | None) -> Forecast:
    if not (forecast.distribution and least and least.distribution):
        return forecast
    return forecast._replace(distribution=forecast.distribution.at_least(least.distribution))


def _of_accounts(
    said: list[tuple[AccountEvidence, Forecast]], quantity: Quantity, plan: Graph, index: int
) -> Forecast:
    sources, forecasts = zip(*said, strict=True)
    asked = plan.workflow.tasks[index].requested or NO_REQUEST
    request = {"time": asked.runtime_s, "cores": asked.cpu_cores, "memory": asked.memory}[quantity]
    reach = _reach(said, request)
    distribution = pooled(
        [
            found.within(reach, whole_interval=quantity == "time")
            for each in forecasts
            if (found := each.distribution)
        ]
    )
    if len(said) > 1 and reach < inf:
        low, middle, high = distribution.log_quantiles
        distribution = distribution.spanning(low, min(high, max(log(reach), middle) + log(2)))
    same_plan = all(
        source.kind == "structure"
        and source.forecaster.history.runs[0].run.fingerprint == plan.fingerprint.plan
        for source in sources
    )
    between = 0 if same_plan else _BETWEEN_LABS[quantity]
    distribution = distribution.widened(between, between)
    bound = min(pooled_bound(_needs(forecasts, quantity)), reach)
    # Of two accounts, one that claims too little must not hide that the other needed more.
    recorded = min(median_high(each.tail.recorded for each in forecasts), reach)
    obstacle = _shared_obstacle(said, plan)
    if request and not sources[0].forecaster.is_real:
        # What is stretched from a toy input is less sure than the request, and so stays within it.
        distribution, recorded = distribution.within(request, whole_interval=quantity == "time"), 0
    # Time follows the input too closely to be limited for one of unknown size.
    if quantity == "time" and not plan.size.input_bytes and not same_plan:
        obstacle = obstacle or "unsized"
    tail = Tail(np.array([bound]), bound, recorded=recorded, obstacle=obstacle)
    levels = [
        np.array([-each.extrapolation[0], 0, each.extrapolation[1]]) + each.distribution.median
        for each in forecasts
        if each.distribution
    ]
    extrapolation = np.diff(np.median(levels, axis=0)).tolist()
    used = frozenset[str]().union(*[each.used for each in forecasts])
    is_capped = any(level[1] > log(reach) for level in levels)
    return Forecast(
        distribution, tail, used, min(each.beyond for each in forecasts), tuple(extrapolation), is_capped
    )


def _needs(forecasts: Sequence[Forecast], quantity: Quantity) -> list[float]:
    """Each account's. Caution about a larger input is left to the two whose runs came nearest to it."""
    needs = []
    for rank, (_, tail, *_) in enumerate(sorted(forecasts, key=lambda each: each.beyond)):
        most = 1 if rank >= _CAUTIOUS_ACCOUNTS else _MOST_CAUTION if quantity == "memory" else inf
        needs.append(
            min(tail.highest, max(most * tail.recorded, tail.past.item(-1)))
            if tail.recorded
            else tail.highest
        )
    return needs


def _reach(said: list[tuple[AccountEvidence, Forecast]], request: float | None) -> float:
    """The most that is believed of too few accounts to outvote a false one."""
    if not request or len(said) >= QUORUM or any(_is_vouched(source) for source, _ in said):
        return inf
    confirmed = min(forecast.tail.highest for _, forecast in said) if len(said) > 1 else 0
    return _LONE_REACH * max(request, confirmed)


def _is_vouched(source: AccountEvidence) -> bool:
    return source.forecaster.history.runs[0].run.vouched


def _shared_obstacle(said: list[tuple[AccountEvidence, Forecast]], plan: Graph) -> Obstacle | None:
    fit = [
        (source, forecast.tail.highest)
        for source, forecast in said
        if source.forecaster.is_real
        and not forecast.tail.obstacle
        and not _all_did_other_work(source.forecaster.history, plan)
    ]
    by_tool = [source for source, _ in fit if source.kind == "tool"]
    if len(by_tool) >= _ACCOUNTS_TO_LOWER_BY_TOOL or any(map(_is_vouched, by_tool)):
        return None
    if counterparts.is_distinctive(plan) and agree([need for _, need in fit]):
        return None
    return (
        "few accounts"
        if fit
        else said[0][1].tail.obstacle or ("other work" if said[0][0].forecaster.is_real else "test")
    )
