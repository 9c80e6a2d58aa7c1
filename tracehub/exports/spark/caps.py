"""Executors that fit a machine: smaller ones, and more of them."""

from math import ceil, inf

from tracehub.exports.settings import Caps, ExportError
from tracehub.workflow.estimate import Estimate, ExecutorSetting
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import MIB, format_bytes

_LEAST_HEAP = 450 * MIB  # Spark starts no executor with less


def within_caps(plan: Workflow, estimate: Estimate, caps: Caps) -> dict[str, ExecutorSetting]:
    """Each core keeps its memory."""
    settings, asked = estimate.executors.settings if estimate.executors else {}, plan.executors
    values = {name: each.recommended or each.requested or 0 for name, each in settings.items()}
    if not (asked and (cores := values.get("cores"))):
        return settings
    heap, overhead = values["memory"], values.get("memory_overhead") or asked.memory_overhead or 0
    room = (
        ((caps.memory or inf) - overhead - (asked.memory_off_heap or 0)) // MIB * MIB if caps.memory else inf
    )
    fewer = min(cores, caps.cpu_cores or inf)
    changed = {}
    if heap > room:
        fewer = min(fewer, cores * room // heap)
        if fewer < 1 or room < _LEAST_HEAP:
            least = max(heap / cores, _LEAST_HEAP) + overhead + (asked.memory_off_heap or 0)
            raise ExportError(
                f"the cap on memory is below the {format_bytes(least)} that an executor of one core needs"
            )
        changed["memory"] = room, f"the cap leaves room for this heap, in place of {format_bytes(heap)}"
        if overhead:
            changed["memory_overhead"] = overhead, "what lies outside the heap does not shrink with it"
    if fewer < cores:
        if fewer < max(task.requested.cpu_cores or 1 if task.requested else 1 for task in plan.tasks):
            raise ExportError("the caps leave an executor fewer cores than spark.task.cpus asks for")
        changed["cores"] = fewer, f"{cores:g} cores with their memory do not fit the caps"
        if not asked.dynamic:
            count = ceil(values["count"] * cores / fewer)
            changed["count"] = count, f"these have the cores of {values['count']:g} larger executors"
    before = {name: each.requested for name, each in settings.items()} | {
        "memory_overhead": asked.memory_overhead
    }
    return settings | {name: ExecutorSetting(before[name], *each) for name, each in changed.items()}
