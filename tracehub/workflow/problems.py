from typing import Literal

from msgspec import Struct


class Problem(Struct, omit_defaults=True):
    """Something that a user should know about what was read.

    `cause` and `place` quote nothing from the input, so the hub may store them. `file`, `run_id` and
    `task_id` are the user's own text: they are for the user's screen, and the hub keeps them encrypted.
    """

    # invalid: one workflow is lost. unreadable: a file, or its rest, is lost.
    # skipped: a file holds no run. note: what was found or is missing, and how to record it.
    kind: Literal["invalid", "unreadable", "skipped", "note"]
    cause: str
    place: str = ""
    file: str = ""
    run_id: str | None = None
    task_id: str | None = None

    def __str__(self) -> str:
        where = [
            self.file,
            self.place,
            self.run_id and f"run {self.run_id}",
            self.task_id and f"task {self.task_id}",
        ]
        located = ", ".join(filter(None, where))
        return f"{located}: {self.cause}" if located else self.cause
