"""A module for an Airflow DAG's file to import, and the same requests for the plugin."""

import math
from collections.abc import Iterator
from importlib.resources import files

from tracehub.exports.amounts import Amount, Unit
from tracehub.exports.settings import Answers, Caps, ExportError, Setting, Sizing, comments, sizing_for
from tracehub.workflow.units import MIB

FILENAME = "tracehub_resources.py"
# Beside the task's process, which is measured, a pod holds the one that supervises it.
_MEBIBYTE = Unit(MIB, overhead=200 * MIB)
_MILLICORE = Unit(0.001)
_IDLE_CORES = 0.5


def size(answers: Answers, caps: Caps) -> Sizing:
    if len({plan.job_key for plan, _ in answers} - {None}) > 1:
        raise ExportError("an Airflow config is for one DAG: give the files of one")
    sizing = sizing_for(answers, caps, _MEBIBYTE)
    advice = {
        task.id: task.cpu
        for _, estimate in reversed(answers)
        for task in estimate.tasks
        if task.cpu.recommended
    }
    for task in sizing.settings:
        if not (task.cores and (cpu := advice.get(task.name))):
            continue
        # With no request to go by the hub counts whole cores, and most tasks only wait for another system.
        if not task.cores.requested and cpu.expected is not None and cpu.expected < _IDLE_CORES:
            task.cores = None
            task.notes.append("It uses under half a core, so its CPU request is left to the pod template.")
        else:
            first = _MILLICORE.covering(min(cpu.recommended or math.inf, task.cores.first))
            task.cores = Amount(
                _MILLICORE, first, floor=0, ceiling=None, requested=None, kept=task.cores.kept
            )
    return sizing


def pod_requests(task: Setting, attempt: int = 1) -> dict[str, str]:
    """As Kubernetes spells them. Only the first retry gets more, as a task may have dozens."""
    requests = {}
    if task.cores and not task.cores.kept:
        requests["cpu"] = f"{task.cores.first}m"
    if task.memory and not task.memory.kept:
        requests["memory"] = f"{task.memory.at(min(attempt, 2))}Mi"
    return requests


def lines(sizing: Sizing) -> Iterator[str]:
    usage = [
        f"Resources recommended by TraceHub. Save this beside the DAG's file as {FILENAME}, and end that with:",
        "  import tracehub_resources",
        "  tracehub_resources.apply(dag)",
        f"Memory includes {_MEBIBYTE.overhead / MIB:.0f} MiB for the process that supervises a task.",
        "A retry gets the same. Only the plugin can give it more.",
    ]
    yield from comments("#", [*usage, *sizing.warnings])
    yield from ("from copy import deepcopy", "from datetime import timedelta", "", "RESOURCES = {")
    for task in sizing.settings:
        yield from comments("    #", task.notes)
        values: dict[str, str | int] = {**pod_requests(task)}
        if task.time and not task.time.kept:
            values["minutes"] = task.time.first
        if values:
            yield f"    {task.name!r}: {values!r},"
    yield from ("}", "", "")
    yield from files(__package__).joinpath("airflow_apply.txt").read_text().splitlines()
