"""Values that the format admits, but that no real run has."""

from collections.abc import Iterator

from tracehub.traces.models import SECONDS_A_DAY
from tracehub.workflow.types import Column, Measured, MemoryUnit, Workflow
from tracehub.workflow.units import format_cores, format_duration, format_memory

_LONGEST_S = 366 * SECONDS_A_DAY
# One instance may be an MPI job over many nodes.
_MOST_CORES = 10_000_000
_MOST_MEMORY = {"bytes": 2**53, "machine_percent": 100}
# Clocks differ between nodes, and engines round.
_SLACK_S = 300


def impossibilities(workflow: Workflow, uploaded_at: float) -> Iterator[str]:
    """In words that name no task."""
    whole = workflow.full_runtime_s
    if (workflow.start_time or 0) > uploaded_at + SECONDS_A_DAY and workflow.has_outcome:
        yield "It started after it was uploaded."
    if (workflow.runtime_s or 0) > _LONGEST_S:
        yield f"It ran for {format_duration(workflow.runtime_s)}."
    for task in workflow.tasks:
        measured, longest = task.measured, task.runtime_s or 0
        if measured:
            longest = max(longest, largest(measured.runtime_s))
        if longest > _LONGEST_S:
            yield f"A task ran for {format_duration(longest)}."
        if (
            whole is not None
            and longest > 1.1 * whole + _SLACK_S
            and not (measured and any(measured.cached or ()))
        ):
            yield f"A task took {format_duration(longest)} of a run of {format_duration(whole)}."
        if measured:
            yield from _impossible_usage(measured, workflow.memory_unit)


def _impossible_usage(measured: Measured, unit: MemoryUnit) -> Iterator[str]:
    if (cores := largest(measured.cpu_mean_cores, measured.cpu_peak_cores)) > _MOST_CORES:
        yield f"An instance used {format_cores(cores)} cores."
    if (memory := largest(measured.memory_mean, measured.memory_peak)) > _MOST_MEMORY[unit]:
        yield f"An instance's memory was {format_memory(memory, unit)}."


def largest(*columns: Column | None) -> float:
    return max((max(filter(None, column), default=0) for column in columns if column), default=0)
