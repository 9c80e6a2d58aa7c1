"""The hub's replies, as far as the client reads them."""

from typing import Any, ClassVar, Literal

from msgspec import Raw, Struct

from tracehub.workflow.problems import Problem


class Failure(Struct):
    error: str


class Workspace(Struct):
    name: str
    user: str
    staff: bool
    share_names: bool | None = None
    may_choose_names: bool = False


class WorkspaceKey(Struct):
    pseudonym_key: str


class Health(Struct):
    workers: dict[str, bool]


class Work(Struct, kw_only=True):
    """Something that a worker of the hub owes."""

    queue: ClassVar[str]

    id: str
    status: Literal["queued", "processing", "done", "failed"] = "queued"
    error: str | None = None

    @property
    def has_ended(self) -> bool:
        return self.status in ("done", "failed")


class Upload(Work):
    queue = "ingest"

    accepted: int = 0
    duplicates: int = 0
    left_out: int = 0
    rejected: int = 0
    problems: list[Problem] = []


class EstimateBatch(Work):
    queue = "estimate"

    results: list[Raw] | None = None


class Refresh(Work):
    queue = "train"

    stage: str = ""
    progress: float = 0
    model_version: int | None = None
    published: bool | None = None
    message: str = ""


class Page(Struct):
    results: list[dict[str, Any]]
    next: str | None = None
