class InvalidWorkflow(ValueError):
    """A workflow breaks a rule of the format.

    `task_index` locates the fault without a task's name, so the error can be stored and logged.
    """

    def __init__(self, cause: str, *, task_index: int | None = None, field: str = "") -> None:
        self.cause = cause
        self.task_index = task_index
        parts = [f"tasks[{task_index}]" if task_index is not None else "", field]
        self.place = ".".join(part for part in parts if part)
        super().__init__(f"{cause} (at {self.place})" if self.place else cause)
