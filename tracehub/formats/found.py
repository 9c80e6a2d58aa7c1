"""What an engine's `read` yields."""

from msgspec import Struct

from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow


class Owner(Struct, frozen=True, gc=False):
    """Whose run it was. It travels beside a workflow and never in it, so nothing can send or store it."""

    user: str | None = None
    account: str | None = None
    workflow: str | None = None  # its name, where the trace holds only a digest of that


NOBODY = Owner()


class Placed(Struct, gc=False):
    """One of a file's many workflows, with where to look should it prove invalid."""

    workflow: Workflow
    place: str
    file: str = ""
    owner: Owner = NOBODY


Found = Workflow | Placed | Problem
