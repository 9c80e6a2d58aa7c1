"""The figures by which two runs of a workflow are of a like size, or not."""

from collections.abc import Iterator
from typing import Self

from msgspec import Struct

from tracehub.workflow.metadata_values import amount
from tracehub.workflow.types import Workflow


class SizeFigures(Struct, gc=False):
    input_bytes: float | None
    machine_count: float | None
    instances: int
    task_input_bytes: float | None  # summed over the tasks

    @classmethod
    def of(cls, run: Workflow) -> Self:
        return cls(
            amount(run.metadata, "input_bytes"),
            amount(run.metadata, "machine_count"),
            sum(task.instances for task in run.tasks),
            sum(sum(filter(None, task.input_bytes or ())) for task in run.tasks) or None,
        )

    def ratios(self, other: Self, *, whole: bool) -> Iterator[float]:
        """Of what both state. A run that is not `whole` has only some of its instances."""
        pairs = [(self.input_bytes, other.input_bytes), (self.machine_count, other.machine_count)]
        if whole:
            pairs += [(self.instances, other.instances), (self.task_input_bytes, other.task_input_bytes)]
        return (ours / theirs for ours, theirs in pairs if ours and theirs)
