"""A plan's runtime, cost and chance of meeting a deadline on each choice of machines, and which to take."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil, inf
from typing import NamedTuple

from msgspec.structs import replace

from tracehub.estimates.methods import explanations
from tracehub.estimates.methods.cluster import CLUSTER_KEYS, MACHINE_KEYS
from tracehub.estimates.methods.distribution import rounded
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.inputs import Graph, Query
from tracehub.estimates.methods.machine_evidence import CHOSEN_KEYS, MachineEvidence, MachineSupport
from tracehub.estimates.methods.machine_runtimes import MachineRuntimes
from tracehub.estimates.methods.predictions import Predictor, RuntimePrediction
from tracehub.estimates.methods.sizes import amount
from tracehub.workflow.cost import (
    COUNTS_TRIED,
    MAX_COUNT,
    SURE,
    Choice,
    CostComparison,
    CostRequest,
    Machine,
    format_chance,
    format_cost,
)
from tracehub.workflow.estimate import Estimate, Quantiles
from tracehub.workflow.metadata import without_keys
from tracehub.workflow.types import Metadata
from tracehub.workflow.units import format_duration

_HOUR = 3600
_DOUBLINGS = 10
_LEAST_GAIN = 0.01  # of the runtime, from twice the machines


class _Option(NamedTuple):
    choice: Choice
    support: MachineSupport = MachineSupport.SHOWN


def compare_costs(
    query: Query,
    request: CostRequest,
    predictor: Predictor | None,
    attach_evidence: Callable[[Sequence[Query]], None],
) -> CostComparison:
    """`query` is the request's plan, prepared."""
    (prediction,) = predictor.predict_runtime([query]) if predictor else [RuntimePrediction()]
    query.similar_plans = prediction.similar_plans
    attach_evidence([query])
    stated, runs = query.workflow.metadata, query.evidence.own or query.evidence.shared
    evidence = MachineEvidence([run.metadata for run in runs])
    stale = [key for key in stated if evidence.follows_from_machines(key)]
    query.workflow = without_keys(query.workflow, [*stale, *CHOSEN_KEYS])
    runtimes = MachineRuntimes(query, predictor, prediction)
    (needs,) = estimate([query], predictor)
    chooser = _Chooser(request, runtimes, evidence, needs, int(amount(stated, "machine_count") or 1))
    options = [option for machine in request.machines for option in chooser.options(machine)]
    outlook = runtimes.outlook
    untimed = [
        task.id for task, each in zip(query.workflow.tasks, outlook.forecasts, strict=True) if not each.time
    ]
    is_partial = outlook.runtime.schedule and outlook.expected_tasks == len(outlook.forecasts)
    warnings = [
        *explanations.about_the_size(outlook.plan, outlook.forecasts, untimed if is_partial else []),
        *explanations.unused_metadata(query, outlook.used | prediction.metadata_used),
    ]
    if stale:
        warnings.append(f"Left out of the plan, as they follow from the machines: {', '.join(stale)}.")
    return CostComparison(
        deadline_s=request.deadline_s,
        advice=_recommend(options, request.deadline_s),
        basis=needs.basis,
        warnings=warnings,
        choices=[option.choice for option in options],
    )


