"""How a manifest defines its tasks' pods, which a patch for it must know. It is never sent or stored."""

from msgspec import Struct

# These begin what a patch writes, so that a reader tells it from the user's own.
POD_PATCH_MARK = "# tracehub\n"
RETRY_MARK = "lastRetry.message matches 'specified deadline"


class Template(Struct, omit_defaults=True, gc=False):
    """What one or more tasks run. It holds no text of the manifest but names."""

    name: str
    tasks: list[str]  # also those that a run skipped
    path: str | None = None  # a JSON pointer; `None` where it lies in another manifest
    # How many attempts its own retry strategy gives a pod that is killed; `None` where it has none.
    attempts: int | None = None
    # Those of its last attempt.
    cpu_limit: float | None = None
    memory_limit: float | None = None
    deadline_s: float | None = None
    # Whether something that a patch must leave alone decides these.
    fixed_resources: bool = False
    fixed_deadline: bool = False
    patched: bool = False  # by TraceHub, before
