"""From distributions to requests."""

import math
from collections.abc import Sequence

import numpy as np

from tracehub.estimates.methods.distribution import Floats, Obstacle, Tail
from tracehub.estimates.methods.kill_budget import Demand, allocate
from tracehub.estimates.methods.tasks import TaskForecast
from tracehub.workflow.estimate import ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.types import NO_REQUEST, MemoryUnit, Task, Workflow
from tracehub.workflow.units import GIB, MIB

_LEAST_MEMORY = 128 * MIB
_STEPS_IN_A_PERCENT = 100
_MARGIN_OVER_OTHERS = 1.5
_ROOM_OVER_OTHERS = GIB  # small needs differ most between labs, and cost least to cover
_MOST_RAISE = 1.5  # above what was recorded, where that is above the request
_LEAST_SECONDS, _LEAST_SECONDS_FROM_OTHERS = (
    300,
    1800,
)  # a limit also covers staging files and starting a container
_TIME_FACTOR, _TIME_FACTOR_OVER_OTHERS = 1.5, 4
# Sharing fewer cores adds at most the CPU time over the cores, which is at most the time itself.
_TIME_FACTOR_ON_FEWER_CORES = 2
# A limit this far above the worst case has proved itself, and may be the most that a queue allows.
_AMPLE = 1.25
_CORE_SLACK = 0.15
_SECONDS_TO_JUDGE_CORES = 10


def memory_margins(forecasts: Sequence[TaskForecast]) -> list[float]:
    """For each task, its request as a multiple of its highest need."""
    demands = {
        index: Demand(each.memory.tail, *each.work)
        for index, each in enumerate(forecasts)
        if each.memory and "memory" not in each.borrowed
    }
    margins = dict(zip(demands, allocate(list(demands.values())), strict=True))
    return [margins.get(index, _MARGIN_OVER_OTHERS) for index in range(len(forecasts))]


def recommend(
    answer: TaskEstimate, task: Task, forecast: TaskForecast, margin: float, plan: Workflow
) -> Obstacle | None:
    """`answer` has its quantiles and expected use. Returns why evidence that there is could not be acted on."""
    asked, granted, unit = task.requested or NO_REQUEST, forecast.granted, plan.memory_unit
    time, memory = (each.tail if each else None for each in (forecast.time, forecast.memory))
    # What keeps memory from being cut keeps cores too. With no memory measured, time tells.
    obstacle = memory.obstacle if memory else time.obstacle if time else None
    is_hindered = obstacle or ("cores" in forecast.borrowed and time and time.obstacle == "few accounts")
    answer.cpu.recommended = (
        None if is_hindered else _cores(forecast, asked.cpu_cores, plan.traits.parts_of_cores)
    )
    _keep(answer.cpu, asked.cpu_cores)
    if memory:
        if "memory" in forecast.borrowed and unit == "bytes":
            margin += _ROOM_OVER_OTHERS / memory.highest
        _size_memory(answer.memory, memory, margin, asked.memory, task.instances, unit)
    _keep(answer.memory, asked.memory)
    if time:
        on_fewer_cores = (answer.cpu.recommended or math.inf) < (asked.cpu_cores or 0)
        answer.runtime_s.recommended = _limit(
            time, asked.runtime_s, "time" in forecast.borrowed, on_fewer_cores
        )
    _keep(answer.runtime_s, asked.runtime_s)
    if not answer.finished:
        _cover(answer, asked.runtime_s, unit)
    if answer.memory.recommended:
        answer.memory.retry = asked.memory or granted.memory
    if answer.runtime_s.recommended:
        answer.runtime_s.retry = asked.runtime_s or granted.runtime_s
    return obstacle or (time.obstacle if time and answer.runtime_s.kept else None)


def _keep(resource: ResourceEstimate | TimeEstimate, request: float | None) -> None:
    if resource.recommended is None and request:
        resource.recommended, resource.kept = request, True


def _cover(answer: TaskEstimate, asked_s: float | None, unit: MemoryUnit) -> None:
    """No request is below what the same answer expects."""
    memory, time = answer.memory, answer.runtime_s
    if memory.recommended and memory.expected and memory.expected > memory.recommended:
        memory.recommended, memory.kept = max(float(_rounded(memory.expected, unit)), memory.expected), False
    if time.recommended and time.p90:
        least = _in_minutes(_AMPLE * time.p90)
        least = min(least, asked_s) if asked_s and asked_s >= time.p90 else least
        if least > time.recommended:
            time.recommended, time.kept = least, False


def _cores(forecast: TaskForecast, request: float | None, in_parts: bool) -> float | None:
    if forecast.cores is None or forecast.cores.tail.obstacle:
        return None
    used = forecast.cores.tail.highest
    # Whoever asks for a part of a core has a scheduler that grants parts.
    if in_parts or (request and request % 1):
        cores = max(math.ceil(round(used * 10, 6)), 1) / 10
    else:
        cores = max(math.ceil(used - _CORE_SLACK), 1)
    # Start-up dominates what a very short attempt reports, and a tool uses as many cores as it is given.
    is_brief = forecast.time is not None and forecast.time.tail.recorded < _SECONDS_TO_JUDGE_CORES
    is_guessed = "cores" in forecast.borrowed or forecast.cores.tail.growth > 1
    return float(min(cores, request) if request and (is_brief or is_guessed) else cores)


def _size_memory(
    answer: ResourceEstimate,
    tail: Tail,
    margin: float,
    request: float | None,
    instances: int,
    unit: MemoryUnit,
) -> None:
    wanted = margin * tail.highest
    if request and tail.recorded > request:
        amount = float(_rounded(max(min(wanted, _MOST_RAISE * tail.recorded), request), unit))
    elif tail.obstacle:
        return
    else:
        # A request that has been enough stays enough: caution alone raises none.
        amount = min(float(_rounded(wanted, unit)), request or math.inf)
    answer.recommended = amount
    if tail.each is not None and len(tail.each) == instances:
        each = _rounded(min(max(margin, 1), tail.scatter) * tail.highest * tail.each, unit)
        answer.recommended_per_instance = np.minimum(
            np.inf if tail.obstacle else each, np.full(instances, amount)
        ).tolist()


def _limit(tail: Tail, request: float | None, borrowed: bool, on_fewer_cores: bool) -> float | None:
    worst = tail.highest
    if borrowed:
        seconds = max(worst * _TIME_FACTOR_OVER_OTHERS, _LEAST_SECONDS_FROM_OTHERS)
        return None if tail.obstacle else min(_in_minutes(seconds), request or math.inf)
    factor = max(_TIME_FACTOR + 1 / len(tail.past), _TIME_FACTOR_ON_FEWER_CORES * on_fewer_cores)
    seconds = _in_minutes(max(worst * factor, _LEAST_SECONDS))
    if request and request < _AMPLE * (tail.recorded if tail.obstacle in ("test", "asks more") else worst):
        return seconds
    return None if tail.obstacle else min(seconds, request or math.inf)


def _in_minutes(seconds: float) -> float:
    return 60.0 * math.ceil(round(seconds / 60, 9))


def _rounded(amounts: Floats | float, unit: MemoryUnit) -> Floats:
    if unit == "bytes":
        return np.maximum(np.ceil(np.round(amounts / MIB, 6)) * MIB, _LEAST_MEMORY)
    return np.minimum(np.ceil(np.round(amounts * _STEPS_IN_A_PERCENT, 6)) / _STEPS_IN_A_PERCENT, 100)
