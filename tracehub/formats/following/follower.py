"""What following offers, whatever the engine."""

from abc import ABC, abstractmethod
from pathlib import Path

from tracehub.workflow.types import Status, Workflow


class Follower(ABC):
    """One run. Its methods raise `Replaced`, `UnreadableFile`, `InvalidWorkflow` or `OSError`."""

    path: Path  # the file that grows

    @abstractmethod
    def read(self) -> bool:
        """Takes in what was appended, and says whether there was any."""

    @abstractmethod
    def summary(self) -> Workflow | None:
        """The run so far, as running, with a few attempts of each task. `None` until it has a task."""

    @abstractmethod
    def ending(self, *, has_nothing_left: bool | None) -> Status | None:
        """How the run ended, if it has. `has_nothing_left` is what an earlier run suggests, if there is one."""

    @property
    @abstractmethod
    def records(self) -> list[Path]:
        """The files or folders from which the whole run is read."""
