"""Following a Spark event log: one file, or the numbered parts of a rolled log."""

import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from tracehub.formats import spark
from tracehub.formats.files import File
from tracehub.formats.following.follower import Follower
from tracehub.formats.following.growing import GrowingFile, as_file, on_disk
from tracehub.formats.sources import natural_order
from tracehub.formats.spark.application import Application
from tracehub.formats.spark.events import databricks_part, read_events
from tracehub.workflow.progress import progress_of
from tracehub.workflow.types import Measured, Status, Task, Workflow

_IN_PROGRESS = ".inprogress"  # Spark drops it from the name as the application ends
_IDLE_S = 600  # Databricks seldom logs an application's end
_ATTEMPTS_KEPT = 32  # of a stage


class SparkFollower(Follower):
    def __init__(self, path: Path) -> None:
        self.path, self._application = path, Application()
        self._is_databricks = databricks_part(on_disk(path)) is not None
        self._is_rolled = self._is_databricks or path.name.startswith("events_")
        # Or else any pause between two jobs on Databricks would be the end.
        self._application.has_later_parts = True
        self._parts: list[GrowingFile] = []
        self._workflow: Workflow | None = None

    def read(self) -> bool:
        known, has_grown = len(self._parts), False
        self._parts += map(GrowingFile, self._paths()[known:])
        if not self._is_rolled and not self.path.exists():
            self.path = self._parts[0].path = self.path.with_name(self.path.name.removesuffix(_IN_PROGRESS))
        for part in self._parts[max(known - 1, 0) :]:
            for lines in part.appended():
                has_grown = True
                for event in read_events(as_file(part.path.name, lines), []):
                    self._application.follow(event)
        if has_grown and self._application.started:
            self._workflow = self._application.to_workflow()
        return has_grown

    def summary(self) -> Workflow | None:
        if not (self._workflow and self._workflow.tasks):
            return None
        tasks = list(map(_thinned, self._workflow.tasks))
        times = [progress_of(task).last_end_s or task.start_offset_s for task in tasks]
        quiet_s = self._parts[-1].quiet_s
        return replace(
            self._workflow,
            status="running",
            runtime_s=None,
            elapsed_s=round(max(filter(None, times), default=0) + quiet_s, 1),
            observed_at=time.time(),
            tasks=tasks,
        )

    def ending(self, *, has_nothing_left: bool | None) -> Status | None:
        if self._is_databricks and self._workflow and self._parts[-1].quiet_s > _IDLE_S:
            self._application.has_later_parts = False
            self._workflow = self._application.to_workflow()
        return self._workflow.status if self._workflow and self._workflow.status != "running" else None

    @property
    def records(self) -> list[Path]:
        return [part.path for part in self._parts]

    def _paths(self) -> Sequence[Path]:
        if not self._is_rolled:
            return [self.path]
        known = {part.path for part in self._parts}
        if self._is_databricks and known:
            return [part.path for part in self._parts]  # its last part is written anew as it rolls over
        names = self.path.parent.glob("eventlog*" if self._is_databricks else "events_*")
        new = [on_disk(path) for path in names if path not in known and path.suffix != ".compact"]
        group = spark.group(on_disk(self.path))
        found = sorted((file for file in new if spark.group(file) == group), key=_position)
        return [*(part.path for part in self._parts), *(Path(file.name) for file in found)]


def _position(file: File) -> list[str | int]:
    return [part.rollover_number] if (part := databricks_part(file)) else natural_order(file.basename)


def _thinned(task: Task) -> Task:
    """With attempts from all over the stage. Once the application has ended, the reader gives no counts."""
    task = replace(task, progress=progress_of(task))
    if not task.measured or task.measured.attempts <= _ATTEMPTS_KEPT:
        return task
    step = -(-task.measured.attempts // _ATTEMPTS_KEPT)
    columns = {name: column[::step] for name, column in task.measured.columns.items()}
    return replace(task, measured=Measured(**columns), input_bytes=None)