class _Chooser:
    def __init__(
        self,
        request: CostRequest,
        runtimes: MachineRuntimes,
        evidence: MachineEvidence,
        needs: Estimate,
        usual_count: int,
    ) -> None:
        self._request, self._runtimes, self._evidence = request, runtimes, evidence
        self._needs, self._usual_count = needs, usual_count
        self._known_misfits: dict[tuple, list[str]] = {}

    def options(self, machine: Machine) -> list[_Option]:
        if machine.machine_count:
            return [self._option(machine, machine.machine_count)]
        outlook, counts = self._runtimes.outlook, self._evidence.counts
        if outlook.runtime.schedule and not self._runtimes.is_one_job and (machine.cores or counts):
            return self._searched(partial(self._option, machine), self._most_machines(machine))
        # With no schedule to go by, the counts that were measured are those that can be trusted.
        counts = counts or [self._usual_count]
        spread = {counts[step * (len(counts) - 1) // (COUNTS_TRIED - 1)] for step in range(COUNTS_TRIED)}
        return [self._option(machine, count) for count in sorted(spread)]

    def _most_machines(self, machine: Machine) -> int:
        """More would stand idle, beyond the limit on cores or memory."""
        limits = (self._request.max_cores, machine.cores), (self._request.max_memory, machine.memory)
        return min([MAX_COUNT, *(ceil(most / each) for most, each in limits if most and each)])

    def _searched(self, option_at: Callable[[int], _Option], most: int) -> list[_Option]:
        """Twice the machines for as long as that helps, and the fewest that are sure of the deadline."""
        found, count = {1: option_at(1)}, 1
        while count < most and len(found) < _DOUBLINGS and (before := found[count].choice.runtime_s):
            count = min(2 * count, most)
            option = option_at(count)
            if (after := option.choice.runtime_s) and after.p50 > (1 - _LEAST_GAIN) * before.p50:
                break
            found[count] = option
        sure = [count for count, option in found.items() if (option.choice.meets_deadline or 0) >= SURE]
        if sure and sure[0] > 1:
            enough, too_few = sure[0], max(count for count in found if count < sure[0])
            best = found[enough]
            for _ in range(COUNTS_TRIED - len(found)):
                if enough - too_few == 1:
                    break
                option = option_at(middle := (enough + too_few) // 2)
                if (option.choice.meets_deadline or 0) >= SURE:
                    enough, best = middle, option
                else:
                    too_few = middle
            found[enough] = best
        return [found[count] for count in sorted(found)]

    def _option(self, machine: Machine, count: int) -> _Option:
        choice, deadline = (
            Choice(machine_type=machine.machine_type, machine_count=count),
            self._request.deadline_s,
        )
        metadata = self._metadata(machine, count)
        if misfits := self._misfits(metadata):
            choice.fits, choice.warnings, choice.meets_deadline = False, misfits, deadline and 0.0
            return _Option(choice)
        answer = self._runtimes.on(metadata)
        if answer.distribution is None:
            return _Option(choice)
        choice.runtime_s = Quantiles(*answer.distribution.seconds)
        price = count * machine.price_per_hour / _HOUR
        choice.cost_range = Quantiles(*[rounded(price * each) for each in answer.distribution.seconds])
        choice.cost = choice.cost_range.p50
        choice.meets_deadline = deadline and round(answer.distribution.chance_within(deadline), 4)
        caveats = list(self._evidence.caveats(machine, count, answer, one_job=self._runtimes.is_one_job))
        choice.warnings = [caveat.text for caveat in caveats]
        return _Option(choice, max([MachineSupport.SHOWN, *(caveat.support for caveat in caveats)]))

    def _metadata(self, machine: Machine, count: int) -> Metadata:
        metadata: Metadata = {
            "machine_type": self._evidence.spelled(machine.machine_type),
            "machine_count": count,
        }
        if machine.cores:
            metadata["machine_cores"] = machine.cores
            metadata["cluster_cores"] = min(count * machine.cores, self._request.max_cores or inf)
        if machine.memory and self._runtimes.outlook.plan.workflow.memory_unit == "bytes":
            metadata["machine_memory"] = machine.memory
            metadata["cluster_memory"] = min(count * machine.memory, self._request.max_memory or inf)
        return metadata

    def _misfits(self, metadata: Metadata) -> list[str]:
        """An instance must fit one machine. Only a lone job may spread over them all."""
        room: dict[str, float] = {}
        for of_cluster, of_machine in zip(CLUSTER_KEYS, MACHINE_KEYS, strict=True):
            cluster, machine = amount(metadata, of_cluster), amount(metadata, of_machine)
            if cluster and machine:
                room |= (
                    {of_cluster: cluster}
                    if cluster < machine or self._runtimes.is_one_job
                    else {of_machine: machine}
                )
        if (key := tuple(room.items())) not in self._known_misfits:
            plan = Graph(replace(self._runtimes.outlook.plan.workflow, metadata=dict(key)))
            self._known_misfits[key] = list(explanations.unfit_tasks(plan, self._needs))
        return self._known_misfits[key]


def _recommend(options: Sequence[_Option], deadline: float | None) -> str:
    """Marks the choice to take, if there is one, and gives the reason."""
    timed = [option for option in options if option.choice.runtime_s]
    known = [option for option in timed if option.support < MachineSupport.NONE]
    sure = [option for option in known if not deadline or (option.choice.meets_deadline or 0) >= SURE]
    if not any(option.choice.fits for option in options):
        return "None is recommended: some task fits no choice. Add larger machines, or try the recommended requests."
    if not timed:
        return "None is recommended: the runtime is unknown. Give a finished run of this workflow, or upload one."
    if not known:
        return f"None is recommended. {timed[0].choice.warnings[-1]}"
    goal = f"90% sure to finish within {format_duration(deadline)}"
    if not sure:
        best = max(
            (option.choice for option in known), key=lambda choice: (choice.meets_deadline, -_p90(choice))
        )
        return (
            f"No choice is {goal}. The likeliest is {_named(best)}, at {format_chance(best.meets_deadline)};"
            f" it is 90% sure of {format_duration(_p90(best))}."
        )
    best, _ = min(sure, key=lambda option: (option.support, option.choice.cost, _p90(option.choice)))
    best.recommended = True
    assert best.runtime_s is not None
    is_cheapest = best.cost == min(option.choice.cost or 0 for option in sure)
    reason = f"the cheapest{'' if is_cheapest else ' with evidence'}{f' that is {goal}' if deadline else ''}"
    figures = f"about {format_duration(best.runtime_s.p50)}, for about {format_cost(best.cost)}"
    return " ".join([f"Take {_named(best)}, {reason}: {figures}.", *best.warnings])


def _p90(choice: Choice) -> float:
    return choice.runtime_s.p90 if choice.runtime_s else inf


def _named(choice: Choice) -> str:
    return f"{choice.machine_count:,} x {choice.machine_type}"
