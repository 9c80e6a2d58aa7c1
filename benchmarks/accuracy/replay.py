"""A real run's instances, replayed one by one on a simulated cluster. It shares no code with the hub's schedule."""

import heapq
from collections import defaultdict

from msgspec.structs import replace

from tracehub.workflow.types import Measured, Task, Workflow
from tracehub.workflow.units import GIB

MACHINE = 16, 96 * GIB
_STAGING_S = 10  # an instance holds its machine this much longer than it runs

_Instance = tuple[str, int]


def replayed(run: Workflow, machines: int) -> Workflow:
    """Instances start in the order in which they became ready, on the first machine with room; small ones may pass."""
    tasks = {task.id: task for task in run.tasks}
    seconds = {task.id: [each or 0 for each in _measured(task).runtime_s or ()] for task in run.tasks}
    unmet, children = {}, defaultdict(list)
    for task in run.tasks:
        for number in range(count := len(seconds[task.id])):
            counts = {parent: len(seconds[parent]) for parent in task.parents}
            needed = [
                (name, at)
                for name, its in counts.items()
                for at in ([number] if its == count else range(its))
            ]
            unmet[task.id, number] = len(needed)
            for parent in needed:
                children[parent].append((task.id, number))
    held = {name: _held(task) for name, task in tasks.items()}
    ready, free = [each for each in unmet if not unmet[each]], [list(MACHINE) for _ in range(machines)]
    starts: dict[_Instance, float] = {}
    running: list[tuple[float, _Instance, int]] = []
    now = 0.0
    while ready or running:
        too_large = set()
        for name, number in ready:
            if name in too_large:
                continue
            cores, memory = held[name]
            at = next((at for at, room in enumerate(free) if room[0] >= cores and room[1] >= memory), None)
            if at is None:
                too_large.add(name)
                continue
            free[at] = [free[at][0] - cores, free[at][1] - memory]
            starts[name, number] = now + _STAGING_S
            heapq.heappush(running, (now + _STAGING_S + seconds[name][number], (name, number), at))
        ready = [each for each in ready if each not in starts]
        now, done, at = heapq.heappop(running)
        free[at] = [room + back for room, back in zip(free[at], held[done[0]], strict=True)]
        for child in children[done]:
            unmet[child] -= 1
            ready += [child] * (not unmet[child])
    replays = []
    for name, task in tasks.items():
        begun: list[float | None] = [starts[name, number] for number in range(len(seconds[name]))]
        measured = replace(_measured(task), start_offset_s=begun or None, execution_id=None)
        replays.append(replace(task, measured=measured, start_offset_s=None, runtime_s=None))
    metadata = run.metadata | {"machine_count": machines}
    return replace(run, run_id=f"on-{machines}", runtime_s=now, metadata=metadata, tasks=replays)


def as_bare_trace(run: Workflow) -> Workflow:
    """Like Nextflow's default trace file, it has no requests and no edges."""
    tasks = [
        replace(task, requested=None, parents=[], measured=replace(_measured(task), memory_granted=None))
        for task in run.tasks
    ]
    return replace(run, tasks=tasks, edges_known=False)


def _measured(task: Task) -> Measured:
    return task.measured or Measured()


def _held(task: Task) -> tuple[float, float]:
    asked = task.requested
    return min((asked and asked.cpu_cores) or 1, MACHINE[0]), min((asked and asked.memory) or 0, MACHINE[1])
