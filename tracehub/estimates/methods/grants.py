"""No margin takes a request above all that the runs were granted: no node or queue may have more."""

from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import NO_REQUEST

_CORES_WORTH_A_RAISE = 1.25  # a smaller excess over all grants may be an error of measurement


def keep_within_grants(graph: Graph, estimate: Estimate) -> tuple[list[str], list[str]]:
    """Returns the tasks that were held back, whose `unbounded` keeps the recommendation, and those that need more."""
    plan = graph.workflow
    grants = [estimate.largest_grant or NO_REQUEST, *(task.requested or NO_REQUEST for task in plan.tasks)]
    cores, memory, seconds = (
        max(getattr(grant, field) or 0 for grant in grants) for field in ("cpu_cores", "memory", "runtime_s")
    )
    # Slurm's script asks the partition for its limit.
    seconds *= not plan.traits.lone_jobs
    held_back, above = [], []
    for task in estimate.tasks:
        time, is_above = task.runtime_s, False
        for advice, granted, least in (
            (task.cpu, cores, (task.cpu.expected or 0) / _CORES_WORTH_A_RAISE),
            (
                task.memory,
                memory,
                task.memory.highest and max(task.memory.highest, task.memory.expected or 0),
            ),
            (time, seconds, time.highest and max(time.highest, time.p90 or 0)),
        ):
            if not 0 < granted < (advice.recommended or 0):
                continue
            if least and least <= granted:
                advice.unbounded, advice.recommended = advice.recommended, granted
            else:
                is_above = True
        if task.memory.unbounded and (each := task.memory.recommended_per_instance):
            task.memory.recommended_per_instance = [min(amount, memory) for amount in each]
        if task.cpu.unbounded or task.memory.unbounded or time.unbounded:
            held_back.append(task.id)
        if is_above:
            above.append(task.id)
    return held_back, above
