"""No margin takes a request above all that the runs were granted: no node or queue may have more."""

from collections.abc import Iterator

from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import NO_REQUEST

_CORES_WORTH_A_RAISE = 1.25  # a smaller excess over all grants may be an error of measurement


def keep_within_grants(graph: Graph, estimate: Estimate) -> Iterator[str]:
    """Yields the id of each task that was held back, whose `unbounded` keeps the recommendation."""
    plan = graph.workflow
    grants = [estimate.largest_grant or NO_REQUEST, *(task.requested or NO_REQUEST for task in plan.tasks)]
    cores, memory, seconds = (
        max(getattr(grant, field) or 0 for grant in grants) for field in ("cpu_cores", "memory", "runtime_s")
    )
    # Slurm's script asks the partition for its limit.
    seconds *= not plan.traits.lone_jobs
    for task in estimate.tasks:
        time = task.runtime_s
        for advice, granted, least in (
            (task.cpu, cores, (task.cpu.expected or 0) / _CORES_WORTH_A_RAISE),
            (
                task.memory,
                memory,
                task.memory.highest and max(task.memory.highest, task.memory.expected or 0),
            ),
            (
                time,
                seconds,
                time.highest and max(time.highest, (time.p90 if graph.is_one_job else time.p50) or 0),
            ),
        ):
            if least and least <= granted < (advice.recommended or 0):
                advice.unbounded, advice.recommended = advice.recommended, granted
        if time.unbounded and time.p90:
            time.p90 = min(time.p90, seconds)
        if task.memory.unbounded and (each := task.memory.recommended_per_instance):
            task.memory.recommended_per_instance = [min(amount, memory) for amount in each]
        if task.cpu.unbounded or task.memory.unbounded or time.unbounded:
            yield task.id
