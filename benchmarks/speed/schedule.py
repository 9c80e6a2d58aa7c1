"""What-ifs for a synthetic run, through the functions that answer the API. Times are one core's, without HTTP."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

from msgspec.structs import replace

from benchmarks.accuracy.hub import Hub
from tests.asking import answer, own
from tests.laws.pipelines import Pipeline, plan_of, with_metadata
from tracehub.estimates.answers import compare_machines
from tracehub.workflow.cost import CostRequest, Machine
from tracehub.workflow.request import EstimateRequest, with_changes, with_own_outcomes
from tracehub.workflow.types import Measured, Workflow
from tracehub.workflow.units import GIB

_STEPS, _SAMPLES = 50, 140
_MACHINES = [
    Machine(f"type-{cores}", cores / 20, count, cores, 8 * cores * GIB)
    for cores in range(8, 88, 8)
    for count in range(1, 21)
]


def run() -> list[dict]:
    hub, pipeline = Hub(), Pipeline(1, per_sample=_STEPS)
    runs = [pipeline.run(number, samples=_SAMPLES, machines=8) for number in range(6)]
    hub.upload(runs[:1], user="one-run", private=True)
    hub.upload(runs, user="six-runs", private=True)
    plan = EstimateRequest.of(plan_of(runs[0]))
    cases = {
        "one stored run": ("one-run", plan),
        "six stored runs": ("six-runs", plan),
        "the run at hand": ("no-run", with_own_outcomes(EstimateRequest.of(runs[0]))),
    }
    results = [
        {"name": f"{_STEPS * _SAMPLES:,} instances, {name}", **_what_ifs(hub, *case)}
        for name, case in cases.items()
    ]
    small, large = (
        min(_milliseconds(partial(_from_scratch, each)) for _ in range(2))
        for each in map(partial(_with_samples, pipeline.run(samples=100)), (2_000, 20_000))
    )
    name = "A first what-if, from the run's measurements"
    return [*results, {"name": name, "100,000_ms": small, "1,000,000_ms": large, "ratio": large / small}]


def _what_ifs(hub: Hub, user: str, plan: EstimateRequest) -> dict[str, float]:
    def asking(key: str) -> float:
        plans = [with_changes(plan, {key: amount}) for amount in range(200, 290, 10)]
        return median(_milliseconds(partial(hub.estimate, [each], user=user)) for each in plans)

    request, workspace = CostRequest(plan, _MACHINES, 86_400), hub.member(user).workspace
    return {
        "repeated_ms": median(_milliseconds(partial(hub.estimate, [plan], user=user)) for _ in range(9)),
        "other_cores_ms": asking("cluster_cores"),
        "other_samples_ms": asking("samples"),
        f"{len(_MACHINES)}_choices_ms": _milliseconds(
            partial(compare_machines, workspace=workspace, request=request)
        ),
    }


def _from_scratch(workflow: Workflow) -> None:
    answer(with_metadata(workflow, cluster_cores=4096), own(workflow))


def _with_samples(workflow: Workflow, samples: int) -> Workflow:
    """The same run, side by side on as many more machines."""
    times, tasks = samples // int(workflow.metadata["samples"]), []
    for task in workflow.tasks:
        copies = times if task.instances > 1 else 1
        columns = {name: column * copies for name, column in (task.measured or Measured()).columns.items()}
        inputs = (task.input_bytes or []) * copies
        tasks.append(
            replace(task, instances=copies * task.instances, input_bytes=inputs, measured=Measured(**columns))
        )
    grown = {key: times * int(workflow.metadata[key]) for key in ("samples", "input_bytes", "machine_count")}
    return with_metadata(replace(workflow, tasks=tasks), **grown)


def _milliseconds(call: Callable[[], object]) -> float:
    started = time.process_time()
    call()
    return 1000 * (time.process_time() - started)
