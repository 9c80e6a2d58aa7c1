"""Synthetic pipelines, run on a simulated cluster."""

import heapq
import random
from typing import NamedTuple

from msgspec.structs import replace

from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Measured, Requested, Task, Workflow

MIB, GIB, HOUR, DAY = 2**20, 2**30, 3600, 86_400
SAMPLES, SAMPLE_BYTES = 8, 2 * GIB
MACHINES, MACHINE_CORES = 2, 16
GENEROUS = Requested(cpu_cores=8, memory=64 * GIB, runtime_s=24 * HOUR)
FIRST_DAY = 1_750_000_000


class Step(NamedTuple):
    """What one instance needs in a run of the usual size."""

    name: str
    follows: str  # a "sample", "all" samples, or a "reference" that never changes
    parents: list[str]
    seconds: float
    peak: float
    cores: float


class Pipeline:
    """One seed, one pipeline: a reference is built, each sample flows through steps, and the last two gather."""

    def __init__(self, seed, *, per_sample=5, engine="nextflow", requested=GENEROUS):
        self.name, self.engine, self.requested = f"pipeline-{seed}", engine, requested
        self.steps, draw = [], random.Random(seed)

        def add(follows, parents):
            name = f"P{seed}_{follows.upper()}_{len(self.steps)}"
            needs = draw.uniform(300, 3000), draw.uniform(1, 12) * GIB, draw.uniform(0.8, 4)
            self.steps.append(Step(name, follows, parents, *needs))
            return name

        reference, flow = add("reference", []), [add("sample", [])]
        for number in range(1, per_sample):
            flow.append(add("sample", [draw.choice(flow[-2:]), *[reference] * (number == 1)]))
        ends = [name for name in flow if not any(name in step.parents for step in self.steps)]
        add("all", [add("all", ends)])

    def run(self, number=0, *, size=1.0, samples=SAMPLES, machines=MACHINES, time=1.0, memory=1.0, **fields):
        """`size` scales each sample; `time` and `memory` scale what was measured and nothing else."""
        draw = random.Random(f"{self.name} {number}")
        inputs = [SAMPLE_BYTES * size * draw.uniform(0.95, 1.05) for _ in range(samples)]
        tasks = []
        for step in self.steps:
            reads, usual = {
                "sample": (inputs, SAMPLE_BYTES),
                "all": ([sum(inputs) / 10], SAMPLES * SAMPLE_BYTES / 10),
                "reference": ([3 * GIB], 3 * GIB),
            }[step.follows]
            growths = [read / usual for read in reads]
            measured = Measured(
                runtime_s=[time * (5 + step.seconds * each) * draw.uniform(0.95, 1.05) for each in growths],
                memory_peak=[
                    memory * (50 * MIB + step.peak * each**0.7) * draw.uniform(0.97, 1.03) for each in growths
                ],
                cpu_mean_cores=[step.cores * draw.uniform(0.95, 1.05) for _ in reads],
                outcome=["succeeded"] * len(reads),
            )
            tasks.append(Task(step.name, step.parents, len(reads), step.name, self.requested, reads))
            tasks[-1].measured = measured
        metadata = {"input_bytes": round(sum(inputs)), "samples": samples, "machine_count": machines}
        return Workflow(
            engine=self.engine,
            run_id=f"{self.name}-run-{number}",
            started_at=FIRST_DAY + number * DAY,
            runtime_s=_schedule(tasks, slots=machines * MACHINE_CORES // self.requested.cpu_cores),
            metadata={"workflow": self.name} | metadata,
            tasks=tasks,
            **fields,
        )

    def plan(self, **settings):
        return plan_of(self.run(999, **settings))


def _schedule(tasks, slots):
    """Starts each instance once its inputs and a slot are free, writes the times down, and returns the end."""
    by_id, ends, free = {task.id: task for task in tasks}, {}, [0.0] * int(slots)
    waiting = {
        (task.id, number): [
            (parent, other)
            for parent in task.parents
            for other in (
                [number] if by_id[parent].instances == task.instances else range(by_id[parent].instances)
            )
        ]
        for task in tasks
        for number in range(task.instances)
    }
    children = {instance: [] for instance in waiting}
    for instance, needed in waiting.items():
        for parent in needed:
            children[parent].append(instance)
    unmet = {instance: len(needed) for instance, needed in waiting.items()}
    ready = sorted((0.0, instance) for instance in waiting if not unmet[instance])
    while ready:
        ready_at, (name, number) = heapq.heappop(ready)
        ends[name, number] = max(ready_at, heapq.heappop(free)) + by_id[name].measured.runtime_s[number]
        heapq.heappush(free, ends[name, number])
        for child in children[name, number]:
            unmet[child] -= 1
            if not unmet[child]:
                heapq.heappush(ready, (max(ends[parent] for parent in waiting[child]), child))
    for task in tasks:
        starts = [max(0.0, ends[task.id, n] - seconds) for n, seconds in enumerate(task.measured.runtime_s)]
        task.measured.start_offset_s, task.start_offset_s = starts, min(starts)
        task.runtime_s = max(ends[task.id, n] for n in range(task.instances)) - task.start_offset_s
    return max(ends.values())


def job(name, number=0, *, seconds, peak, requested=GENEROUS, cores=1.0, job_key=None, **metadata):
    """A Slurm job, as a workflow of one task."""
    measured = Measured(
        runtime_s=[seconds], memory_peak=[peak], cpu_mean_cores=[cores], outcome=["succeeded"]
    )
    return Workflow(
        engine="slurm",
        run_id=f"{name}-{job_key}-{number}",
        started_at=FIRST_DAY + number * HOUR,
        runtime_s=seconds,
        job_key=job_key,
        metadata=metadata,
        tasks=[Task(name, requested=requested, start_offset_s=0, runtime_s=seconds, measured=measured)],
    )


def toy_run(pipeline, number=0):
    """A test profile has a toy reference too, and asks for little."""
    run = pipeline.run(number, size=0.0005, samples=2, memory=0.02, time=0.05, test_profile=True)
    return with_tasks(
        without_sizes(run), requested=Requested(cpu_cores=2, memory=6 * GIB, runtime_s=6 * HOUR)
    )


def plan_of(run):
    return replace(as_plan(run), run_id=None, started_at=None, test_profile=False)


def with_tasks(workflow, **fields):
    return replace(workflow, tasks=[replace(task, **fields) for task in workflow.tasks])


def with_metadata(workflow, **metadata):
    return replace(workflow, metadata=workflow.metadata | metadata)


def without_sizes(workflow):
    metadata = {
        key: value for key, value in workflow.metadata.items() if key not in ("input_bytes", "samples")
    }
    return replace(with_tasks(workflow, input_bytes=None), metadata=metadata)


def as_dag_file(workflow):
    """Names and edges, and nothing else."""
    tasks = [Task(task.id, task.parents, tool=task.tool) for task in workflow.tasks]
    return Workflow(engine=workflow.engine, status="planned", tasks=tasks)


def peaks(run):
    return {task.id: max(task.measured.memory_peak) for task in run.tasks}


def longest_times(run):
    return {task.id: max(task.measured.runtime_s) for task in run.tasks}
