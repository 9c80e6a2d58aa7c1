"""What an engine's `read` yields."""

from msgspec import Struct

from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow


class Placed(Struct, gc=False):
    """One of a file's many workflows, with where to look should it prove invalid."""

    workflow: Workflow
    place: str
    file: str = ""


Found = Workflow | Placed | Problem
