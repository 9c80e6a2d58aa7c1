"""The deadline protocol: choosing machines for Spark jobs on inputs that the hub has never seen."""

import random
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, median

from msgspec.structs import replace

from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from tracehub.estimates.answers import compare_machines
from tracehub.workflow.cost import CostRequest, Machine
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.request import as_request
from tracehub.workflow.types import Workflow

# This benchmark's assumption: dollars an hour, near those of such machines on demand.
PRICES = {"c4.2xlarge": 0.40, "m4.2xlarge": 0.40, "r4.2xlarge": 0.53, "r4.xlarge": 0.27}
_OF_THE_MACHINES = ("machine_type", "machine_count", "slots", "cluster_memory_mb")
_SLACKS = (1.3, 1.8, 3)
_FOLDS = 4
_EXCESS, _MISSED = "Cost above the best (%)", "Deadlines missed (%)"
_TARGETS = {_EXCESS: "at most 5", _MISSED: "at most 10"}

Cluster = tuple[str, int]
Times = dict[Cluster, float]


def run(hub: Hub) -> list[Figure]:
    """Each quarter of each job's inputs is hidden in turn, from an account of its own whose runs are private."""
    inputs: dict[tuple, list[Workflow]] = defaultdict(list)
    for each in read("spark-metadata"):
        inputs[
            tuple(sorted(item for item in each.metadata.items() if item[0] not in _OF_THE_MACHINES))
        ].append(each)
    groups = list(inputs.values())
    random.Random(0).shuffle(groups)
    groups.sort(key=lambda runs: runs[0].metadata["workflow"])
    outcomes = defaultdict(list)
    for fold in range(_FOLDS):
        user = f"planner-{fold}"
        seen = [_renamed(each) for at, runs in enumerate(groups) if at % _FOLDS != fold for each in runs]
        hub.upload(seen, user=user, private=True)
        for runs in groups[fold::_FOLDS]:
            times = _times(runs)
            for deadline in (slack * min(times.values()) for slack in _SLACKS):
                for method, cluster, is_sure in _choices(hub, user, _renamed(runs[0]), times, deadline):
                    outcomes[method].append((*_score(cluster, times, deadline), is_sure))
        hub.withdraw(user)
    protocol = f"Deadline: spark-metadata, {len(groups)} inputs"
    return [
        Figure(protocol, method, metric, 100 * fmean(column), _TARGETS.get(metric, ""))
        for method, rows in outcomes.items()
        for metric, column in zip((_EXCESS, _MISSED, "Answered (%)"), zip(*rows, strict=True), strict=True)
    ]


def _renamed(run: Workflow) -> Workflow:
    """The pool has the hidden runs too. Under another engine neither they nor its models are evidence."""
    return replace(run, engine="spark-deadline")


def _times(runs: list[Workflow]) -> Times:
    repeats = defaultdict(list)
    for each in runs:
        repeats[str(each.metadata["machine_type"]), int(each.metadata["machine_count"])].append(
            each.runtime_s or 0
        )
    return {cluster: median(seconds) for cluster, seconds in repeats.items()}


def _choices(
    hub: Hub, user: str, run: Workflow, times: Times, deadline: float
) -> Iterator[tuple[str, Cluster, bool]]:
    """The plan still has the metadata of one run's machines, as a user's would."""
    machines = [Machine(name, PRICES[name], count) for name, count in times]
    request = CostRequest(as_request(as_plan(replace(run, run_id=None))), machines, deadline)
    comparison = compare_machines(workspace=hub.member(user).workspace, request=request)
    # Where none is sure, a user takes the likeliest, which the advice names.
    choice = comparison.recommended or max(comparison.choices, key=lambda each: each.meets_deadline or 0)
    yield "The dearest cluster", max(times, key=lambda cluster: PRICES[cluster[0]] * cluster[1]), True
    yield "TraceHub", (choice.machine_type, choice.machine_count), choice.recommended


def _score(cluster: Cluster, times: Times, deadline: float) -> tuple[float, bool]:
    """A choice that is late and cheap earns nothing for that."""
    costs = {each: PRICES[each[0]] * each[1] * seconds for each, seconds in times.items()}
    best = min(cost for each, cost in costs.items() if times[each] <= deadline)
    return max(costs[cluster] / best - 1, 0), times[cluster] > deadline
