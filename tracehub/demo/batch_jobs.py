"""Synthetic jobs shaped like Alibaba's cluster trace: mostly small DAGs, of which a few recur very often."""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from tracehub.workflow.types import Requested, Task, Workflow

_FIRST_START = 86_400  # a time of 0 means unknown in the trace
_PERIOD_S = 7 * 86_400
_REMEMBERED_PLANS = 20_000  # bounds the memory, however many jobs are made
_NEW_FAMILY_SHARE = 0.15
_MEMORY_REQUESTS = (0.2, 0.2, 0.2, 0.3, 0.3, 0.39, 0.39, 0.49, 0.49, 0.59)


class _Step(NamedTuple):
    name: str
    parents: list[int]
    instances: int
    request: Requested
    seconds: float  # on one instance's worth of data


def batch_jobs(count: int, seed: int, min_tasks: int, new_plans: float = 0.5) -> Iterator[Workflow]:
    """`new_plans` is the share that are of a new family, or of a known one on other data."""
    random = Random(seed)
    plans: list[list[_Step]] = []
    for number in range(count):
        draw = random.random()
        if not plans or draw < _NEW_FAMILY_SHARE:
            plan = _new_family(random, min_tasks)
        else:
            plan = random.choice(plans)
            if draw < new_plans:
                plan = _on_other_data(plan, random)
        # Each run is remembered, so a plan that ran often is the likelier to run again.
        if len(plans) < _REMEMBERED_PLANS:
            plans.append(plan)
        else:
            plans[random.randrange(_REMEMBERED_PLANS)] = plan
        yield _run(plan, f"j_{seed}_{number}", _FIRST_START + number * _PERIOD_S // count, random)


def batch_task_rows(job: Workflow) -> Iterator[str]:
    """The job as lines of `batch_task.csv`, which has no field that could label it synthetic."""
    for task in job.tasks:
        request = task.requested or Requested()
        start = (job.start_time or 0) + (task.start_offset_s or 0)
        yield (
            f"{task.id},{task.instances},{job.run_id},1,Terminated,{start:.0f},"
            f"{start + (task.runtime_s or 0):.0f},{100 * (request.cpu_cores or 0):.0f},{request.memory}\n"
        )


def _new_family(random: Random, min_tasks: int) -> list[_Step]:
    size = min(min_tasks + int(random.lognormvariate(1.1, 1.1)), max(min_tasks, 200))
    seconds = random.lognormvariate(1.6, 1.4)
    steps = []
    open_ends: list[int] = []
    for position in range(size):
        parents = _parents(open_ends, position, random)
        open_ends.append(position)
        letter = "MRJ"[min(len(parents), 2)]
        name = letter + "_".join(str(task + 1) for task in (position, *parents))
        instances = 1 if random.random() < 0.65 else math.ceil(random.lognormvariate(2.4, 1.9))
        request = Requested(random.choice((0.5, 1.0, 1.0)), random.choice(_MEMORY_REQUESTS))
        work = seconds * random.lognormvariate(0, 0.7) * (1 + len(parents)) ** 0.3
        steps.append(_Step(name, parents, min(instances, 50_000), request, work))
    return steps


def _parents(open_ends: list[int], position: int, random: Random) -> list[int]:
    """Takes its choice out of `open_ends`, so that branches merge as they do in a query plan."""
    draw = random.random()
    if not open_ends or draw < 0.2:
        return []
    if draw < 0.27:
        return [random.randrange(position)]
    wanted = 1 if draw < 0.75 else random.randint(2, 4)
    return sorted(open_ends.pop() for _ in range(min(wanted, len(open_ends))))


def _on_other_data(plan: list[_Step], random: Random) -> list[_Step]:
    growth = random.lognormvariate(0, 0.3)
    steps = [
        step._replace(instances=min(math.ceil(step.instances * growth), 50_000))
        if step.instances > 1
        else step
        for step in plan
    ]
    changed = random.randrange(len(steps))
    steps[changed] = steps[changed]._replace(instances=math.ceil(random.lognormvariate(2.4, 1.9)))
    return steps


def _run(plan: list[_Step], name: str, start: int, random: Random) -> Workflow:
    slowness = random.lognormvariate(0, 0.25)
    ends: list[float] = []
    tasks = []
    for step in plan:
        offset = max([ends[parent] for parent in step.parents], default=0.0)
        runtime = float(
            math.ceil(step.seconds * step.instances**0.2 * slowness * (0.7 + 0.6 * random.random()))
        )
        ends.append(offset + runtime)
        parents = [plan[parent].name for parent in step.parents]
        tasks.append(
            Task(
                step.name,
                parents,
                step.instances,
                requested=step.request,
                start_offset_s=offset,
                runtime_s=runtime,
            )
        )
    return Workflow(
        engine="alibaba",
        run_id=name,
        started_at=float(start),
        runtime_s=max(ends),
        memory_unit="machine_percent",
        metadata={"synthetic": True},
        tasks=tasks,
    )
