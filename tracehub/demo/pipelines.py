"""Synthetic runs of named pipelines, whose times and usage follow from their inputs and machines."""

import math
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from tracehub.workflow.types import Measured, Metadata, Requested, Task, Workflow

GB = 10**9
CORES_PER_MACHINE = 16
_FIRST_START = 1_735_689_600  # 2025-01-01
_SECONDS_BETWEEN_RUNS = 1800


class Step(NamedTuple):
    name: str
    parents: str  # separated by spaces
    per_sample: bool  # one instance a sample, or one for all of them
    seconds_per_gb: float
    cores: float
    base_memory_gb: float
    memory_per_gb: float


PIPELINES = {
    "rna-quantification": [
        Step("check_reads", "", True, 25, 0.9, 0.3, 0.01),
        Step("build_index", "", False, 12, 7.0, 24, 0),
        Step("trim", "check_reads", True, 60, 2.8, 0.6, 0.05),
        Step("align", "trim build_index", True, 240, 7.2, 20, 1.5),
        Step("sort", "align", True, 70, 2.5, 2, 0.9),
        Step("count", "sort", True, 45, 1.0, 1, 0.2),
        Step("summarize", "count check_reads", False, 2, 0.6, 0.4, 0.01),
    ],
    "variant-calling": [
        Step("map_reads", "", True, 300, 11.0, 8, 0.8),
        Step("mark_duplicates", "map_reads", True, 120, 1.4, 6, 1.6),
        Step("recalibrate", "mark_duplicates", True, 150, 1.0, 3, 0.2),
        Step("coverage", "mark_duplicates", True, 30, 0.9, 0.8, 0.05),
        Step("call_variants", "recalibrate", True, 420, 3.1, 5, 0.6),
        Step("genotype", "call_variants", False, 20, 1.0, 4, 0.3),
        Step("annotate", "genotype", False, 8, 3.0, 7, 0.02),
        Step("report", "annotate coverage", False, 1, 0.4, 0.3, 0),
    ],
    "nightly-sales": [
        Step("extract_orders", "", True, 20, 0.4, 0.3, 0.1),
        Step("extract_customers", "", False, 2, 0.3, 0.5, 0.01),
        Step("clean", "extract_orders", True, 35, 1.0, 0.5, 1.2),
        Step("join", "clean extract_customers", True, 50, 3.2, 2, 2.5),
        Step("aggregate", "join", False, 6, 3.5, 3, 0.4),
        Step("publish", "aggregate", False, 1, 0.2, 0.2, 0),
    ],
    "satellite-mosaic": [
        Step("calibrate", "", True, 40, 1.0, 0.8, 1.1),
        Step("mask_clouds", "calibrate", True, 90, 3.6, 3, 0.7),
        Step("reproject", "calibrate", True, 110, 1.9, 1.5, 2.0),
        Step("blend", "mask_clouds reproject", False, 25, 6.5, 6, 0.8),
        Step("cut_tiles", "blend", False, 10, 3.0, 1, 0.05),
    ],
    "model-training": [
        Step("tokenize", "", True, 55, 3.8, 1, 0.6),
        Step("shuffle", "tokenize", False, 5, 0.8, 2, 1.0),
        Step("train", "shuffle", False, 130, 14.0, 18, 0.3),
        Step("evaluate", "train", False, 9, 6.0, 9, 0.05),
        Step("export", "train", False, 1, 0.7, 4, 0),
    ],
}


def pipeline_runs(count: int, seed: int) -> Iterator[Workflow]:
    random = Random(seed)
    for number in range(count):
        sample_gb = random.uniform(0.5, 6)
        run = pipeline_run(
            random.choice(list(PIPELINES)),
            samples=[round(sample_gb * GB * random.uniform(0.6, 1.4)) for _ in range(random.randint(2, 12))],
            machines=random.choice((1, 2, 4, 8)),
            random=random,
        )
        run.run_id = f"synthetic-{seed}-{number}"
        run.started_at = float(_FIRST_START + number * _SECONDS_BETWEEN_RUNS)
        yield run


def pipeline_run(name: str, *, samples: Sequence[int], machines: int, random: Random) -> Workflow:
    """One run of a pipeline, on samples of the given sizes in bytes."""
    slowness = random.lognormvariate(0, 0.06)  # a busy day slows every task
    ends: dict[str, float] = {}
    tasks = []
    for step in PIPELINES[name]:
        task = _task(step, samples if step.per_sample else [sum(samples)], machines, slowness, random)
        task.start_offset_s = max((ends[parent] for parent in task.parents), default=0.0)
        ends[task.id] = round(task.start_offset_s + (task.runtime_s or 0), 1)
        tasks.append(task)
    metadata: Metadata = {
        "synthetic": True,
        "workflow": name,
        "input_bytes": sum(samples),
        "machine_count": machines,
    }
    return Workflow(engine="synthetic", runtime_s=max(ends.values()), metadata=metadata, tasks=tasks)


def _task(step: Step, inputs: Sequence[int], machines: int, slowness: float, random: Random) -> Task:
    def near(value: float, spread: float) -> float:
        return value * random.lognormvariate(0, spread)

    runtimes = [round(near((10 + step.seconds_per_gb * size / GB) * slowness, 0.08), 1) for size in inputs]
    peaks = [round(near(step.base_memory_gb * GB + step.memory_per_gb * size, 0.04)) for size in inputs]
    request = _generous_request(step)
    slots = [0.0] * max(1, int(machines * CORES_PER_MACHINE / (request.cpu_cores or 1)))
    for runtime in runtimes:
        slots[slots.index(min(slots))] += runtime
    return Task(
        id=step.name,
        parents=step.parents.split(),
        instances=len(inputs),
        tool=step.name.upper(),
        requested=request,
        input_bytes=list(map(float, inputs)),
        runtime_s=round(max(slots), 1),
        measured=Measured(
            runtime_s=list(runtimes),
            cpu_mean_cores=[round(near(step.cores, 0.04), 2) for _ in inputs],
            memory_peak=list(map(float, peaks)),
        ),
    )


def _generous_request(step: Step) -> Requested:
    """As people ask: a round figure, well above what the largest input needs."""
    largest_input_gb = 9 if step.per_sample else 100
    memory_gb = 1.5 * (step.base_memory_gb + step.memory_per_gb * largest_input_gb)
    return Requested(
        cpu_cores=2.0 ** max(0, math.ceil(math.log2(step.cores * 1.1))),
        memory=2.0 ** (30 + max(2, math.ceil(math.log2(memory_gb)))),
        runtime_s=8 * 3600.0,
    )
